//! Reads a recorded table: a CSV file, plain or gzipped, with a row for each config.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use tunewright::replay::Table;
use tunewright_core::{Config, Value};

use crate::exit::Error;

const TIME: &str = "time_ms";

/// The columns that are not parameters.
const MEASURED: [&str; 3] = [TIME, "compile_ms", "bench_ms"];

/// Room for some million rows, and still quick to refuse.
const LARGEST_MIB: u64 = 128;

pub fn load(path: &Path) -> Result<Table, Error> {
    let refused = |why: String| Error::usage(&format!("cannot read {}: {why}", path.display()));
    let text = unpacked(path).map_err(|error| refused(error.to_string()))?;
    parse(&text).map_err(refused)
}

fn unpacked(path: &Path) -> io::Result<Vec<u8>> {
    const GZIP: [u8; 2] = [0x1f, 0x8b];
    let mut file = BufReader::new(File::open(path)?);
    let reader: Box<dyn Read> = if file.fill_buf()?.starts_with(&GZIP) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let (largest, mut text) = (LARGEST_MIB << 20, Vec::new());
    if reader.take(largest + 1).read_to_end(&mut text)? as u64 > largest {
        return Err(io::Error::other(format!(
            "it holds more than {LARGEST_MIB} MiB"
        )));
    }
    Ok(text)
}

fn parse(text: &[u8]) -> Result<Table, String> {
    let mut reader = csv::ReaderBuilder::new()
        .trim(csv::Trim::All)
        .from_reader(text);
    let names = reader.headers().map_err(|error| error.to_string())?.clone();
    let Some(time_column) = names.iter().position(|name| name == TIME) else {
        return Err(format!(
            "its first line must name each parameter and `{TIME}`, with commas between"
        ));
    };
    let mut seen = HashSet::new();
    if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
        return Err(format!("it has two columns called `{name}`"));
    }
    let mut rows = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        let cells = names.iter().zip(&record);
        let cells = cells.filter(|(name, cell)| !MEASURED.contains(name) && !cell.is_empty());
        let config: Config = cells
            .map(|(name, cell)| (name.to_owned(), value(cell)))
            .collect();
        let line = record.position().map_or(0, csv::Position::line);
        let time = time(&record[time_column]).map_err(|why| format!("line {line}: {why}"))?;
        rows.push((config, time));
    }
    if rows.iter().all(|(_, time)| time.is_none()) {
        return Err(format!("no row has a `{TIME}`"));
    }
    Table::new(rows).map_err(|error| error.to_string())
}

fn value(cell: &str) -> Value {
    let float = || cell.parse().ok().filter(|float: &f64| float.is_finite());
    let number = cell
        .parse()
        .ok()
        .map(Value::Int)
        .or_else(|| float().map(Value::Float));
    number.unwrap_or_else(|| cell.into())
}

fn time(cell: &str) -> Result<Option<f64>, String> {
    match cell.parse::<f64>() {
        _ if cell.is_empty() => Ok(None),
        Ok(time) if time > 0.0 && time.is_finite() => Ok(Some(time)),
        _ => Err(format!(
            "`{TIME}` is `{cell}`; give a number above zero, or nothing for a failure"
        )),
    }
}
