//! Rows of text, lined up for a terminal.

use itertools::Itertools;

use super::printable::printable;

/// Each row on a line that begins with `indent`. The cells are made printable.
pub fn lined_up<const N: usize>(indent: &str, rows: &[[String; N]]) -> String {
    let cell = |text: &String| printable(text).replace('\t', "\\t");
    let rows: Vec<[String; N]> = rows.iter().map(|row| row.each_ref().map(cell)).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| {
            format!("{cell}{}", " ".repeat(width - cell.chars().count() + 2))
        };
        let cells: String = row.iter().zip(widths).map(padded).collect();
        format!("{indent}{}", cells.trim_end())
    };
    rows.iter().map(line).join("\n")
}
