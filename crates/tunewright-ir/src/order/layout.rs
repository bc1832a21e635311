//! Which threads hold the elements along one axis of a tensor.

use itertools::Itertools;

use crate::mlir::text::{attribute, list, numbers};

/// What one bit of the position along an axis selects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Register,
    Lane,
    Warp,
    /// Registers again, where the layout's pattern is shorter than the axis.
    Repeat,
}

use Owner::{Lane, Register, Repeat, Warp};

/// The owners of the bits of a position along `axis`, lowest first. `layout` has no aliases.
/// None for a layout that is not understood.
pub fn owners(mut layout: &str, mut axis: usize, extent: u32) -> Option<Vec<Owner>> {
    while layout.starts_with("#ttg.slice<") {
        axis += usize::from(axis >= attribute(layout, "dim")?.parse().ok()?);
        layout = attribute(layout, "parent")?;
    }
    if layout.contains("CGA") {
        return None;
    }
    let along = |name| numbers(attribute(layout, name)?)?.get(axis).copied();
    let runs = match layout.split('<').next()? {
        "#ttg.blocked" => vec![
            (Register, along("sizePerThread")?),
            (Lane, along("threadsPerWarp")?),
            (Warp, along("warpsPerCTA")?),
        ],
        "#ttg.nvidia_mma" => mma_runs(layout, axis)?,
        "#ttg.linear" => return linear_owners(layout, axis, extent),
        _ => return None,
    };
    let bits = runs
        .into_iter()
        .flat_map(|(owner, size)| vec![owner; size.trailing_zeros() as usize]);
    Some(
        bits.chain(std::iter::repeat(Repeat))
            .take(extent.trailing_zeros() as usize)
            .collect(),
    )
}

/// An accumulator fragment gives each lane two adjacent columns of rows that lie eight apart.
fn mma_runs(layout: &str, axis: usize) -> Option<Vec<(Owner, u32)>> {
    let [rows, columns] = numbers(attribute(layout, "warpsPerCTA")?)?[..] else {
        return None;
    };
    let [16, width, ..] = numbers(attribute(layout, "instrShape")?)?[..] else {
        return None;
    };
    match axis {
        _ if width < 8 => None,
        0 => Some(vec![(Lane, 8), (Register, 2), (Warp, rows)]),
        1 => Some(vec![
            (Register, 2),
            (Lane, 4),
            (Register, width / 8),
            (Warp, columns),
        ]),
        _ => None,
    }
}

fn linear_owners(layout: &str, axis: usize, extent: u32) -> Option<Vec<Owner>> {
    let mut owners = vec![None; extent.trailing_zeros() as usize];
    for (name, owner) in [("register", Register), ("lane", Lane), ("warp", Warp)] {
        let mut previous = 0;
        for basis in list(attribute(layout, name)?)? {
            let basis = numbers(basis)?;
            let step = *basis.get(axis)?;
            if step == 0 {
                continue;
            }
            let plain = step.is_power_of_two() && basis.iter().filter(|&&s| s != 0).count() == 1;
            let slot = owners.get_mut(step.trailing_zeros() as usize)?;
            if !plain || step <= previous || slot.replace(owner).is_some() {
                return None;
            }
            previous = step;
        }
    }
    owners.into_iter().collect()
}

/// For example "8 registers x 32 lanes x 4 warps".
pub fn describe(owners: &[Owner]) -> String {
    let run = |run: &[Owner]| {
        let name = match run[0] {
            Register => "registers",
            Lane => "lanes",
            Warp => "warps",
            Repeat => "repeats",
        };
        format!("{} {name}", 1u64 << run.len())
    };
    match owners {
        [] => "1 register".to_owned(),
        _ => owners.chunk_by(|a, b| a == b).map(run).join(" x "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCKED: &str = "#ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [2, 16], \
        warpsPerCTA = [2, 2], order = [1, 0]}>";

    fn spread(layout: &str, axis: usize, extent: u32) -> Option<String> {
        owners(layout, axis, extent).map(|owners| describe(&owners))
    }

    #[test]
    fn a_blocked_layout_repeats_and_is_cut_to_the_extent() {
        let long = "8 registers x 16 lanes x 2 warps x 4 repeats";
        assert_eq!(spread(BLOCKED, 1, 1024).as_deref(), Some(long));
        assert_eq!(
            spread(BLOCKED, 1, 32).as_deref(),
            Some("8 registers x 4 lanes")
        );
    }

    #[test]
    fn a_slice_has_the_axes_that_are_left_of_its_parent() {
        let slice = format!("#ttg.slice<{{dim = 0, parent = {BLOCKED}}}>");
        assert_eq!(
            spread(&slice, 0, 32).as_deref(),
            Some("8 registers x 4 lanes")
        );
    }

    #[test]
    fn a_linear_layout_is_understood_only_if_its_bases_ascend() {
        let layout =
            |lanes| format!("#ttg.linear<{{register = [[1]], lane = {lanes}, warp = []}}>");
        assert_eq!(
            spread(&layout("[[2], [4]]"), 0, 8).as_deref(),
            Some("2 registers x 4 lanes")
        );
        assert_eq!(spread(&layout("[[4], [2]]"), 0, 8), None);
    }
}
