//! `tunewright cache list`.

use tunewright_core::Config;
use tunewright_engine::store::{Key, Stored};

use super::args::ListArgs;
use crate::exit::Error;
use crate::selection::{OfFile, StoreListing, short_id};
use crate::show::columns::lined_up;
use crate::show::number::counted;
use crate::show::printable::printable;
use crate::show::record::clipped;
use crate::show::{json, record};

const HEADINGS: [&str; 8] = [
    "ID", "NAME", "DEVICE", "INPUT", "TUNED", "TRIALS", "GAIN", "WINNER",
];

/// `cache show` has the rest.
const WIDEST_CELL: usize = 48;

/// These fields can be added to, but never renamed or removed.
#[derive(serde::Serialize)]
struct Listed<'a> {
    id: String,
    key: &'a Key,
    created: u64,
    imported: bool,
    best: &'a Config,
    improvement_percent: f64,
    trials: usize,
}

pub fn run(args: &ListArgs) -> Result<String, Error> {
    let listing = StoreListing::with_shipped()?;
    let records = listing.select(&args.what, OfFile::AllOfItsName)?;
    if args.json {
        return json::list("records", records.into_iter().map(listed));
    }
    let place = listing.store.root().map(|root| root.display().to_string());
    let mut total = counted(records.len(), "winner");
    total.extend(place.map(|place| printable(&format!("; the store is {place}"))));
    let unfinished = listing.all.unfinished.len();
    if unfinished > 0 && args.what.is_empty() {
        total += &format!("; unfinished searches: {unfinished}");
    }
    if records.is_empty() {
        return Ok(total);
    }
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    rows.extend(records.into_iter().map(row));
    Ok(format!("{}\n\n{total}", lined_up("", &rows)))
}

fn listed(Stored { record, .. }: &Stored) -> Listed<'_> {
    Listed {
        id: record.key.id(),
        key: &record.key,
        created: record.created,
        imported: record.imported,
        best: &record.finding.winner.config,
        improvement_percent: record.finding.improvement_percent(),
        trials: record.finding.trial_count(),
    }
}

fn row(Stored { record, .. }: &Stored) -> [String; 8] {
    let finding = &record.finding;
    [
        short_id(record),
        record.key.name.clone(),
        clipped(&record::device(record), WIDEST_CELL),
        clipped(&record::input(&record.key), WIDEST_CELL),
        record::date(record),
        finding.trial_count().to_string(),
        record::gain(finding),
        clipped(&record::design(finding, &finding.winner), WIDEST_CELL),
    ]
}
