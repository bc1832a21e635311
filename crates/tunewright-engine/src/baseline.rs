//! Finding the baseline, and making it the reference for output and speed.

use std::time::Instant;

use tunewright_core::{Design, Path};

use super::discovery::Settled;
use super::evaluator::Evaluation;
use super::history::TrialHistory;
use super::tasks::Build;
use super::{Baseline, Builder, Candidate, Context, Fault, Job, Outcome, TuneError, blame};
use crate::halt::Halt;
use crate::run::Run;
use crate::store::{Choice, Failure, FailureKind, Trial};

/// When this many designs in a row do not build, the fault is not in the designs.
const MAX_BASELINE_TRIES: usize = 256;

/// Likewise for those that crash, hang or race, each of which costs far more to find out.
const MAX_MISBEHAVING: usize = 16;

pub(super) fn baseline_failed(choice: &Choice, failure: Failure) -> Halt {
    let choice = Box::new(choice.clone());
    Halt::Error(TuneError::Baseline { choice, failure })
}

/// What `build` gives for the first design that it accepts, among those that may be the baseline.
fn first_built<T>(
    job: &Job,
    mut build: impl FnMut(Path) -> Result<Result<T, (Choice, Failure)>, Halt>,
) -> Result<T, Halt> {
    let tries = match job.baseline {
        Baseline::First => 1,
        Baseline::FirstThatWorks => MAX_BASELINE_TRIES,
    };
    // A tree's baseline takes the program's default at every point.
    let defaults = job.query.space.grows().then(|| Some(Path::new()));
    let paths = defaults
        .into_iter()
        .chain(job.query.space.paths_with_pauses());
    let mut failures: Vec<(Choice, Failure)> = Vec::new();
    for path in paths.take(tries).flatten() {
        match build(path)? {
            Ok(built) => return Ok(built),
            Err(failure) => failures.push(failure),
        }
        let is_costly = |f: &Failure| f.is_misbehaviour() && f.kind != FailureKind::WrongOutput;
        if failures.iter().filter(|(_, f)| is_costly(f)).count() >= MAX_MISBEHAVING {
            break;
        }
    }
    // One that ran says more than one that did not build.
    let ran = failures.iter().position(|(_, f)| f.is_misbehaviour());
    Err(match failures.into_iter().nth(ran.unwrap_or(0)) {
        Some((choice, failure)) => baseline_failed(&choice, failure),
        None => Halt::Error(TuneError::Broken("the space has no design".to_owned())),
    })
}

/// The baseline, with nothing measured, and nothing built unless that decides which it is.
pub(super) fn untuned<B: Builder>(
    job: &Job,
    builder: &B,
    context: &Context,
) -> Result<Outcome, TuneError> {
    let found = first_built(job, |path| {
        let candidate = Candidate::at(job.query.space, path);
        let built = match job.baseline {
            Baseline::First => Ok(()),
            Baseline::FirstThatWorks => blame(builder.build(&candidate, context).map(drop))?,
        };
        Ok(match built {
            Ok(()) => Ok(candidate),
            Err(failure) => Err((candidate.choice, failure)),
        })
    });
    match found {
        Ok(winner) => Ok(Outcome::untuned(winner)),
        Err(Halt::Stopped) => Err(Fault::Stopped.into()),
        Err(Halt::Unstable(reason)) => Err(TuneError::Broken(reason)),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl<B: Builder> Run<'_, '_, B> {
    /// Gives the baseline, its build, and the leads that this gave.
    pub(super) fn establish_baseline(&mut self) -> Result<(Path, B::Built, Vec<Design>), Halt> {
        let context = self.context;
        let (mut passed_over, mut leads) = (Vec::new(), Vec::new());
        let (path, mut trial, built, first, began) = first_built(self.job, |path| {
            let path = self.in_full(path);
            let candidate = Candidate::at(&self.space, path.clone());
            let mut restored = None;
            if let Some(earlier) = self.history.get(&path).cloned() {
                if let Some(failure) = earlier.failure {
                    return Ok(Err((earlier.choice, failure)));
                }
                let built = self.builder.restore(&candidate, &context);
                restored = built.map(|built| (path, earlier, Ok(built)));
            }
            let is_restored = restored.is_some();
            let (path, trial, built) = match restored {
                Some(restored) => restored,
                None => {
                    let mut build = Build::of(self.builder, candidate, &context);
                    leads = std::mem::take(&mut build.facts.leads);
                    let Settled { path, trial, built } = self.settle(build)?;
                    (path, trial, built)
                }
            };
            let began = Instant::now();
            let adopted = built.map_err(Fault::Failed).and_then(|built| {
                let first = match is_restored && self.bench.restore_reference(&built) {
                    true => None,
                    false => self.bench.set_reference(&built, &context)?,
                };
                Ok((built, first))
            });
            Ok(match blame(adopted)? {
                Ok((built, first)) => Ok((path, trial, built, first, began)),
                Err(failure) => {
                    let blamed = (trial.choice.clone(), failure.clone());
                    let failure = Some(failure);
                    passed_over.push((path, Trial { failure, ..trial }));
                    Err(blamed)
                }
            })
        })?;
        for (path, trial) in passed_over {
            self.record(&path, trial);
        }

        let failed = |failure| baseline_failed(&trial.choice, failure);
        if self.history.get(&path).is_some() {
            self.baseline = Some(path.clone());
            (self.pool).inspect(|pool| pool.set_unit(self.history.score(&path)));
        } else {
            let evaluation = self
                .evaluator()
                .first_look(self.bench, &built, first, &context);
            let evaluation = Evaluation {
                time: began.elapsed(),
                machine: self.primary().map(|primary| primary.name),
                ..blame(evaluation)?.map_err(failed)?
            };
            self.enter(evaluation, &mut trial);
            self.baseline = Some(path.clone());
            self.record(&path, trial);
        }
        Ok((path, built, leads))
    }

    /// Fails the baseline and all that agreed with it, and forgets what was held against the rest.
    pub(super) fn overrule_baseline(&mut self, baseline: &Path, failure: Failure) {
        let old = std::mem::replace(&mut self.history, TrialHistory::new());
        self.key_lock.inspect(|key_lock| key_lock.disown_trials());
        self.baseline = None;
        let agreed = "it gives the output of a baseline that was outvoted";
        for (path, mut trial) in old.paths().to_vec().into_iter().zip(old.into_trials()) {
            trial.failure = Some(match trial.failure {
                _ if path == *baseline => failure.clone(),
                // Those before it were passed over for faults of their own.
                Some(own) if own.kind == FailureKind::WrongOutput && path > *baseline => continue,
                Some(own) if own.kind != FailureKind::OtherRounding => own,
                _ => Failure::new(FailureKind::WrongOutput, agreed),
            });
            self.history.add(&path, trial);
            self.journal(&path);
        }
    }

    /// An earlier run has shown where a tree's defaults lead: to its first trial.
    fn in_full(&self, path: Path) -> Path {
        let first = self.history.paths().first().filter(|_| self.space.grows());
        first.cloned().unwrap_or(path)
    }
}
