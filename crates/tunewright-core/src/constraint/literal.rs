//! The values of numbers and strings that are written as text.

use std::str::Chars;

use num_bigint::BigInt;

use super::EvalError;
use super::error::Diagnosis;
use super::object::{Evaluated, Object};

/// The radix that a prefix such as `0x` announces.
pub fn prefixed_radix(text: &str) -> Option<u32> {
    match text.get(..2)? {
        "0x" | "0X" => Some(16),
        "0o" | "0O" => Some(8),
        "0b" | "0B" => Some(2),
        _ => None,
    }
}

pub fn number(text: &str) -> Result<Object<'static>, Diagnosis> {
    let malformed = || {
        Diagnosis::new(
            format!("`{text}` is not a number"),
            "write one as in `1024`, `0x400` or `1.5e3`",
        )
    };
    let integer = if let Some(radix) = prefixed_radix(text) {
        let digits = &text[2..];
        natural(digits.strip_prefix('_').unwrap_or(digits), radix)
    } else if text.contains(['.', 'e', 'E']) {
        return float_from_text(text).map_err(|_| malformed());
    } else if text.starts_with('0') && text.contains(|digit| matches!(digit, '1'..='9')) {
        return Err(Diagnosis::new(
            format!("`{text}` starts with a zero"),
            "drop it, or write `0o` for octal",
        ));
    } else {
        natural(text, 10)
    };
    Object::integer(integer.ok_or_else(malformed)?).map_err(|error| error.to_string().into())
}

/// Python's `int(text)`.
pub fn integer_from_text(text: &str) -> Evaluated<'static> {
    let signed = text.trim();
    let magnitude = natural(signed.strip_prefix(['+', '-']).unwrap_or(signed), 10)
        .ok_or_else(|| EvalError::Arithmetic(format!("{text:?} is not an int")))?;
    Object::integer(if signed.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

/// Python's `float(text)`.
pub fn float_from_text(text: &str) -> Evaluated<'static> {
    without_underscores(text.trim(), 10)
        .and_then(|plain| plain.parse().ok())
        .map(Object::Float)
        .ok_or_else(|| EvalError::Arithmetic(format!("{text:?} is not a float")))
}

fn natural(digits: &str, radix: u32) -> Option<BigInt> {
    let digits = without_underscores(digits, radix)?;
    let is_valid = digits.chars().all(|digit| digit.is_digit(radix));
    is_valid.then(|| BigInt::parse_bytes(digits.as_bytes(), radix))?
}

/// An underscore may only stand between two digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |letter: char| letter.is_digit(radix);
    text.match_indices('_')
        .all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
        .then(|| text.replace('_', ""))
}

/// The text that `body`, the part between the quotes, stands for.
pub fn string(body: &str) -> Result<Object<'static>, Diagnosis> {
    let mut text = String::new();
    let mut letters = body.chars();
    while let Some(letter) = letters.next() {
        if letter != '\\' {
            text.push(letter);
        } else if !letters.as_str().starts_with('\n') {
            text.push(escape(&mut letters).ok_or(Diagnosis::new(
                "this string has an unsupported escape",
                r"write `\\` for a backslash, or an escape such as `\n`, `\x41` or `\u00e9`",
            ))?);
        } else {
            letters.next();
        }
    }
    Ok(Object::text(text))
}

/// Reads what follows a backslash.
fn escape(letters: &mut Chars) -> Option<char> {
    let rest = letters.as_str();
    let octal_digits = rest
        .chars()
        .take(3)
        .take_while(|digit| digit.is_digit(8))
        .count();
    if octal_digits > 0 {
        return code_point(letters, octal_digits, 8);
    }
    match letters.next()? {
        letter @ ('\\' | '\'' | '"') => Some(letter),
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        'x' => code_point(letters, 2, 16),
        'u' => code_point(letters, 4, 16),
        'U' => code_point(letters, 8, 16),
        _ => None,
    }
}

fn code_point(letters: &mut Chars, digits: usize, radix: u32) -> Option<char> {
    let code = (0..digits).try_fold(0, |code, _| {
        Some(code * radix + letters.next()?.to_digit(radix)?)
    })?;
    char::from_u32(code)
}
