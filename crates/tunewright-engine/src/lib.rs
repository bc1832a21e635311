//! The one tuning loop:
//!
//! ```text
//! key -> stored? -> yes: use it
//!                -> no:  baseline -> [ask -> build -> check -> measure -> tell]* -> confirm -> publish
//! ```

mod baseline;
mod discovery;
mod evaluator;
mod finals;
mod front_end;
mod history;
pub mod host;
mod job;
mod lookup;
mod mode;
pub mod mutex;
mod pool;
mod prior;
mod proposals;
pub mod replay;
mod run;
mod search;
pub mod secrets;
mod shortlist;
pub mod store;
mod tasks;
pub mod text_file;

use std::time::{Duration, Instant};

pub use discovery::instability;
pub use front_end::{Bench, Builder, Candidate, Context, Facts, Fault};
pub use job::{Baseline, Event, Job, Metric, Outcome, Source, TuneError};
pub use lookup::{Dependencies, answering_key, is_answered};
pub use mode::{Mode, UnknownMode};
pub use pool::{BenchTask, Primary, WorkerPool};
pub use prior::PriorFrom;
pub(crate) use prior::prior_of;
pub use proposals::OwnStrategy;
use run::{Past, Run};
pub use tasks::catch_panic;

use crate::store::{Fields, KeyLock, Record, StoreError};

const LOCK_POLL: Duration = Duration::from_millis(20);

/// Finds the winner for `job`: in the store if it is there, else by searching.
pub fn tune<B: Builder>(
    job: &Job,
    builder: &B,
    bench: &mut dyn Bench<B::Built>,
    on_event: &mut dyn FnMut(Event),
) -> Result<Outcome, TuneError> {
    tune_across(job, builder, bench, None, on_event)
}

/// As [`tune`], on the machines of `pool`. The winner is stored for the one that confirmed it.
pub fn tune_across<B: Builder>(
    job: &Job,
    builder: &B,
    bench: &mut dyn Bench<B::Built>,
    pool: Option<&dyn WorkerPool<B::Built>>,
    on_event: &mut dyn FnMut(Event),
) -> Result<Outcome, TuneError> {
    let reporter = &mut Reporter {
        on_event,
        store_failed: false,
    };
    let context = Context::new(job.interrupt);
    let believed = |record: &Record| {
        let choice = &record.finding.winner;
        let winner = if job.space.grows() {
            // Only a build could show the tree, and the key vouches for it.
            Candidate {
                path: Vec::new(),
                choice: choice.clone(),
            }
        } else {
            Candidate::at(job.space, job.space.path_of(&choice.design)?)
        };
        builder.is_usable(&winner, &context).then_some(winner)
    };
    let from_record = |record: Record| {
        Some(Outcome {
            winner: believed(&record)?,
            source: Source::Store,
            finding: Some(record.finding),
            trials: 0,
        })
    };
    let searches_again = job.mode == Mode::Tune && (job.retune || job.continues);
    let stored = |reporter: &mut Reporter| {
        let records = (!searches_again).then(|| lookup::records(job, reporter))?;
        let mut answers = records
            .into_iter()
            .filter(|it| !lookup::is_outgrown(job, it));
        answers.find_map(from_record)
    };

    if job.mode == Mode::Off {
        return baseline::untuned(job, builder, &context);
    }
    if let Some(outcome) = stored(reporter) {
        return Ok(outcome);
    }
    let recent = job.store.recent(&job.key);
    let replaces = job.retune || lookup::continued(job, &recent, reporter).is_some();
    if !replaces && let Some(reason) = lookup::explain_miss(job, &recent) {
        reporter.send(Event::Missed(&format!(
            "no stored winner applies: {reason}"
        )));
    }
    if job.mode == Mode::Frozen {
        return baseline::untuned(job, builder, &context);
    }
    let mut key_lock = wait_for_lock(job, replaces, &context, reporter);
    // Whoever held the lock before may have finished the work.
    job.dependencies
        .inspect(|dependencies| dependencies.forget());
    let earlier = lookup::continued(job, &recent, reporter);
    let replaces = job.retune || earlier.is_some();
    let outcome = match stored(reporter) {
        Some(outcome) => Ok(outcome),
        None => {
            if let Some(dependencies) = job.dependencies {
                let inherited = earlier.as_ref().map(|record| &record.key.dependencies);
                if !dependencies.begin(key_lock.as_ref().and_then(KeyLock::folder), inherited) {
                    key_lock.iter_mut().for_each(KeyLock::start_over);
                }
            }
            let past = Past {
                earlier: earlier.map(|record| record.finding),
                unverified: lookup::unverified(job, reporter).map(|it| it.finding.winner.design),
                recent,
            };
            let mut run = Run::new(
                job,
                builder,
                bench,
                reporter,
                key_lock.as_ref(),
                context,
                past,
            );
            run.pool = pool;
            run.finish()
        }
    };
    let outcome = outcome.map(|mut outcome| {
        if let (Source::Search, Some(finding)) = (outcome.source, &outcome.finding)
            && let Some(used) = (job.dependencies).map_or(Some(Fields::new()), Dependencies::end)
        {
            let primary = pool.map(|pool| pool.primary().key);
            let key = &primary.as_ref().unwrap_or(&job.key).depending_on(used);
            let is_final = |r: &Record| believed(r).is_some() && !lookup::is_outgrown(job, r);
            let published = job
                .store
                .publish(key, finding, |r| !replaces && is_final(r));
            let first = match reporter.store(published) {
                Some(first) => first.and_then(from_record),
                // Another process may have published where this one could not.
                None => stored(reporter),
            };
            if let Some(first) = first {
                (outcome.winner, outcome.finding) = (first.winner, first.finding);
            }
        }
        outcome
    });
    // Reported last, so that it never takes the place of a graver failure.
    if let Some(error) = key_lock.as_ref().and_then(KeyLock::lock_failure) {
        reporter.store::<()>(Err(error));
    }
    let resumable = match &outcome {
        Ok(outcome) => outcome.source == Source::Interrupted,
        Err(_) => key_lock.as_ref().is_some_and(KeyLock::has_trials),
    };
    if let Some(key_lock) = key_lock.filter(|_| !resumable) {
        key_lock.finish();
    }
    outcome
}

/// `None` means that the search goes ahead with no journal.
fn wait_for_lock(
    job: &Job,
    replaces: bool,
    context: &Context,
    reporter: &mut Reporter,
) -> Option<KeyLock> {
    let began = Instant::now();
    let key = job.journal_key.as_ref().unwrap_or(&job.key);
    let mut event = Event::Waiting;
    loop {
        let key_lock = reporter.store(job.store.try_lock_key(key, replaces))?;
        if key_lock.is_some() || context.is_interrupted() {
            return key_lock;
        }
        if began.elapsed() >= job.lock_wait {
            return reporter.store(job.store.share_key_lock(key, replaces));
        }
        reporter.send(std::mem::replace(&mut event, Event::StillWaiting));
        std::thread::sleep(LOCK_POLL);
    }
}

struct Reporter<'a> {
    on_event: &'a mut dyn FnMut(Event),
    store_failed: bool,
}

impl Reporter<'_> {
    fn send(&mut self, event: Event) {
        (self.on_event)(event);
    }

    /// Carries on past a failure of the store, and reports only the first.
    fn store<T>(&mut self, result: Result<T, StoreError>) -> Option<T> {
        if let Err(error) = &result
            && !std::mem::replace(&mut self.store_failed, true)
        {
            self.send(Event::StoreFailed(error));
        }
        result.ok()
    }
}
