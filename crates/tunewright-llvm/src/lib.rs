//! Tunes how LLVM vectorises and unrolls the loops of a C or C++ file.
//!
//! [`LoopTuner`] compiles as far as the vectoriser and surveys the loops. It gives the engine a
//! program whose build command is tunewright again, as a compiler with decision points.

#![expect(missing_docs, reason = "a name that says it all gets no comment")]

mod assembly;
mod candidate;
mod clang;
mod commands;
mod counts;
mod estimate;
mod hints;
mod ir;
mod language;
mod loops;
mod marks;
mod names;
mod offer;
mod options;
mod passes;
mod places;
mod pragmas;
mod probe;
mod run_command;
mod selection;
mod shortlist;
mod stages;
mod start;
mod survey;
mod toolchain;
mod tools;
mod tuner;
mod work;

pub use candidate::build as build_candidate;
pub use hints::{Hints, LoopHints};
pub use language::Language;
pub use options::{LoopOptions, RecordedFlags};
pub use places::SourcePosition;
pub use pragmas::{Style, annotate};
pub use stages::Start;
pub use start::StartTimes;
pub use survey::{LoopPlan, LoopSite, Survey};
pub use tools::is_same_file;
pub use tuner::LoopTuner;
pub use work::folder_of;
