//! Signs that a benchmark did not do its work, though it ended well and reported a number.

use std::path::Path;

use serde_json::Value;

use crate::source::MetricSource;

/// The fields by which Google Benchmark, NVBench and their like flag a result, in lower case and
/// without `_`.
const BAD_IF_SET: [&str; 12] = [
    "erroroccurred",
    "errormessage",
    "error",
    "errors",
    "exception",
    "skipped",
    "isskipped",
    "skip",
    "skipmessage",
    "skipreason",
    "failed",
    "failures",
];
const BAD_IF_FALSE: [&str; 4] = ["success", "succeeded", "ok", "passed"];
const STATUS_FIELDS: [&str; 4] = ["status", "result", "outcome", "state"];
const BAD_STATUSES: [&str; 3] = ["error", "fail", "skip"];

/// What people write in a field for errors when there was none.
const NO_ERROR: [&str; 7] = ["", "none", "null", "no", "false", "ok", "success"];

const TIME_WORDS: [&str; 6] = ["time", "times", "latency", "duration", "elapsed", "seconds"];
const TIME_UNITS: [&str; 7] = ["s", "sec", "secs", "ms", "us", "ns", "millis"];

/// A reason has to fit in a table.
const QUOTED_CHARS: usize = 80;

/// The fields of `object` that tell of an error or a skip, if it has any.
/// Counts are heeded only if it `is_innermost`: further out they are those of other benchmarks.
pub fn complaint(object: &Value, is_innermost: bool) -> Option<String> {
    let fields = object.as_object()?.iter();
    let quoted: Vec<String> = fields
        .filter(|(name, value)| is_bad(&name.to_lowercase().replace('_', ""), value, is_innermost))
        .map(|(name, value)| format!("{name} is {:.QUOTED_CHARS$}", value.to_string()))
        .collect();
    (!quoted.is_empty()).then(|| quoted.join(", "))
}

fn is_bad(name: &str, value: &Value, counts: bool) -> bool {
    match value {
        Value::Bool(true) => BAD_IF_SET.contains(&name),
        Value::Bool(false) => BAD_IF_FALSE.contains(&name),
        Value::String(text) => {
            let text = text.trim().to_lowercase();
            // A number named `error` is a margin or a residual.
            let is_message = !NO_ERROR.contains(&&*text) && text.parse::<f64>().is_err();
            (BAD_IF_SET.contains(&name) && is_message)
                || (STATUS_FIELDS.contains(&name)
                    && BAD_STATUSES.iter().any(|bad| text.starts_with(bad)))
        }
        // As hyperfine writes them.
        Value::Array(codes) if name == "exitcodes" => codes.iter().any(|code| code != 0),
        Value::Number(count) => {
            counts && name != "error" && BAD_IF_SET.contains(&name) && count.as_u64() > Some(0)
        }
        Value::Array(items) => {
            items
                .iter()
                .any(|it| !it.is_number() && is_bad(name, it, false))
                && BAD_IF_SET.contains(&name)
        }
        Value::Object(fields) => {
            fields
                .values()
                .any(|it| it.is_string() && is_bad(name, it, false))
                && BAD_IF_SET.contains(&name)
        }
        Value::Null => false,
    }
}

/// Whether the key of `source`, or else the name of its file, speaks of a time.
pub fn is_named_as_time(source: &MetricSource) -> bool {
    let file = || {
        Path::new(source.files.first()?.text())
            .file_stem()?
            .to_str()
    };
    // A pattern's `\s` is no unit.
    let name = source.name().to_lowercase().replace("\\s", " ");
    let name = Some(&*name)
        .filter(|it| !it.is_empty())
        .or_else(file)
        .unwrap_or_default();
    let is_time = |word: &str| {
        TIME_UNITS.contains(&word) || TIME_WORDS.iter().any(|time| word.ends_with(time))
    };
    let name = name.to_lowercase();
    !source.maximize
        && source.sized().is_none()
        && name.split(|c: char| !c.is_alphabetic()).any(is_time)
}

/// Why no run that did its work can have `value`. The text follows the file's name.
pub fn impossible(source: &MetricSource, value: f64) -> Option<String> {
    if is_named_as_time(source) {
        return (value <= 0.0).then(|| format!("gives a time of {value}, so nothing was timed"));
    }
    (value == 0.0 && !source.exact && !source.maximize).then(|| {
        "gives 0, so nothing was timed; for a count that can be 0, set exact = true".to_owned()
    })
}
