//! The flags of `tunewright llvm`.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use tunewright_core::Budget;
use tunewright_core::numerics::Element;
use tunewright_core::strategy::StrategyKind;
use tunewright_llvm::{Language, LoopOptions, folder_of, is_same_file};
use tunewright_program::SearchOptions;

use super::database;
use crate::exit::Error;
use crate::out_file;
use crate::out_file::OutputKind;
use crate::parsers::{count, strategy};
use crate::show::terminal;

/// These decide what Clang produces, which the stages need to decide themselves.
const OWN_FLAGS: [&str; 6] = ["-c", "-o", "-S", "-E", "-emit-llvm", "-fsyntax-only"];

#[derive(Debug, clap::Args)]
pub struct LlvmArgs {
    /// The C or C++ file
    pub file: PathBuf,

    /// For Clang, after -O3 -march=native or the recorded flags, when it compiles and when it links
    #[arg(last = true, value_name = "CLANG FLAGS")]
    pub flags: Vec<String>,

    /// Take the file's flags from this compile_commands.json, or the one in this folder
    #[arg(short = 'p', long, value_name = "PATH")]
    pub compile_commands: Option<PathBuf>,

    /// Tune only the loops that are written in this function, such as blur or img::Grid::blur
    #[arg(long, value_name = "NAME")]
    pub function: Vec<String>,

    /// The Clang to use, 16 or later [default: the recorded one, clang, or the newest clang-N]
    #[arg(long, value_name = "PROGRAM")]
    pub clang: Option<PathBuf>,

    /// Write the winner's object file here
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Write the source, with the winner's pragmas, here
    #[arg(long, value_name = "FILE")]
    pub annotate: Option<PathBuf>,

    /// Link this source file, object or library too, such as a driver with `main`
    #[arg(long, value_name = "FILE")]
    pub link: Vec<PathBuf>,

    /// How to run the linked {program}; {dir} is the candidate's own folder
    #[arg(long, value_name = "COMMAND", default_value = "{program}")]
    pub run: String,

    /// The time limit for one run
    #[arg(long, value_name = "T", value_parser = crate::duration::parse, default_value = "60s")]
    pub timeout: Duration,

    /// The program writes its own time here, as one number [default: its wall time]
    #[arg(long, value_name = "FILE")]
    pub metric: Option<String>,

    /// Hold this file to the baseline's [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub check: Option<String>,

    /// Let vectors reorder float arithmetic, and accept output that is close
    #[arg(long)]
    pub reorder_floats: bool,

    /// How close: the relative tolerance [default: 1e-4, or by --dtype]
    #[arg(long, value_name = "X", requires = "reorder_floats", value_parser = tolerance)]
    pub rtol: Option<f64>,

    /// The type of the numbers in the output, such as float32; needed if it is binary
    #[arg(long, value_name = "TYPE", requires = "reorder_floats", value_parser = dtype)]
    pub dtype: Option<Element>,

    /// Also tune loops that have less than 1% of the estimated cycles, or are in system headers
    #[arg(long)]
    pub all_loops: bool,

    /// For each loop, run this many of the plans that llvm-mca favours
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = count)]
    pub measure: usize,

    /// How to combine the loops' plans
    #[arg(long, value_name = "S", value_parser = strategy(), default_value_t = StrategyKind::Sequential)]
    pub strategy: StrategyKind,

    /// Try at most this many candidates, the baseline included
    #[arg(long, value_name = "N", value_parser = count)]
    pub trials: Option<usize>,

    /// Search for about this long at most, such as 90s or 5m
    #[arg(long, value_name = "T", value_parser = crate::duration::parse)]
    pub time: Option<Duration>,

    /// Fixes the search's random choices
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,

    /// How many builds run at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = count)]
    pub jobs: Option<usize>,

    /// Search even if a winner is stored, and replace it
    #[arg(long)]
    pub retune: bool,

    /// Print the loops and their plans, and tune nothing
    #[arg(long, conflicts_with_all = ["output", "annotate"])]
    pub list: bool,

    /// Keep the saved state and the tune file in this folder
    #[arg(long, value_name = "FOLDER")]
    pub keep: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,

    /// Be a search's build command: FILE is the saved stages, and this is {dir}
    #[arg(long, value_name = "DIR", hide = true)]
    pub candidate: Option<PathBuf>,
}

