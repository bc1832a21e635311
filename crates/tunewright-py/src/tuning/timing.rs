//! Takes the samples of candidates that have passed their checks.

use std::time::Instant;

use pyo3::prelude::*;
use tunewright::engine::Fault;
use tunewright::store::{Failure, FailureKind};
use tunewright_cuda::{CudaStream, Timer};

use super::built::Built;
use super::host::Host;
use super::stage::Stage;

/// A sample that the host held up, as busy compilers can, is taken again this often at most.
const MOST_RETAKES: usize = 2;

/// A sample in a graph has launches enough for about this many milliseconds, and at most so many.
const GRAPH_MILLISECONDS: f64 = 0.4;
const MOST_IN_A_GRAPH: f64 = 64.0;

/// What one sample is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// One launch, with a cold cache.
    Alone,
    /// Launches that follow each other in a CUDA graph. A short kernel on inputs that were just
    /// written runs like that, and alone most of its time would be the events' and the cache's.
    InGraph,
    /// The user's own `do_bench`.
    ByUser,
}

struct Sample {
    /// Of one launch.
    milliseconds: f64,
    /// The host took so long to queue it that the device may have waited.
    was_held_up: bool,
}

pub struct Timing<'a> {
    host: &'a Host,
    stream: Option<&'a CudaStream>,
    method: Method,
    /// In each sample. It is the same for all candidates, and so is their share of its fixed cost.
    launches: u32,
}

impl<'a> Timing<'a> {
    pub fn new(host: &'a Host, stream: Option<&'a CudaStream>, method: Method) -> Self {
        Self {
            host,
            stream,
            method,
            launches: 1,
        }
    }

    /// Sizes the graphs by the baseline's time. Where it can have none, launches are timed alone.
    pub fn calibrate(&mut self, stage: &mut Stage, baseline: &Built) -> Result<(), Fault> {
        if self.method == Method::InGraph
            && let Some((runner, stream)) = baseline.runner.get().zip(self.stream)
            && let Some(Ok(alone)) = self.round(stage, &[baseline])?.pop()
        {
            let launches = (GRAPH_MILLISECONDS / alone).min(MOST_IN_A_GRAPH) as u32;
            if launches > 1 && matches!(runner.replay(launches, stream), Ok(Some(_))) {
                self.launches = launches;
            }
        }
        Ok(())
    }

    /// For the record, if samples were not the usual ones.
    pub fn describe(&self) -> Option<String> {
        let launches = self.launches;
        (launches > 1).then(|| format!("each sample was {launches} launches in a CUDA graph"))
    }

    /// The milliseconds of one launch of each candidate.
    pub fn round(
        &self,
        stage: &mut Stage,
        candidates: &[&Built],
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let time = |built: &&Built| match self.undisturbed(stage, built) {
            Ok(milliseconds) => Ok(Ok(milliseconds)),
            Err(Fault::Failed(failure)) => Ok(Err(failure)),
            Err(fault) => Err(fault),
        };
        candidates.iter().map(time).collect()
    }

    fn undisturbed(&self, stage: &mut Stage, built: &Built) -> Result<f64, Fault> {
        let mut sample = self.sample(stage, built)?;
        for _ in 0..MOST_RETAKES {
            if sample.was_held_up {
                sample = self.sample(stage, built)?;
            }
        }
        Ok(sample.milliseconds)
    }

    fn sample(&self, stage: &mut Stage, built: &Built) -> Result<Sample, Fault> {
        let (host, runner) = (self.host, built.runner.get().ok_or_else(unchecked)?);
        stage
            .workspace
            .reset_inputs(&mut *stage.rig, &runner.footprint.usages, &stage.touched)?;
        if self.method == Method::ByUser {
            let time = |session: &Bound<PyAny>| {
                session.call_method1("bench", (&built.compiled,))?.extract()
            };
            return Ok(Sample {
                milliseconds: host.on_behalf(FailureKind::Crash, time)?,
                was_held_up: false,
            });
        }
        let replay = match self.stream.filter(|_| self.launches > 1) {
            Some(stream) => runner.replay(self.launches, stream),
            None => Ok(None),
        };
        let replay = replay.map_err(|error| host.cuda(error))?;
        let began = Instant::now();
        stage.rig.start()?;
        let queued = match replay {
            Some(replay) => replay.queue().map_err(|error| host.cuda(error)),
            None => runner
                .before(host)
                .and_then(|()| runner.queue(host, self.stream)),
        };
        stage.rig.stop()?;
        let was_held_up = runner.is_native() && began.elapsed() > Timer::LONGEST_HOLD;
        queued.and_then(|()| runner.after(host))?;
        let launches = replay.map_or(1, |_| self.launches);
        Ok(Sample {
            milliseconds: stage.rig.elapsed()? / f64::from(launches),
            was_held_up,
        })
    }
}

pub fn unchecked() -> Fault {
    Fault::Broken("a candidate was to be timed before it was checked".to_owned())
}
