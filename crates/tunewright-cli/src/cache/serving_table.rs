//! `tunewright cache export --by`: one kernel's winners by the value of one argument, which is the
//! form of vLLM's and SGLang's kernel tables.

use std::collections::BTreeMap;
use std::path::Path;

use clap::Args;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use tunewright_engine::store::{Fields, Key, Record};

use crate::exit::Error;
use crate::out_file::{self, OutputKind};
use crate::selection::{OfFile, StoreListing};
use crate::show::number::counted;
use crate::show::printable::{harmless, printable};
use crate::show::terminal;

/// What `--where` calls the model of the GPU or CPU.
const DEVICE: &str = "device";

#[derive(Debug, Args)]
pub struct TableArgs {
    /// Write one kernel's configs by the value of this argument, as vLLM and SGLang load them
    #[arg(long, value_name = "ARG", requires = "what", conflicts_with_all = ["csv", "merge", "binaries"])]
    pub(super) by: Option<String>,

    /// With --by, take only the winners whose key has this value; the GPU's model is `device`
    #[arg(long = "where", value_name = "ARG=VALUE", requires = "by", value_parser = condition)]
    conditions: Vec<(String, String)>,
}

fn condition(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("give it as ARG=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

/// An entry's name. Numbers come in their order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Number(i128),
    Text(String),
}

impl Row {
    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

pub fn export(
    what: &[String],
    (by, args): (&str, &TableArgs),
    out: Option<&Path>,
) -> Result<String, Error> {
    let listing = StoreListing::with_shipped()?;
    let stored = listing.select(what, OfFile::Current)?;
    let mut records = Vec::from_iter(stored.iter().map(|stored| &stored.record));
    for (name, value) in &args.conditions {
        let known = values_of(&records, name)?;
        let is_so = |text: &String| squeezed(text) == squeezed(value);
        records.retain(|record| fields(&record.key).get(name).is_some_and(is_so));
        if records.is_empty() {
            let message = format!("no winner has {name}={value}; there are {known}");
            return Err(Error::usage(message));
        }
    }
    values_of(&records, by)?;
    records.retain(|record| record.key.input.contains_key(by));
    // Of two for one entry, the later stays.
    records.sort_by_key(|record| (record.created, record.key.id()));
    let records = current(records)?;
    let rows = rows(&records, by)?;
    check_alike(&records, &rows, by)?;

    let configs = records.iter().map(|record| &record.finding.winner.config);
    let sorted = BTreeMap::from_iter(rows.into_iter().zip(configs));
    let table: IndexMap<_, _> = sorted.iter().map(|(row, it)| (row.text(), it)).collect();
    let mut json = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
    table.serialize(&mut json).map_err(terminal::unwritable)?;
    let text = harmless(&String::from_utf8_lossy(&json.into_inner()));
    let Some(path) = out else {
        return Ok(text);
    };
    out_file::check(path, OutputKind::ServingTable, [])?;
    out_file::write(path, text + "\n")?;
    let (count, path) = (counted(table.len(), "config"), path.display());
    Ok(printable(&format!("wrote {count} to {path}")))
}

/// What a table can be by, or be narrowed by.
fn fields(key: &Key) -> Fields {
    let model = key.device.get("model").cloned().unwrap_or_default();
    let mut fields = key.input.clone();
    fields.entry(DEVICE.to_owned()).or_insert(model);
    fields
}

/// A key quotes a string, and a shell makes spaces hard to type.
fn squeezed(text: &str) -> String {
    text.replace([' ', '\'', '"'], "")
}

/// For a message. It fails if no key has the field.
fn values_of(records: &[&Record], name: &str) -> Result<String, Error> {
    let all = Vec::from_iter(records.iter().map(|record| fields(&record.key)));
    let mut values = all.iter().filter_map(|it| it.get(name)).unique().peekable();
    if values.peek().is_some() {
        return Ok(values.join("; "));
    }
    let known = all.iter().flat_map(Fields::keys).unique().join(", ");
    Err(Error::usage(format!(
        "`{name}` is not in the key, which has {known}"
    )))
}

/// Those that were tuned for the same source and versions as the latest.
fn current(records: Vec<&Record>) -> Result<Vec<&Record>, Error> {
    let names = Vec::from_iter(records.iter().map(|record| &record.key.name).unique());
    let ([_], Some(latest)) = (&names[..], records.last()) else {
        return Err(Error::usage(format!(
            "a table is for one kernel and an argument in its key, and these are: {}",
            names.iter().join(", ")
        )));
    };
    let conditions = |key: &Key| {
        let mut key = key.for_model();
        // A cluster's nodes may differ in it.
        key.versions.remove("driver");
        (key.device, key.source, key.versions, key.numerics)
    };
    let (latest, count) = (&latest.key, records.len());
    // Winners for another model are refused later, and not dropped.
    let is_current = |Record { key, .. }: &&Record| {
        key.device.get("model") != latest.device.get("model")
            || conditions(key) == conditions(latest)
    };
    let current = Vec::from_iter(records.into_iter().filter(is_current));
    if current.len() < count {
        terminal::warn(format!(
            "left out {} from before the source, the settings or a library changed",
            counted(count - current.len(), "winner")
        ));
    }
    Ok(current)
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split([' ', ',', '(', ')']);
    words.filter(|word| !word.is_empty()).collect()
}

/// A number stands for itself, a bucket for its edge, and a shape for the size that varies.
fn rows(records: &[&Record], by: &str) -> Result<Vec<Row>, Error> {
    let texts = Vec::from_iter(records.iter().map(|record| record.key.input[by].as_str()));
    let numbers = |text: &&str| Vec::from_iter(words(text).iter().flat_map(|it| it.parse().ok()));
    let numbers: Vec<Vec<i128>> = texts.iter().map(numbers).collect();
    let is_text = |text: &&str| text.starts_with(['\'', '"']);
    if numbers.iter().any(Vec::is_empty) || texts.iter().any(is_text) {
        let row = |text: &&str| Row::Text(text.trim_matches(['\'', '"']).to_owned());
        return Ok(texts.iter().map(row).collect());
    }
    let varies = |axis: &usize| !numbers.iter().map(|it| it.get(*axis)).all_equal();
    let axes = Vec::from_iter((0..numbers[0].len()).filter(varies));
    if axes.len() > 1 || !numbers.iter().map(Vec::len).all_equal() {
        return Err(Error::usage(format!(
            "`{by}` varies in more than one size: {}\nhelp: narrow the winners with --where",
            values_of(records, by)?
        )));
    }
    let axis = axes.first().copied().unwrap_or(0);
    // The loaders take the nearest entry, so the bucket above the last edge comes right after it.
    let row = |(text, sizes): (&&str, &Vec<i128>)| {
        Row::Number(sizes[axis] + i128::from(text.starts_with("above")))
    };
    Ok(texts.iter().zip(&numbers).map(row).collect())
}

/// Fails unless each other word in the keys is the same in all, or is each one's own row.
fn check_alike(records: &[&Record], rows: &[Row], by: &str) -> Result<(), Error> {
    let all = Vec::from_iter(records.iter().map(|record| fields(&record.key)));
    for name in all
        .iter()
        .flat_map(Fields::keys)
        .unique()
        .filter(|it| *it != by)
    {
        let texts = all.iter().map(|it| it.get(name).map_or("", String::as_str));
        let texts = Vec::from_iter(texts.map(words));
        let fits = |place: usize| {
            let column = || texts.iter().map(move |words| words[place]);
            column().all_equal() || column().zip(rows).all(|(word, row)| word == row.text())
        };
        if !(texts.iter().map(Vec::len).all_equal() && (0..texts[0].len()).all(fits)) {
            return Err(Error::usage(format!(
                "these winners also differ in `{name}`: {}\nhelp: choose one with --where \
                 {name}=VALUE",
                values_of(records, name)?
            )));
        }
    }
    Ok(())
}
