//! The explored part of a tree of decisions. A design may have thousands of points, so each branch
//! is a flat list along its best design, and only leaving that design nests.

use itertools::Itertools;
use maud::{Markup, html};
use tunewright_core::{PlanId, Point};
use tunewright_engine::store::Trial;

use super::search::SearchSection;
use crate::show::printable::printable;
use crate::show::{number, record};

/// For the chosen design, and again for all side branches together. The table has every trial.
const MAX_POINTS: usize = 400;
const MAX_PLANS: usize = 24;
const DEEPEST_NESTING: usize = 4;

/// A trial, and what the search made of it.
type Leaf<'a> = (&'a Trial, f64);

pub fn render(search: &SearchSection) -> Markup {
    if !record::is_tree(search.finding) {
        return html! {};
    }
    let guides = search.guides.iter().map(|it| it.unwrap_or(f64::INFINITY));
    let mut leaves: Vec<Leaf> = search.finding.trials.iter().zip(guides).collect();
    leaves.sort_by(|a, b| a.1.total_cmp(&b.1));
    leaves.sort_by_key(|(trial, _)| !search.is_winner(trial));
    let spare = &mut { MAX_POINTS };
    html! {
        section.tree {
            h2 { "Design tree" }
            p.quiet {
                "The chosen design, point by point. Beside each of its plans are the others, with the best trial below each. "
                "Faint plans were not tried after the plans above them."
            }
            (branch(search, leaves, 0, 0, spare))
        }
    }
}

/// The point at `depth`, which one of the trials below it was the first to meet.
fn point<'a>(leaves: &[Leaf<'a>], depth: usize) -> Option<&'a Point> {
    leaves.iter().find_map(|(trial, _)| {
        let place = (depth + trial.points.len()).checked_sub(trial.choice.design.len())?;
        trial.points.get(place)
    })
}

/// `leaves` share their plans up to `from`, and the best comes first.
fn branch(
    search: &SearchSection,
    mut leaves: Vec<Leaf>,
    from: usize,
    nesting: usize,
    spare: &mut usize,
) -> Markup {
    let design = leaves
        .first()
        .map_or(&[][..], |(trial, _)| &trial.choice.design);
    let mut rows = Vec::new();
    for (depth, taken) in design.iter().enumerate().skip(from) {
        if rows.len() == MAX_POINTS || (nesting > 0 && *spare == 0) {
            rows.push(html! { li.quiet { (number::counted(design.len() - depth, "more point")) } });
            break;
        }
        *spare -= usize::from(nesting > 0);
        let Some(point) = point(&leaves, depth) else {
            break;
        };
        let mut below =
            (leaves.into_iter()).into_group_map_by(|leaf| leaf.0.choice.design.get(depth));
        let mut plans: Vec<&PlanId> = point.plans.iter().collect();
        if plans.len() > MAX_PLANS {
            plans.sort_by_key(|plan| (*plan != taken, !below.contains_key(&Some(*plan))));
            plans.truncate(MAX_PLANS);
        }
        let chips: Vec<Markup> = (plans.iter())
            .map(|plan| chip(search, plan, below.get(&Some(*plan)), *plan == taken))
            .collect();
        leaves = below.remove(&Some(taken)).unwrap_or_default();
        let mut sides = Vec::new();
        for plan in &plans {
            if let Some(side) = below.remove(&Some(*plan)).filter(|side| side.len() > 1)
                && nesting < DEEPEST_NESTING
                && *spare > 0
            {
                let count = number::trials(side.len());
                let inner = branch(search, side, depth + 1, nesting + 1, spare);
                sides.push(html! { details { summary { (count) " below " code { (printable(&plan.to_string())) } } (inner) } });
            }
        }
        rows.push(html! {
            li {
                span.point { (printable(&point.name)) }
                div {
                    @for chip in chips { (chip) }
                    @if plans.len() < point.plans.len() { span.quiet { (point.plans.len() - plans.len()) " more" } }
                    @for side in sides { (side) }
                }
            }
        });
    }
    html! { ol { @for row in rows { (row) } } }
}

fn chip(
    search: &SearchSection,
    plan: &PlanId,
    below: Option<&Vec<Leaf>>,
    is_taken: bool,
) -> Markup {
    let best = below.and_then(|leaves| Some(leaves.first()?.1));
    html! {
        span.plan.taken[is_taken].untried[best.is_none()] title=[below.map(|it| number::trials(it.len()))] {
            code { (printable(&plan.to_string())) }
            @match best {
                Some(best) if best.is_finite() => { " " (search.guide_text(best)) }
                Some(_) => { " " span.bad { "failed" } }
                None => {}
            }
        }
    }
}
