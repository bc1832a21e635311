//! Constraints as their users see them: examples, messages and limits.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::Value;
use tunewright_core::constraint::{Constraint, EvalError};

const NAMES: [&str; 3] = ["a", "b", "block_size"];
static VALUES: [Value; 3] = [Value::Int(8), Value::Int(16), Value::Int(128)];

fn holds(text: &str) -> Result<bool, EvalError> {
    Constraint::parse(text, &NAMES)
        .unwrap()
        .holds(|position| &VALUES[position])
}

#[test]
fn examples_hold_as_in_python() {
    for text in [
        "32 <= a*b <= 1024",
        "-2**2 == -4 and 2**-1 == 0.5 and 2**3**2 == 512",
        "-7 // 2 == -4 and -7 % 2 == 1 and 1 // 0.1 == 9",
        "2**53 + 1 > 2.0**53",
        "block_size in range(0, 10**18, 32)",
        "a == 8 or 1 / 0",
        "a < b # a comment\n and b < block_size",
    ] {
        assert!(holds(text).unwrap(), "{text}");
    }
}

#[test]
fn a_constraint_knows_its_text_and_reads_and_can_be_shared_between_threads() {
    let text = "block_size > a * a";
    let constraint = std::sync::Arc::new(Constraint::parse(text, &NAMES).unwrap());
    std::thread::spawn(move || {
        assert_eq!((constraint.text(), constraint.reads()), (text, &[0, 2][..]))
    })
    .join()
    .unwrap();
}

#[test]
fn a_parse_error_points_at_the_cause_and_names_the_cure() {
    for (text, culprit, cure) in [
        ("blok_size > 1", "blok_size", "did you mean `block_size`?"),
        ("'é' == warps", "warps", "a, b, block_size"),
        ("a && b", "&&", "use `and`"),
        ("a = 1", "=", "use `==`"),
        ("a == true", "true", "write `True`"),
        ("sqrt(a)", "sqrt", "max, min"),
        ("round(a, 2)", "round", "one argument"),
        ("a is 1", "is", "use `==`"),
        ("a > 1, b > 1", ",", "use `and`"),
        ("a < 010", "010", "`0o`"),
        ("a < 4k", "4k", "not a number"),
        ("a == 'x", "'", "close it"),
        ("(a", "", "expected `)`"),
        ("", "", "expected a value"),
    ] {
        let error = Constraint::parse(text, &NAMES).unwrap_err();
        assert!(error.to_string().contains(cure), "{text}: {error}");
        assert_eq!(&text[error.span], culprit, "{text}");
    }
}

#[test]
fn huge_results_are_refused_before_they_are_computed() {
    for text in [
        "9**9**9",
        "2**4096",
        "1 << 10**30",
        "'a' * 10**10",
        "[[[0]*999]*999]*999",
        "sum(range(10**15))",
    ] {
        assert!(
            matches!(holds(text), Err(EvalError::Arithmetic(message)) if message.contains("limit")),
            "{text}"
        );
    }
    assert!(holds("2**4095 == 1 << 4095").unwrap());
}

#[test]
fn what_constraints_leave_out_is_a_type_error() {
    for text in ["(-1) ** 0.5", "'%d' % a", "{1} | {2}"] {
        assert!(matches!(holds(text), Err(EvalError::Type(_))), "{text}");
    }
}

#[test]
fn deep_nesting_and_long_text_are_refused() {
    for opening in ["(", "[", "{", "-", "not ", "a**", "abs(", "a if a else "] {
        let error = Constraint::parse(&opening.repeat(1000), &NAMES).unwrap_err();
        assert!(
            error.to_string().contains("levels deep"),
            "{opening}: {error}"
        );
    }
    let error = Constraint::parse(&"a+".repeat(10_000), &NAMES).unwrap_err();
    assert!(error.to_string().contains("longer than"));
}

#[test]
fn the_longest_chains_and_the_deepest_trees_fit_the_stack() {
    for link in ["a+", "a<=", "a and "] {
        assert!(holds(&format!("{}a", link.repeat(16_000 / link.len()))).unwrap());
    }
    let every_level = "0 or 1 and 0 < 1 | 1 ^ 1 & 1 << 1 + 1 * abs(";
    assert!(holds(&format!("{}a{}", every_level.repeat(50), ")".repeat(50))).unwrap());
}

#[test]
fn garbage_never_panics() {
    let pieces: Vec<&str> = r#"a b 0 1 9 0x e _ . , ( ) ( ) [ ] { } ' " \ \x \U é ≤ 🦀 # + - * ** / % << ~ < = ! not in is if else or None min( range( int("#
        .split(' ').chain([" ", " ", "\n", "\0"]).collect();
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let mut parsed = 0;
    for _ in 0..200_000 {
        let text: String = (0..random.random_range(1..10))
            .map(|_| pieces[random.random_range(0..pieces.len())])
            .collect();
        match Constraint::parse(&text, &NAMES) {
            Ok(constraint) => {
                parsed += 1;
                _ = constraint.holds(|position| &VALUES[position]);
            }
            Err(error) => assert!(text.get(error.span).is_some(), "{text:?}"),
        }
    }
    assert!(parsed > 1000);
}
