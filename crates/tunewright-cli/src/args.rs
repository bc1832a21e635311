//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};
use tunewright_core::strategy::StrategyKind;

use crate::emit::Language;
use crate::parsers::{count, strategy};

pub const DEFAULT_NAME: &str = "tune.toml";

/// More designs than this take hours to list with a real compiler, and nobody reads them.
pub const MAX_LISTED: usize = 10_000;

const TUNE_USAGE: &str = "tunewright tune [OPTIONS] <FILE>
       tunewright tune [OPTIONS] -P <NAME=VALUES>... -- <COMMAND>...";

/// Finds the fastest variant of a program that still gives the right answer, and remembers it.
#[derive(Debug, Parser)]
#[command(name = "tunewright", bin_name = "tunewright", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Subcommands,
}

#[derive(Debug, Subcommand)]
pub enum Subcommands {
    /// Build, check and measure the candidates of a tune file or a command, and print the winner
    Tune(Box<TuneArgs>),
    /// Run a Python program with every triton.autotune kernel on tunewright
    #[command(disable_help_flag = true)]
    Run {
        /// Options, and a script, `-m MODULE` or a command; `tunewright run --help` lists them
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<OsString>,
    },
    /// Print every design of a tune file, and measure nothing
    Space(SpaceArgs),
    /// Build a tune file's winner, or another design
    Apply(ApplyArgs),
    /// Print a tune file's stored winner for a build to include
    Emit(EmitArgs),
    /// Write a trial out as a folder that reproduces it anywhere
    Bundle(BundleArgs),
    /// Measure for a tuning run on another machine, through standard input and output
    Worker,
    /// Score a search strategy on a table of recorded times
    Replay(ReplayArgs),
    /// Tune how LLVM vectorises and unrolls each loop of a C or C++ file
    Llvm(Box<crate::llvm::LlvmArgs>),
    /// Write one HTML page on a stored search, or on all of them
    Report(crate::report::ReportArgs),
    /// Look at the stored winners, clean them up, export and import them
    #[command(subcommand)]
    Cache(crate::cache::CacheCommand),
    /// Check the devices, the libraries, the native launch, the helper process and the store
    Doctor(crate::doctor::DoctorArgs),
    /// Write a commented tune file that runs
    Init {
        /// The file to write, or its folder
        #[arg(default_value = DEFAULT_NAME)]
        file: PathBuf,
    },
    /// Print the JSON Schema of tune files, for editors
    Schema,
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, clap::Args)]
#[command(arg_required_else_help = true, override_usage = TUNE_USAGE)]
pub struct TuneArgs {
    /// The tune file
    pub file: Option<PathBuf>,

    /// How to pick candidates [default: the tune file's, or auto]
    #[arg(long, value_name = "S", value_parser = strategy())]
    pub strategy: Option<StrategyKind>,

    /// Try at most this many candidates, the baseline included
    #[arg(long, value_name = "N", value_parser = count)]
    pub trials: Option<usize>,

    /// Spend about this long at most, such as 90s or 5m
    #[arg(long, value_name = "T", value_parser = crate::duration::parse)]
    pub time: Option<Duration>,

    /// Fixes the search's random choices [default: the tune file's, or 0]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,

    /// How many builds run at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = count)]
    pub jobs: Option<usize>,

    /// Search even if a winner is stored, and replace it
    #[arg(long)]
    pub retune: bool,

    /// Search on from the stored trials with a fresh budget, and replace the stored winner
    #[arg(long = "continue", conflicts_with = "retune")]
    pub continues: bool,

    /// Write the winner's design to this JSON file
    #[arg(long, value_name = "FILE")]
    pub save_design: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub one_line: OneLineArgs,
}

#[derive(Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "With no tune file")]
#[command(group = clap::ArgGroup::new("checked").args(["check", "check_file"]))]
pub struct OneLineArgs {
    /// A parameter and its values, the baseline's first: TILE=8,16,32, TILE=8..256*2 or N=0..64+8
    #[arg(short = 'P', long = "parameter", value_name = "NAME=VALUES")]
    pub parameters: Vec<String>,

