//! Compares text in which decimals have a tolerance, and everything else but spacing is equal.

use std::fs;
use std::io;
use std::path::Path;

use tunewright_core::numerics::{Comparison, Element};

use super::{Allowance, Difference};

/// A reason has to fit in a table.
const QUOTED_BYTES: usize = 40;

/// For files whose bytes are known to differ.
pub fn difference(
    actual: &Path,
    expected: &Path,
    element: &Element,
    allowance: Allowance,
) -> io::Result<Difference> {
    let (actual, expected) = (fs::read(actual)?, fs::read(expected)?);
    Ok(compare(&actual, &expected, element, allowance))
}

fn compare(actual: &[u8], expected: &[u8], element: &Element, allowance: Allowance) -> Difference {
    let tolerance = allowance.tolerance(element, scale(expected));
    let (mut ours, mut theirs) = (tokens(actual), tokens(expected));
    let (mut found, mut line, mut numbers) = (Comparison::EMPTY, 1, 0);
    let mut first_beyond = None;
    loop {
        let pair = [ours.next(), theirs.next()];
        match (pair, pair.map(|token| token.and_then(Number::parse))) {
            ([None, None], _) => break,
            ([Some(b"\n"), Some(b"\n")], _) => line += 1,
            (_, [Some(Number::Whole(a)), Some(Number::Whole(b))]) if a == b => numbers += 1,
            (_, [Some(a), Some(b)]) if a.is_decimal() || b.is_decimal() => {
                let bits = [a, b].map(|number| number.value().to_bits());
                found.add(line, bits, &Element::FLOAT64, tolerance);
                first_beyond = first_beyond.or((found.beyond > 0).then_some((line, pair)));
                numbers += 1;
            }
            ([a, b], _) if a == b => {}
            _ => return Difference::of_kind(contrast(line, pair)),
        }
    }
    let size = if found.largest.is_finite() {
        format!("by up to {:.3e}", found.largest)
    } else {
        "with NaN or infinity on one side only".to_owned()
    };
    let how = match (first_beyond, found.differing) {
        (Some((line, pair)), _) => {
            let (count, first) = (found.beyond, contrast(line, pair));
            format!("in {count} of {numbers} numbers, {size}, first {first}")
        }
        (None, 0) => "only in spacing or in how numbers are written".to_owned(),
        (None, count) => {
            let line = found.first;
            format!("in {count} of {numbers} numbers, {size}, first on line {line}")
        }
    };
    Difference {
        how,
        size: found.largest,
        is_allowed: found.beyond == 0,
    }
}

/// Text mixes quantities, and one large total must not excuse errors in the rest. So the scale is
/// the median size of the decimals.
fn scale(text: &[u8]) -> f64 {
    let decimals = tokens(text)
        .filter_map(Number::parse)
        .filter(Number::is_decimal);
    let sizes = decimals.map(|number| number.value().abs());
    let mut sizes: Vec<f64> = sizes.filter(|size| size.is_normal()).collect();
    match sizes.len().checked_sub(1) {
        Some(last) => *sizes.select_nth_unstable_by(last / 2, f64::total_cmp).1,
        None => 0.0,
    }
}

/// Words, and each other byte on its own, with spacing left out.
fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let in_word =
        |byte: &u8| byte.is_ascii_alphanumeric() || b"+-._".contains(byte) || !byte.is_ascii();
    let pieces = text
        .trim_ascii_end()
        .chunk_by(move |a, b| in_word(a) && in_word(b));
    pieces.filter(|piece| !matches!(piece, [b' ' | b'\t' | b'\r']))
}

fn contrast(line: u64, pair: [Option<&[u8]>; 2]) -> String {
    let [ours, theirs] = pair.map(|token| match token {
        None => "the end of the file".to_owned(),
        Some(b"\n") => "the end of the line".to_owned(),
        Some(word) => {
            let start = &word[..word.len().min(QUOTED_BYTES)];
            format!("`{}`", String::from_utf8_lossy(start))
        }
    });
    format!("on line {line}: {ours}, not {theirs}")
}

#[derive(Clone, Copy)]
enum Number {
    Whole(i128),
    Decimal(f64),
}

impl Number {
    /// What is too large for either kind, as a digest can be, counts as a word.
    fn parse(token: &[u8]) -> Option<Self> {
        let token = std::str::from_utf8(token).ok()?;
        let unsigned = token.trim_start_matches(['+', '-']);
        if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
            return token.parse().ok().map(Self::Whole);
        }
        let value: f64 = token.parse().ok()?;
        (value.is_finite() || unsigned.starts_with(char::is_alphabetic))
            .then_some(Self::Decimal(value))
    }

    fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal(_))
    }

    fn value(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Decimal(value) => value,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(actual: &str, expected: &str) -> Difference {
        let element = Element::named("float32").unwrap();
        compare(
            actual.as_bytes(),
            expected.as_bytes(),
            &element,
            Allowance::default(),
        )
    }

    #[test]
    fn decimals_may_be_close_and_spacing_and_notation_are_free() {
        for (actual, expected) in [
            ("sum=1.00001, n=3\r\n", "sum = 1.0,  n=3"),
            (r#"{"a": [1, -0]}"#, r#"{"a": [0.99999, 0]}"#),
            ("1.5e3 -nan INF", "1500.0 NaN inf"),
            ("1e-9 2.0 3.0", "-1e-9 2.0 3.0"),
        ] {
            assert!(differ(actual, expected).is_allowed, "{actual}");
        }
    }

    #[test]
    fn anything_else_is_refused_with_its_line() {
        for (actual, expected, how) in [
            (
                "a\n1000001",
                "a\n1000000",
                "on line 2: `1000001`, not `1000000`",
            ),
            ("v1.00001", "v1.0", "`v1.00001`, not `v1.0`"),
            ("12e999", "13e999", "`12e999`"),
            ("1.0\n2.0", "1.0 2.0", "the end of the line, not `2.0`"),
            ("1.0", "1.0 2.0", "the end of the file, not `2.0`"),
            ("nan 1.0", "1.0 nan", "NaN or infinity on one side only"),
            ("-inf", "inf", "NaN or infinity on one side only"),
            (
                "1e8\n0.75",
                "1e8\n0.5",
                "in 1 of 2 numbers, by up to 2.500e-1, first on line 2",
            ),
        ] {
            let found = differ(actual, expected);
            assert!(!found.is_allowed && found.how.contains(how), "{found:?}");
        }
    }
}
