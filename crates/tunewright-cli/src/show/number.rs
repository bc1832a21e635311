//! Numbers, with as many digits as they deserve.

use std::ops::Range;

use tunewright_engine::store::{Scale, Unit};

use crate::tune_file::TuneFile;

/// A measurement is seldom good to more.
const DIGITS: i32 = 4;

/// Outside these, a number is easier to read with an exponent.
const PLAIN_SIZES: Range<f64> = 1e-5..1e15;

/// One of the engine's scores, as the user knows it.
pub fn metric(file: &TuneFile, score: f64) -> String {
    scaled(&file.scale(), score)
}

/// What a search steers by, as the user knows it.
pub fn guide(file: &TuneFile, guide: f64) -> String {
    match &file.estimate {
        Some(estimate) => format!("estimate {}", rounded(estimate.source.oriented(guide))),
        None => metric(file, guide),
    }
}

/// A stored score, as the user knows it.
pub fn scaled(scale: &Scale, score: f64) -> String {
    let value = scale.oriented(score);
    match scale.seconds(value) {
        Some(time) if time > 0.0 && time < 1e-3 => format!("{} µs", rounded(time * 1e6)),
        Some(time) => seconds(time),
        None if scale.unit == Some(Unit::Bytes) => bytes(value),
        None => rounded(value),
    }
}

fn bytes(count: f64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let (size, unit) = (units.into_iter().find(|(size, _)| count >= *size)).unwrap_or((1.0, "B"));
    format!("{} {unit}", rounded(count / size))
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 1.0 {
        format!("{} ms", rounded(seconds * 1e3))
    } else {
        format!("{} s", rounded(seconds))
    }
}

pub fn trials(count: usize) -> String {
    counted(count, "trial")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn rounded(value: f64) -> String {
    if value != 0.0 && !PLAIN_SIZES.contains(&value.abs()) {
        return format!("{value:.*e}", DIGITS as usize - 1);
    }
    if value.fract() == 0.0 {
        return value.to_string();
    }
    let decimals = DIGITS - 1 - value.abs().log10().floor() as i32;
    format!("{value:.*}", decimals.max(0) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits_and_whole_ones_keep_all() {
        let shown = [0.0, 1234567.0, 12.3456, -0.00123456, 1.5e-9].map(rounded);
        assert_eq!(shown, ["0", "1234567", "12.35", "-0.001235", "1.500e-9"]);
        assert_eq!([0.0123456, 61.25].map(seconds), ["12.35 ms", "61.25 s"]);
    }
}
