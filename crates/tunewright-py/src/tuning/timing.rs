//! Takes the samples of candidates that have passed their checks.

use pyo3::prelude::*;
use tunewright::engine::Fault;
use tunewright::store::{Failure, FailureKind};
use tunewright_cuda::CudaStream;

use super::built::Built;
use super::host::Host;
use super::rig::Cache;
use super::stage::Stage;

/// A sample that the host held up, as busy compilers can, is taken again this often at most.
const MOST_RETAKES: usize = 2;

/// A sample in a graph has launches enough for about this many milliseconds, and at most so many.
const GRAPH_MILLISECONDS: f64 = 0.4;
const MOST_IN_A_GRAPH: f64 = 64.0;

/// The warm launch's weight in a sample: a config may lose 1% cold for each 3% that it gains warm.
/// At a half, configs that differ by 4% cold would tie.
const WARM_SHARE: f64 = 0.25;

/// Filling the cache is too small a part of a longer launch to be worth a second one.
const MOST_WARM_MILLISECONDS: f64 = 1.0;

/// What one sample is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// One launch, with a cold cache.
    Cold,
    /// That, and one more on the cache that it left. A program's inputs may be in either state,
    /// and configs that are equal cold can be a third apart warm.
    ColdAndWarm,
    /// Launches that follow each other in a CUDA graph. A short kernel on inputs that were just
    /// written runs like that, and alone most of its time would be the events' and the cache's.
    InGraph,
    /// The user's own `do_bench`.
    ByUser,
}

struct Sample {
    /// Of one launch.
    milliseconds: f64,
    was_held_up: bool,
}

pub struct Timing<'a> {
    host: &'a Host,
    stream: Option<&'a CudaStream>,
    method: Method,
    /// In each sample. It is the same for all candidates, and so is their share of its fixed cost.
    launches: u32,
    adds_warm: bool,
}

impl<'a> Timing<'a> {
    pub fn new(host: &'a Host, stream: Option<&'a CudaStream>, method: Method) -> Self {
        Self {
            host,
            stream,
            method,
            launches: 1,
            adds_warm: false,
        }
    }

    /// Fits the method to the baseline. Where it does not apply, a sample is one cold launch.
    pub fn calibrate(&mut self, stage: &mut Stage, baseline: &Built) -> Result<(), Fault> {
        let runner = baseline.runner.get().ok_or_else(unchecked)?;
        let bytes = stage.workspace.timed_bytes(&runner.footprint.usages);
        match (self.method, self.stream) {
            (Method::ColdAndWarm, _) if bytes < stage.rig.cache_bytes()? => {
                let alone = self.undisturbed(stage, baseline, Cache::Cold)?;
                self.adds_warm = alone < MOST_WARM_MILLISECONDS;
            }
            (Method::InGraph, Some(stream)) => {
                let alone = self.undisturbed(stage, baseline, Cache::Cold)?;
                let launches = (GRAPH_MILLISECONDS / alone).min(MOST_IN_A_GRAPH) as u32;
                if launches > 1 && matches!(runner.replay(launches, stream), Ok(Some(_))) {
                    self.launches = launches;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// For the record, if a sample was more than one launch.
    pub fn describe(&self) -> Option<String> {
        if self.adds_warm {
            let percent = 100.0 * WARM_SHARE;
            return Some(format!(
                "each sample was a cold launch and a warm one, which counted for {percent}%"
            ));
        }
        let launches = self.launches;
        (launches > 1).then(|| format!("each sample was {launches} launches in a CUDA graph"))
    }

    /// The milliseconds of one launch of each candidate.
    pub fn round(
        &self,
        stage: &mut Stage,
        candidates: &[&Built],
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let time = |built: &&Built| match self.weighted(stage, built) {
            Ok(milliseconds) => Ok(Ok(milliseconds)),
            Err(Fault::Failed(failure)) => Ok(Err(failure)),
            Err(fault) => Err(fault),
        };
        candidates.iter().map(time).collect()
    }

    fn weighted(&self, stage: &mut Stage, built: &Built) -> Result<f64, Fault> {
        let cold = self.undisturbed(stage, built, Cache::Cold)?;
        if !self.adds_warm {
            return Ok(cold);
        }
        let warm = self.undisturbed(stage, built, Cache::Warm)?;
        Ok(cold + WARM_SHARE * (warm - cold))
    }

    fn undisturbed(&self, stage: &mut Stage, built: &Built, cache: Cache) -> Result<f64, Fault> {
        let mut sample = self.sample(stage, built, cache)?;
        for _ in 0..MOST_RETAKES {
            if sample.was_held_up {
                sample = self.sample(stage, built, cache)?;
            }
        }
        Ok(sample.milliseconds)
    }

    fn sample(&self, stage: &mut Stage, built: &Built, cache: Cache) -> Result<Sample, Fault> {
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
        stage.rig.start(cache)?;
        let queued = match replay {
            Some(replay) => replay.queue().map_err(|error| host.cuda(error)),
            None => runner
                .before(host)
                .and_then(|()| runner.queue(host, self.stream)),
        };
        // A hook may wait for the device, and would then be late every time.
        let was_held_up = stage.rig.stop()? && !runner.has_hook_before();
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
