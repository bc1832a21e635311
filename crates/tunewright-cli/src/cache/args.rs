//! The arguments of `tunewright cache`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueHint};

#[derive(Debug, Subcommand)]
pub enum CacheCommand {
    /// List the stored winners, one on a line
    List(ListArgs),
    /// Show a stored search with its whole key
    Show(OneArgs),
    /// Say why a look-up missed: the key's fields that differ from the nearest record
    Explain(OneArgs),
    /// Remove damaged records and abandoned searches, and old records if asked
    Prune(PruneArgs),
    /// Remove stored winners and interrupted searches
    Clear(ClearArgs),
    /// Write winners as one file for other machines, or a search's trials as CSV
    Export(ExportArgs),
    /// Trust the winners in exported files, on every device of their model
    Import(ImportArgs),
}

#[derive(Debug, Args)]
pub struct ListArgs {
    /// Tune files, names or ids [default: all]
    #[arg(value_hint = ValueHint::FilePath)]
    pub(super) what: Vec<String>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Debug, Args)]
pub struct OneArgs {
    /// A tune file, a name or an id
    #[arg(value_hint = ValueHint::FilePath)]
    pub(super) what: String,

    /// Print the result as one JSON object
    #[arg(long)]
    pub(super) json: bool,
}

#[derive(Debug, Args)]
pub struct PruneArgs {
    /// Also remove records that were made longer ago than this, such as 30d
    #[arg(long, value_name = "T", value_parser = crate::duration::parse_age)]
    pub(super) older_than: Option<Duration>,

    /// Also remove a record if a newer one differs from it only in source and versions
    #[arg(long)]
    pub(super) outdated: bool,

    /// Say what would go, and remove nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

#[derive(Debug, Args)]
pub struct ClearArgs {
    /// Tune files, names or ids [default: all]
    #[arg(value_hint = ValueHint::FilePath)]
    pub(super) what: Vec<String>,

    /// Say what would go, and remove nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

#[derive(Debug, Args)]
pub struct ExportArgs {
    /// Tune files, names or ids [default: all]
    #[arg(value_hint = ValueHint::FilePath)]
    pub(super) what: Vec<String>,

    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,

    /// Keep the winners that the file already has; of two for one key, the later stays
    #[arg(long, requires = "out")]
    pub(super) merge: bool,

    /// Add the compiled Triton kernels, and write a folder in place of a file
    #[arg(long, requires = "out", conflicts_with = "csv")]
    pub(super) binaries: bool,

    /// Write the trials of one search, as the table that `replay` reads
    #[arg(long, conflicts_with = "merge")]
    pub(super) csv: bool,

    #[command(flatten)]
    pub(super) table: super::serving_table::TableArgs,
}

#[derive(Debug, Args)]
pub struct ImportArgs {
    /// Files that `cache export` wrote
    #[arg(required = true)]
    pub(super) files: Vec<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    pub(super) json: bool,
}
