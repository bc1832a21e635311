//! Where the search's time went.

use maud::{Markup, html};
use tunewright_engine::store::Trial;

use super::axis::percent;
use super::search::SearchSection;
use crate::show::number;

pub fn render(search: &SearchSection) -> Markup {
    let finding = search.finding;
    let sum = |failed: bool, seconds: fn(&Trial) -> f64| {
        let trials = finding
            .trials
            .iter()
            .filter(|it| it.failure.is_some() == failed);
        trials.map(seconds).fold(0.0, |sum, seconds| sum + seconds)
    };
    // Where estimates steer, only the baseline is measured before the finals.
    let measured = |failed| match finding.trial(&finding.baseline.design) {
        _ if !search.has_estimates => sum(failed, |it| it.measure_seconds),
        baseline => baseline
            .filter(|_| !failed)
            .map_or(0.0, |it| it.measure_seconds),
    };
    let mut parts = vec![
        ("Building", sum(false, |it| it.build_seconds)),
        ("Checks and first samples", measured(false)),
        (
            "Trials that failed",
            sum(true, |it| it.build_seconds) + measured(true),
        ),
        ("Race and confirmation", finding.finals_seconds),
    ];
    let counted: f64 = parts.iter().map(|(_, seconds)| seconds).sum();
    parts.push(("Everything else", finding.seconds - counted));
    parts.retain(|(_, seconds)| *seconds > 0.0);
    let total = counted.max(finding.seconds);
    html! {
        section {
            h2 { "Where the time went" }
            table.time {
                @for (name, seconds) in parts {
                    tr {
                        th { (name) }
                        td.number { (number::seconds(seconds)) }
                        td.number.quiet { (format!("{:.0}%", 100.0 * seconds / total)) }
                        td.share { i style={ "width:" (percent(seconds / total)) } {} }
                    }
                }
            }
            @if counted > finding.seconds {
                p.quiet {
                    "These add up to " (number::seconds(counted)) ", and the run took " (number::seconds(finding.seconds))
                    ": builds overlapped, or some trials are from earlier runs."
                }
            }
        }
    }
}
