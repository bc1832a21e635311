//! Every reader of a user's file, on seeded damage to a good one. None may panic, and each must
//! both accept and refuse some of it, or the damage would be testing nothing.

use std::fs;
use std::path::Path;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::numerics::{Element, Numerics};
use tunewright_engine::store::{Export, Record};
use tunewright_engine::{catch_panic, text_file};
use tunewright_program::compare::{Allowance, Format};
use tunewright_program::{SavedDesign, protocol};

use crate::tune_file::TuneFile;
use crate::{duration, report, table_file};

const ROUNDS: u64 = 600;

const PIECES: &str = "\"|'|\\|{|}|[|]|(|,|;|\t|\n|\r|\0|=|.|-|#| |é|\u{feff}|\u{202e}|\u{1b}|😀|0|9|\
                      1e308|-1e308|1e-320|18446744073709551615|99999999999999999999|nan|null|[]|**";

const RECORD: &str = include_str!("../tests/tune/format1/record.json");

fn mangle(sample: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let pieces: Vec<&str> = PIECES.split('|').collect();
    let mut bytes = sample.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let from = rng.random_range(0..=bytes.len());
        let mut span = from..bytes.len().min(from + rng.random_range(0..12));
        let piece = pieces.choose(rng).unwrap().as_bytes();
        let new = match rng.random_range(0..8) {
            0 => Vec::new(),
            1 => vec![rng.random()],
            2 => bytes[span.clone()].repeat(2),
            3 => piece.repeat(300),
            4 => piece.to_vec(),
            // Another number in a number's place gets past the syntax.
            _ => {
                let is_numeric = |byte: &&u8| byte.is_ascii_digit() || **byte == b'.';
                let start = from
                    + bytes[from..]
                        .iter()
                        .take_while(|it| !is_numeric(it))
                        .count();
                span = start..start + bytes[start..].iter().take_while(is_numeric).count();
                pieces[24..31].choose(rng).unwrap().as_bytes().to_vec()
            }
        };
        bytes.splice(span, new);
    }
    bytes
}

/// `accepts` is given a damaged `sample`, as a file called `name` in a folder of its own.
fn survives(name: &str, sample: impl AsRef<[u8]>, accepts: impl Fn(&Path) -> bool) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, &sample).unwrap();
    assert!(accepts(&path), "the sample itself is refused");
    let mut accepted = 0;
    for seed in 0..ROUNDS {
        let bytes = mangle(sample.as_ref(), &mut ChaCha8Rng::seed_from_u64(seed));
        // Some file systems write a file out at once when it is overwritten.
        fs::remove_file(&path).unwrap();
        fs::write(&path, &bytes).unwrap();
        match catch_panic(|| accepts(&path)) {
            Ok(is_accepted) => accepted += u64::from(is_accepted),
            Err(panic) => panic!("seed {seed} {panic} on {}", bytes.escape_ascii()),
        }
    }
    assert!(
        0 < accepted && accepted < ROUNDS,
        "{accepted} were accepted"
    );
}

fn is_tune_file(source: &str, path: &Path) -> bool {
    let parsed = TuneFile::parse(source, path, Numerics::Close);
    let shown = parsed.map_err(|mistake| mistake.as_error(source, path));
    shown
        .inspect_err(|text| assert!(!text.contains('\u{202e}')))
        .is_ok()
}

#[test]
fn tune_files() {
    let sample = r#"constraints = ["X * 2 <= 64 and (Y in ('a', 'é') or 3 ** X > 1)"]
        parameters = { X = [1, 2, 0.5], Y = ["a", "b"] }
        build = { command = ["cc", "-O2", "{X}", "{{{Y}}}"], replace = { "-O*" = "{Y}" }, timeout = 9 }
        run = { command = ["{dir}/a"], timeout = "1.5 min" }
        check = { file = "{dir}/o", dtype = "float32", rtol = 1e-5 }
        search = { trials = 5, plans = 2 }
        machines = [{ name = "m", connect = ["env"], gpus = [0] }]
        retry = { cooldown = "2s" }"#;
    survives("tune.toml", sample.replace("\n        ", "\n"), |path| {
        text_file::read(path).is_ok_and(|source| is_tune_file(&source, path))
    });
}

#[test]
fn build_logs_and_compilation_databases() {
    let log = "make: Entering directory '.'\n[1/2] cd . && cc -O2 'a b.c' \\\n -o a.o\n";
    survives("log", log, |path| {
        is_tune_file("build = { log = 'log', pattern = 'cc.*' }", path)
    });
    let database = r#"[{"directory": ".", "file": "a.c", "command": "cc -O2 -DN=\"4\" a.c"}]"#;
    survives("db", database, |path| {
        is_tune_file("build = { compile_commands = 'db', source = 'a.c' }", path)
    });
}

#[test]
fn tables() {
    let sample = "Title\n\nn;\"o;p\";Time_ms\n1;'-O2;1.234,5\n2;x;\n;;\n3;0,5;2e-3\n";
    let wide: Vec<u8> = format!("\u{feff}{sample}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for sample in [sample.as_bytes(), &wide] {
        survives("table", sample, |path| table_file::load(path).is_ok());
    }
}

#[test]
fn durations() {
    survives("time", "1h 2.5 min 30s", |path| {
        text_file::read(path).is_ok_and(|text| duration::parse(&text).is_ok())
    });
}

#[test]
fn exports() {
    let sample = include_str!("../tests/tune/format1/export.json");
    survives("winners", sample, |path| {
        Export::read(path).is_ok_and(|it| it.text().is_ok())
    });
}

#[test]
fn records_with_their_report_and_table() {
    survives("record", RECORD, |path| {
        let record = serde_json::from_slice::<Record>(&fs::read(path).unwrap());
        record.is_ok_and(|record| {
            let page = report::page::render(&[&record]).into_string();
            assert!(!page.contains(['\u{1b}', '\u{202e}']));
            table_file::write(&record.finding).is_ok()
        })
    });
}

#[test]
fn designs_and_traces() {
    let design = r#"{"design": ["w8", 2], "points": ["a", "b"]}"#;
    survives("design", design, |path| SavedDesign::load(path).is_ok());
    let line = r#"{"point": "p", "plans": [0, "w8"], "chosen": "w8", "descriptions": ["a"]}"#;
    survives("trace", [line, line].join("\n"), |path| {
        protocol::read_trace(path).1.is_none()
    });
}

#[test]
fn checked_outputs() {
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 1), }\n";
    let npy = [
        b"\x93NUMPY\x01\0",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        &[1; 8],
    ]
    .concat();
    let text = Format::Text(Element::named("float32").unwrap());
    for (format, sample) in [(Format::Npy, &npy[..]), (text, b"sum 1.5, -2e3 nan\n7\n")] {
        let expected = tempfile::NamedTempFile::new().unwrap();
        fs::write(&expected, sample).unwrap();
        survives("output", sample, |path| {
            let found = format.difference(path, expected.path(), Allowance::default());
            found.unwrap().is_none_or(|it| it.is_allowed)
        });
    }
}
