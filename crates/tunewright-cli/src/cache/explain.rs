//! `tunewright cache explain`. A tune file's key is made here. A kernel's exists only inside its
//! program, but a miss there leaves a record, and that is compared with those that came before.

use serde::Serialize;
use tunewright_engine::store::{Key, KeyDifference, Record};

use super::args::OneArgs;
use crate::exit::Error;
use crate::selection::{StoreListing, Target, key_of, short_id};
use crate::show::columns::lined_up;
use crate::show::printable::printable;
use crate::show::{json, record};

/// These fields can be added to, but never renamed or removed.
#[derive(Serialize)]
struct Explanation {
    name: String,
    hit: bool,
    /// The id of the record that was used, or else of the nearest.
    nearest: Option<String>,
    differences: Vec<KeyDifference>,
    #[serde(skip)]
    headline: String,
}

pub fn run(args: &OneArgs) -> Result<String, Error> {
    let listing = StoreListing::with_shipped()?;
    let found = match listing.target(&args.what)? {
        Target::TuneFile(file, _) => look_up(&listing, &key_of(&file)?),
        target => {
            let records = listing.all.records.iter().map(|stored| &stored.record);
            let meant = records.filter(|record| target.covers(&record.key));
            let newest = meant.reduce(|a, b| if b.created > a.created { b } else { a });
            searched(&listing, newest.ok_or_else(|| Error::failed("it is gone"))?)
        }
    };
    if args.json {
        return json::text(&found);
    }
    let rows = Vec::from_iter(found.differences.iter().map(|it| [it.to_string()]));
    let headline = printable(&format!("{}: {}", found.name, found.headline));
    Ok(format!("{headline}\n\n{}", lined_up("  ", &rows)))
}

fn look_up(listing: &StoreListing, key: &Key) -> Explanation {
    // Why a record cannot be read has been said already.
    if let Ok(Some(record)) = listing.store.load(key) {
        return Explanation {
            name: key.name.clone(),
            hit: true,
            nearest: Some(record.key.id()),
            differences: Vec::new(),
            headline: format!("a look-up hits {}", called(&record)),
        };
    }
    let others = listing.named(&key.name).map(|stored| &stored.record);
    miss(key, others, "a look-up misses")
}

fn searched(listing: &StoreListing, record: &Record) -> Explanation {
    let others = listing.named(&record.key.name).map(|stored| &stored.record);
    let earlier = others.filter(|other| other.created <= record.created);
    let what = format!(
        "the look-up missed before the search for {}",
        called(record)
    );
    miss(&record.key, earlier, &what)
}

fn miss<'a>(key: &Key, others: impl Iterator<Item = &'a Record>, what: &str) -> Explanation {
    let (nearest, differences) = key.nearest(others).unzip();
    Explanation {
        name: key.name.clone(),
        hit: false,
        nearest: nearest.map(|record| record.key.id()),
        differences: differences.unwrap_or_default(),
        headline: match nearest {
            Some(record) => format!("{what}; the nearest record is {}", called(record)),
            None => format!("{what}, with nothing else stored under this name"),
        },
    }
}

fn called(record: &Record) -> String {
    format!("{} of {} UTC", short_id(record), record::date(record))
}
