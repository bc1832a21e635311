//! What to compile, and how to run and check it.

use std::path::PathBuf;
use std::time::Duration;

use tunewright_core::numerics::Element;

/// The flags of `tunewright llvm` with the same names describe them.
#[derive(Clone, Debug)]
pub struct LoopOptions {
    pub file: PathBuf,
    pub flags: Vec<String>,
    pub link: Vec<PathBuf>,
    pub run: String,
    pub timeout: Duration,
    pub metric: Option<String>,
    pub check: Option<String>,
    pub reorder_floats: bool,
    pub rtol: Option<f64>,
    pub dtype: Option<Element>,
    pub all_loops: bool,
    pub measure: usize,
    pub jobs: Option<usize>,
    pub keep: Option<PathBuf>,
    /// Shows the user a line.
    pub tell: fn(&str),
}
