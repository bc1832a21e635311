//! The data of the sortable tables. The page's script shows a hundred rows of it at a time.

use itertools::Itertools;
use maud::{Markup, PreEscaped, html};
use serde_json::{Value as Json, json};
use tunewright_core::Value;
use tunewright_engine::store::{Record, Trial};

use super::search::SearchSection;
use crate::selection::short_id;
use crate::show::printable::printable;
use crate::show::record::clipped;
use crate::show::{number, record};

/// With more, a trial's departures from the baseline share one column.
const MAX_PARAMETERS: usize = 12;

const MAX_TEXT: usize = 400;

pub fn value_text(value: &Value) -> String {
    match value {
        Value::Text(text) if text.is_empty() => r#""""#.to_owned(),
        value => printable(&value.to_string()),
    }
}

/// A cell is text, a number, `null`, or a number to sort by with the text to show for it.
fn figure(order: f64, text: impl FnOnce() -> String) -> Json {
    if order.is_finite() {
        json!([order as f32, text()])
    } else {
        Json::Null
    }
}

fn words(text: &str) -> Json {
    clipped(&printable(text), MAX_TEXT).into()
}

fn cell(value: Option<&Value>) -> Json {
    match value {
        None => Json::Null,
        // JavaScript would round a larger integer.
        Some(Value::Int(number)) if number.unsigned_abs() >> 53 == 0 => json!(number),
        Some(Value::Float(number)) => json!(number),
        Some(value) => words(&value_text(value)),
    }
}

/// `data` has the `columns`, the `rows`, and either each row's class or the id that it links to.
fn table(data: Json) -> Markup {
    let data = data.to_string();
    html! {
        div.sortable {
            // Within a script, only this character could begin markup.
            script type="application/json" { (PreEscaped(data.replace('<', "\\u003c"))) }
            p.quiet { "This table needs JavaScript." }
        }
    }
}

pub fn searches(records: &[&Record]) -> Markup {
    let columns = [
        "Name",
        "Input",
        "Gain",
        "Best",
        "Winner",
        "Trials",
        "Device",
        "Tuned (UTC)",
    ];
    let row = |record: &&Record| {
        let finding = &record.finding;
        let best = finding
            .scale
            .seconds(finding.best_metric)
            .unwrap_or(finding.best_metric);
        vec![
            words(&record.key.name),
            words(&record::input(&record.key)),
            figure(finding.improvement_percent(), || record::gain(finding)),
            figure(best, || number::scaled(&finding.scale, finding.best_metric)),
            words(&record::design(finding, &finding.winner)),
            finding.trial_count().into(),
            words(&record::device(record)),
            words(&record::date(record)),
        ]
    };
    let rows: Json = records.iter().map(row).collect();
    let links: Json = records.iter().map(|record| short_id(record)).collect();
    table(json!({"columns": columns, "rows": rows, "links": links}))
}

fn result(search: &SearchSection, trial: &Trial) -> (&'static str, String) {
    let (class, text) = match &trial.failure {
        Some(failure) => return ("failed", failure.kind.to_string()),
        None if search.is_winner(trial) && search.finding.is_tuned() => ("winner", "winner"),
        None if search.is_baseline(trial) => ("baseline", "baseline"),
        None if trial.same_as.is_some() => ("", "same build"),
        None if trial.samples.is_empty() => ("", "estimated"),
        None => ("", "passed"),
    };
    (class, text.to_owned())
}

pub fn trials(search: &SearchSection) -> Markup {
    let finding = search.finding;
    let names = finding.trials.iter().flat_map(|it| it.choice.config.keys());
    let mut names: Vec<&String> = names.unique().collect();
    if names.len() > MAX_PARAMETERS {
        names.clear();
    }
    let has_failures = search.failed > 0;
    let metric = if finding.scale.seconds(0.0).is_some() {
        "Time"
    } else {
        "Metric"
    };
    let mut columns: Vec<String> = ["#", "Result", metric, "Gain"].map(str::to_owned).into();
    columns.extend(search.has_estimates.then(|| "Estimate".to_owned()));
    columns.extend(names.iter().map(|name| printable(name)));
    columns.extend(names.is_empty().then(|| "Design".to_owned()));
    columns.extend(["Samples", "Build"].map(str::to_owned));
    columns.extend(has_failures.then(|| "Reason".to_owned()));

    let baseline = finding
        .trial(&finding.baseline.design)
        .map_or(f64::NAN, Trial::score);
    let row = |(number, trial): (usize, &Trial)| {
        let score = trial.score();
        let gain = 100.0 * (baseline - score) / baseline.abs();
        let mut row = vec![
            number.into(),
            result(search, trial).1.into(),
            figure(finding.scale.oriented(score), || {
                number::scaled(&finding.scale, score)
            }),
            figure(gain, || format!("{gain:+.1}%")),
        ];
        if search.has_estimates {
            let estimate = trial.estimate.unwrap_or(f64::NAN);
            row.push(figure(estimate, || number::rounded(estimate)));
        }
        row.extend(
            names
                .iter()
                .map(|name| cell(trial.choice.config.get(*name))),
        );
        if names.is_empty() {
            row.push(words(&record::departures(finding, &trial.choice)));
        }
        row.push(trial.samples.len().into());
        row.push(figure(trial.build_seconds, || {
            number::seconds(trial.build_seconds)
        }));
        row.extend(has_failures.then(|| trial.failure.as_ref().map(|it| words(&it.reason)).into()));
        row
    };
    let classes: Json = finding
        .trials
        .iter()
        .map(|it| result(search, it).0)
        .collect();
    let rows: Json = (1..).zip(&finding.trials).map(row).collect();
    html! {
        p.quiet { "Figures here are over all of a trial's samples, so they can differ a little from the final comparison." }
        (table(json!({"columns": columns, "rows": rows, "classes": classes})))
    }
}
