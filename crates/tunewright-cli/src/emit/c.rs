//! Macros for C and C++.

use tunewright_core::Value;

use super::value::Emitted;

pub(super) fn define(name: &str, value: &Emitted) -> String {
    let constant = match value {
        // Before C23, `#if true` is false.
        Emitted::Single(Value::Bool(flag)) => u8::from(*flag).to_string(),
        // Its digits alone are too large for any signed type.
        Emitted::Single(Value::Int(i64::MIN)) => format!("({} - 1)", i64::MIN + 1),
        Emitted::Single(number @ (Value::Int(_) | Value::Float(_))) => match number.to_string() {
            negative if negative.starts_with('-') => format!("({negative})"),
            digits => digits,
        },
        text => literal(&text.text()),
    };
    format!("#define {name} {constant}")
}

fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' => literal.extend(['\\', byte.into()]),
            // Two in a row could start a trigraph.
            b'?' if literal.ends_with('?') => literal += r"\?",
            b' '..=b'~' => literal.push(byte.into()),
            // Unlike a hexadecimal escape, an octal one ends after three digits.
            _ => literal += &format!(r"\{byte:03o}"),
        }
    }
    literal + "\""
}
