//! Tunes how LLVM vectorises and unrolls the loops of a C file.
//!
//! [`LoopTuner`] compiles as far as the vectoriser and surveys the loops. It gives the engine a
//! program whose build command is tunewright again, as a compiler with decision points.

#![expect(missing_docs, reason = "a name that says it all gets no comment")]

mod assembly;
mod candidate;
mod commands;
mod counts;
mod estimate;
mod hints;
mod ir;
mod loops;
mod marks;
mod offer;
mod options;
mod passes;
mod pragmas;
mod probe;
mod run_command;
mod shortlist;
mod stages;
mod survey;
mod tools;
mod tuner;
mod work;

pub use candidate::build as build_candidate;
pub use hints::{Hints, LoopHints};
pub use loops::SourcePosition;
pub use options::LoopOptions;
pub use pragmas::{Style, annotate, is_same_file};
pub use survey::{LoopPlan, LoopSite, Survey};
pub use tuner::LoopTuner;
pub use work::folder_of;
