//! Finds the config for one call: a winner for work of its size, that is right for its class.

mod deferring;
mod exploring;
mod miss;
mod recheck;

pub use miss::Miss;
use recheck::{Recheck, Rechecked};
use tunewright_core::Path;
use tunewright_engine::store::{FORMAT, Failure, FailureKind, Finding, Key, Record, Size};
use tunewright_engine::{Clock, Event, Job, Metric, Mode, Query, Source, Start, TuneError};

use crate::{Call, KernelBackend, KernelBench, Rejections, SettingsHint, Winners};

/// An old winner was tuned on other work if its baseline took this many times more or less time.
const MAX_TIME_RATIO: f64 = 8.0;

/// The answer for one call.
#[derive(Clone, Debug)]
pub struct Served {
    /// What the call runs. It is the finding's winner unless that has given way.
    pub path: Path,
    /// Where the finding came from.
    pub source: Source,
    /// This process had the finding already.
    pub was_known: bool,
    /// The search that it goes by, if there is one.
    pub finding: Option<Finding>,
    /// The call has no work, so nothing was measured or checked.
    pub is_empty: bool,
    /// It needs a search or a check that was left for later, and has the baseline until then. A
    /// finding then means that a check is enough.
    pub is_deferred: bool,
    /// A config that failed its check on this call.
    pub gave_way: Option<Rejections>,
    /// Nothing could be measured, and the key has no winner.
    pub miss: Option<Miss>,
}

impl Served {
    /// The other key whose winner serves this call, if one does.
    pub fn lender(&self) -> Option<&Key> {
        self.miss.as_ref()?.lender.as_ref()
    }
}

/// Serves `call` from `winners`, from the store, or by a search. `job` has no size in its key yet.
pub fn serve<'a, B: KernelBackend>(
    (mut job, mode): (Job, Mode),
    bench: &mut KernelBench<'a, B>,
    (call, winners, hint): (&'a Call, &mut Winners, &SettingsHint),
    on_event: &mut dyn FnMut(Event),
) -> Result<Served, TuneError> {
    job.query.key.size = call.size();
    job.clock = bench.builder.backend.gate().map(|gate| gate as &dyn Clock);
    bench.call = Some(call);
    let mut server = Server {
        job,
        mode,
        bench,
        call,
        winners,
        hint,
        on_event,
    };
    if !call.is_empty() {
        let served = server.serve();
        if !server.bench.has_no_work {
            return served;
        }
    }
    if mode == Mode::Tune {
        server.mode = Mode::Frozen;
    }
    let is_empty = true;
    server.serve().map(|served| Served { is_empty, ..served })
}

struct Server<'s, 'a, B: KernelBackend> {
    job: Job<'s>,
    mode: Mode,
    bench: &'s mut KernelBench<'a, B>,
    call: &'s Call,
    winners: &'s mut Winners,
    hint: &'s SettingsHint,
    on_event: &'s mut dyn FnMut(Event),
}

