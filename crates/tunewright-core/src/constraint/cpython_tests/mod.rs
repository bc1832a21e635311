//! Compares values, types and errors with CPython's. It sits here to see more than truth values.

mod generator;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::{Command, Stdio};

use self::generator::{Generator, NAMES};
use super::evaluation::evaluate;
use super::object::{Collection, Object};
use super::{Constraint, EvalError};
use crate::Value;

const GENERATED_EXPRESSIONS: usize = 30_000;

struct Case {
    text: String,
    values: Vec<Value>,
    answer: String,
}

#[test]
fn generated_expressions_mean_what_they_mean_in_cpython() {
    let mut generator = Generator::new(1);
    assert_agreement(
        (0..GENERATED_EXPRESSIONS)
            .map(|_| generator.expression(4))
            .collect(),
    );
}

#[test]
fn every_operator_agrees_with_cpython_on_every_pair_of_edge_cases() {
    assert_agreement(generator::all_pairs());
}

fn assert_agreement(expressions: Vec<String>) {
    let total = expressions.len();
    let mut generator = Generator::new(2);
    let cases: Vec<Case> = expressions
        .into_iter()
        .filter_map(|text| {
            let values = generator.values();
            let answer = our_answer(&text, &values)?;
            Some(Case {
                text,
                values,
                answer,
            })
        })
        .collect();

    let expected = cpython_answers(&cases);
    assert_eq!(expected.len(), cases.len());
    let differences: Vec<String> = cases
        .iter()
        .zip(&expected)
        .filter(|(case, expected)| case.answer != **expected)
        .map(
            |(
                Case {
                    text,
                    values,
                    answer,
                },
                expected,
            )| format!("{text} with {values:?}: {answer}, but CPython: {expected}"),
        )
        .take(20)
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    let with_value = expected
        .iter()
        .filter(|answer| !answer.ends_with("error"))
        .count();
    assert!(
        with_value * 5 > total * 2,
        "only {with_value} of {total} had a value"
    );
    assert!(
        cases.len() * 10 > total * 9,
        "only {} of {total} were compared",
        cases.len()
    );
}

/// `None` for what is refused on purpose, on some of which CPython would hang.
fn our_answer(text: &str, values: &[Value]) -> Option<String> {
    let Ok(constraint) = Constraint::parse(text, &NAMES) else {
        return Some("syntax error".to_owned());
    };
    let value_of = |position: usize| &values[position];
    match evaluate(&constraint.expression, &value_of) {
        Ok(object) => Some(format!(
            "{} is {}",
            describe(&object),
            u8::from(constraint.holds(value_of).unwrap())
        )),
        Err(EvalError::Arithmetic(message)) => {
            (!message.contains("past the limit")).then(|| "arithmetic error".to_owned())
        }
        Err(EvalError::Type(message)) => {
            (!message.contains("not supported")).then(|| "type error".to_owned())
        }
    }
}

fn describe(object: &Object) -> String {
    let contents = match object {
        Object::None => return "None".to_owned(),
        Object::Bool(value) => u8::from(*value).to_string(),
        Object::Int(value) => value.to_string(),
        Object::Big(value) => value.to_string(),
        Object::Float(value) if value.is_nan() => "nan".to_owned(),
        Object::Float(value) => format!("{:x}", value.to_bits()),
        Object::Text(text) => format!("{:?}", text.as_bytes()),
        Object::Range(range) => format!("{:?}", range.numbers().take(3).collect::<Vec<_>>()),
        Object::Collection(kind, items) => {
            let mut items: Vec<String> = items.iter().map(describe).collect();
            if *kind == Collection::Set {
                items.sort();
            }
            format!("[{}]", items.join(", "))
        }
    };
    format!("{} {contents}", object.type_name())
}

fn cpython_answers(cases: &[Case]) -> Vec<String> {
    let input: Vec<(&str, BTreeMap<&str, &Value>)> = cases
        .iter()
        .map(|case| {
            (
                case.text.as_str(),
                NAMES.into_iter().zip(&case.values).collect(),
            )
        })
        .collect();
    let mut python = Command::new("python3")
        .args(["-I", "-c", include_str!("oracle.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("this test needs python3 on the PATH");
    // The oracle reads all of its input before it prints, so the pipes cannot deadlock.
    python
        .stdin
        .take()
        .unwrap()
        .write_all(&serde_json::to_vec(&input).unwrap())
        .unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}
