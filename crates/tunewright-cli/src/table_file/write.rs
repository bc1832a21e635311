//! A search's trials as a table.

use itertools::Itertools;
use tunewright_core::Value;
use tunewright_engine::store::{Finding, Scale, Trial, Unit};

use super::cells::{DecimalMark, MEASURED, TEXT_MARK, is_formula, with_inner_marks};
use super::layout;
use crate::exit::Error;
use crate::show::printable::printable;
use crate::show::{record, terminal};

/// The table, and how many rows it has. A trial that only has an estimate is left out.
pub fn write(finding: &Finding) -> Result<(String, usize), Error> {
    let has_result = |trial: &&Trial| trial.failure.is_some() || !trial.samples.is_empty();
    let trials: Vec<&Trial> = finding.trials.iter().filter(has_result).collect();
    let names = trials.iter().flat_map(|trial| trial.choice.config.keys());
    let names: Vec<&String> = names.unique().collect();

    let mut header: Vec<String> = names.iter().map(|name| heading(name, &names)).collect();
    header.extend(names.is_empty().then(|| "design".to_owned()));
    header.extend(MEASURED.map(str::to_owned));
    let mut rows = vec![header];
    for (trial, time) in trials.iter().zip(times(&finding.scale, &trials)) {
        let values = names.iter().map(|name| trial.choice.config.get(*name));
        let mut row: Vec<String> = values.map(|it| it.map(cell).unwrap_or_default()).collect();
        row.extend(names.is_empty().then(|| text(&record::ids(&trial.choice))));
        row.push(time.map(|time| time.to_string()).unwrap_or_default());
        row.extend([trial.build_seconds, trial.measure_seconds].map(|s| format!("{:.3}", s * 1e3)));
        rows.push(row);
    }

    let mut writer = csv::Writer::from_writer(Vec::new());
    let written = rows.iter().try_for_each(|row| writer.write_record(row));
    let bytes = written.ok().and_then(|()| writer.into_inner().ok());
    let table = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
    let table = table.ok_or_else(|| Error::failed("cannot write the table"))?;
    Ok((table, trials.len()))
}

/// Numbers above zero, of which lower is better.
fn times(scale: &Scale, trials: &[&Trial]) -> Vec<Option<f64>> {
    let scores = trials.iter().map(|trial| trial.score());
    let scores: Vec<Option<f64>> = scores.map(|it| it.is_finite().then_some(it)).collect();
    let time = |score: f64| match scale.unit {
        Some(Unit::Seconds) => score * 1e3,
        _ if scale.maximize => scale.oriented(score).recip(),
        _ => score,
    };
    let is_usable = |score: &f64| time(*score) > 0.0 && time(*score).is_finite();
    if scores.iter().flatten().all(is_usable) {
        return scores.iter().map(|score| score.map(time)).collect();
    }
    terminal::warn(
        "not every metric is above zero, so each time is 1 more than its distance from the best",
    );
    let best = scores.iter().flatten().copied().fold(f64::MAX, f64::min);
    let shifted = |score: f64| score - best + 1.0;
    scores.iter().map(|score| score.map(shifted)).collect()
}

/// One that is not taken for a measured column, or for none.
fn heading(name: &str, others: &[&String]) -> String {
    let mut heading = name.to_owned();
    let is_taken = |heading: &String| heading != name && others.contains(&heading);
    while heading.trim().is_empty() || layout::measured(&heading).is_some() || is_taken(&heading) {
        heading += " parameter";
    }
    text(&heading)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Text(words) => text(words),
        value => value.to_string(),
    }
}

/// Marked where a spreadsheet would run it as a formula, or a reader would take it for another value.
fn text(words: &str) -> String {
    let words = printable(words);
    let marked = with_inner_marks(&words);
    let reads_back = DecimalMark::default().value(words.trim()) == Value::Text(words.clone());
    match is_formula(&words) || marked != words || !reads_back {
        true => format!("{TEXT_MARK}{marked}"),
        false => words,
    }
}
