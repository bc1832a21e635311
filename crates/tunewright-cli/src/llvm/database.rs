//! Takes a file's flags from `compile_commands.json`.

use std::path::Path;

use tunewright_core::Config;
use tunewright_llvm::{Language, RecordedFlags, is_same_file};
use tunewright_program::{CommandStep, Stage, Substitutions, Template};

use crate::exit::Error;
use crate::show::terminal;
use crate::tune_file::recorded;
use crate::tune_file::recorded::Recorded;

/// Flags that name or add outputs, that hide where a loop is written, or that would make errors of
/// Clang's warnings about a project that another compiler builds.
const LEFT_OUT: [&str; 14] = [
    "-c",
    "-o*",
    "-M*",
    "-Wp,-M*",
    "-save-temps",
    "--save-temps",
    "-gsplit-dwarf",
    "-ftime-trace",
    "-ffile-prefix-map",
    "-fdebug-prefix-map",
    "-fdebug-compilation-dir",
    "-ffile-compilation-dir",
    "-Werror",
    "-pedantic-errors",
];

/// The flags of `file`, and its language if the command overrules its extension.
pub fn look_up(database: &Path, file: &Path) -> Result<(RecordedFlags, Option<Language>), Error> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::usage(format!("--compile-commands {}: {why}", database.display()))
    };
    let here = std::env::current_dir().map_err(|why| refuse(&why))?;
    let found = recorded::all_in_database(database, file, &here).map_err(|why| refuse(&why))?;
    let mut all = found.iter().map(|command| flags_of(command, file));
    let first = all.next();
    let first = first.ok_or_else(|| refuse(&format!("it has no entry for {}", file.display())))?;
    // As for a library that is built both static and shared.
    if all.any(|(other, _)| other.flags != first.0.flags) {
        terminal::warn(format!(
            "{} is compiled in several ways; these are the flags of the first: {}",
            file.display(),
            first.0.flags.join(" ")
        ));
    }
    Ok(first)
}

fn flags_of(command: &Recorded, file: &Path) -> (RecordedFlags, Option<Language>) {
    let is_source = |word: &str| is_same_file(&command.folder.join(word), file);
    // A launcher such as ccache may come before the compiler.
    let leading = command.words.iter().skip(1);
    let leading = leading.take_while(|word| !word.starts_with(['-', '@']) && !is_source(word));
    let words = &command.words[leading.count()..];

    let literal = words.iter().map(|word| Template::literal(word));
    let mut step = CommandStep::new(Stage::Build, literal.collect(), None);
    step.edits.remove = Vec::from(LEFT_OUT.map(String::from));
    let edited = step
        .words(Substitutions::shown(&Config::default(), ""))
        .timed
        .concat();
    let edited = edited.iter().skip(1).map(|word| word.to_string_lossy());
    let flags = edited.filter(|word| word != "--" && !is_source(word));

    let compiler = Path::new(&words[0]);
    let name = compiler.file_name().unwrap_or_default().to_string_lossy();
    let clang = name
        .contains("clang")
        .then(|| match words[0].contains('/') {
            true => command.folder.join(compiler),
            false => compiler.to_owned(),
        });
    let flags = RecordedFlags {
        flags: flags.map(Into::into).collect(),
        folder: command.folder.clone(),
        clang,
    };
    (flags, name.contains("++").then_some(Language::Cpp))
}
