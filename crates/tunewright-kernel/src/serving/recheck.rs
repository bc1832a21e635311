//! A config can be right at one width and wrong at the next. So the first call of each class
//! compares the winner with the baseline again.

use std::sync::Arc;

use tunewright_core::Design;
use tunewright_core::numerics::Numerics;
use tunewright_engine::store::{Choice, Failure, FailureKind, Finding};
use tunewright_engine::{Bench, Builder, Candidate, Context, Fault, Job, TuneError, blame};

use crate::winners::ranking;
use crate::{Call, Kernel, KernelBackend, KernelBench};

/// When this many configs cannot serve as the baseline for a call, the fault is the call's.
const MAX_BASELINES: usize = 64;

/// When this many of them misbehave, likewise.
const MAX_MISBEHAVING: usize = 8;

const OVERRULED: &str =
    "it differs from two configs that agree, of which one has passed on such calls";

type Built<B> = (Candidate, Arc<Kernel<B>>);

pub(super) struct Rechecked {
    pub serving: Candidate,
    /// The verdicts that were reached now.
    pub verdicts: Vec<(String, bool)>,
    /// The best config that was found now to misbehave.
    pub rejected: Option<(Choice, Failure)>,
}

pub(super) struct Recheck<'s, 'a, B: KernelBackend> {
    job: &'s Job<'s>,
    bench: &'s mut KernelBench<'a, B>,
    call: &'s Call,
    finding: &'s Finding,
    context: Context<'s>,
    /// What candidates are compared with, once it has run.
    baseline: Option<Built<B>>,
    /// What has failed on this call.
    failures: Vec<(Choice, Failure)>,
    /// The name of the verdict on a baseline that was found to be wrong here.
    overruled: Option<String>,
}

impl<'s, 'a, B: KernelBackend> Recheck<'s, 'a, B> {
    pub fn new(
        job: &'s Job<'s>,
        bench: &'s mut KernelBench<'a, B>,
        call: &'s Call,
        finding: &'s Finding,
    ) -> Self {
        Self {
            job,
            bench,
            call,
            finding,
            context: Context::new(job.interrupt),
            baseline: None,
            failures: Vec::new(),
            overruled: None,
        }
    }

    pub fn builds(&self, choice: &Choice) -> bool {
        let usable = |winner| self.bench.builder.is_usable(&winner, &self.context);
        self.candidate(&choice.design).is_some_and(usable)
    }

    pub fn winner_passes(&mut self) -> Result<bool, Fault> {
        let winner = self.candidate(&self.finding.winner.design);
        winner.map_or(Ok(false), |winner| self.verdict(&winner, true))
    }

    /// The milliseconds of the baseline that the winner was compared with.
    pub fn baseline_time(&mut self) -> Result<Option<f64>, TuneError> {
        let Some((_, baseline)) = &self.baseline else {
            return Ok(None);
        };
        // The first sample of a process can include the loading of the kernel.
        let samples = self.bench.sample(&[baseline, baseline], &self.context)?;
        Ok(samples.into_iter().flatten().reduce(f64::min))
    }

    /// The fastest config that builds for this call and passes on it.
    pub fn first_that_passes(mut self, is_tuning: bool) -> Result<Rechecked, TuneError> {
        let (mut serving, mut verdicts) = (None, Vec::new());
        for choice in ranking(self.finding) {
            let class = self.call.class(choice);
            let known = self.finding.verdicts.get(&class).copied();
            let candidate = self.candidate(&choice.design);
            let is_trusted = is_tuning || self.call.may_trust(choice, &self.finding.baseline);
            let Some(candidate) = candidate.filter(|_| known.unwrap_or(is_trusted)) else {
                continue;
            };
            // A class that has failed one config is reason to doubt the verdicts on others.
            let is_new = is_tuning && (known.is_none() || !verdicts.is_empty());
            let must_run = is_new && self.bench.settings.numerics != Numerics::Unchecked;
            let passes = self.verdict(&candidate, must_run)?;
            verdicts.extend(is_new.then_some((class, passes)));
            if passes {
                serving = Some(candidate);
                break;
            }
        }
        if serving.is_none() {
            serving = self.find_any(is_tuning)?;
        }
        let Some(serving) = serving else {
            let (choice, failure) = self.failures.into_iter().next().ok_or_else(|| {
                TuneError::Broken("no config has passed on calls like this".to_owned())
            })?;
            let choice = Box::new(choice);
            return Err(TuneError::Baseline { choice, failure });
        };
        let rejected = self.misbehaving().next().cloned();
        verdicts.extend(self.overruled.map(|class| (class, false)));
        Ok(Rechecked {
            serving,
            verdicts,
            rejected,
        })
    }

    /// A config that lost the search, or never built there, may be all that serves this call.
    fn find_any(&mut self, may_run: bool) -> Result<Option<Candidate>, Fault> {
        if may_run {
            return Ok(self.baseline()?.map(|(baseline, _)| baseline));
        }
        let mut candidates = self.possible_baselines().into_iter();
        Ok(candidates.find(|candidate| self.builds(&candidate.choice)))
    }

