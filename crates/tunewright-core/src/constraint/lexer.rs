//! Splits the text of a constraint into tokens.

use std::ops::Range;

use super::error::Diagnosis;
use super::object::Object;
use super::{ParseError, hint, literal};

const KEYWORDS: [&str; 7] = ["and", "or", "not", "in", "is", "if", "else"];

/// Longer symbols come first. Those that Python lacks are here to be refused with a hint.
const SYMBOLS: [&str; 32] = [
    "===", "!==", "&&", "||", "<>", "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "<", ">", "+",
    "-", "*", "/", "%", "&", "|", "^", "~", "(", ")", "[", "]", "{", "}", ",", "=",
];

#[derive(Clone, Debug)]
pub struct Token<'t> {
    pub kind: TokenKind,
    pub text: &'t str,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum TokenKind {
    Literal(Object<'static>),
    Name,
    /// An operator, a keyword or punctuation, or any letter that has no meaning.
    Symbol,
    End,
}

/// The first token at or after byte `from`.
pub fn token_at(text: &str, from: usize) -> Result<Token<'_>, ParseError> {
    let rest = skip_blanks(&text[from..]);
    let start = text.len() - rest.len();
    let (length, kind) = scan(rest);
    let span = start..start + length;
    let kind = kind.map_err(|message| ParseError::new(message, span.clone()))?;
    Ok(Token {
        kind,
        text: &rest[..length],
        span,
    })
}

fn skip_blanks(text: &str) -> &str {
    let mut rest = text.trim_start();
    while rest.starts_with('#') {
        rest = rest
            .split_once('\n')
            .map_or("", |(_, next_lines)| next_lines)
            .trim_start();
    }
    rest
}

/// The length of the token that `rest` starts with, and its kind or what is wrong with it.
fn scan(rest: &str) -> (usize, Result<TokenKind, Diagnosis>) {
    let Some(first) = rest.chars().next() else {
        return (0, Ok(TokenKind::End));
    };
    let starts_number = rest
        .strip_prefix('.')
        .unwrap_or(rest)
        .starts_with(|digit: char| digit.is_ascii_digit());
    if starts_number {
        let length = number_length(rest);
        (
            length,
            literal::number(&rest[..length]).map(TokenKind::Literal),
        )
    } else if first == '\'' || first == '"' {
        let Some(end) = closing_quote(rest, first) else {
            let cure = format!("close it with {first} on the same line");
            return (1, Err(Diagnosis::new("this string never ends", cure)));
        };
        let string = literal::string(&rest[1..end]);
        (end + 1, string.map(TokenKind::Literal))
    } else if is_word_letter(first) {
        let length = rest
            .find(|letter| !is_word_letter(letter))
            .unwrap_or(rest.len());
        (length, Ok(word_kind(&rest[..length])))
    } else {
        let length = SYMBOLS
            .iter()
            .find(|symbol| rest.starts_with(**symbol))
            .map_or(first.len_utf8(), |symbol| symbol.len());
        (
            length,
            hint::foreign_symbol(&rest[..length]).map_or(Ok(TokenKind::Symbol), Err),
        )
    }
}

fn is_word_letter(letter: char) -> bool {
    letter == '_' || letter.is_alphanumeric()
}

fn word_kind(word: &str) -> TokenKind {
    match word {
        "True" => TokenKind::Literal(Object::Bool(true)),
        "False" => TokenKind::Literal(Object::Bool(false)),
        "None" => TokenKind::Literal(Object::None),
        _ if KEYWORDS.contains(&word) => TokenKind::Symbol,
        _ => TokenKind::Name,
    }
}

/// Takes in trailing letters, so that `4k` is reported as one malformed number.
fn number_length(rest: &str) -> usize {
    let is_decimal = literal::prefixed_radix(rest).is_none();
    let continues = |at: usize, letter: char| match letter {
        '+' | '-' => is_decimal && rest[..at].ends_with(['e', 'E']),
        _ => letter == '.' || is_word_letter(letter),
    };
    rest.char_indices()
        .find(|&(at, letter)| !continues(at, letter))
        .map_or(rest.len(), |(at, _)| at)
}

fn closing_quote(rest: &str, quote: char) -> Option<usize> {
    let mut letters = rest.char_indices().skip(1);
    loop {
        match letters.next()? {
            (_, '\\') => _ = letters.next(),
            (_, '\n') => return None,
            (at, letter) if letter == quote => return Some(at),
            _ => {}
        }
    }
}
