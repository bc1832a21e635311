//! Picks the pieces out of one line of MLIR.

use std::str::FromStr;

/// The characters of `text` that lie outside string literals, with their positions.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut quoted, mut escaped) = (false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        let outside = !quoted && byte != b'"';
        quoted ^= byte == b'"' && !escaped;
        escaped = quoted && byte == b'\\' && !escaped;
        outside
    })
}

/// Like [`unquoted`], but also leaves out whatever is inside brackets of any kind.
fn outermost(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut depth, mut previous) = (0usize, 0);
    unquoted(text).filter(move |&(_, byte)| {
        let outside = depth == 0;
        match byte {
            b'(' | b'[' | b'{' | b'<' => depth += 1,
            b'>' if previous == b'-' => {}
            b')' | b']' | b'}' | b'>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = byte;
        outside
    })
}

fn name_length(text: &str) -> usize {
    let in_name = |b: &u8| b.is_ascii_alphanumeric() || b"_$.-".contains(b);
    text.bytes().take_while(in_name).count()
}

/// Each `%name` in the text, as the name and whatever follows it.
pub fn values(text: &str) -> impl Iterator<Item = (&str, &str)> {
    unquoted(text)
        .filter(|&(_, byte)| byte == b'%')
        .map(|(at, _)| {
            let rest = &text[at + 1..];
            rest.split_at(name_length(rest))
        })
}

/// The first `@name` or `@"name"`.
pub fn symbol(text: &str) -> Option<&str> {
    let (_, rest) = text.split_once('@')?;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => Some(&rest[..name_length(rest)]),
    }
}

/// Splits at the outermost occurrences of `separator`, which is ASCII.
pub fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for (at, byte) in outermost(text) {
        if at >= start
            && separator.as_bytes().first() == Some(&byte)
            && text[at..].starts_with(separator)
        {
            pieces.push(text[start..at].trim());
            start = at + separator.len();
        }
    }
    pieces.push(text[start..].trim());
    pieces
}

/// The text up to the first outermost comma or unmatched closing bracket.
fn first_item(text: &str) -> &str {
    let end = outermost(text)
        .find(|&(at, byte)| b",)]}".contains(&byte) || byte == b'>' && !text[..at].ends_with('-'));
    &text[..end.map_or(text.len(), |(at, _)| at)]
}

/// The value of `name = value`, without the type that may follow it.
pub fn attribute<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let value = text.match_indices(name).find_map(|(at, _)| {
        let starts_word = !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric());
        text[at + name.len()..]
            .strip_prefix(" = ")
            .filter(|_| starts_word)
    })?;
    split(first_item(value), " : ").first().copied()
}

/// The items of `[a, b]`.
pub fn list(text: &str) -> Option<Vec<&str>> {
    let items = text.strip_prefix('[')?.strip_suffix(']')?;
    Some(if items.is_empty() {
        Vec::new()
    } else {
        split(items, ",")
    })
}

/// The numbers of `[1, 2]`.
pub fn numbers(text: &str) -> Option<Vec<u32>> {
    list(text)?
        .into_iter()
        .map(|item| item.parse().ok())
        .collect()
}

/// The number that the text starts with.
pub fn leading_number<N: FromStr>(text: &str) -> Option<N> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    text[..digits].parse().ok()
}

/// The `#name` that the text starts with.
pub fn alias(text: &str) -> Option<&str> {
    Some(&text[..1 + name_length(text.strip_prefix('#')?)])
}

/// Splits `op ... loc(where)` into the operation and `where`.
pub fn take_location(line: &str) -> (&str, &str) {
    let parts = line
        .strip_suffix(')')
        .and_then(|open| open.rsplit_once(" loc("));
    parts.unwrap_or((line, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percent_sign_in_a_string_is_not_a_value() {
        let names: Vec<_> = values(r#""mov $0, %tid.x; \"%y" %a.b, %c#1"#)
            .map(|v| v.0)
            .collect();
        assert_eq!(names, ["a.b", "c"]);
    }

    #[test]
    fn an_attribute_ends_before_its_type_and_its_neighbour() {
        let text = "<{maxis = 3, axis = 1 : i32, order = [1, 0]}>";
        assert_eq!(attribute(text, "axis"), Some("1"));
        assert_eq!(attribute(text, "order"), Some("[1, 0]"));
        assert_eq!(attribute(text, "end"), None);
    }

    #[test]
    fn splitting_ignores_nested_separators_and_arrows() {
        assert_eq!(
            split("a<b, c> -> d, (e, f)", ","),
            ["a<b, c> -> d", "(e, f)"]
        );
    }
}
