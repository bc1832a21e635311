//! What was picked, and how it compares with the baseline.

use maud::{Markup, html};
use tunewright_core::measure::quantile;
use tunewright_engine::store::{Choice, Finding, Trial, Verdict};

use super::axis::{Axis, bounds, label, percent};
use super::search::{SearchSection, caption};
use crate::show::printable::printable;
use crate::show::{number, record};

/// The samples that are drawn. The few beyond would flatten the rest.
const DRAWN: [f64; 2] = [0.025, 0.975];

/// A tree may have thousands of points, of which only the changed ones are then listed.
const MAX_UNCHANGED: usize = 24;

pub fn render(search: &SearchSection, is_imported: bool) -> Markup {
    let finding = search.finding;
    let metric = |score| number::scaled(&finding.scale, score);
    html! {
        section.verdict {
            div.cards {
                (gain(finding))
                @if finding.is_tuned() { (card("Winner", &metric(finding.best_metric), &ratio(finding))) }
                (card("Baseline", &metric(finding.baseline_metric), &caption(&finding.scale)))
                (card("Trials", &finding.trial_count().to_string(), &match is_imported {
                    true => "imported without them".to_owned(),
                    false => format!("{} failed · {} in all", search.failed,  number::seconds(finding.seconds)),
                }))
            }
            div.pair {
                div { (choices(finding)) }
                div { (bars(finding)) }
            }
            @if looked_better(search) > 0 {
                p.note {
                    (number::trials(looked_better(search))) " scored better than the choice in "
                    "passing, but not clearly so in the race and the confirmation, which decide."
                }
            }
            @if let Some(forgone) = finding.forgone_percent.filter(|it| *it > 0.0) {
                p.note { (format!("{forgone:.1}%")) " more, unconfirmed, was given up to keep the baseline's rounding." }
            }
            @for note in &finding.notes { p.note { (printable(note)) } }
        }
    }
}

/// A reader who sorts the table finds these above the winner.
fn looked_better(search: &SearchSection) -> usize {
    let finding = search.finding;
    let chosen = finding
        .trial(&finding.winner.design)
        .map_or(f64::MIN, Trial::score);
    let distinct = finding.trials.iter().filter(|it| it.same_as.is_none());
    distinct.filter(|trial| trial.score() < chosen).count()
}

fn card(title: &str, figure: &str, detail: &str) -> Markup {
    html! { div.card { h3 { (title) } strong { (figure) } span.quiet { (detail) } } }
}

fn gain(finding: &Finding) -> Markup {
    let gain = finding.improvement_percent();
    let detail = match (finding.verdict(), finding.margin_percent()) {
        (Verdict::Regression, _) => "every other candidate failed or was worse".to_owned(),
        (Verdict::NoChange, _) => "no candidate was clearly better".to_owned(),
        (_, None) => "from single readings".to_owned(),
        (_, Some(margin)) => {
            format!(
                "{:.1}% to {:.1}%, at 95% confidence",
                gain - margin,
                gain + margin
            )
        }
    };
    match finding.is_tuned() {
        true => html! { div.gained { (card("Gain", &record::gain(finding), &detail)) } },
        false => card("Decision", "The baseline stays", &detail),
    }
}

fn ratio(finding: &Finding) -> String {
    let (best, baseline) = (finding.best_metric, finding.baseline_metric);
    let ratio = (best / baseline).max(baseline / best);
    match finding.scale.seconds(best) {
        _ if !(ratio.is_finite() && ratio > 0.0) => String::new(),
        Some(_) => format!("{ratio:.2} times as fast"),
        None => format!("better by a factor of {ratio:.2}"),
    }
}

fn choices(finding: &Finding) -> Markup {
    let (winner, baseline) = (&finding.winner, &finding.baseline);
    let only_baseline = (baseline.config.keys()).filter(|it| !winner.config.contains_key(*it));
    let row = |name: &String| {
        let value = |choice: &Choice| choice.config.get(name).map(super::tables::value_text);
        (printable(name), value(winner), value(baseline))
    };
    let mut rows: Vec<_> = winner.config.keys().chain(only_baseline).map(row).collect();
    if rows.is_empty() {
        let ids = |choice| Some(printable(&record::ids(choice)));
        rows.push(("variant".to_owned(), ids(winner), ids(baseline)));
    }
    let all = rows.len();
    rows.retain(|(_, new, old)| all <= MAX_UNCHANGED || new != old);
    let shown = |value: &Option<String>| value.clone().unwrap_or_else(|| "–".to_owned());
    html! {
        table.choices {
            tr { th {} @if finding.is_tuned() { th { "Winner" } } th { "Baseline" } }
            @for (name, new, old) in &rows {
                tr {
                    th { (name) }
                    @if finding.is_tuned() { td { code.changed[new != old] { (shown(new)) } } }
                    td { code { (shown(old)) } }
                }
            }
        }
        @if rows.len() < all { p.quiet { (all - rows.len()) " others keep their defaults." } }
    }
}

fn bars(finding: &Finding) -> Markup {
    let oriented = |score: f64| finding.scale.oriented(score);
    let samples = |choice: &Choice| -> Vec<f64> {
        let all = finding
            .trial(&choice.design)
            .map_or(&[][..], |it| &it.samples);
        let [low, high] = DRAWN.map(|level| quantile(all, level));
        let kept = all
            .iter()
            .filter(|it| all.len() < 40 || (low..=high).contains(*it));
        kept.copied()
            .map(oriented)
            .filter(|_| all.len() > 1)
            .collect()
    };
    let (best, baseline) = (
        oriented(finding.best_metric),
        oriented(finding.baseline_metric),
    );
    let mut bars = vec![("baseline", baseline, samples(&finding.baseline))];
    if finding.is_tuned() {
        bars.insert(0, ("winner", best, samples(&finding.winner)));
    }
    let interval = finding.margin.map(|margin| [best - margin, best + margin]);
    let all = bars
        .iter()
        .flat_map(|(_, metric, samples)| samples.iter().chain([metric]));
    let (low, high) = bounds(all.chain(interval.iter().flatten()).copied().chain([0.0]));
    let axis = Axis::even(low, high + (high - low) * 0.03);
    let at = |value: f64| format!("left:{}", percent(axis.place(value)));
    let between = |one: f64, other: f64| {
        let (from, to) = bounds([axis.place(one), axis.place(other)]);
        format!("left:{};width:{}", percent(from), percent(to - from))
    };
    html! {
        div.bars {
            @for (name, metric, samples) in &bars {
                span { (name) }
                div class={ "track " (name) } {
                    i.bar style=(between(0.0, *metric)) {}
                    @for sample in samples { i.sample style=(at(*sample)) {} }
                    @if let (&"winner", Some([from, to])) = (name, interval) {
                        i.interval style=(between(from, to)) {}
                    }
                }
            }
            span {}
            div.ruler { @for tick in axis.ticks() { span style=(at(tick)) { (label(&finding.scale, tick)) } } }
        }
        @if bars.iter().any(|(.., samples)| !samples.is_empty()) {
            p.quiet {
                "Bars are from the final comparison, and ticks are single samples."
                @if interval.is_some() { " The bracket is the 95% interval of the difference." }
            }
        }
    }
}
