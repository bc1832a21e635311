//! What each limit costs: the metric of every trial against its limited value.

use maud::{Markup, html};
use tunewright_core::measure::typical;
use tunewright_engine::store::{FailureKind, Trial};

use super::axis::Axis;
use super::plot::{BOTTOM, LEFT, Plot, RIGHT, TOP, marks};
use super::search::{SearchSection, caption};
use crate::show::beside::Limited;
use crate::show::printable::printable;

pub fn render(search: &SearchSection) -> Markup {
    let finding = search.finding;
    html! {
        @if !finding.limits.is_empty() {
            section {
                h2 { "Limits" }
                p.legend {
                    span.quiet { (caption(&finding.scale)) }
                    span.trial { "a trial" }
                    span.winner { "chosen" }
                    span.baseline { "baseline" }
                    span.failed { "a limit, and the trials beyond one" }
                }
                div.pair {
                    @for (place, limited) in Limited::all(finding).enumerate() {
                        (chart(search, place, &limited))
                    }
                }
            }
        }
    }
}

fn chart(search: &SearchSection, place: usize, limited: &Limited) -> Markup {
    let (scale, limit) = (&search.finding.scale, limited.limit);
    let is_beyond = |trial: &Trial| {
        trial
            .failure
            .as_ref()
            .is_some_and(|it| it.kind == FailureKind::BeyondLimit)
    };
    let trials = search.finding.trials.iter();
    let trials =
        trials.filter(|it| !it.samples.is_empty() && (it.failure.is_none() || is_beyond(it)));
    let points = trials.filter_map(|it| {
        Some((
            *it.limited.get(place)?,
            scale.oriented(typical(&it.samples)),
            it,
        ))
    });
    let points = Vec::from_iter(points);
    let bounds = || limit.at_least.into_iter().chain(limit.at_most);
    let plot = Plot {
        across: Axis::around(points.iter().map(|it| it.0).chain(bounds())),
        up: Axis::around(points.iter().map(|it| it.1)),
    };
    let placed = || {
        points
            .iter()
            .map(|(value, metric, trial)| (plot.x(*value), plot.y(*metric), *trial))
    };
    let group = |beyond| {
        placed()
            .filter(move |it| is_beyond(it.2) == beyond)
            .map(|(x, y, _)| (x, y))
    };
    let title = printable(&limited.text());
    html! {
        figure {
            figcaption { (title) }
            svg viewBox="0 0 520 290" role="img" aria-label=(title) {
                (plot.frame(&limit.scale, scale, |_| true))
                @for bound in bounds() {
                    path.failed d={ "M" (plot.x(bound)) " " (TOP) "V" (BOTTOM) } {}
                }
                path.trial d=(marks(group(false), "h0")) {}
                path.failed d=(marks(group(true), "m-3 -3l6 6m0 -6l-6 6")) {}
                @for (x, y, trial) in placed() {
                    @if search.is_baseline(trial) {
                        path.baseline d={ "M" (LEFT) " " (y) "H" (RIGHT) "M" (x) " " (TOP) "V" (BOTTOM) } {}
                    }
                    @if search.is_winner(trial) {
                        circle.winner cx=(x) cy=(y) r="5.5" { title { (search.design(trial)) } }
                    }
                }
            }
        }
    }
}
