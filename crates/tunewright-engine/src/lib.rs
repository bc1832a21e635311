//! The one tuning loop:
//!
//! ```text
//! key -> stored? -> yes: use it
//!                -> no:  baseline -> [ask -> build -> check -> measure -> tell]* -> confirm -> publish
//! ```

mod baseline;
mod digest;
mod discovery;
mod evaluator;
mod event;
pub mod files;
mod finals;
mod front_end;
mod halt;
mod history;
pub mod host;
mod job;
pub mod lock;
mod mode;
pub mod mutex;
mod outcome;
mod pool;
mod pooled;
mod prior;
mod proposals;
mod query;
pub mod replay;
mod run;
mod search;
pub mod secrets;
mod shortlist;
mod simplify;
mod stages;
pub mod store;
mod target;
mod tasks;
pub mod text_file;
mod tune;

pub use discovery::instability;
pub use event::Event;
pub use front_end::{Bench, Builder, Candidate, Clock, Context, Facts, Fault, blame};
pub use job::{Baseline, Job, Metric, OwnStrategy, SearchPlan, Start};
pub use mode::{Mode, UnknownMode};
pub use outcome::{Outcome, Source, TuneError};
pub use pool::{BenchTask, Primary, WorkerPool};
pub use prior::PriorFrom;
pub use query::{Dependencies, IsUsable, Query};
pub use tasks::catch_panic;
pub use tune::{search, tune};
