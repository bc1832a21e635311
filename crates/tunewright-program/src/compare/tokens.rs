//! Reads text as words and single marks, without its spacing, in a fixed amount of memory.

use std::io;
use std::io::BufRead;

/// A longer word comes in pieces, none of which is a number.
const MAX_WORD_BYTES: usize = 4096;

pub struct Tokens<R> {
    reader: R,
    /// Empty at the end of the text.
    pub token: Vec<u8>,
    is_piece: bool,
}

/// A word that is a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Numeral {
    Whole(i128),
    Decimal(f64),
}

impl Numeral {
    pub fn value(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Decimal(value) => value,
        }
    }
}

fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'.' | b'a'..=b'z' | b'A'..=b'Z' | b'+' | b'-' | b'_' | 128..)
}

impl<R: BufRead> Tokens<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            token: Vec::new(),
            is_piece: false,
        }
    }

    pub fn advance(&mut self) -> io::Result<()> {
        self.is_piece = self.token.len() == MAX_WORD_BYTES;
        self.token.clear();
        loop {
            let buffer = self.reader.fill_buf()?;
            let room = buffer.len().min(MAX_WORD_BYTES - self.token.len());
            let mut length = 0;
            while length < room && is_in_word(buffer[length]) {
                length += 1;
            }
            if length > 0 {
                self.token.extend_from_slice(&buffer[..length]);
                self.reader.consume(length);
                if length < room {
                    return Ok(());
                }
            } else if room == 0 || !self.token.is_empty() {
                return Ok(());
            } else {
                let mark = buffer[0];
                self.reader.consume(1);
                if !matches!(mark, b' ' | b'\t' | b'\r') {
                    self.token.push(mark);
                    return Ok(());
                }
            }
        }
    }

    /// Passes over empty lines, and says whether the text ends after them.
    pub fn ends(&mut self) -> io::Result<bool> {
        while self.token == b"\n" {
            self.advance()?;
        }
        Ok(self.token.is_empty())
    }

    /// What is too large for either kind, as a digest can be, counts as a word.
    pub fn numeral(&self) -> Option<Numeral> {
        if self.is_piece || self.token.len() == MAX_WORD_BYTES {
            return None;
        }
        let word = std::str::from_utf8(&self.token).ok()?;
        let unsigned = match self.token[..] {
            [b'+' | b'-', ref rest @ ..] => rest,
            ref all => all,
        };
        if unsigned.iter().all(u8::is_ascii_digit) {
            return word.parse().ok().map(Numeral::Whole);
        }
        let value: f64 = word.parse().ok()?;
        let is_named = unsigned.first().is_some_and(u8::is_ascii_alphabetic);
        (value.is_finite() || is_named).then_some(Numeral::Decimal(value))
    }

    /// One unit of a numeral's last digit: 0.01 for `1.25`, and 10 for `1.25e3`.
    pub fn last_digit(&self) -> f64 {
        let word = String::from_utf8_lossy(&self.token);
        let (digits, exponent) = word.split_once(['e', 'E']).unwrap_or((&word, "0"));
        let decimals = digits.split_once('.').map_or(0, |(_, after)| after.len());
        let exponent = exponent.parse().unwrap_or(i32::MIN);
        10_f64.powi(exponent.saturating_sub(decimals as i32))
    }
}
