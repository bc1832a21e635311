//! A search from its lock to its record, and what it takes over from stored ones.

use std::time::{Duration, Instant};

use tunewright_core::Design;

use crate::baseline::untuned;
use crate::event::{Event, Reporter};
use crate::front_end::{Bench, Builder, Candidate, Context};
use crate::job::{Job, Start};
use crate::mode::Mode;
use crate::outcome::{Outcome, Source, TuneError};
use crate::pool::WorkerPool;
use crate::query::{Dependencies, IsUsable};
use crate::run::{Past, Run};
use crate::store::{CutShort, Fields, Key, KeyLock, Recent, Record, Trial};

const LOCK_POLL: Duration = Duration::from_millis(20);

/// Does what `mode` allows: a search, only a look-up, or neither. With no winner, it gives the
/// baseline.
pub fn tune<B: Builder>(
    job: &Job,
    mode: Mode,
    builder: &B,
    bench: &mut dyn Bench<B::Built>,
    on_event: &mut dyn FnMut(Event),
) -> Result<Outcome, TuneError> {
    let context = Context::new(job.interrupt);
    let stored = match mode {
        Mode::Tune => return search(job, builder, bench, None, on_event),
        Mode::Frozen => (job.query).look_up(&|it| builder.is_usable(it, &context), on_event),
        Mode::Off => None,
    };
    stored.map_or_else(|| untuned(job, builder, &context), Ok)
}

/// Searches and stores the winner, unless a stored one answers the job. With a `pool`, the winner is
/// stored for the machine that confirmed it.
pub fn search<B: Builder>(
    job: &Job,
    builder: &B,
    bench: &mut dyn Bench<B::Built>,
    pool: Option<&dyn WorkerPool<B::Built>>,
    on_event: &mut dyn FnMut(Event),
) -> Result<Outcome, TuneError> {
    let (query, reporter) = (&job.query, &mut Reporter::new(on_event));
    let context = Context {
        clock: job.clock,
        ..Context::new(job.interrupt)
    };
    let is_usable = &|winner: &Candidate| builder.is_usable(winner, &context);
    if let Some(outcome) = job.answer(is_usable, reporter) {
        return Ok(outcome);
    }
    let (recent, retunes) = (
        query.store.recent(&query.key),
        job.plan.start == Start::Retune,
    );
    let replaces = retunes || job.continued(&recent, reporter).is_some();
    if !replaces {
        query.report_miss(&recent, reporter);
    }
    let mut lock = job.wait_for_lock(replaces, &context, reporter);
    // Whoever held the lock before may have finished the work.
    query.dependencies.inspect(|it| it.forget());
    let outcome = job.answer(is_usable, reporter).map(Ok).unwrap_or_else(|| {
        let earlier = job.continued(&recent, reporter);
        let replaces = retunes || earlier.is_some();
        let inherited = earlier.as_ref().map(|record| &record.key.dependencies);
        let folder = lock.as_ref().and_then(KeyLock::folder);
        if query
            .dependencies
            .is_some_and(|it| !it.begin(folder, inherited))
        {
            lock.iter_mut().for_each(KeyLock::start_over);
        }
        let past = Past {
            only_hints: job.plan.start == Start::Extend
                && earlier.as_ref().is_some_and(|it| !job.goes_further(it)),
            earlier: earlier.map(|record| record.finding),
            unverified: query
                .unverified(reporter)
                .map(|it| it.finding.winner.design),
            recent,
        };
        let mut run = Run::new(job, builder, bench, reporter, lock.as_ref(), context, past);
        run.pool = pool;
        let outcome = run.finish()?;
        let key = pool.map_or_else(|| query.key.clone(), |pool| pool.primary().key);
        Ok(job.publish(outcome, (&key, replaces), is_usable, reporter))
    });
    // Reported last, so that it never takes the place of a graver failure.
    if let Some(error) = lock.as_ref().and_then(KeyLock::lock_failure) {
        reporter.store::<()>(Err(error));
    }
    let resumable = match &outcome {
        Ok(outcome) => outcome.source == Source::Interrupted,
        Err(_) => lock.as_ref().is_some_and(KeyLock::has_trials),
    };
    if let Some(lock) = lock.filter(|_| !resumable) {
        lock.finish();
    }
    outcome
}

