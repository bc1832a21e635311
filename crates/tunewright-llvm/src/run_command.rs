//! How the linked program is run.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use tunewright_program::ProgramError;
use tunewright_program::child::{ChildCommand, Children, End};

use crate::options::LoopOptions;

/// In a candidate's folder.
pub const NAME: &str = "program";
pub const OUTPUT: &str = "{dir}/stdout";

/// Runs a command in the user's folder, with its standard output in a file.
const SCRIPT: &str = r#"cd "$1" && output=$2 && shift 2 && exec "$@" >"$output""#;

/// Counters can keep a loop from being vectorised.
const COUNTING_SLOWDOWN: u32 = 10;

pub struct RunCommand {
    /// The command, with `{dir}` for the candidate's folder.
    pub words: Vec<String>,
    /// Where it runs: the current folder.
    pub folder: PathBuf,
}

impl RunCommand {
    pub fn new(options: &LoopOptions, folder: &Path) -> Result<Self, ProgramError> {
        let words = shlex::split(&options.run)
            .ok_or_else(|| ProgramError::input("--run has an open quote"))?;
        if !words.iter().any(|word| word.contains("{program}")) {
            return Err(ProgramError::input(
                "--run must name the built program, as in --run '{program} input.dat'",
            ));
        }
        let program = format!("{{dir}}/{NAME}");
        let start = ["sh", "-c", SCRIPT, "sh", &folder.to_string_lossy(), OUTPUT].map(String::from);
        let own = words.iter().map(|word| word.replace("{program}", &program));
        Ok(Self {
            words: start.into_iter().chain(own).collect(),
            folder: folder.to_owned(),
        })
    }

    /// The files in the user's folder that the command names.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.words.iter().skip(1).map(|word| self.folder.join(word));
        paths.filter(|path| path.is_file())
    }

    /// Runs the program in `dir`, outside any search.
    pub fn run_once(
        &self,
        options: &LoopOptions,
        dir: &Path,
        should_stop: impl Fn() -> bool,
    ) -> Result<(), ProgramError> {
        let expand = |word: &str| word.replace("{dir}", &dir.to_string_lossy());
        let words: Vec<OsString> = self.words.iter().map(|word| expand(word).into()).collect();
        let launch = ChildCommand::new(&words, &self.folder, options.timeout * COUNTING_SLOWDOWN);
        let finished = (Children::default().run(&launch, should_stop))
            .map_err(|why| ProgramError::failed(&format!("cannot run the program: {why}")))?;
        let ending = match finished.end {
            End::Exited(status, _) if status.success() => {
                let is_silent = fs::metadata(expand(OUTPUT)).is_ok_and(|file| file.len() == 0);
                if is_silent && options.check.is_none() {
                    (options.tell)(
                        "warning: the program prints nothing, so only its exit code is checked; print its \
                         result, or name its file with --check",
                    );
                }
                return Ok(());
            }
            End::Exited(status, _) => format!("failed ({status})"),
            End::TimedOut => "ran far past --timeout".to_owned(),
            End::Stopped => "was interrupted".to_owned(),
            End::NotStarted(why) => format!("did not start: {why}"),
        };
        Err(ProgramError::failed(&format!(
            "the untuned program {ending}\n{}",
            finished.output
        )))
    }
}