fn dtype(name: &str) -> Result<Element, String> {
    let mut known = Element::ALL.iter().map(|element| element.name);
    Element::named(name).ok_or_else(|| format!("use one of {}", known.join(", ")))
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|it: &f64| *it >= 0.0 && it.is_finite());
    number.ok_or("give a finite number of 0 or more, such as 1e-5")
}

/// That of the last `-x`.
fn named_language<'f>(
    mut flags: impl Iterator<Item = &'f String>,
) -> Result<Option<Language>, Error> {
    let mut last = None;
    while let Some(flag) = flags.next() {
        match flag.strip_prefix("-x") {
            Some("") => last = flags.next().map(String::as_str),
            joined => last = joined.or(last),
        }
    }
    let known = |name| {
        Language::named(name)
            .ok_or_else(|| Error::usage(format!("`-x {name}`: only C and C++ are tuned")))
    };
    last.filter(|name| *name != "none").map(known).transpose()
}

impl LlvmArgs {
    pub fn options(&self) -> Result<LoopOptions, Error> {
        let database = self.compile_commands.as_deref();
        let found = database.map(|database| database::look_up(database, &self.file));
        let (recorded, language) = found.transpose()?.unzip();
        let recorded_flags = recorded.iter().flat_map(|recorded| &recorded.flags);
        let named = named_language(recorded_flags.chain(&self.flags))?;
        let language = named.or(language.flatten()).or(Language::of(&self.file));
        Ok(LoopOptions {
            file: self.file.clone(),
            language: language.unwrap_or(Language::C),
            clang: self.clang.clone(),
            recorded,
            functions: self.function.clone(),
            flags: self.flags.clone(),
            link: self.link.clone(),
            run: self.run.clone(),
            timeout: self.timeout,
            metric: self.metric.clone(),
            check: self.check.clone(),
            reorder_floats: self.reorder_floats,
            rtol: self.rtol,
            dtype: self.dtype,
            all_loops: self.all_loops,
            measure: self.measure,
            jobs: self.jobs,
            keep: self.keep.clone(),
            tell: terminal::interject,
        })
    }

    pub fn search(&self) -> SearchOptions {
        SearchOptions {
            strategy: self.strategy,
            budget: Budget {
                trials: self.trials,
                time: self.time,
            },
            seed: self.seed,
            jobs: self.jobs,
            retune: self.retune,
            ..SearchOptions::default()
        }
    }

    /// Finds the mistakes that would otherwise show only after a search.
    pub fn check(&self) -> Result<(), Error> {
        let refuse = |message: String| Err(Error::usage(message));
        for flag in &self.flags {
            if OWN_FLAGS.contains(&flag.as_str()) {
                return refuse(format!(
                    "leave `{flag}` out of Clang's flags; tunewright sets the output"
                ));
            }
        }
        let inputs = || self.link.iter().chain([&self.file]);
        if let Some(missing) = inputs().find(|input| !input.is_file()) {
            return refuse(format!("there is no file {}", missing.display()));
        }
        for output in self.output.iter().chain(&self.annotate) {
            if output.is_dir() || !folder_of(output).is_dir() {
                return refuse(format!("{} is no place for a file", output.display()));
            }
        }
        let is_replaced = |input: &&PathBuf| {
            let may_be_annotated = *input == &self.file;
            let annotate = self.annotate.iter().filter(|_| !may_be_annotated);
            self.output
                .iter()
                .chain(annotate)
                .any(|output| is_same_file(input, output))
        };
        let named = Vec::from_iter(self.flags.iter().map(PathBuf::from));
        if let Some(input) = inputs().chain(&named).find(is_replaced) {
            return refuse(format!("the output would replace {}", input.display()));
        }
        if let Some(object) = &self.output {
            out_file::check(object, OutputKind::Object, [])?;
        }
        let place =
            |path: &PathBuf| Some(folder_of(path).canonicalize().ok()?.join(path.file_name()?));
        let is_source = |path: &PathBuf| {
            path.canonicalize()
                .is_ok_and(|it| Language::of(&it).is_some())
        };
        match (&self.annotate, &self.output) {
            (Some(source), Some(object)) if place(source) == place(object) => {
                refuse("-o and --annotate name the same file".to_owned())
            }
            (Some(source), _) if !is_same_file(source, &self.file) && !is_source(source) => {
                out_file::check(source, OutputKind::AnnotatedSource, [])
            }
            _ => Ok(()),
        }
    }
}
