//! A search with no file. Its flags are written out as a tune file, which is read like any other.

mod draft;
mod values;
mod words;

use std::path::Path;

use draft::{Draft, Flag, list, string};
use itertools::Itertools;
use tunewright_engine::store::digest;

use super::TuneFile;
use super::check::default_numerics;
use crate::args::{DEFAULT_NAME, OneLineArgs, TuneArgs};
use crate::exit::Error;
use crate::show::terminal::tell;

/// Enough digits of a digest to tell one folder's searches apart.
const NAME_DIGITS: usize = 8;

/// The tune file that `args` stand for, and its text. Its warnings are printed.
pub fn read(args: &TuneArgs) -> Result<(TuneFile, String), Error> {
    let draft = draft(args)?;
    let path = std::path::absolute(DEFAULT_NAME)
        .map_err(|error| Error::failed(format!("cannot find the current folder: {error}")))?;
    let (mut file, doubts) = TuneFile::parse(draft.text(), &path, default_numerics()?)
        .map_err(|mistake| draft.error(mistake))?;
    for doubt in doubts {
        tell(&draft.warning(doubt));
    }
    // A file of that name in the folder has nothing to do with this search.
    file.program.tune_file = None;
    Ok((file, draft.text().to_owned()))
}

fn draft(args: &TuneArgs) -> Result<Draft, Error> {
    let line = &args.one_line;
    let (commands, program) = commands(line)?;
    let mut draft = Draft::default();
    // Values are left out of the name, so that `--continue` finds the search when some are added.
    let name = format!("{program}-{}", &digest([commands.text()])[..NAME_DIGITS]);
    draft.plain(&format!("name = {}\n", string(&name)));
    if !line.constraints.is_empty() {
        let item = |text: &String| (Flag::new("--constraint", text), string(text));
        draft.items("constraints", line.constraints.iter().map(item));
    }
    draft.section("parameters", values::parameters(&line.parameters)?);
    draft.append(commands);

    let key = |name: &str, value: Option<String>| {
        let flag = Flag::new(&format!("--{name}"), value.as_ref()?);
        Some((flag, format!("{name} = {}", value?)))
    };
    let search = [
        key("strategy", args.strategy.map(|it| string(&it.to_string()))),
        key("trials", args.trials.map(|it| it.to_string())),
        key("time", args.time.map(|it| it.as_secs_f64().to_string())),
        key("seed", args.seed.map(|it| it.to_string())),
    ];
    draft.section("search", search.into_iter().flatten());
    Ok(draft)
}

/// The sections that say how a candidate is built, run and judged, and the name of its program.
fn commands(line: &OneLineArgs) -> Result<(Draft, String), Error> {
    let mut draft = Draft::default();
    let step = |text: &String| {
        let flag = Flag::new("--build", text);
        words::of_line(text, &flag).map(|words| (flag, words))
    };
    let mut steps: Vec<_> = line.builds.iter().map(step).try_collect()?;
    let command = |(flag, words): &(Flag, Vec<String>)| (flag.clone(), list(words));
    let alone = |step| [command(step)].map(|(flag, words)| (flag, format!("command = {words}")));
    match &steps[..] {
        [] => {}
        [only] => draft.section("build", alone(only)),
        several => {
            draft.plain("\n[build]\n");
            draft.items("command", several.iter().map(command));
        }
    }
    if let Some(run) = words::of_command(&line.command)? {
        draft.section(
            "run",
            [(run.0.clone(), format!("command = {}", list(&run.1)))],
        );
        steps.push(run);
    }
    let Some((_, last)) = steps.last() else {
        return Err(Error::usage(
            "there is no command to tune\nhelp: put it after `--`, as in \
             tunewright tune -P TILE=8,16 -- ./bench {TILE}",
        ));
    };

    let text = |flag: &str, key: &str, value: &Option<String>| {
        let value = value.as_ref()?;
        Some((Flag::new(flag, value), format!("{key} = {}", string(value))))
    };
    let switch = |flag: &str, key: &str, is_on: bool| {
        is_on.then(|| (Flag::alone(flag), format!("{key} = true")))
    };
    let metric = [
        text("--pattern", "pattern", &line.pattern),
        switch("--maximize", "maximize", line.maximize),
        switch("--exact", "exact", line.exact),
    ];
    draft.section("metric", metric.into_iter().flatten());
    let check = [
        switch("--check", "stdout", line.check),
        text("--check-file", "file", &line.check_file),
        text("--ignore-lines", "ignore_lines", &line.ignore_lines),
    ];
    draft.section("check", check.into_iter().flatten());

    let program = last.first().and_then(|it| Path::new(it).file_name());
    let program = program.unwrap_or_default().to_string_lossy();
    Ok((draft, program.replace(['{', '}'], "")))
}
