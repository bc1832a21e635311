//! The result for people: a short table.

use itertools::Itertools;
use tunewright_engine::store::{CutShort, Finding, Verdict};
use tunewright_engine::{Mode, Outcome, Source};

use super::beside::{Limited, workload_lines};
use super::printable::printable;
use super::{departures, failures, number, screening};
use crate::tune_file::TuneFile;

type Row = (&'static str, String);

pub fn render(file: &TuneFile, outcome: &Outcome, mode: Mode) -> String {
    let config = &outcome.winner.choice.config;
    let mut rows = match &outcome.finding {
        Some(finding) => {
            let mut rows = comparison(file, finding, outcome.source);
            let labels = ["workloads"].into_iter().chain(std::iter::repeat(""));
            rows.extend(labels.zip(workload_lines(finding)));
            rows.extend(Limited::all(finding).map(|it| ("limit", it.text())));
            rows.extend(simplified_row(finding));
            rows.extend(
                target_row(file, finding).filter(|_| outcome.source != Source::Interrupted),
            );
            rows.extend(finding.forgone_percent.map(forgone_row));
            rows.extend(
                estimate_row(file, finding).filter(|_| outcome.source != Source::Interrupted),
            );
            rows.extend(unchecked_row(file));
            rows.extend(failure_rows(file, finding));
            rows
        }
        None => vec![("baseline", departures(file, &outcome.winner.choice, None))],
    };
    if file.space.grows() {
        rows.push((
            "design",
            serde_json::json!(outcome.winner.choice.design).to_string(),
        ));
    }
    let steps = file.prepare_step().into_iter().chain(file.steps());
    for step in steps {
        let labels = [step.stage.name()].into_iter().chain(std::iter::repeat(""));
        rows.extend(labels.zip(file.for_shell(step, config)));
    }

    let width = rows.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
    let head = printable(&format!("{}: {}", file.name, headline(outcome, mode)));
    let line = |(label, text): &Row| printable(&format!("  {label:width$}  {text}"));
    format!("{head}\n\n{}", rows.iter().map(line).join("\n"))
}

fn headline(outcome: &Outcome, mode: Mode) -> String {
    let Some(finding) = &outcome.finding else {
        return match mode {
            Mode::Tune => "interrupted before the baseline was measured",
            Mode::Frozen => {
                "no winner is stored and TUNEWRIGHT_MODE is frozen, so the baseline stays"
            }
            Mode::Off => "TUNEWRIGHT_MODE is off, so the baseline stays",
        }
        .to_owned();
    };
    let trials = number::trials(finding.trial_count());
    let decision = if finding.is_tuned() {
        "tuned"
    } else {
        "the baseline stays"
    };
    match outcome.source {
        Source::Interrupted => {
            format!("interrupted after {trials}; run the same command to resume")
        }
        Source::Store => {
            format!("{decision} (from the cache, after {trials}; --retune searches again)")
        }
        Source::Search | Source::Untuned => {
            format!("{decision} ({trials}, {:.1} s)", finding.seconds)
        }
    }
}

fn comparison(file: &TuneFile, finding: &Finding, source: Source) -> Vec<Row> {
    let [best, baseline] =
        [finding.best_metric, finding.baseline_metric].map(|score| number::metric(file, score));
    let width = best.len().max(baseline.len());
    // The values that the winner replaces, or all if they are the result. A tree's are its defaults.
    let beside = match file.space.grows() {
        true => Some(&finding.baseline),
        false => finding.is_tuned().then_some(&finding.winner),
    };
    let replaced = departures(file, &finding.baseline, beside);
    let baseline = ("baseline", format!("{baseline:>width$}  {replaced}"));
    let changed = departures(file, &finding.winner, Some(&finding.baseline));
    let best = format!("{best:>width$}  {changed}");
    let percent = finding.improvement_percent();
    let (label, gain) = match (source, finding.margin_percent()) {
        (Source::Interrupted, _) => ("best so far", format!("{percent:.1}%, unconfirmed")),
        _ if !finding.is_tuned() => {
            let gain = match finding.verdict() {
                Verdict::Regression => {
                    "none: no candidate was clearly better (a regression: all failed or were worse)"
                }
                _ => "none: no candidate was clearly better",
            };
            return vec![baseline, ("gain", gain.to_owned())];
        }
        (_, Some(margin)) => (
            "winner",
            format!("{percent:.1}% ± {margin:.1}% (95% confidence)"),
        ),
        (_, None) if file.is_exact() => ("winner", format!("{percent:.1}%, exact")),
        (_, None) => ("winner", format!("{percent:.1}%")),
    };
    vec![(label, best), baseline, ("gain", gain)]
}

fn simplified_row(finding: &Finding) -> Option<Row> {
    let found = &finding.simplified_from.as_ref()?.design;
    let pairs = found.iter().zip(&finding.winner.design);
    let idle = number::counted(pairs.filter(|(was, is)| was != is).count(), "parameter");
    Some(("put back", format!("{idle} that gained nothing measurable")))
}

fn target_row(file: &TuneFile, finding: &Finding) -> Option<Row> {
    let target = file.oriented(file.search.target?);
    let verdict = match finding.cut_short {
        _ if finding.best_metric > target => "not reached",
        Some(CutShort::Target(_)) => "reached, so the search ended early",
        _ => "reached",
    };
    let target = number::metric(file, target);
    Some(("target", format!("{target}, {verdict}")))
}

fn unchecked_row(file: &TuneFile) -> Option<Row> {
    let why = match (&file.check, file.active_check()) {
        (_, Some(_)) => return None,
        (Some(_), None) => "numerics is unchecked",
        (None, None) => "there is no [check]",
    };
    Some(("outputs", format!("not compared, because {why}")))
}

fn forgone_row(percent: f64) -> Row {
    let text = if percent > 0.0 {
        format!("{percent:.1}% more, unconfirmed, from a candidate that only rounds differently")
    } else {
        "nothing: no candidate that only rounds differently was better".to_owned()
    };
    ("forgone", text)
}

fn estimate_row(file: &TuneFile, finding: &Finding) -> Option<Row> {
    let found = screening(finding)?;
    let verdict = match found.winner_rank {
        1 => "picked the winner".to_owned(),
        rank => {
            let pick = departures(file, &found.pick.choice, Some(&finding.baseline));
            format!("picked {pick}, and put the winner in place {rank}")
        }
    };
    let (measured, estimated) = (found.measured, found.estimated);
    Some((
        "estimate",
        format!("{verdict} ({measured} of {estimated} measured)"),
    ))
}

fn failure_rows(file: &TuneFile, finding: &Finding) -> Vec<Row> {
    let mut rows = Vec::new();
    for (kind, failed) in failures(finding) {
        let (count, example) = (failed.len(), failed[0]);
        let config = departures(file, &example.trial.choice, Some(&finding.baseline));
        let label = if rows.is_empty() { "failed" } else { "" };
        rows.push((label, format!("{count} × {kind}, such as {config}")));
        rows.push(("", format!("  {}", example.failure.reason)));
    }
    rows
}
