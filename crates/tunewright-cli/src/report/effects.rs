//! How the trials went with each value of each parameter.

use std::cmp::Ordering;

use indexmap::IndexMap;
use itertools::Itertools;
use maud::{Markup, html};
use tunewright_core::Value;
use tunewright_core::measure::quantile;

use super::axis::{Axis, bounds, percent};
use super::search::SearchSection;
use super::tables::value_text;
use crate::show::printable::printable;

const MAX_PARAMETERS: usize = 24;
const MAX_VALUES: usize = 16;

/// The trials with one value.
struct Group<'a> {
    value: &'a Value,
    guides: Vec<f64>,
    failed: usize,
}

struct Effect<'a> {
    name: &'a str,
    groups: Vec<Group<'a>>,
    share: f64,
}

impl Group<'_> {
    fn best(&self) -> f64 {
        self.guides.iter().copied().fold(f64::INFINITY, f64::min)
    }
}

fn effects<'a>(search: &SearchSection<'a>) -> Vec<Effect<'a>> {
    let mut parameters: IndexMap<&str, IndexMap<String, Group>> = IndexMap::new();
    for (trial, guide) in search.finding.trials.iter().zip(&search.guides) {
        for (name, value) in &trial.choice.config {
            let groups = parameters.entry(name).or_default();
            let group = groups.entry(value.to_string()).or_insert(Group {
                value,
                guides: Vec::new(),
                failed: 0,
            });
            group.guides.extend(guide);
            group.failed += usize::from(trial.failure.is_some());
        }
    }
    parameters.retain(|_, groups| groups.len() > 1);
    let guides = search.guides.iter().flatten().copied();
    let ranked: Vec<f64> = guides.sorted_by(f64::total_cmp).collect();
    let effects = parameters.into_iter().map(|(name, groups)| Effect {
        name,
        share: share_explained(groups.values().map(|it| &it.guides[..]), &ranked),
        groups: groups.into_values().collect(),
    });
    effects
        .sorted_by(|a, b| b.share.total_cmp(&a.share))
        .collect()
}

/// The share of the ranks' variance that lies between the groups, less what chance would put there.
/// Ranks keep one very slow trial from deciding it.
fn share_explained<'a>(groups: impl Iterator<Item = &'a [f64]>, ranked: &[f64]) -> f64 {
    let rank = |guide: &f64| {
        let below = ranked.partition_point(|other| other < guide);
        (below + ranked.partition_point(|other| other <= guide)) as f64
    };
    let scatter = |ranks: &[f64]| {
        let mean = ranks.iter().sum::<f64>() / ranks.len() as f64;
        ranks.iter().map(|rank| (rank - mean).powi(2)).sum::<f64>()
    };
    let groups = groups.filter(|guides| !guides.is_empty());
    let groups: Vec<Vec<f64>> = groups.map(|it| it.iter().map(rank).collect()).collect();
    let all = groups.concat();
    let within = groups.iter().map(|ranks| scatter(ranks)).sum::<f64>() / scatter(&all);
    let share = match all.len() - groups.len() {
        0 => 1.0 - within,
        spare => 1.0 - within * (all.len() - 1) as f64 / spare as f64,
    };
    share.max(0.0)
}

pub fn render(search: &SearchSection) -> Markup {
    let mut effects = effects(search);
    let hidden = effects.len().saturating_sub(MAX_PARAMETERS);
    effects.truncate(MAX_PARAMETERS);
    let groups = effects.iter().flat_map(|effect| &effect.groups);
    let ends = groups.flat_map(|group| [group.best(), quantile(&group.guides, 0.5)]);
    let axis = Axis::around(
        ends.filter(|it| it.is_finite())
            .map(|it| search.guide_scale.oriented(it)),
    );
    html! {
        @if !effects.is_empty() {
            section {
                h2 { "Each parameter's effect" }
                p.quiet {
                    "Each line runs from the best trial with a value (the dot) to the median one, all on one scale. "
                    "The percentage is how much of the trials' order the parameter explains alone. "
                    "A search favours good values, so these describe its trials and not the whole space."
                }
                div.effects { @for effect in effects { (panel(search, effect, axis)) } }
                @if hidden > 0 { p.quiet { (hidden) " more explain less." } }
            }
        }
    }
}

fn by_value(one: &Value, other: &Value) -> Ordering {
    let key = |value: &Value| match value {
        Value::Int(number) => (*number as f64, 0, String::new()),
        Value::Float(number) => (*number, 0, String::new()),
        // The shorter first, so that `w8` comes before `w16`.
        other => (f64::INFINITY, other.to_string().len(), other.to_string()),
    };
    key(one).partial_cmp(&key(other)).unwrap_or(Ordering::Equal)
}

fn panel(search: &SearchSection, effect: Effect, axis: Axis) -> Markup {
    let mut groups = effect.groups;
    let hidden = groups.len().saturating_sub(MAX_VALUES);
    groups.sort_by(|a, b| a.best().total_cmp(&b.best()));
    groups.truncate(MAX_VALUES);
    groups.sort_by(|a, b| by_value(a.value, b.value));
    let has_failures = search.failed > 0;
    let place = |guide: f64| axis.place(search.guide_scale.oriented(guide));
    html! {
        div.effect {
            h3 { code { (printable(effect.name)) } span.quiet { (format!("{:.0}%", 100.0 * effect.share)) } }
            table {
                tr.quiet { th {} th {} th.number { "best" } th.number { "trials" } @if has_failures { th.number { "failed" } } }
                @for group in &groups {
                    @let (best, median) = (group.best(), quantile(&group.guides, 0.5));
                    tr.chosen[search.finding.winner.config.get(effect.name) == Some(group.value)] {
                        th title=(value_text(group.value)) { code { (value_text(group.value)) } }
                        @if best.is_finite() {
                            @let (from, to) = bounds([place(best), place(median)]);
                            td.range title={ "median " (search.guide_text(median)) } { div {
                                i.line style={ "left:" (percent(from)) ";width:" (percent(to - from)) } {}
                                i.dot style={ "left:" (percent(place(best))) } {}
                            } }
                            td.number { (search.guide_text(best)) }
                        } @else {
                            td.range {} td.number { "–" }
                        }
                        td.number.quiet { (group.guides.len() + group.failed) }
                        @if has_failures { td.number.bad { @if group.failed > 0 { (group.failed) } } }
                    }
                }
            }
            @if hidden > 0 { p.quiet { (hidden) " more values did worse." } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parameter_that_decides_explains_all_and_an_idle_one_nothing() {
        let ranked = [1.0, 1.0, 9.0, 9.0];
        let share = |groups: [&[f64]; 2]| share_explained(groups.into_iter(), &ranked);
        assert_eq!(share([&[1.0, 1.0], &[9.0, 9.0]]), 1.0);
        assert_eq!(share([&[1.0, 9.0], &[9.0, 1.0]]), 0.0);
        assert_eq!(share([&[], &[]]), 0.0);
    }
}
