//! Compares text in which decimals have a tolerance, and everything else but spacing is equal.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader};
use std::path::Path;

use tunewright_core::check::Number;
use tunewright_core::numerics::Element;

use super::tally::{Allowance, ErrorTotals, OutputDifference, Tally};
use super::tokens::{Numeral, Tokens};

/// A reason has to fit in a table.
const QUOTED_BYTES: usize = 40;

/// For files whose bytes are known to differ.
pub fn difference(
    actual: &Path,
    expected: &Path,
    element: &Element,
    allowance: Allowance,
) -> io::Result<OutputDifference> {
    let texts = [File::open(actual)?, File::open(expected)?].map(BufReader::new);
    compare(texts, Tally::new(*element, allowance)?)
}

fn compare(texts: [impl BufRead; 2], mut tally: Tally) -> io::Result<OutputDifference> {
    let [mut ours, mut theirs] = texts.map(Tokens::new);
    let mut line = 1;
    loop {
        ours.advance()?;
        theirs.advance()?;
        let is_same = ours.token == theirs.token;
        if is_same && ours.token == b"\n" {
            line += 1;
            continue;
        }
        let wanted = theirs.numeral();
        let given = if is_same { wanted } else { ours.numeral() };
        if let (Some(given), Some(wanted)) = (given, wanted) {
            let is_integer = matches!((given, wanted), (Numeral::Whole(_), Numeral::Whole(_)));
            let mut number = Number {
                actual: given.value(),
                expected: wanted.value(),
                is_integer,
                is_other_integer: is_integer && given != wanted,
                ..Number::default()
            };
            let differs = !is_same && number.error() > 0.0;
            // Where `0.5` meets `0.51`, the program prints as many digits as it needs.
            if differs && ours.last_digit() == theirs.last_digit() {
                number.last_digit = theirs.last_digit();
            }
            tally.add(line, number, differs)?;
        } else if !is_same || ours.token.is_empty() {
            let how = contrast(
                line,
                [&ours.token, &theirs.token].map(|token| quoted(token)),
            );
            if ours.ends()? && theirs.ends()? {
                return Ok(describe(tally.finish()?));
            }
            return Ok(OutputDifference::of_kind(how));
        }
    }
}

fn describe(totals: ErrorTotals) -> OutputDifference {
    let (found, numbers) = (totals.found, totals.count);
    let size = if found.largest.is_finite() {
        format!("by up to {:.3e}", found.largest)
    } else {
        "with NaN or infinity on one side only".to_owned()
    };
    let how = match (totals.first_rejected, found.differing) {
        (Some((line, number)), _) => {
            let pair = [number.actual, number.expected].map(|value| match number.is_integer {
                true => format!("`{value}`"),
                false => format!("`{value:?}`"),
            });
            let (count, first) = (found.beyond, contrast(line, pair));
            format!("in {count} of {numbers} numbers, {size}, first {first}")
        }
        (None, 0) => "only in spacing or in how numbers are written".to_owned(),
        (None, count) => {
            let line = found.first;
            format!("in {count} of {numbers} numbers, {size}, first on line {line}")
        }
    };
    OutputDifference {
        how,
        size: found.largest,
        is_allowed: found.beyond == 0,
    }
}

fn contrast(line: u64, [ours, theirs]: [String; 2]) -> String {
    format!("on line {line}: {ours}, not {theirs}")
}

fn quoted(token: &[u8]) -> String {
    match token {
        b"" => "the end of the file".to_owned(),
        b"\n" => "the end of the line".to_owned(),
        word => {
            let start = &word[..word.len().min(QUOTED_BYTES)];
            format!("`{}`", String::from_utf8_lossy(start))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(actual: &str, expected: &str) -> OutputDifference {
        let element = Element::named("float32").unwrap();
        // So small a buffer cuts most words in two.
        let texts = [actual, expected].map(|text| BufReader::with_capacity(3, text.as_bytes()));
        compare(texts, Tally::new(element, Allowance::default()).unwrap()).unwrap()
    }

    #[test]
    fn a_long_text_is_compared_to_its_end() {
        for start in ["0.5 ".repeat(1000), "7".repeat(8192), "x".repeat(4096)] {
            let text = |end| format!("{start}{end}");
            assert!(differ(&text(" x 1.00001"), &text(" x 1.0")).is_allowed);
            assert!(!differ(&text("1.01"), &text("1.0")).is_allowed);
        }
    }

    #[test]
    fn decimals_may_be_close_and_spacing_and_notation_are_free() {
        for (actual, expected) in [
            ("sum=1.00001, n=3\r\n", "sum = 1.0,  n=3"),
            (r#"{"a": [1, -0]}"#, r#"{"a": [0.99999, 0]}"#),
            ("1.5e3 -nan INF", "1500.0 NaN inf"),
            ("0.124 1.26e3", "0.123 1.25e3"),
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
            ("0.51", "0.5", "`0.51`, not `0.5`"),
            ("9007199254740993", "9007199254740992", "by up to 1.000e0"),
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
