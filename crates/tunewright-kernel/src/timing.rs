//! Takes the samples of candidates that have passed their checks.

use std::sync::Arc;

use tunewright_engine::store::Failure;
use tunewright_engine::{Fault, blame};

use crate::stage::Stage;
use crate::{Cache, Kernel, KernelBackend, cuda_fault};

/// A sample that the host held up, as busy compilers can, is taken again this often at most.
const MAX_RETAKES: usize = 2;

/// A sample in a graph has launches enough for about this many milliseconds, and at most so many.
const GRAPH_MILLISECONDS: f64 = 0.4;
const MAX_IN_A_GRAPH: f64 = 64.0;

/// The warm launch's weight in a sample: a config may lose 1% cold for each 3% that it gains warm.
/// At a half, configs that differ by 4% cold would tie.
const WARM_SHARE: f64 = 0.25;

/// Filling the cache is too small a part of a longer launch to be worth a second one.
const MAX_WARM_MILLISECONDS: f64 = 1.0;

/// What one sample is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// One launch, with a cold cache.
    Cold,
    /// That, and one more on the cache that it left. A program's inputs may be in either state,
    /// and configs that are equal cold can be a third apart warm.
    ColdAndWarm,
    /// Launches that follow each other in a CUDA graph. A short kernel on inputs that were just
    /// written runs like that, and alone most of its time would be the events' and the cache's.
    InGraph,
    /// What [`KernelBackend::time`] gives, such as the user's own `do_bench`.
    ByBackend,
}

struct Sample {
    /// Of one launch.
    milliseconds: f64,
    was_held_up: bool,
}

pub(crate) struct Timing {
    method: Method,
    /// In each sample. It is the same for all candidates, and so is their share of its fixed cost.
    launches: u32,
    adds_warm: bool,
}

impl Timing {
    /// Fits `method` to the baseline. Where it does not apply, a sample is one cold launch.
    pub fn new<B: KernelBackend>(
        method: Method,
        stage: &mut Stage<B>,
        baseline: &Kernel<B>,
    ) -> Result<Self, Fault> {
        let mut timing = Self {
            method,
            launches: 1,
            adds_warm: false,
        };
        let ready = baseline.ready()?;
        let bytes = stage.workspace.timed_bytes(&ready.description.usages);
        match method {
            Method::ColdAndWarm if bytes < stage.device.cache_bytes()? => {
                let alone = stage.in_slice(|it| timing.undisturbed(it, baseline, Cache::Cold))?;
                timing.adds_warm = alone < MAX_WARM_MILLISECONDS;
            }
            Method::InGraph if stage.device.stream().is_some() => {
                let alone = stage.in_slice(|it| timing.undisturbed(it, baseline, Cache::Cold))?;
                let launches = (GRAPH_MILLISECONDS / alone).min(MAX_IN_A_GRAPH) as u32;
                let graph = || stage.builder.backend.graph(&ready.bound, launches);
                if launches > 1 && matches!(graph(), Ok(Some(_))) {
                    timing.launches = launches;
                }
            }
            _ => {}
        }
        Ok(timing)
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
    pub fn round<B: KernelBackend>(
        &self,
        stage: &mut Stage<B>,
        candidates: &[&Arc<Kernel<B>>],
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let time =
            |built: &&Arc<Kernel<B>>| blame(stage.in_slice(|stage| self.weighted(stage, built)));
        candidates.iter().map(time).collect()
    }

    fn weighted<B: KernelBackend>(
        &self,
        stage: &mut Stage<B>,
        built: &Kernel<B>,
    ) -> Result<f64, Fault> {
        let cold = self.undisturbed(stage, built, Cache::Cold)?;
        if !self.adds_warm {
            return Ok(cold);
        }
        let warm = self.undisturbed(stage, built, Cache::Warm)?;
        Ok(cold + WARM_SHARE * (warm - cold))
    }

    fn undisturbed<B: KernelBackend>(
        &self,
        stage: &mut Stage<B>,
        built: &Kernel<B>,
        cache: Cache,
    ) -> Result<f64, Fault> {
        let mut sample = self.sample(stage, built, cache)?;
        for _ in 0..MAX_RETAKES {
            if sample.was_held_up {
                sample = self.sample(stage, built, cache)?;
            }
        }
        Ok(sample.milliseconds)
    }

    fn sample<B: KernelBackend>(
        &self,
        stage: &mut Stage<B>,
        built: &Kernel<B>,
        cache: Cache,
    ) -> Result<Sample, Fault> {
        let (backend, ready) = (stage.builder.backend, built.ready()?);
        let (device, bound) = (&mut *stage.device, &ready.bound);
        (stage.workspace).reset_inputs(device, &ready.description.usages, &stage.touched)?;
        if self.method == Method::ByBackend {
            return Ok(Sample {
                milliseconds: backend.time(&built.compiled)?,
                was_held_up: false,
            });
        }
        let graph = (self.launches > 1).then(|| backend.graph(bound, self.launches));
        let graph = graph.transpose()?.flatten();
        device.start(cache)?;
        let queued = match graph {
            Some(graph) => graph.queue().map_err(cuda_fault),
            None => backend.before(bound).and_then(|()| backend.launch(bound)),
        };
        // A hook may wait for the device, and would then be late every time.
        let was_held_up = device.stop()? && !backend.has_hook_before(bound);
        queued.and_then(|()| backend.after_sample(bound))?;
        let launches = graph.map_or(1, |_| self.launches);
        Ok(Sample {
            milliseconds: device.elapsed()? / f64::from(launches),
            was_held_up,
        })
    }
}
