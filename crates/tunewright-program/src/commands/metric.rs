//! Reads the number that a command reports.

use std::path::PathBuf;

use serde_json::Value;

use super::failed_benchmark::{complaint, impossible};
use crate::Template;
use crate::program::MetricFile;

/// Enough keys to spot a slip in a key path.
const LISTED_KEYS: usize = 12;

/// The number in the first of the files of `source` that exists.
pub fn read_first(
    source: &MetricFile,
    locate: impl Fn(&Template) -> PathBuf,
) -> Result<f64, String> {
    let mut files = source.files.iter().map(|file| (file.text(), locate(file)));
    let Some((name, path)) = files.find(|(_, path)| path.is_file()) else {
        let names: Vec<&str> = source.files.iter().map(Template::text).collect();
        return Err(format!("the command did not write {}", names.join(" or ")));
    };
    let text = tunewright_engine::text_file::read(&path)
        .map_err(|error| format!("cannot be read: {error}"));
    text.and_then(|text| extract(&text, source.key.as_deref()))
        .and_then(|value| impossible(source, value).map_or(Ok(value), Err))
        .map_err(|why| format!("{name} {why}"))
}

/// The number at the dotted path `key`. The error follows the file's name.
fn extract(text: &str, key: Option<&str>) -> Result<f64, String> {
    let Some(key) = key else {
        let number = finite(text.trim().trim_matches('"'));
        return number.ok_or("is not one finite number; if it is JSON, set `key`".into());
    };
    let document = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&with_nulls(text)))
        .map_err(|error| format!("is not JSON: {error}"))?;
    // The flags of other benchmarks in the same file say nothing of this one.
    let parents = key
        .rmatch_indices('.')
        .filter_map(|(dot, _)| find(&document, &key[..dot]).ok());
    let mut outwards = parents.chain([&document]).enumerate();
    if let Some(complaint) = outwards.find_map(|(depth, it)| complaint(it, depth == 0)) {
        return Err(format!("reports an error or a skip: {complaint}"));
    }
    let value = find(&document, key).map_err(|nearest| {
        let keys = nearest
            .as_object()
            .into_iter()
            .flat_map(|object| object.keys());
        let keys: Vec<&str> = keys.take(LISTED_KEYS).map(String::as_str).collect();
        match keys[..] {
            [] => format!("has no `{key}`"),
            _ => format!(
                "has no `{key}`; where that path ends it has {}",
                keys.join(", ")
            ),
        }
    })?;
    let number = value.as_f64().or_else(|| finite(value.as_str()?));
    number.ok_or_else(|| format!("has no finite number at `{key}`"))
}

/// Python and `printf` write `NaN` and `inf`, which JSON lacks. One of them must not spoil the
/// file's other numbers, so each becomes `null`.
fn with_nulls(text: &str) -> String {
    let is_mark = |c: char| c.is_whitespace() || "{}[],:\"\\".contains(c);
    let (mut mended, mut is_quoted, mut is_escaped) = (String::new(), false, false);
    for piece in text.split_inclusive(is_mark) {
        let (word, mark) = piece.split_at(piece.trim_end_matches(is_mark).len());
        let is_unwritable = !is_quoted && word.parse().is_ok_and(|x: f64| !x.is_finite());
        mended.extend([if is_unwritable { "null" } else { word }, mark]);
        let is_literal = is_escaped && word.is_empty();
        is_quoted ^= mark == "\"" && !is_literal;
        is_escaped = mark == "\\" && !is_literal;
    }
    mended
}

