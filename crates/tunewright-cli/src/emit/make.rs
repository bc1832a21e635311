//! Variables for GNU make, which has no quotes.

use super::value::Emitted;

/// Expands to nothing, and keeps a space or a backslash from meaning anything to make.
const NOTHING: &str = "$(strip )";

const NEWLINE: &str = "tunewright.newline";

/// The lines that must come before the definitions of `values`.
pub(super) fn prelude<'a>(mut values: impl Iterator<Item = &'a Emitted>) -> String {
    match values.any(|value| value.text().contains('\n')) {
        true => format!("\ndefine {NEWLINE}\n\n\nendef"),
        false => String::new(),
    }
}

pub(super) fn define(name: &str, value: &Emitted) -> String {
    let (text, mut escaped) = (value.text(), String::new());
    if text.starts_with(char::is_whitespace) {
        escaped += NOTHING;
    }
    for character in text.chars() {
        match character {
            '$' => escaped += "$$",
            '#' if escaped.ends_with('\\') => escaped += &format!(r"{NOTHING}\#"),
            '#' => escaped += r"\#",
            '\n' => escaped += &format!("$({NEWLINE})"),
            _ => escaped.push(character),
        }
    }
    if escaped.ends_with(|last: char| last == '\\' || last.is_whitespace()) {
        escaped += NOTHING;
    }
    format!("{name} := {escaped}").trim_end().to_owned()
}
