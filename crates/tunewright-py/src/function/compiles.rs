//! The compiles that a function's candidates wait for. Those that need the same one share it.

use std::collections::HashMap;
use std::time::Duration;

use tunewright_engine::store::{Failure, FailureKind};

use crate::compile::{self, CompileHandle, CompileJob, CompileResult, Priority, build_failure};
use crate::tuning::{MIN_BACKGROUND_DEADLINE, MIN_DEADLINE};

enum Compile {
    Running(CompileHandle),
    /// One that only raised is no failure yet: the function gets that exception, and may handle it.
    /// One that the compiler proper rejected is, since a repeat would print all of its code.
    Ended(Result<(), Failure>),
}

pub struct Compiles {
    priority: Priority,
    by_key: HashMap<String, Compile>,
    /// The baseline's first run, with its compiles.
    pub baseline_time: Duration,
}

impl Compiles {
    pub fn new(priority: Priority) -> Self {
        Self {
            priority,
            by_key: HashMap::new(),
            baseline_time: Duration::ZERO,
        }
    }

    pub fn submit(&mut self, key: &str, job: CompileJob) {
        let start = || Compile::Running(compile::submit(job, self.priority));
        self.by_key.entry(key.to_owned()).or_insert_with(start);
    }

    /// Those that are over, whether they worked or not.
    pub fn ended(&self) -> Vec<&str> {
        let ended = (self.by_key.iter()).filter(|(_, it)| matches!(it, Compile::Ended(_)));
        ended.map(|(key, _)| key.as_str()).collect()
    }

    /// How it ended, if it does so within `time`.
    pub fn wait(&mut self, key: &str, time: Duration) -> Option<Result<(), Failure>> {
        let least = match self.priority {
            Priority::Foreground => MIN_DEADLINE,
            _ => MIN_BACKGROUND_DEADLINE,
        };
        let limit = least.max(tunewright_kernel::hang_limit(self.baseline_time));
        let compile = self.by_key.get_mut(key)?;
        let ending = match compile {
            Compile::Ended(ending) => return Some(ending.clone()),
            Compile::Running(handle) => match handle.wait(time) {
                Some(CompileResult::Aborted { how, log }) => Err(build_failure(
                    format!("the compiler ended with {how}"),
                    &log,
                )),
                Some(CompileResult::Rejected { reason, log }) => Err(build_failure(reason, &log)),
                Some(_) => Ok(()),
                None if handle.age() <= limit => return None,
                None => {
                    let reason = format!("it was still compiling after {limit:.1?}");
                    Err(Failure::new(FailureKind::Timeout, reason))
                }
            },
        };
        *compile = Compile::Ended(ending.clone());
        Some(ending)
    }
}
