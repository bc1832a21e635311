//! `tunewright cache show`.

use itertools::Itertools;
use tunewright_engine::store::Stored;

use super::args::OneArgs;
use crate::exit::Error;
use crate::selection::{OfFile, StoreListing, short_id};
use crate::show::columns::lined_up;
use crate::show::printable::printable;
use crate::show::{by_reason, failures, json, number, record};

/// For each kind of failure. `--json` and the report have more.
const MAX_REASONS: usize = 5;

pub fn run(args: &OneArgs) -> Result<String, Error> {
    let listing = StoreListing::with_shipped()?;
    let records = listing.select(std::slice::from_ref(&args.what), OfFile::Current)?;
    if args.json {
        return json::list("records", records.iter().map(|stored| &stored.record));
    }
    Ok(records.into_iter().map(text).join("\n\n"))
}

fn text(Stored { record, path }: &Stored) -> String {
    let finding = &record.finding;
    let mut rows = Vec::new();
    let mut add = |label: &str, text: String| rows.push([label.to_owned(), text]);
    let mut compared = |label, choice, metric| {
        let metric = number::scaled(&finding.scale, metric);
        add(
            label,
            format!("{metric}  {}", record::design(finding, choice)),
        );
    };
    if finding.is_tuned() {
        compared("winner", &finding.winner, finding.best_metric);
    }
    compared("baseline", &finding.baseline, finding.baseline_metric);
    let confidence = finding.margin.map_or("", |_| " (95% confidence)");
    add("gain", record::gain(finding) + confidence);
    let cost = match record.imported {
        true => "imported without them".to_owned(),
        false => format!("in {}", number::seconds(finding.seconds)),
    };
    let (trials, date) = (number::trials(finding.trial_count()), record::date(record));
    add("search", format!("{date} UTC, {trials}, {cost}"));
    for (kind, failed) in failures(finding) {
        let reasons = by_reason(&failed);
        let (common, rare) = reasons.split_at(reasons.len().min(MAX_REASONS));
        for alike in common {
            let reason = &alike[0].failure.reason;
            add("failed", format!("{} × {kind}: {reason}", alike.len()));
        }
        if !rare.is_empty() {
            let count: usize = rare.iter().map(Vec::len).sum();
            add("failed", format!("{count} × {kind}, for rarer reasons"));
        }
    }
    for note in &finding.notes {
        add("note", note.clone());
    }
    add("file", path.display().to_string());

    let fields = record.key.fields().into_iter();
    let fields = fields.filter(|(field, value)| field != "phase" || !value.is_empty());
    let key: Vec<[String; 2]> = fields.map(|(field, it)| [field, it.to_owned()]).collect();
    format!(
        "{} ({})\n\n{}\n\n{}",
        printable(&record.key.name),
        short_id(record),
        lined_up("  ", &rows),
        lined_up("  ", &key)
    )
}
