//! What to compile, and how to run and check it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tunewright_core::numerics::Element;

use crate::language::Language;

/// The flags of `tunewright llvm` with the same names describe them.
#[derive(Clone, Debug)]
pub struct LoopOptions {
    pub file: PathBuf,
    pub language: Language,
    pub clang: Option<PathBuf>,
    /// They take the place of `-O3 -march=native`.
    pub recorded: Option<RecordedFlags>,
    pub flags: Vec<String>,
    pub functions: Vec<String>,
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

/// How the project's own build compiles the file.
#[derive(Clone, Debug)]
pub struct RecordedFlags {
    /// Without the compiler, the source and the outputs.
    pub flags: Vec<String>,
    /// Where their paths start. Absolute.
    pub folder: PathBuf,
    /// Its compiler, if that is a Clang.
    pub clang: Option<PathBuf>,
}

impl LoopOptions {
    /// A path from `here`, as Clang must be given it.
    pub(crate) fn for_clang(&self, file: &Path, here: &Path) -> PathBuf {
        match self.recorded {
            Some(_) => here.join(file),
            None => file.to_owned(),
        }
    }
}
