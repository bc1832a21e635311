//! Finding the baseline, and making it the reference for output and speed.

use std::time::Instant;

use tunewright_core::{Design, Path};

use super::discovery::Settled;
use super::examiner::Evidence;
use super::run::{Halt, Run, blame};
use super::tasks::Build;
use super::{Baseline, Builder, Candidate, Context, Job, Outcome, Source, TuneError};
use crate::store::{Choice, Failure, Trial};

/// When this many designs in a row do not build, the fault is not in the designs.
const MOST_BASELINE_TRIES: usize = 256;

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
        Baseline::FirstThatBuilds => MOST_BASELINE_TRIES,
    };
    // A tree's baseline takes the program's default at every point.
    let defaults = job.space.grows().then(|| Some(Path::new()));
    let paths = defaults.into_iter().chain(job.space.paths_with_pauses());
    let mut first_failure = None;
    for path in paths.take(tries).flatten() {
        match build(path)? {
            Ok(built) => return Ok(built),
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    Err(match first_failure {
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
        let candidate = Candidate::at(job.space, path);
        let built = match job.baseline {
            Baseline::First => Ok(()),
            Baseline::FirstThatBuilds => blame(builder.build(&candidate, context).map(drop))?,
        };
        Ok(match built {
            Ok(()) => Ok(candidate),
            Err(failure) => Err((candidate.choice, failure)),
        })
    });
    match found {
        Ok(winner) => Ok(Outcome {
            winner,
            source: Source::Untuned,
            finding: None,
            trials: 0,
        }),
        Err(Halt::Stopped) => Err(TuneError::Broken("interrupted".to_owned())),
        Err(Halt::Unstable(reason)) => Err(TuneError::Broken(reason)),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl<B: Builder> Run<'_, '_, B> {
    /// Gives the baseline, its build, and the leads that this gave.
    pub(super) fn establish_baseline(&mut self) -> Result<(Path, B::Built, Vec<Design>), Halt> {
        let context = self.context;
        let (mut unbuildable, mut leads, mut restored) = (Vec::new(), Vec::new(), false);
        let (path, mut trial, built) = first_built(self.job, |path| {
            let path = self.in_full(path);
            let candidate = Candidate::at(&self.space, path.clone());
            if let Some(earlier) = self.ledger.get(&path).cloned() {
                if let Some(failure) = earlier.failure {
                    return Ok(Err((earlier.choice, failure)));
                }
                if let Some(built) = self.builder.restore(&candidate, &context) {
                    restored = true;
                    return Ok(Ok((path, earlier, built)));
                }
            }
            let mut build = Build::of(self.builder, candidate, &context);
            leads = std::mem::take(&mut build.facts.leads);
            let Settled { path, trial, built } = self.settle(build)?;
            Ok(match built {
                Ok(built) => Ok((path, trial, built)),
                Err(failure) => {
                    let blamed = (trial.choice.clone(), failure.clone());
                    let failure = Some(failure);
                    unbuildable.push((path, Trial { failure, ..trial }));
                    Err(blamed)
                }
            })
        })?;
        for (passed_over, trial) in unbuildable {
            if self.ledger.get(&passed_over).is_none() {
                self.record(&passed_over, trial);
            }
        }

        let failed = |failure| baseline_failed(&trial.choice, failure);
        let began = Instant::now();
        let first = if restored && self.bench.restore_reference(&built) {
            None
        } else {
            blame(self.bench.set_reference(&built, &context))?.map_err(failed)?
        };
        if self.ledger.get(&path).is_some() {
            self.baseline = Some(path.clone());
            (self.fleet).inspect(|fleet| fleet.set_unit(self.ledger.score(&path)));
        } else {
            let evidence = self
                .examiner()
                .first_look(self.bench, &built, first, &context);
            let evidence = Evidence {
                time: began.elapsed(),
                machine: self.home().map(|home| home.name),
                ..blame(evidence)?.map_err(failed)?
            };
            self.enter(evidence, &mut trial);
            self.baseline = Some(path.clone());
            self.record(&path, trial);
        }
        Ok((path, built, leads))
    }

    /// An earlier run has shown where a tree's defaults lead: to its first trial.
    fn in_full(&self, path: Path) -> Path {
        let first = self.ledger.paths().first().filter(|_| self.space.grows());
        first.cloned().unwrap_or(path)
    }
}
