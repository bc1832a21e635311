//! Describes the search as a tune file in the work folder. Its paths are relative, so that the
//! key of a stored winner is the same in another work folder.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::json;
use tunewright::program::Search;
use tunewright_core::Budget;

use super::candidate::OBJECT;
use super::program::{self, Program};
use super::stages::{BASELINE, SAVED, Stages};
use super::work::{SITES, STAGES};
use super::{LlvmArgs, tools};
use crate::exit::Error;
use crate::tune_file::TuneFile;

const BUILD_SCRIPT: &str = "build.sh";

pub fn create(args: &LlvmArgs, stages: &Stages, program: &Program) -> Result<TuneFile, Error> {
    tools::write(&stages.work.join(BUILD_SCRIPT), build_script(args)?)?;
    let path = stages.work.join("tune.toml");
    tools::write(&path, text(args, stages, program))?;
    let mut file = TuneFile::load(&path)?;
    // It follows from the inputs, and only a search makes it.
    file.disregard(SITES);
    file.search = Search {
        strategy: args.strategy,
        budget: Budget {
            trials: args.trials,
            time: args.time,
        },
        seed: args.seed,
        jobs: args.jobs,
        retune: args.retune,
        ..file.search
    };
    Ok(file)
}

/// JSON's strings, numbers and lists are TOML's too.
fn text(args: &LlvmArgs, stages: &Stages, program: &Program) -> String {
    let own = [SAVED, BASELINE, STAGES].map(PathBuf::from);
    let inputs = own
        .into_iter()
        .chain(stages.linked.clone())
        .chain(program.inputs());
    let inputs: Vec<String> = inputs.map(|path| path.display().to_string()).collect();
    let run: Vec<String> = program.words.iter().map(|word| template(word)).collect();
    let file = |name: &str| match name.starts_with("{dir}") {
        true => json!(template(name)),
        false => json!(template(
            &stages.compiler.folder.join(name).to_string_lossy()
        )),
    };

    // As an input it would be part of the key, and a stored winner would need a survey.
    let copy_sites = format!(r#"cp {SITES} "$1""#);

    let mut lines = vec![
        format!("name = {}", json!(args.file.to_string_lossy())),
        format!("inputs = {}", json!(inputs)),
        "\n[prepare]".to_owned(),
        format!(
            "command = {}",
            json!(["sh", "-c", copy_sites, "sh", "{dir}"])
        ),
        "\n[build]".to_owned(),
        format!("command = {}", json!(["sh", BUILD_SCRIPT, "{dir}"])),
        format!(r#"product = "{{dir}}/{OBJECT}""#),
        "\n[run]".to_owned(),
        format!("command = {}", json!(run)),
        format!("timeout = {}", args.timeout.as_secs_f64()),
    ];
    lines.extend(
        args.metric
            .iter()
            .map(|name| format!("\n[metric]\nfile = {}", file(name))),
    );
    let checked = args.check.as_deref().unwrap_or(program::OUTPUT);
    lines.push(format!("\n[check]\nfile = {}", file(checked)));
    let (numerics, format) = match args.reorder_floats {
        true => ("close", args.check.is_none().then_some("text")),
        false => ("exact", Some("bytes")),
    };
    lines.push(format!("numerics = {}", json!(numerics)));
    lines.extend(format.map(|format| format!("format = {}", json!(format))));
    lines.extend(
        args.dtype
            .iter()
            .map(|dtype| format!("dtype = {}", json!(dtype))),
    );
    lines.extend(args.rtol.map(|rtol| format!("rtol = {rtol:e}")));
    lines.join("\n") + "\n"
}

/// Every brace is literal, but those of `{dir}`.
fn template(word: &str) -> String {
    let parts = word
        .split("{dir}")
        .map(|part| part.replace('{', "{{").replace('}', "}}"));
    parts.collect::<Vec<_>>().join("{dir}")
}

fn build_script(args: &LlvmArgs) -> Result<String, Error> {
    let own = own_command()?;
    let own: Vec<_> = own.iter().map(|word| word.to_string_lossy()).collect();
    let own = shlex::try_join(own.iter().map(AsRef::as_ref)).unwrap_or_default();
    // The script is part of the key, and this flag changes the candidates.
    let scope = if args.all_loops { " --all-loops" } else { "" };
    Ok(format!(
        "exec {own} llvm {STAGES}{scope} --candidate \"$1\"\n"
    ))
}

/// The words that start tunewright. Under Python they are an interpreter and its script or module,
/// and the interpreter must keep the name that it was started by, which selects its environment.
fn own_command() -> Result<Vec<OsString>, Error> {
    let lost = |why| Error::failed(&format!("cannot find tunewright's own program: {why}"));
    let words: Vec<OsString> = std::env::args_os()
        .take_while(|word| word != "llvm")
        .collect();
    if words.len() < 2 {
        return Ok(vec![std::env::current_exe().map_err(lost)?.into()]);
    }
    let from_anywhere = |word: OsString| match Path::new(&word).is_file() {
        true => std::path::absolute(word).map(Into::into).map_err(lost),
        false => Ok(word),
    };
    words.into_iter().map(from_anywhere).collect()
}
