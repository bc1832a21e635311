//! Names the constraint that rules out a grid's baseline, or all of its designs.

use super::grid::Grid;
use super::point::describe;
use super::shape::{Shape, Space};
use super::{Found, SpaceError, Walk};
use crate::constraint::Constraint;

/// Work for one proof that no design is left. Without a proof, the baseline is blamed.
const PROOF_EFFORT: usize = 20 * Walk::STRETCH;

pub(super) fn check_baseline(grid: &Grid) -> Result<(), SpaceError> {
    for (index, constraint) in grid.constraints.iter().enumerate() {
        let holds = constraint.holds(|position| &grid.parameters[position].values[0]);
        if matches!(holds, Ok(true)) {
            continue;
        }
        let text = constraint.text().to_owned();
        let config = describe(&grid.config(&vec![0; grid.parameters.len()]));
        return Err(match holds {
            Ok(_) => clash(grid).unwrap_or(SpaceError::BaselineExcluded {
                index,
                text,
                config,
            }),
            Err(source) => SpaceError::Evaluation {
                index,
                text,
                config,
                source,
            },
        });
    }
    Ok(())
}

/// The first constraint that leaves no design, with the earlier ones that it needs for that.
fn clash(grid: &Grid) -> Option<SpaceError> {
    let constraints = &grid.constraints;
    let leave_nothing = |constraints: &[Constraint]| {
        let space = Space(Shape::Grid(grid.under(constraints.to_vec())));
        let found = Walk::below(&space, &[]).advance(&space, PROOF_EFFORT, |_, _| {});
        matches!(found, Found::Nothing)
    };
    if !leave_nothing(constraints) {
        return None;
    }
    let index = (0..constraints.len()).find(|&last| leave_nothing(&constraints[..=last]))?;
    let mut needed = constraints[..=index].to_vec();
    for earlier in (0..index).rev() {
        let left_out = needed.remove(earlier);
        if !leave_nothing(&needed) {
            needed.insert(earlier, left_out);
        }
    }
    let mut others: Vec<String> = needed.iter().map(|c| c.text().to_owned()).collect();
    let text = others.pop()?;
    Some(SpaceError::Unsatisfiable {
        index,
        text,
        others,
    })
}
