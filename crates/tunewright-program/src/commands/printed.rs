//! Finds a number in what a program printed, by a pattern.

use std::ops::Range;

use regex_lite::{Captures, Regex};

/// The spellings of each, with its seconds.
const TIME_UNITS: [(&str, f64); 7] = [
    ("ps picosecond", 1e-12),
    ("ns nsec nano nanosecond", 1e-9),
    ("us µs μs usec µsec micro microsecond", 1e-6),
    ("ms msec milli millisecond", 1e-3),
    ("s sec second", 1.0),
    ("m min minute", 60.0),
    ("h hr hour", 3600.0),
];

/// What rates and sizes are counted in, after a prefix.
const COUNTED: &str = "B b byte bit elem item flop op";
const PREFIXES: [&str; 4] = ["kK", "M", "G", "T"];

/// A number, and the size of the unit that follows it if that is one which programs switch between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    pub value: f64,
    pub unit: Option<f64>,
}

impl From<f64> for Quantity {
    fn from(value: f64) -> Self {
        Self { value, unit: None }
    }
}

pub fn finite(text: &str) -> Option<f64> {
    let number = text.trim().parse().ok();
    number.filter(|number: &f64| number.is_finite())
}

/// The first group of `found` that took part, or else all of it.
fn group(found: &Captures) -> Range<usize> {
    let first = found.iter().skip(1).flatten().next().or(found.get(0));
    first.map_or(0..0, |it| it.range())
}

pub fn unit_size(word: &str) -> Option<f64> {
    let is_among = |word: &str, names: &str| {
        let mut names = names.split(' ');
        names.any(|name| {
            word == name
                || (name.len() > 1
                    && word.to_lowercase().trim_end_matches('s') == name.to_lowercase())
        })
    };
    if let Some((_, seconds)) = TIME_UNITS.iter().find(|(names, _)| is_among(word, names)) {
        return Some(*seconds);
    }
    let is_counted = |rest: &str| is_among(rest, COUNTED);
    if is_counted(word) {
        return Some(1.0);
    }
    let (first, rest) = word.split_at_checked(1)?;
    let power = PREFIXES.iter().position(|it| it.contains(first))? as i32 + 1;
    match rest {
        "iB" | "i" => Some(1024_f64.powi(power)),
        _ => (rest.is_empty() || is_counted(rest)).then(|| 1000_f64.powi(power)),
    }
}

/// Whether the number in `text` goes on around `digits`, as `1.5` and `1,500` do around `1`.
fn is_part(text: &str, digits: Range<usize>) -> bool {
    let (before, after) = (&text[..digits.start], &text[digits.end..]);
    let is_digit = |c: char| c.is_ascii_digit();
    let follows = |marks: &[&str]| {
        let mut rests = marks.iter().filter_map(|mark| after.strip_prefix(mark));
        rests.any(|rest| rest.starts_with(is_digit))
    };
    let has_thousands = after.strip_prefix(',').is_some_and(|rest| {
        rest.len() - rest.trim_start_matches(is_digit).len() == 3
            && !text[digits.clone()].contains('.')
    });
    let is_inside = before
        .strip_suffix('.')
        .unwrap_or(before)
        .ends_with(is_digit);
    // `1:05` and `1m 5s` are a minute and five seconds, but `0m5s` is five.
    let larger = before
        .trim_end_matches(' ')
        .strip_suffix(['m', 'h'])
        .or(before.strip_suffix(':'));
    let is_smaller = larger.is_some_and(|it| {
        it.trim_end_matches('0').ends_with(is_digit)
            && it
                .trim_end_matches(is_digit)
                .ends_with([' ', '\t', ':', '='])
    });
    has_thousands
        || is_smaller
        || follows(&[":", "m", "h", "m ", "h ", "min ", " min "])
        || follows(&["", ".", "e", "e-", "e+", "E", "E-", "E+"])
        || (is_inside && !text[digits].starts_with([' ', '-']))
}

