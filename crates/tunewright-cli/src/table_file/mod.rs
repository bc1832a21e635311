//! Recorded tables: CSV files, plain or gzipped, with a row for each config.

mod cells;
mod layout;
mod write;

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use cells::{DecimalMark, TIME};
use flate2::bufread::MultiGzDecoder;
use layout::{Column, TableLayout};
use tunewright_core::Config;
use tunewright_engine::replay::Table;
use tunewright_engine::text_file;
pub use write::write;

use crate::exit::Error;

/// Room for some million rows, and still quick to refuse.
const MAX_MIB: u64 = 128;

pub fn load(path: &Path) -> Result<Table, Error> {
    let refused = |why: String| Error::usage(format!("cannot read {}: {why}", path.display()));
    let bytes = unpacked(path).map_err(|error| refused(error.to_string()))?;
    let rows = parse(&bytes).map_err(refused)?;
    Table::new(rows).map_err(|error| refused(error.to_string()))
}

fn unpacked(path: &Path) -> io::Result<Vec<u8>> {
    const GZIP: [u8; 2] = [0x1f, 0x8b];
    let mut file = BufReader::new(File::open(path)?);
    let reader: Box<dyn Read> = if file.fill_buf()?.starts_with(&GZIP) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let (largest, mut text) = (MAX_MIB << 20, Vec::new());
    if reader.take(largest + 1).read_to_end(&mut text)? as u64 > largest {
        return Err(io::Error::other(format!(
            "it holds more than {MAX_MIB} MiB"
        )));
    }
    Ok(text)
}

pub fn parse(bytes: &[u8]) -> Result<Vec<(Config, Option<f64>)>, String> {
    // A search needs only the digits, so bytes of a spreadsheet's own code page may be lost.
    let text = text_file::decode(bytes).0.replace('\r', "\n");
    if text.contains('\0') {
        return Err("it is not UTF-8 text; save the file as UTF-8".to_owned());
    }
    let layout = TableLayout::of(&text)?;
    let (mut mark, mut has_commas) = (DecimalMark::default(), false);
    layout.for_each_row(|line, row| {
        has_commas |= row[layout.time].contains(',');
        mark.learn(line, &row[layout.time])
    })?;
    let mark = mark.or_implied(layout.delimiter, has_commas);

    let mut rows = Vec::new();
    layout.for_each_row(|_, row| {
        let mut config = Config::new();
        for (place, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            match layout.columns.get(place) {
                Some(Column::Parameter(name)) => {
                    drop(config.insert(name.clone(), mark.value(cell)))
                }
                Some(Column::Other) => {}
                Some(Column::Unnamed) | None => {
                    return Err(format!(
                        "`{cell}` is in column {}, which has no name; a cell that holds `{}` \
                         needs quotes",
                        place + 1,
                        layout.delimiter as char
                    ));
                }
            }
        }
        rows.push((config, mark.time(&row[layout.time])?));
        Ok(())
    })?;
    if rows.iter().all(|(_, time)| time.is_none()) {
        return Err(format!("no row has a `{TIME}`"));
    }
    Ok(rows)
}
