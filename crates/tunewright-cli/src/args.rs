//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Parser, Subcommand};
use tunewright_core::strategy::StrategyKind;

use crate::parsers::{count, strategy};

pub const DEFAULT_NAME: &str = "tune.toml";

/// More designs than this take hours to list with a real compiler, and nobody reads them.
pub const MAX_LISTED: usize = 10_000;

/// Finds the fastest variant of a program that still gives the right answer, and remembers it.
#[derive(Debug, Parser)]
#[command(name = "tunewright", bin_name = "tunewright", version)]
pub struct Args {
    #[command(subcommand)]
    pub command: Subcommands,
}

#[derive(Debug, Subcommand)]
pub enum Subcommands {
    /// Build, check and measure the candidates of a tune file, and print the winner
    Tune(TuneArgs),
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
    /// Write a trial out as a folder that reproduces it anywhere
    Bundle(BundleArgs),
    /// Measure for a tuning run on another machine, through standard input and output
    Worker,
    /// Score a search strategy on a table of recorded times
    Replay(ReplayArgs),
    /// Tune how LLVM vectorises and unrolls each loop of a C file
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
pub struct TuneArgs {
    /// The tune file
    pub file: PathBuf,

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
