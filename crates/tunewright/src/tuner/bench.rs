//! Checks and times a program's own variants for the engine.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use tunewright_core::check::{Agreement, Checker, REPEATS, Repeat};
use tunewright_core::numerics::Numerics;
use tunewright_cuda::{CudaError, CudaStream, Timer};
use tunewright_engine::lock::DeviceLock;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Bench, Builder, Candidate, Context, Fault, catch_panic};

use super::workload::{RunError, Workload};

/// A sample on the CPU adds up runs until it is this long, far above the clock's resolution.
const MIN_SAMPLE: Duration = Duration::from_micros(200);

/// It stops sooner if resetting between those runs has taken this long.
const MAX_SAMPLE: Duration = Duration::from_millis(2);

const OUTPUT: &str = "its output";

/// Variants are compiled already, so a build is only a position in the list.
pub(super) struct Compiled;

impl Builder for Compiled {
    type Built = usize;

    fn build(&self, candidate: &Candidate, _: &Context) -> Result<usize, Fault> {
        Ok(candidate.path[0])
    }
}

pub(super) struct Variants<'a, V, W: Workload<V>> {
    pub variants: &'a [V],
    /// Makes the workload when the first variant runs, so that a stored winner needs none.
    pub workload: LazyCell<W, Box<dyn FnOnce() -> W + 'a>>,
    /// The GPU's stream and UUID.
    pub gpu: Option<(CudaStream, String)>,
    pub timer: Option<Timer>,
    pub reference: Option<W::Output>,
    pub checker: Checker,
}

/// An error or a panic in the program's code is the variant's failure.
fn attempt<T>(work: impl FnOnce() -> Result<T, RunError>) -> Result<T, Failure> {
    let result = catch_panic(work).and_then(|result| result.map_err(|error| error.to_string()));
    result.map_err(|reason| Failure::new(FailureKind::Crash, reason))
}

fn broken(error: CudaError) -> Fault {
    Fault::Broken(format!("the GPU failed: {error}"))
}

impl<V, W: Workload<V>> Variants<'_, V, W> {
    fn lock(&self) -> Option<DeviceLock> {
        self.gpu.as_ref().map(|(_, uuid)| DeviceLock::acquire(uuid))
    }

    fn output_of(&mut self, variant: usize) -> Result<W::Output, Fault> {
        let _lock = self.lock();
        attempt(|| self.workload.reset())?;
        attempt(|| self.workload.run(&self.variants[variant]))?;
        if let Some((stream, _)) = &self.gpu {
            stream.synchronize().map_err(broken)?;
        }
        Ok(attempt(|| self.workload.output())?)
    }

    /// Runs `variant`. A workload says only whether outputs agree, and not whether they are equal.
    fn agreement_of(&mut self, variant: usize) -> Result<Agreement, Fault> {
        let output = self.output_of(variant)?;
        let agrees = |reference| self.workload.agrees(&output, reference);
        let how = "when they are compared".to_owned();
        Ok(
            match attempt(|| Ok(self.reference.as_ref().is_some_and(agrees)))? {
                true => Agreement::Close(how),
                false => Agreement::Different(how),
            },
        )
    }

    fn time_on_cpu(&mut self, variant: usize) -> Result<f64, Failure> {
        attempt(|| {
            let (began, mut total, mut runs) = (Instant::now(), Duration::ZERO, 0);
            while runs == 0 || (total < MIN_SAMPLE && began.elapsed() < MAX_SAMPLE) {
                self.workload.reset()?;
                let start = Instant::now();
                self.workload.run(&self.variants[variant])?;
                (total, runs) = (total + start.elapsed(), runs + 1);
            }
            Ok(total.as_secs_f64() * 1e3 / f64::from(runs))
        })
    }

    fn time_on_gpu(
        &mut self,
        variant: usize,
        stream: &CudaStream,
    ) -> Result<Result<f64, Failure>, CudaError> {
        let timer = match &mut self.timer {
            Some(timer) => timer,
            empty => empty.insert(Timer::new(stream)?),
        };
        let reset = attempt(|| self.workload.reset());
        timer.start()?;
        let ran = reset.and_then(|()| attempt(|| self.workload.run(&self.variants[variant])));
        timer.stop()?;
        let time = timer.elapsed()?;
        Ok(ran.map(|()| time))
    }
}

impl<V, W: Workload<V>> Bench<usize> for Variants<'_, V, W> {
    fn set_reference(&mut self, baseline: &usize, _: &Context) -> Result<Option<f64>, Fault> {
        self.reference = Some(self.output_of(*baseline)?);
        for _ in 0..REPEATS {
            if let Agreement::Different(how) = self.agreement_of(*baseline)? {
                (self.checker).baseline_changed(Numerics::Close, OUTPUT, (&how, f64::INFINITY));
            }
        }
        Ok(None)
    }

    fn check(&mut self, candidate: &usize, context: &Context) -> Result<Option<f64>, Fault> {
        context.note_risk();
        let agreement = self.agreement_of(*candidate)?;
        (self.checker.verdict(Numerics::Close, OUTPUT, agreement)).map_err(Failure::from)?;
        for _ in 0..REPEATS {
            let repeat = Repeat {
                agreement: self.agreement_of(*candidate)?,
                is_as_first: false,
                may_vary: true,
            };
            (self.checker.verdict_on_repeat(OUTPUT, repeat)).map_err(Failure::from)?;
        }
        Ok(None)
    }

    fn keeps_baseline(&self) -> bool {
        self.checker.keeps_baseline()
    }

    fn sample(
        &mut self,
        round: &[&usize],
        _: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let _lock = self.lock();
        let stream = self.gpu.as_ref().map(|(stream, _)| *stream);
        let time = |&&variant: &&usize| match &stream {
            Some(stream) => self.time_on_gpu(variant, stream).map_err(broken),
            None => Ok(self.time_on_cpu(variant)),
        };
        round.iter().map(time).collect()
    }
}
