//! What a table's cells hold, with a decimal point or a decimal comma.

use tunewright_core::Value;

pub const TIME: &str = "time_ms";

/// The columns that are not parameters.
pub const MEASURED: [&str; 3] = [TIME, "compile_ms", "bench_ms"];

/// Nor are these, which say what each build showed.
pub const REVEALED: [&str; 3] = [
    "build_registers",
    "build_spilled_bytes",
    "build_shared_bytes",
];

/// A spreadsheet keeps what follows this as text.
pub const TEXT_MARK: char = '\'';

/// A spreadsheet may be set to split a line at any of these, and then sees no quotes.
const SEPARATORS: [char; 8] = [',', ';', '|', ':', ' ', '\t', '\n', '\r'];

/// Whether a spreadsheet would run a cell that begins with `text`.
pub fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
    text.starts_with(['=', '+', '-', '@'])
}

/// `text` with a mark after each separator that a formula follows. A mark that is there already
/// gets another, so that [`without_inner_marks`] can tell them apart.
pub fn with_inner_marks(text: &str) -> String {
    let mut marked = String::new();
    for (at, c) in text.char_indices() {
        marked.push(c);
        let rest = &text[at + c.len_utf8()..];
        if SEPARATORS.contains(&c) && (is_formula(rest) || rest.starts_with(TEXT_MARK)) {
            marked.push(TEXT_MARK);
        }
    }
    marked
}

fn without_inner_marks(text: &str) -> String {
    let is_added = |at: usize, c: char| c == TEXT_MARK && text[..at].ends_with(SEPARATORS);
    let kept = text.char_indices().filter(|&(at, c)| !is_added(at, c));
    kept.map(|(_, c)| c).collect()
}

/// How data frames and spreadsheets write that there is no time.
const NO_TIME: [&str; 10] = [
    "", "-", "na", "n/a", "#n/a", "nan", "inf", "infinity", "null", "none",
];

/// Spaces and apostrophes only ever set thousands apart. In a code page they read as the last.
const GROUPERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\'', '’', '\u{fffd}'];

/// The table's, once a time has shown it, and the line of that time.
#[derive(Clone, Copy, Default)]
pub struct DecimalMark(Option<(char, u64)>);

/// The number in `cell` if `mark` is the decimal mark, as Rust would write it.
fn plain(cell: &str, mark: char) -> Option<String> {
    let other = if mark == '.' { ',' } else { '.' };
    let (whole, fraction) = cell.split_at(cell.find(mark).unwrap_or(cell.len()));
    let mut groups = whole.split(|c| c == other || GROUPERS.contains(&c));
    let first = groups.next()?;
    let mut text = first.to_owned();
    for group in groups {
        let leading = first.trim_start_matches(['-', '+']);
        let is_grouped = group.len() == 3 && (1..=3).contains(&leading.len());
        (is_grouped && !leading.starts_with('0')).then_some(())?;
        text += group;
    }
    text += &fraction.replacen(mark, ".", 1);
    let is_finite = !fraction.contains(other) && text.parse().is_ok_and(f64::is_finite);
    is_finite.then_some(text)
}

impl DecimalMark {
    pub fn learn(&mut self, line: u64, time: &str) -> Result<(), String> {
        let mark = match ['.', ','].map(|mark| plain(time, mark).is_some()) {
            [true, false] => '.',
            [false, true] => ',',
            _ => return Ok(()),
        };
        match *self.0.get_or_insert((mark, line)) {
            (known, _) if known == mark => Ok(()),
            (known, first) => Err(format!(
                "`{time}` has the decimal mark `{mark}`, and line {first} has `{known}`; use one"
            )),
        }
    }

    /// Semicolons separate cells where commas mark decimals, so `1,234` is then a small number.
    pub fn or_implied(self, delimiter: u8, times_have_commas: bool) -> Self {
        let implied = delimiter == b';' && times_have_commas;
        Self(self.0.or(implied.then_some((',', 0))))
    }

    fn number(self, cell: &str) -> Option<String> {
        match self.0 {
            Some((mark, _)) => plain(cell, mark),
            None => plain(cell, '.').or_else(|| plain(cell, ',')),
        }
    }

    pub fn value(self, cell: &str) -> Value {
        if let Some(text) = cell.strip_prefix(TEXT_MARK) {
            return Value::Text(without_inner_marks(text));
        }
        let number = |text: String| {
            let float = || text.parse().ok().map(Value::Float);
            text.parse().ok().map(Value::Int).or_else(float)
        };
        // Spreadsheets write truth values in capitals.
        let text = ["true", "false"]
            .into_iter()
            .find(|it| cell.eq_ignore_ascii_case(it));
        let number = self.number(cell).and_then(number);
        number.unwrap_or_else(|| text.unwrap_or(cell).into())
    }

    pub fn time(self, cell: &str) -> Result<Option<f64>, String> {
        if NO_TIME.iter().any(|none| cell.eq_ignore_ascii_case(none)) {
            return Ok(None);
        }
        // A lone point is read as programs write it, but a lone comma may be either.
        if self.0.is_none() && cell.contains(',') && plain(cell, '.').is_some() {
            return Err(format!(
                "the comma in `{cell}` could mark decimals or thousands, and no other time shows \
                 which; write times with a decimal point"
            ));
        }
        match self.number(cell).and_then(|text| text.parse().ok()) {
            Some(time) if time > 0.0 => Ok(Some(time)),
            _ => Err(format!(
                "`{TIME}` is `{cell}`; give a number above zero, or nothing for a failure"
            )),
        }
    }
}

#[test]
fn inner_marks_are_dropped_on_reading() {
    for text in ["a;=1", "-O2 -g", "a;'b", "a; '' \"=b", "it's"] {
        let cell = format!("{TEXT_MARK}{}", with_inner_marks(text));
        assert_eq!(DecimalMark::default().value(&cell), text.into());
    }
}
