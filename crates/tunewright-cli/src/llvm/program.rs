//! How the linked program is run.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tunewright::child::{Children, End, Launch};

use super::LlvmArgs;
use crate::exit::Error;
use crate::show::terminal;

/// In a candidate's folder.
pub const NAME: &str = "program";
pub const OUTPUT: &str = "{dir}/stdout";

/// Runs a command in the user's folder, with its standard output in a file.
const SCRIPT: &str = r#"cd "$1" && output=$2 && shift 2 && exec "$@" >"$output""#;

/// Counters can keep a loop from being vectorised.
const COUNTING_SLOWDOWN: u32 = 10;

pub struct Program {
    /// The command, with `{dir}` for the candidate's folder.
    pub words: Vec<String>,
    pub timeout: Duration,
    folder: PathBuf,
    is_judged_by_output: bool,
}

impl Program {
    pub fn new(args: &LlvmArgs, folder: &Path) -> Result<Self, Error> {
        let words =
            shlex::split(&args.run).ok_or_else(|| Error::usage("--run has an open quote"))?;
        if !words.iter().any(|word| word.contains("{program}")) {
            return Err(Error::usage(
                "--run must name the built program, as in --run '{program} input.dat'",
            ));
        }
        let program = format!("{{dir}}/{NAME}");
        let start = ["sh", "-c", SCRIPT, "sh", &folder.to_string_lossy(), OUTPUT].map(String::from);
        let own = words.iter().map(|word| word.replace("{program}", &program));
        Ok(Self {
            words: start.into_iter().chain(own).collect(),
            timeout: args.timeout,
            folder: folder.to_owned(),
            is_judged_by_output: args.check.is_none(),
        })
    }

    /// The files in the user's folder that the command names.
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.words.iter().skip(1).map(|word| self.folder.join(word));
        paths.filter(|path| path.is_file())
    }

    /// Runs the program in `dir`, outside any search.
    pub fn run_once(&self, dir: &Path, should_stop: impl Fn() -> bool) -> Result<(), Error> {
        let expand = |word: &str| word.replace("{dir}", &dir.to_string_lossy());
        let words: Vec<OsString> = self.words.iter().map(|word| expand(word).into()).collect();
        let launch = Launch {
            words: &words,
            folder: &self.folder,
            variables: &[],
            timeout: self.timeout * COUNTING_SLOWDOWN,
        };
        let finished = (Children::default().run(&launch, should_stop))
            .map_err(|why| Error::failed(&format!("cannot run the program: {why}")))?;
        let ending = match finished.end {
            End::Exited(status, _) if status.success() => {
                let is_silent = fs::metadata(expand(OUTPUT)).is_ok_and(|file| file.len() == 0);
                if is_silent && self.is_judged_by_output {
                    terminal::warn(
                        "the program prints nothing, so only its exit code is checked; print its \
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
        Err(Error::failed(&format!(
            "the untuned program {ending}\n{}",
            finished.output
        )))
    }
}