impl<'a, B: KernelBackend> Server<'_, 'a, B> {
    fn serve(&mut self) -> Result<Served, TuneError> {
        if self.mode == Mode::Off {
            return self.search();
        }
        let (is_tuning, key) = (self.mode == Mode::Tune, &self.job.query.key);
        if is_tuning && self.call.may_defer {
            return self.serve_or_defer();
        }
        let known = self.winners.take(key);
        if let Some(record) = known.filter(|_| self.job.plan.start != Start::Retune) {
            return self.serve_from(record, Source::Store, true);
        }
        let in_memory = || self.winners.any(&key.size).filter(|_| !is_tuning);
        let Some(record) = self.stored().or_else(in_memory) else {
            return self.search();
        };
        if is_tuning && record.key.size.is_unknown() {
            return self.adopt(record);
        }
        let finding = &record.finding;
        // A winner that passed for this very class, and no longer builds, is for the engine to replace.
        let verdict = finding.verdicts.get(&self.call.class(&finding.winner));
        let is_sound = verdict != Some(&true) || self.recheck(finding).builds(&finding.winner);
        if is_tuning && self.is_remedied(finding) {
            self.job.plan.start = Start::Retune;
        }
        if !is_sound || (is_tuning && !self.job.plan.start.reuses()) {
            self.job.query.key.size = record.key.size;
            return self.search();
        }
        let was_known = self.winners.knows(&record);
        self.serve_from(record, Source::Store, was_known)
    }

    /// The key leaves `reset_to_zero` out, so that records from before it mattered are found.
    fn is_remedied(&self, finding: &Finding) -> bool {
        failures(finding)
            .flat_map(|failure| &failure.remedy)
            .flat_map(|remedy| &remedy.reset_to_zero)
            .any(|name| self.hint.reset_to_zero.contains(name))
    }

    /// The record of the nearest size that the mode allows, or else one from before records had
    /// sizes. A failure of the store is reported by the search that follows.
    fn stored(&self) -> Option<Record> {
        let Query {
            store, key, space, ..
        } = &self.job.query;
        let load = |size: Size| {
            let record = store.load(&key.of_size(size)).ok()??;
            space.path_of(&record.finding.winner.design).map(|_| record)
        };
        let may_serve = |size: &Size| {
            self.mode == Mode::Frozen || size.is_similar(&key.size) || size.is_unknown()
        };
        let other_sizes = || store.sizes(key).into_iter().filter(may_serve);
        load(key.size.clone()).or_else(|| other_sizes().find_map(load))
    }

    fn search(&mut self) -> Result<Served, TuneError> {
        match self.bench.allowance.filter(|_| self.mode == Mode::Tune) {
            Some(allowance) => self.explore(allowance),
            None => self.run_engine(),
        }
    }

    fn run_engine(&mut self) -> Result<Served, TuneError> {
        let outcome = tunewright_engine::tune(
            &self.job,
            self.mode,
            self.bench.builder,
            self.bench,
            self.on_event,
        )?;
        let is_final = matches!(outcome.source, Source::Search | Source::Store);
        let Some(finding) = outcome.finding.clone().filter(|_| is_final) else {
            let (serving, miss) = match self.mode {
                Mode::Frozen => {
                    let (serving, miss) = self.miss(outcome.winner);
                    (serving, Some(miss))
                }
                Mode::Tune | Mode::Off => (outcome.winner, None),
            };
            return Ok(Served {
                path: serving.path,
                source: outcome.source,
                was_known: false,
                finding: outcome.finding,
                is_empty: false,
                is_deferred: false,
                gave_way: None,
                miss,
            });
        };
        // The stored record says which search later verdicts belong to.
        let Query { store, key, .. } = &self.job.query;
        let record = match store.load(key) {
            Ok(Some(old)) if old.finding.winner == finding.winner => Record { finding, ..old },
            _ => Record {
                format: FORMAT,
                key: key.clone(),
                created: 0,
                imported: false,
                finding,
            },
        };
        self.serve_from(record, outcome.source, false)
    }

    /// Takes over a winner that weaker checks admitted, if it passes today's on work like its own.
    /// Otherwise it is only the first that a new search tries.
    fn adopt(&mut self, mut record: Record) -> Result<Served, TuneError> {
        use FailureKind::{UnrepeatableOutput, WrongOutput};
        // Those checks also rejected right configs.
        let is_whole = !failures(&record.finding)
            .any(|failure| matches!(failure.kind, WrongOutput | UnrepeatableOutput));
        record.key.size = self.job.query.key.size.clone();
        let is_kept = is_whole && self.job.plan.start.reuses() && {
            let is_timed = self.job.metric != Metric::Exact;
            let mut recheck = self.recheck(&record.finding);
            let is_like = |now: f64| {
                let ratio = now / record.finding.baseline_metric;
                ratio.max(1.0 / ratio) <= MAX_TIME_RATIO
            };
            recheck.winner_passes()? && (!is_timed || recheck.baseline_time()?.is_some_and(is_like))
        };
        if !is_kept {
            self.job.plan.hints = vec![record.finding.winner.design];
            return self.search();
        }
        let class = self.call.class(&record.finding.winner);
        record.finding.verdicts.insert(class, true);
        if let Err(error) = self.job.query.store.publish_record(&record, |_| true) {
            (self.on_event)(Event::StoreFailed(&error));
        }
        self.serve_from(record, Source::Store, false)
    }

    fn serve_from(
        &mut self,
        mut record: Record,
        source: Source,
        was_known: bool,
    ) -> Result<Served, TuneError> {
        let is_tuning = self.mode == Mode::Tune;
        let rechecked = self.recheck(&record.finding).first_that_passes(is_tuning);
        if let Ok(Rechecked { verdicts, .. }) = &rechecked
            && !verdicts.is_empty()
        {
            record.finding.verdicts.extend(verdicts.iter().cloned());
            if let Err(error) = self.job.query.store.add_verdicts(&record) {
                (self.on_event)(Event::StoreFailed(&error));
            }
        }
        let finding = record.finding.clone();
        self.winners.add(record);
        let rechecked = rechecked?;
        let serving = rechecked.serving;
        let gave_way = rechecked.rejected.map(|(choice, failure)| {
            let score = |design: &[_]| Some(finding.trial(design)?.score());
            let times = score(&serving.choice.design).zip(score(&choice.design));
            let slowdown = times.map(|(now, before)| now / before);
            Rejections::GaveWay {
                rejected: Box::new((choice, failure)),
                successor: serving.choice.clone(),
                slowdown: slowdown.filter(|ratio| ratio.is_finite()),
            }
        });
        Ok(Served {
            path: serving.path,
            source,
            was_known,
            finding: Some(finding),
            is_empty: false,
            is_deferred: false,
            gave_way,
            miss: None,
        })
    }

    fn recheck<'r>(&'r mut self, finding: &'r Finding) -> Recheck<'r, 'a, B> {
        Recheck::new(&self.job, self.bench, self.call, finding)
    }
}

fn failures(finding: &Finding) -> impl Iterator<Item = &Failure> {
    finding.trials.iter().flat_map(|trial| &trial.failure)
}