fn finite(text: &str) -> Option<f64> {
    text.trim()
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// The value at `path`, or else the last one on the way there. Keys may hold dots themselves.
fn find<'v>(value: &'v Value, path: &str) -> Result<&'v Value, &'v Value> {
    let child = |name: &str| {
        value
            .get(name)
            .or_else(|| value.get(name.parse::<usize>().ok()?))
    };
    if let Some(found) = child(path) {
        return Ok(found);
    }
    let mut nearest = value;
    for (dot, _) in path.rmatch_indices('.') {
        match child(&path[..dot]).map(|child| find(child, &path[dot + 1..])) {
            Some(Ok(found)) => return Ok(found),
            Some(Err(deeper)) => nearest = deeper,
            None => {}
        }
    }
    Err(nearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_found_however_it_is_written() {
        for (text, key) in [
            (r#"{"a": {"b": 12.5}}"#, Some("a.b")),
            (r#"{"a": {"b": " 12.5"}}"#, Some("a.b")),
            (r#"{"a": [0, {"b": 1.25e1}]}"#, Some("a.1.b")),
            (r#"{"a": 1, "a.b": {"c": 12.5}}"#, Some("a.b.c")),
            ("12.5\r\n", None),
            (r#"{"b": [NaN,-Infinity, 1e999], "a": 12.5}"#, Some("a")),
            (r#"{"\\": -nan, "\" inf ": 12.5}"#, Some("\" inf ")),
        ] {
            assert_eq!(extract(text, key), Ok(12.5), "{text}");
        }
    }

    #[test]
    fn anything_but_a_finite_number_is_refused() {
        for value in [
            "NaN",
            r#""nan""#,
            r#""-inf""#,
            "1e999",
            "null",
            "true",
            "[1]",
            r#""1,5""#,
        ] {
            assert!(
                extract(&format!(r#"{{"a": {value}}}"#), Some("a")).is_err(),
                "{value}"
            );
            assert!(extract(value, None).is_err(), "{value}");
        }
    }

    #[test]
    fn any_text_gives_a_finite_number_or_a_reason() {
        use rand::{RngExt, SeedableRng};

        let pieces: Vec<&str> = r#"{"a": {"a.é": [ ] } , " \ \" 1 -2.5e3 1e999 NaN é . 0 a"#
            .split(' ')
            .collect();
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let mut soup = || -> String {
            let count = rng.random_range(0..6);
            (0..count)
                .map(|_| pieces[rng.random_range(0..pieces.len())])
                .collect()
        };
        let mut numbers = 0;
        for _ in 0..10_000 {
            let (text, key) = (format!(r#"{{"a": {}}}"#, soup()), soup());
            let found = [
                extract(&text, Some(&key)),
                extract(&text, Some("a")),
                extract(&key, None),
            ];
            numbers += found
                .iter()
                .flatten()
                .inspect(|it| assert!(it.is_finite()))
                .count();
        }
        assert!(numbers > 100);
        assert!(extract(&"[".repeat(1 << 20), Some("a")).is_err());
    }

    #[test]
    fn an_error_or_a_skip_on_the_way_to_the_number_is_a_failure() {
        let read = |fields| {
            let text = format!(r#"{{"runs": [{{"t": 2, {fields}}}, {{"skipped": true}}]}}"#);
            extract(&text, Some("runs.0.t"))
        };
        for fields in [
            r#""error_occurred": true"#,
            r#""isSkipped": true"#,
            r#""error": "out of memory""#,
            r#""status": "FAILED""#,
            r#""success": false"#,
            r#""exit_codes": [0, 1]"#,
        ] {
            assert!(read(fields).unwrap_err().contains("an error or a skip"));
        }
        for fields in [
            r#""error_occurred": false, "error_message": """#,
            r#""error": 0.5, "status": "ok", "exit_codes": [0]"#,
            r#""error": "1e-7""#,
        ] {
            assert_eq!(read(fields), Ok(2.0), "{fields}");
        }
    }

    #[test]
    fn a_wrong_path_is_answered_with_the_keys_that_are_there() {
        let error = extract(r#"{"a": {"latency": 1}}"#, Some("a.latncy")).unwrap_err();
        assert!(error.ends_with("it has latency"), "{error}");
    }
}
