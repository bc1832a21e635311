//! The designs of a space, for people and for scripts. A tree can be thousands of points deep, so
//! nothing here recurses.

use itertools::Itertools;
use serde_json::json;
use tunewright_program::{Enumeration, Row};

use super::number::counted;
use super::printable::printable;

pub fn text(name: &str, found: &Enumeration) -> String {
    let mut lines = vec![format!("{name}: {}", counted(found.designs, "design"))];
    for row in &found.rows {
        let mut line = format!("{}{} = {}", "  ".repeat(row.depth + 1), row.point, row.id);
        line.extend(row.is_default.then_some(" (default)"));
        line.extend(row.description.iter().map(|text| format!(": {text}")));
        line.extend(row.failure.iter().map(|failure| format!(" [{failure}]")));
        lines.push(line);
    }
    lines.iter().map(|line| printable(line)).join("\n")
}

/// These fields can be added to, but never renamed or removed.
pub fn json(found: &Enumeration) -> String {
    let mut text = format!(
        r#"{{"designs":{},"runs":{},"tree":"#,
        found.designs, found.runs
    );
    let mut open = 0;
    for row in &found.rows {
        if row.depth == open {
            text += &format!(r#"{{"point":{},"plans":["#, json!(row.point));
        } else {
            text += &format!("null}}{},", "]}}".repeat(open - row.depth - 1));
        }
        text += &plan(row);
        open = row.depth + 1;
    }
    format!("{text}null}}{}", "]}}".repeat(open))
}

/// Up to where the value of `next` goes.
fn plan(row: &Row) -> String {
    let [id, description, failure] = [json!(row.id), json!(row.description), json!(row.failure)];
    let default = row.is_default;
    format!(
        r#"{{"id":{id},"description":{description},"default":{default},"failure":{failure},"next":"#
    )
}
