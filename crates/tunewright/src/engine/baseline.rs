//! Finding the baseline, and making it the reference for output and speed.

use std::time::{Duration, Instant};

use tunewright_core::Path;

use super::run::{Halt, Run, blame};
use super::{Baseline, Builder, Candidate, Context, Job, Outcome, Source, TuneError};
use crate::store::Failure;

/// When this many designs in a row do not build, the fault is not in the designs.
const MOST_BASELINE_TRIES: usize = 256;

pub(super) fn baseline_failed(candidate: &Candidate, failure: Failure) -> Halt {
    let choice = Box::new(candidate.choice.clone());
    Halt::Error(TuneError::Baseline { choice, failure })
}

/// The first candidate that `build` accepts, among those that may be the baseline. Those passed
/// over are added to `unbuildable`, with the reason and the time spent.
fn first_built<T>(
    job: &Job,
    unbuildable: &mut Vec<(Candidate, Failure, Duration)>,
    mut build: impl FnMut(&Candidate) -> Result<Result<T, Failure>, Halt>,
) -> Result<(Candidate, T, Duration), Halt> {
    let tries = match job.baseline {
        Baseline::First => 1,
        Baseline::FirstThatBuilds => MOST_BASELINE_TRIES,
    };
    for path in job.space.paths_with_pauses().take(tries).flatten() {
        let candidate = Candidate::at(job.space, path);
        let began = Instant::now();
        match build(&candidate)? {
            Ok(built) => return Ok((candidate, built, began.elapsed())),
            Err(failure) => unbuildable.push((candidate, failure, began.elapsed())),
        }
    }
    Err(match unbuildable.first() {
        Some((candidate, failure, _)) => baseline_failed(candidate, failure.clone()),
        None => Halt::Error(TuneError::Broken("the space has no design".to_owned())),
    })
}

/// The baseline, with nothing measured, and nothing built unless that decides which it is.
pub(super) fn untuned<B: Builder>(
    job: &Job,
    builder: &B,
    context: &Context,
) -> Result<Outcome, TuneError> {
    let found = first_built(job, &mut Vec::new(), |candidate| match job.baseline {
        Baseline::First => Ok(Ok(())),
        Baseline::FirstThatBuilds => blame(builder.build(candidate, context).map(drop)),
    });
    match found {
        Ok((winner, (), _)) => Ok(Outcome {
            winner,
            source: Source::Untuned,
            finding: None,
            trials: 0,
        }),
        Err(Halt::Stopped) => Err(TuneError::Broken("interrupted".to_owned())),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl<B: Builder> Run<'_, '_, B> {
    pub(super) fn establish_baseline(&mut self) -> Result<(Path, B::Built), Halt> {
        let context = self.context;
        let mut unbuildable = Vec::new();
        let (candidate, (built, restored), build_time) =
            first_built(self.job, &mut unbuildable, |candidate| {
                let earlier = self.ledger.get(&candidate.path);
                if let Some(failure) = earlier.and_then(|trial| trial.failure.clone()) {
                    return Ok(Err(failure));
                }
                match earlier.and_then(|_| self.builder.restore(candidate, &context)) {
                    Some(built) => Ok(Ok((built, true))),
                    None => blame(self.builder.build(candidate, &context).map(|b| (b, false))),
                }
            })?;
        for (passed_over, failure, time) in unbuildable {
            if self.ledger.get(&passed_over.path).is_none() {
                self.record(
                    &passed_over,
                    (Vec::new(), Some(failure)),
                    [time, Duration::ZERO],
                );
            }
        }

        let failed = |failure| baseline_failed(&candidate, failure);
        let began = Instant::now();
        let first = if restored && self.bench.restore_reference(&built) {
            None
        } else {
            blame(self.bench.set_reference(&built, &context))?.map_err(failed)?
        };
        if self.ledger.get(&candidate.path).is_some() {
            self.baseline = Some(candidate.path.clone());
        } else {
            let samples = blame(self.first_look(&built, first, &context))?.map_err(failed)?;
            self.baseline = Some(candidate.path.clone());
            self.record(&candidate, (samples, None), [build_time, began.elapsed()]);
        }
        Ok((candidate.path, built))
    }
}