impl Job<'_> {
    /// The stored winner that [`search`] would give.
    pub fn stored_answer(&self) -> Option<Outcome> {
        self.answer(&|_| true, &mut Reporter::new(&mut |_| {}))
    }

    fn answer(&self, is_usable: IsUsable, reporter: &mut Reporter) -> Option<Outcome> {
        let records = self
            .plan
            .start
            .reuses()
            .then(|| self.query.records(reporter))?;
        let mut answers = records.into_iter().filter(|it| !self.outgrows(it));
        answers.find_map(|record| self.query.outcome_of(record, is_usable))
    }

    /// Stores a search's `outcome`. If another process was first, its winner is given instead.
    fn publish(
        &self,
        mut outcome: Outcome,
        (key, replaces): (&Key, bool),
        is_usable: IsUsable,
        reporter: &mut Reporter,
    ) -> Outcome {
        let query = &self.query;
        if let (Source::Search, Some(finding)) = (outcome.source, &outcome.finding)
            && let Some(used) = (query.dependencies).map_or(Some(Fields::new()), Dependencies::end)
        {
            let key = key.depending_on(used);
            let stays = |record: &Record| {
                !replaces
                    && query.winner_of(record).filter(is_usable).is_some()
                    && !self.outgrows(record)
            };
            let first = match reporter.store(query.store.publish(&key, finding, stays)) {
                Some(first) => first.and_then(|record| query.outcome_of(record, is_usable)),
                // Another process may have published where this one could not.
                None => self.answer(is_usable, reporter),
            };
            if let Some(first) = first {
                (outcome.winner, outcome.finding) = (first.winner, first.finding);
            }
            outcome.key = Some(key);
        }
        outcome
    }

    /// Whether it asks for more than the search of `record` did.
    fn outgrows(&self, record: &Record) -> bool {
        self.plan.start == Start::Extend && (self.goes_further(record) || self.has_new_hint(record))
    }

    /// Whether it would have searched on where that search stopped.
    fn goes_further(&self, record: &Record) -> bool {
        let (budget, finding) = (self.plan.budget, &record.finding);
        let has_trials = (budget.trials).is_none_or(|trials| trials > finding.trial_count());
        let passes_limit = match finding.cut_short {
            None => false,
            Some(CutShort::Trials(_)) => true,
            Some(CutShort::Seconds(had)) => budget.time.is_none_or(|time| time.as_secs_f64() > had),
            Some(CutShort::Target(had)) => {
                (self.plan.target).is_none_or(|target| target < had && target < finding.best_metric)
            }
        };
        has_trials && passes_limit
    }

    fn has_new_hint(&self, record: &Record) -> bool {
        let finding = &record.finding;
        let is_new = |design: &Design| {
            self.query.space.path_of(design).is_some()
                && finding.trial(design).is_none()
                && !finding.untried_hints.contains(design)
        };
        // An export does not say what was tried.
        !record.imported && self.plan.hints.iter().any(is_new)
    }

    /// The record whose trials the search takes over.
    fn continued(&self, recent: &Recent, reporter: &mut Reporter) -> Option<Record> {
        let mut newest = || self.query.records(reporter).into_iter().next();
        match self.plan.start {
            Start::Reuse | Start::Retune => None,
            Start::Extend => newest().filter(|record| self.outgrows(record)),
            Start::Continue => newest().or_else(|| self.with_other_candidates(recent)),
        }
    }

    /// A record whose trials hold although the candidates have changed, since the baseline has not.
    fn with_other_candidates(&self, recent: &Recent) -> Option<Record> {
        let (query, space) = (&self.query, self.query.space);
        let is_alike = |record: &&Record| {
            let key = Key {
                candidates: query.key.candidates.clone(),
                ..record.key.depending_on(Fields::new())
            };
            query.keys().any(|own| *own == key)
                && space.path_of(&record.finding.baseline.design) == space.paths().next()
        };
        let mut alike = recent.records().iter().filter(is_alike);
        let mut record = alike.find(|record| query.holds(record))?.clone();
        // A duplicate cannot win, so it has to be tried itself if its original has gone.
        let stands = |trial: &Trial| trial.same_as.iter().all(|it| space.path_of(it).is_some());
        record.finding.trials.retain(stands);
        Some(record)
    }

    /// `None` means that the search goes ahead with no journal.
    fn wait_for_lock(
        &self,
        replaces: bool,
        context: &Context,
        reporter: &mut Reporter,
    ) -> Option<KeyLock> {
        let (began, store) = (Instant::now(), &self.query.store);
        let key = self.journal_key.as_ref().unwrap_or(&self.query.key);
        let mut event = Event::Waiting;
        loop {
            let lock = reporter.store(store.try_lock_key(key, replaces))?;
            if lock.is_some() || context.is_interrupted() {
                return lock;
            }
            if began.elapsed() >= self.lock_wait {
                return reporter.store(store.share_key_lock(key, replaces));
            }
            reporter.send(std::mem::replace(&mut event, Event::StillWaiting));
            std::thread::sleep(LOCK_POLL);
        }
    }
}