    /// A Python expression that a candidate must satisfy; may be repeated
    #[arg(long = "constraint", value_name = "EXPR", allow_hyphen_values = true)]
    pub constraints: Vec<String>,

    /// A command that builds a candidate, best into {dir}; repeat it for several steps
    #[arg(long = "build", value_name = "CMD")]
    pub builds: Vec<String>,

    /// Take the metric from standard output, by this expression's group [default: wall time]
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pub pattern: Option<String>,

    /// A higher metric is better
    #[arg(long, requires = "pattern")]
    pub maximize: bool,

    /// The metric has no noise, so one run is enough
    #[arg(long, requires = "pattern")]
    pub exact: bool,

    /// Hold each candidate's standard output to the baseline's
    #[arg(long)]
    pub check: bool,

    /// Hold this file, which the command writes, to the baseline's
    #[arg(long, value_name = "FILE")]
    pub check_file: Option<String>,

    /// Leave the lines that match out of the check
    #[arg(
        long,
        value_name = "REGEX",
        requires = "checked",
        allow_hyphen_values = true
    )]
    pub ignore_lines: Option<String>,

    /// Print the equivalent tune file, and run nothing
    #[arg(long, conflicts_with_all = ["json", "save_design"])]
    pub print: bool,

    /// The command to measure, with {NAME} for a parameter's value
    #[arg(last = true)]
    pub command: Vec<String>,
}

#[derive(Debug, clap::Args)]
pub struct EmitArgs {
    /// The tune file
    pub file: PathBuf,

    /// What to print it as
    #[arg(long = "as", value_name = "LANGUAGE")]
    pub language: Language,
}

#[derive(Debug, clap::Args)]
pub struct SpaceArgs {
    /// The tune file
    pub file: PathBuf,

    /// Refuse a space with more designs than this
    #[arg(long, value_name = "N", value_parser = count, default_value_t = MAX_LISTED)]
    pub limit: usize,

    /// How many builds run at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = count)]
    pub jobs: Option<usize>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, clap::Args)]
pub struct ApplyArgs {
    /// The tune file
    pub file: PathBuf,

    /// A JSON file with the design to build [default: the stored winner]
    #[arg(long, value_name = "FILE")]
    pub design: Option<PathBuf>,

    /// The folder that stands for {dir} [default: `tuned` beside the tune file]
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, clap::Args)]
pub struct BundleArgs {
    /// The tune file
    pub file: PathBuf,

    /// The trial, numbered as the search's progress shows it [default: the winner]
    #[arg(long, value_name = "N", value_parser = count)]
    pub trial: Option<usize>,

    /// The folder to write, which must be new or empty
    #[arg(short, long, value_name = "DIR")]
    pub out: PathBuf,
}

#[derive(Debug, clap::Args)]
pub struct ReplayArgs {
    /// A CSV file, plain or gzipped, with a column for each parameter and one called time_ms
    pub table: PathBuf,

    /// How to pick rows
    #[arg(long, value_name = "S", value_parser = strategy(), default_value_t)]
    pub strategy: StrategyKind,

    /// Try at most this many rows in each run [default: until the strategy ends]
    #[arg(long, value_name = "N", value_parser = count)]
    pub trials: Option<usize>,

    /// How many runs to make, with the seeds from 0 up
    #[arg(long, value_name = "K", value_parser = count, default_value_t = 10)]
    pub seeds: usize,

    /// Keep this many trials out at once, as parallel builds do
    #[arg(long, value_name = "N", value_parser = count, default_value_t = 1)]
    pub jobs: usize,

    /// First run 200 trials on this table, and learn from them
    #[arg(long, value_name = "TABLE")]
    pub prior: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub json: bool,
}
