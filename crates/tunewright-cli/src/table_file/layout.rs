//! Finds a table in a file: its header, what separates its cells, and its rows.

use std::collections::HashSet;

use csv::StringRecord;
use tunewright_core::spelling::nearest;

use super::cells::{MEASURED, REVEALED, TIME};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// Titles and comments above the header are seldom more than a few lines.
const LATEST_HEADER: usize = 100;

const MAX_COLUMNS: usize = 20_000;

pub enum Column {
    Parameter(String),
    /// Measured, or the row numbers that a data frame writes first.
    Other,
    Unnamed,
}

pub struct TableLayout<'a> {
    pub delimiter: u8,
    pub columns: Vec<Column>,
    /// The place of the time among them.
    pub time: usize,
    header: StringRecord,
    header_line: u64,
    body: &'a str,
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
}

/// The measured column that `name` is a spelling of, such as `Time (ms)`.
pub fn measured(name: &str) -> Option<&'static str> {
    let letters = |name: &str| {
        name.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let name = letters(name);
    MEASURED
        .into_iter()
        .chain(REVEALED)
        .find(|known| letters(known) == name)
}

impl<'a> TableLayout<'a> {
    pub fn of(text: &'a str) -> Result<Self, String> {
        let (mut body, mut names) = (text, Vec::new());
        for (header_line, line) in (1..).zip(text.split_inclusive('\n').take(LATEST_HEADER)) {
            body = &body[line.len()..];
            for delimiter in DELIMITERS {
                if line.bytes().filter(|byte| *byte == delimiter).count() >= MAX_COLUMNS {
                    return Err(format!("line {header_line} has over {MAX_COLUMNS} columns"));
                }
                let first = reader(line, delimiter).into_records().next();
                let header = first.and_then(Result::ok).unwrap_or_default();
                // A title may be the same word, but stands alone.
                if header.iter().filter(|name| !name.is_empty()).count() < 2 {
                    continue;
                }
                if let Some(time) = header.iter().position(|it| measured(it) == Some(TIME)) {
                    return Ok(Self {
                        delimiter,
                        columns: columns(&header)?,
                        time,
                        header,
                        header_line,
                        body,
                    });
                }
                let is_close = |name: &&str| name.len() < 32 && nearest(name, &[TIME]).is_some();
                names.extend(header.iter().find(is_close).map(str::to_owned));
            }
        }
        let slip = names
            .first()
            .map(|name| format!("; is `{name}` meant to be that?"));
        Err(format!(
            "one of its first lines must name each parameter and `{TIME}`, with commas, semicolons \
             or tabs between{}",
            slip.unwrap_or_default()
        ))
    }

    /// Calls `read` with the line and the cells of each row that holds a config.
    pub fn for_each_row(
        &self,
        mut read: impl FnMut(u64, &StringRecord) -> Result<(), String>,
    ) -> Result<(), String> {
        let (mut reader, mut row) = (reader(self.body, self.delimiter), StringRecord::new());
        while reader.read_record(&mut row).map_err(|it| it.to_string())? {
            // The reader's position is before the empty lines that it skips.
            let (line, start) = row.position().map_or((0, 0), |at| (at.line(), at.byte()));
            let rest = self.body.bytes().skip(start as usize);
            let line = self.header_line + line + rest.take_while(|it| *it == b'\n').count() as u64;
            let is_comment = row.len() == 1 && row[0].starts_with('#');
            if row.iter().all(str::is_empty) || is_comment || row == self.header {
                continue;
            }
            let checked = match row.len() > self.time {
                true => read(line, &row),
                false => Err(format!("it ends before its `{TIME}`, or has an open quote")),
            };
            checked.map_err(|why| format!("line {line}: {why}"))?;
        }
        Ok(())
    }
}

fn columns(header: &StringRecord) -> Result<Vec<Column>, String> {
    let (mut seen, mut folded) = (HashSet::new(), HashSet::new());
    let mut has_twins = false;
    for name in header.iter().filter(|name| !name.is_empty()) {
        let name = measured(name).unwrap_or(name);
        if !seen.insert(name) {
            return Err(format!("it has two columns called `{name}`"));
        }
        has_twins |= !folded.insert(name.to_lowercase());
    }
    let column = |(place, name): (usize, &str)| match name {
        "" if place > 0 => Column::Unnamed,
        name if name.is_empty() || measured(name).is_some() => Column::Other,
        // Names matter only for matching a prior's, where case should not count unless it must.
        name if has_twins => Column::Parameter(name.to_owned()),
        name => Column::Parameter(name.to_lowercase()),
    };
    Ok(header.iter().enumerate().map(column).collect())
}