    fn candidate(&self, design: &Design) -> Option<Candidate> {
        let space = self.job.query.space;
        space.path_of(design).map(|path| Candidate::at(space, path))
    }

    fn known_verdict(&self, choice: &Choice) -> Option<bool> {
        self.finding.verdicts.get(&self.call.class(choice)).copied()
    }

    fn verdict(&mut self, candidate: &Candidate, must_run: bool) -> Result<bool, Fault> {
        loop {
            if self.has_failed(candidate) {
                return Ok(false);
            }
            let built = self.bench.builder.build(candidate, &self.context);
            let Some(built) = self.blame(candidate, built)? else {
                return Ok(false);
            };
            if !must_run {
                return Ok(true);
            }
            let Some((baseline, kernel)) = self.baseline()? else {
                return Ok(false);
            };
            if baseline == *candidate || self.has_failed(candidate) {
                return Ok(baseline == *candidate);
            }
            let checked = self.bench.check(&built, &self.context);
            if let Err(Fault::Failed(_)) = checked {
                let reviewed = self.bench.review_baseline(&kernel, &self.context);
                if self.blame(&baseline, reviewed)?.is_none() {
                    self.baseline = None;
                    continue;
                }
                if self.is_vouched_for(candidate, &baseline)? {
                    let failure = Failure::new(FailureKind::WrongOutput, OVERRULED);
                    self.overruled = Some(self.call.class(&baseline.choice));
                    self.failures.push((baseline.choice, failure));
                    return Ok(true);
                }
            }
            let checked = checked.and_then(|_| self.bench.repeat(candidate, None, &self.context));
            return Ok(self.blame(candidate, checked)?.is_some());
        }
    }

    /// A baseline can be wrong on a class that is new to it, too. Says whether it is such a class,
    /// and `candidate` agrees with a config that has passed on calls like this.
    fn is_vouched_for(
        &mut self,
        candidate: &Candidate,
        baseline: &Candidate,
    ) -> Result<bool, Fault> {
        let has_passed = |c: &Choice| self.known_verdict(c) == Some(true);
        let settings = self.bench.settings;
        let is_open = settings.numerics == Numerics::Close && !settings.is_baseline_final();
        let witness = ranking(self.finding)
            .filter(|c| is_open && !has_passed(&baseline.choice) && has_passed(c))
            .filter_map(|choice| self.candidate(&choice.design))
            .find(|witness| witness != candidate && !self.has_failed(witness));
        let Some(witness) = witness else {
            return Ok(false);
        };
        // The bench now loses the baseline's outputs.
        self.baseline = None;
        let kernel = self.bench.builder.build(&witness, &self.context);
        let agreed = kernel.and_then(|kernel| {
            self.bench.set_reference(&kernel, &self.context)?;
            let built = self.bench.builder.build(candidate, &self.context)?;
            self.bench.check(&built, &self.context)?;
            // The two may agree only because they share a buffer.
            self.bench.repeat(candidate, None, &self.context)
        });
        Ok(blame(agreed)?.is_ok())
    }

    /// The search's baseline, and then the rest in their order, but for those known to be wrong.
    fn possible_baselines(&self) -> Vec<Candidate> {
        let space = self.job.query.space;
        let count = usize::from(!self.bench.settings.is_exploring) * MAX_BASELINES;
        let others = space.paths_with_pauses().take(count).flatten();
        let others = others.map(|path| Candidate::at(space, path));
        let is_wrong = |Candidate { choice, .. }: &Candidate| {
            let trial = self.finding.trial(&choice.design);
            let failure = trial.and_then(|trial| trial.failure.as_ref());
            failure.is_some_and(Failure::is_misbehaviour)
                || self.known_verdict(choice) == Some(false)
        };
        let first = self.candidate(&self.finding.baseline.design);
        let all = first.into_iter().chain(others);
        all.filter(|candidate| !is_wrong(candidate)).collect()
    }

    fn baseline(&mut self) -> Result<Option<Built<B>>, Fault> {
        let mut candidates = self.possible_baselines().into_iter();
        while self.baseline.is_none()
            && self.misbehaving().count() < MAX_MISBEHAVING
            && let Some(candidate) = candidates.find(|candidate| !self.has_failed(candidate))
        {
            let built = self.bench.builder.build(&candidate, &self.context);
            let ran = built.and_then(|b| self.bench.set_reference(&b, &self.context).map(|_| b));
            self.baseline = self.blame(&candidate, ran)?.map(|built| (candidate, built));
        }
        Ok(self.baseline.clone())
    }

    fn misbehaving(&self) -> impl Iterator<Item = &(Choice, Failure)> {
        self.failures.iter().filter(|(_, f)| f.is_misbehaviour())
    }

    fn has_failed(&self, candidate: &Candidate) -> bool {
        (self.failures.iter()).any(|(choice, _)| *choice == candidate.choice)
    }

    /// Notes a failure of `candidate`, and passes on what ends the check.
    fn blame<T>(
        &mut self,
        candidate: &Candidate,
        result: Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        match result {
            Err(Fault::Failed(failure)) => {
                self.failures.push((candidate.choice.clone(), failure));
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}
