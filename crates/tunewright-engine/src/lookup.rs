//! Which stored records answer a job, and which one it carries on from.

use std::cmp::Reverse;
use std::fmt::Debug;
use std::path::Path;

use super::{Job, Reporter};
use crate::Mode;
use crate::store::{CutShort, Fields, Key, Recent, Record, Trial};

/// The part of a key that only running the candidates shows, such as the files that they read.
pub trait Dependencies: Debug + Sync {
    /// What a record with the list `stored` would list today. Values are kept between calls.
    fn current(&self, stored: &Fields) -> Fields;

    /// Time has passed, so the values that were kept may no longer hold.
    fn forget(&self);

    /// A search begins, perhaps from a record with the list `inherited`. Says whether the trials
    /// that an interrupted run left in `folder` still hold.
    fn begin(&self, folder: Option<&Path>, inherited: Option<&Fields>) -> bool;

    /// What the search has used. `None` if some of it changed meanwhile, so that the trials are
    /// not of one version.
    fn end(&self) -> Option<Fields>;
}

fn keys<'a>(job: &'a Job) -> impl Iterator<Item = &'a Key> {
    [&job.key].into_iter().chain(&job.other_keys)
}

fn holds(job: &Job, record: &Record) -> bool {
    let stored = &record.key.dependencies;
    job.dependencies.is_none_or(|dependencies| {
        let now = record.key.depending_on(dependencies.current(stored));
        let now = if record.imported {
            now.for_model()
        } else {
            now
        };
        !stored.is_empty() && now.dependencies == *stored
    })
}

/// The records that apply, the newest first.
pub(super) fn records(job: &Job, reporter: &mut Reporter) -> Vec<Record> {
    let mut records = Vec::from_iter(keys(job).filter_map(|key| match job.dependencies {
        None => reporter.store(job.store.load(key))?,
        Some(_) => {
            // A file of winners serves in silence where the store cannot be used.
            let mut trouble = None;
            let variants = job.store.variants(key);
            let mut readable =
                variants.filter_map(|it| it.map_err(|error| trouble = Some(error)).ok());
            let found = readable.find(|record| holds(job, record));
            drop(readable);
            found.or_else(|| reporter.store(Err(trouble?)))
        }
    }));
    if records.is_empty() && job.mode == Mode::Frozen {
        records.extend(unverified(job, reporter));
    }
    records.sort_by_key(|record| Reverse(record.created));
    records
}

/// A record with no list of dependencies, unless a search has since left one with a list.
pub(super) fn unverified(job: &Job, reporter: &mut Reporter) -> Option<Record> {
    job.dependencies?;
    let alone = keys(job).filter(|key| !job.store.variants(key).any(|it| it.is_ok()));
    let records = alone.filter_map(|key| {
        let key = Key {
            project: String::new(),
            ..key.clone()
        };
        reporter.store(job.store.load(&key))?
    });
    records.max_by_key(|record| record.created)
}

/// Whether the job's budget allows more than the search of `record` had.
pub(super) fn is_outgrown(job: &Job, record: &Record) -> bool {
    let (budget, finding) = (job.budget, &record.finding);
    let has_trials = (budget.trials).is_none_or(|trials| trials > finding.trial_count());
    let has_time = match finding.cut_short {
        None => return false,
        Some(CutShort::Trials(_)) => true,
        Some(CutShort::Seconds(had)) => budget.time.is_none_or(|time| time.as_secs_f64() > had),
    };
    job.extends && job.mode == Mode::Tune && has_trials && has_time
}

/// The record whose trials the search takes over.
pub(super) fn continued(job: &Job, recent: &Recent, reporter: &mut Reporter) -> Option<Record> {
    if job.mode != Mode::Tune || job.retune || !(job.continues || job.extends) {
        return None;
    }
    match records(job, reporter).into_iter().next() {
        Some(record) => (job.continues || is_outgrown(job, &record)).then_some(record),
        None => job.continues.then(|| with_other_candidates(job, recent))?,
    }
}

/// A record whose trials hold although the candidates have changed, since the baseline has not.
fn with_other_candidates(job: &Job, recent: &Recent) -> Option<Record> {
    let is_alike = |record: &Record| {
        let key = Key {
            candidates: job.key.candidates.clone(),
            ..record.key.depending_on(Fields::new())
        };
        keys(job).any(|own| *own == key)
            && job.space.path_of(&record.finding.baseline.design) == job.space.paths().next()
    };
    let mut alike = recent.records().iter().filter(|record| is_alike(record));
    let mut record = alike.find(|record| holds(job, record))?.clone();
    // A twin cannot win, so it has to be tried itself if its original has gone.
    let stands = |trial: &Trial| {
        trial
            .same_as
            .iter()
            .all(|it| job.space.path_of(it).is_some())
    };
    record.finding.trials.retain(stands);
    Some(record)
}

/// The job's key, with today's values for the dependencies of the record that is most like it.
fn probable_key(job: &Job, recent: &Recent) -> Key {
    let Some(dependencies) = job.dependencies else {
        return job.key.clone();
    };
    let variant = job.store.variants(&job.key).find_map(Result::ok);
    let mut others = (variant.iter().chain(recent.records())).map(|record| &record.key);
    let listed = others.find(|key| job.key.may_share_project(key) && !key.dependencies.is_empty());
    let now = listed.map(|key| dependencies.current(&key.dependencies));
    job.key.depending_on(now.unwrap_or_default())
}

pub(super) fn explain_miss(job: &Job, recent: &Recent) -> Option<String> {
    recent.explain_miss(&probable_key(job, recent))
}

fn quietly(job: &Job) -> Vec<Record> {
    let reporter = &mut Reporter {
        on_event: &mut |_| {},
        store_failed: false,
    };
    records(job, reporter)
}

/// Whether the store answers `job` with no search.
pub fn is_answered(job: &Job) -> bool {
    !(job.retune || job.continues) && quietly(job).iter().any(|it| !is_outgrown(job, it))
}

/// The key of the newest record that applies to `job`, or else the one that a look-up misses.
pub fn answering_key(job: &Job) -> Key {
    match quietly(job).into_iter().next() {
        Some(record) => record.key,
        None => probable_key(job, &job.store.recent(&job.key)),
    }
}
