//! Writes a program with decision points as a tune file.

use serde_json::{Value, json};
use tunewright_program::compare::Format;
use tunewright_program::{CommandStep, Program, Template};

/// JSON's strings, numbers and lists are TOML's too.
pub fn text(program: &Program) -> String {
    let mut text = format!("name = {}\n", json!(program.name));
    text += &format!("inputs = {}\n", json!(program.inputs));
    let mut section = |name: &str, keys: Value| {
        text += &format!("\n[{name}]\n");
        for (key, value) in keys.as_object().into_iter().flatten() {
            text.extend((!value.is_null()).then(|| format!("{key} = {value}\n")));
        }
    };
    let texts = |words: &[Template]| Value::from_iter(words.iter().map(Template::text));
    let command = |step: &CommandStep| json!({"command": texts(&step.sequence.timed.concat()), "timeout": step.timeout.as_secs_f64()});
    if let Some(step) = program.prepare_step() {
        section("prepare", command(step));
    }
    if let Some(step) = &program.build {
        let mut keys = command(step);
        keys["product"] = texts(&program.product);
        section("build", keys);
    }
    if let Some(step) = &program.run {
        section("run", command(step));
    }
    if let Some(metric) = &program.metric {
        section("metric", json!({"file": texts(&metric.files)}));
    }
    if let Some(check) = &program.check {
        let dtype = match check.format {
            Format::Binary(element) | Format::Text(element) => Some(element.name),
            Format::Bytes | Format::Npy => None,
        };
        let keys = json!({
            "file": check.file.as_ref().map(Template::text),
            "numerics": check.numerics.to_string(),
            "format": check.format.name(),
            "dtype": dtype,
            "rtol": check.tolerances.rtol,
        });
        section("check", keys);
    }
    text
}