/// The number at `group` in `text`, and where it ends with its unit.
fn quantity(text: &str, group: Range<usize>) -> Option<(Quantity, usize)> {
    let captured = text[group.clone()].trim_end();
    let digits = captured.trim_end_matches(|c: char| c.is_alphabetic() || " /%".contains(c));
    let end = group.start + digits.len();
    let value = finite(digits).filter(|_| !is_part(text, group.start..end))?;
    let word = text[end..].trim_start_matches([' ', '\t']);
    let length = word
        .find(|c: char| !c.is_alphabetic())
        .unwrap_or(word.len());
    let unit = unit_size(&word[..length]);
    let unit_end = unit.map(|_| text.len() - word.len() + length);
    Some((
        Quantity { value, unit },
        unit_end.unwrap_or(end).max(group.end),
    ))
}

/// The number in the last match. The error follows the file's name.
pub fn last(pattern: &Regex, text: &str) -> Result<Quantity, String> {
    let found = pattern.captures_iter(text).last();
    let group = group(&found.ok_or_else(|| format!("has no match for `{pattern}`"))?);
    let (quantity, _) = quantity(text, group.clone()).ok_or_else(|| {
        format!(
            "gives `{:.40}` for `{pattern}`, which is no finite number or only a part of one; put \
             brackets around all of it, as in 'time: (\\S+)'",
            &text[group]
        )
    })?;
    Ok(quantity)
}

/// Where that number stands, with its unit.
pub fn span_of_last(pattern: &Regex, text: &str) -> Option<Range<usize>> {
    let group = group(&pattern.captures_iter(text).last()?);
    Some(group.start..quantity(text, group)?.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::line_pattern;

    fn read(pattern: &str, text: &str) -> Result<(f64, Option<f64>), String> {
        last(&line_pattern(pattern).unwrap(), text).map(|it| (it.value, it.unit))
    }

    #[test]
    fn the_last_number_is_read_with_its_unit() {
        for (pattern, text, unit) in [
            (r"t: (\S+) ms", "t: 3 ms\nt: 1.5 ms\n", Some(1e-3)),
            (r"t: (\S+)", "t: 1.5µs", Some(1e-6)),
            (r"t: (\S+ \S+)", "t: 15e-1 GiB/s", Some(1073741824.0)),
            (r"^t=(\S+)$", "t=1.5\r\nnext", None),
            (r"m(\S+)s", "real\t0m1.5s", Some(1.0)),
            (r"\d\.\d", "got 1.5 runs", None),
            (r"a(\d\.\d)|b(\d\.\d)", "b1.5,7", None),
        ] {
            assert_eq!(read(pattern, text), Ok((1.5, unit)), "{text}");
        }
    }

    #[test]
    fn a_part_of_a_number_is_not_taken_for_it() {
        for (pattern, text) in [
            (r"t: (\d+)", "t: 1.5"),
            (r"t: ([\d.]+)", "t: 1,500 ns"),
            (r"t: ([\d.]+)", "t: 1.5e-3"),
            (r"t: .*(\d+) ms", "t: 125 ms"),
            (r"(\d+) ms", "t: 12.5 ms"),
            (r"t: ([\d.]+)", "t: 1m 5s"),
            (r"m(\S+)s", "real 1m5.2s"),
            (r"([\d.]+)$", "elapsed 1:05.00"),
            (r"t: (\S+)", "t: nan"),
            (r"t: \S+", "t: 1"),
        ] {
            assert!(read(pattern, text).is_err(), "{pattern}");
        }
    }

    #[test]
    fn units_are_known_by_their_usual_spellings() {
        let words = [
            "msec",
            "Milliseconds",
            "usecs",
            "s",
            "bytes",
            "KB",
            "MiB",
            "GFLOPS",
            "ok",
        ];
        let sizes = [1e-3, 1e-3, 1e-6, 1.0, 1.0, 1e3, 1048576.0, 1e9].map(Some);
        assert_eq!(words.map(unit_size)[..], [&sizes[..], &[None]].concat());
    }
}
