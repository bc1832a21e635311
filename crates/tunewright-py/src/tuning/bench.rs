//! Checks and times Triton kernels for the engine.

use pyo3::prelude::*;
use tunewright::engine::{Bench, Context, Fault};
use tunewright::host::DeviceLock;
use tunewright::outputs::{Checker, Match, Span, Standard, Usage};
use tunewright::store::{Failure, FailureKind};
use tunewright_core::numerics::{Element, Numerics};

use super::built::{Built, Footprint, Texts};
use super::host::Host;
use super::native::Gpu;
use super::runner::{Protection, Runner};
use super::stage::{Stage, summon_helper};
use super::timing::{Timing, unchecked};

/// How the types that a kernel can round to on the way are spelt in its IR.
const WORKING_TYPES: [(&str, &str); 4] = [
    ("xbf16", "bfloat16"),
    ("xf16", "float16"),
    ("= tf32", "float16"),
    ("xf32", "float32"),
];

/// Begins the note that names the baseline's binary, so that a restart need not compile that.
pub const HELD_TO: &str = "the order of arithmetic was held to that of kernel ";

const NOT_ALL_COPIED: &str = "some tensors could not be copied, and so got no generated values";

pub struct KernelBench<'a> {
    pub host: &'a Host,
    pub gpu: Option<&'a Gpu>,
    /// Names the device for taking turns on it. `None` for the CPU.
    pub device_id: Option<String>,
    pub standard: Standard,
    pub timing: Timing<'a>,
    pub session: Option<Session<'a>>,
}

/// What exists once the baseline has run.
pub struct Session<'a> {
    stage: Stage<'a>,
    checker: Option<Checker>,
    baseline: Texts,
}

impl<'a> KernelBench<'a> {
    /// Leaves the caller's memory as it was, and gives what the user should be warned of.
    pub fn close(self) -> Vec<String> {
        let Some(Session {
            mut stage, checker, ..
        }) = self.session
        else {
            return Vec::new();
        };
        let mut warnings = Vec::new();
        if let Err(Fault::Broken(reason)) = stage
            .workspace
            .put_back(&mut *stage.rig)
            .and_then(|()| stage.rig.synchronize())
        {
            warnings.push(format!("the device failed while tuning: {reason}"));
        }
        if let Some(how) = checker
            .as_ref()
            .and_then(Checker::unrepeatable)
            .filter(|_| self.standard.numerics == Numerics::Exact)
        {
            warnings.push(format!(
                "the baseline does not repeat itself, so exact mode keeps it: {how}"
            ));
        }
        if let Some(count) = checker.as_ref().and_then(Checker::united_dissent) {
            warnings.push(format!("all {count} other configs agree with each other and not with the baseline, so the baseline may be the wrong one"));
        }
        warnings
    }

    fn lock(&self) -> Option<DeviceLock> {
        self.device_id.as_deref().map(DeviceLock::acquire)
    }

    fn read(&self, built: &Built) -> Result<(Texts, Footprint), Fault> {
        let (texts, owners, tensors): (Texts, Vec<Option<usize>>, usize) =
            self.host.own(|session| {
                session
                    .call_method1(
                        "inspect",
                        (&built.compiled, self.standard.numerics == Numerics::Exact),
                    )?
                    .extract()
            })?;
        let footprint = Footprint::of(&texts.ttir, &owners, tensors);
        Ok((texts, footprint))
    }

    /// Why `exact` cannot take a candidate whose outputs were `matched`.
    fn refusal(&self, texts: &Texts, matched: Match) -> Option<String> {
        let session = self
            .session
            .as_ref()
            .filter(|_| self.standard.numerics == Numerics::Exact)?;
        texts.departure_from(&session.baseline).or(match matched {
            _ if !session.stage.workspace.is_self_contained() => Some(NOT_ALL_COPIED.to_owned()),
            Match::Identical => None,
            Match::Close(difference) => Some(difference),
        })
    }
}

/// Prepares `built` to run on the stage's copies.
fn runner_for<'b>(
    host: &Host,
    stage: &mut Stage,
    built: &'b Built,
    mut footprint: Footprint,
) -> Result<&'b Runner, Fault> {
    footprint.usages.resize(stage.tensors, Usage::UNKNOWN);
    for (touched, usage) in stage.touched.iter_mut().zip(&footprint.usages) {
        *touched = touched.and(*usage);
    }
    let runnable = host.on_behalf(FailureKind::Crash, |session| {
        session
            .call_method1("runnable", (&built.compiled,))?
            .extract()
    })?;
    Ok(built
        .runner
        .get_or_init(|| Runner::new(runnable, footprint)))
}

/// One whole run: hooks, the kernel, and the wait for it.
fn run_once(
    host: &Host,
    gpu: Option<&Gpu>,
    (protection, arena): (&mut Protection, Span),
    runner: &Runner,
    context: &Context,
) -> Result<(), Fault> {
    let stream = gpu.map(|gpu| &gpu.stream);
    if !protection.has_helper() {
        context.note_risk();
    }
    runner.before(host)?;
    if !protection.run(host, runner, stream.map(|stream| (arena, stream)), context)? {
        runner.queue(host, stream)?;
        let waited = match stream {
            Some(stream) => stream.synchronize().map_err(|error| host.cuda(error)),
            None => host.own(|session| {
                session
                    .getattr("torch_device")?
                    .call_method0("synchronize")
                    .map(drop)
            }),
        };
        if let Err(Fault::Broken(reason)) = waited {
            return Err(host.lose_context(reason));
        }
        waited?;
    }
    runner.after(host)
}

impl Bench<Built> for KernelBench<'_> {
    fn set_reference(&mut self, baseline: &Built, context: &Context) -> Result<Option<f64>, Fault> {
        let (host, gpu) = (self.host, self.gpu);
        let protection = Protection::new(summon_helper(gpu));
        let (texts, footprint) = self.read(baseline)?;
        let mut standard = self.standard.clone();
        let working = WORKING_TYPES
            .iter()
            .filter(|(spelling, _)| texts.ttir.contains(spelling));
        standard.working_types = working
            .filter_map(|(_, name)| Element::named(name))
            .collect();

        let stage = Stage::new(host, gpu, protection, &footprint)?;
        if standard.numerics == Numerics::Exact && !stage.workspace.is_roomy() {
            return Err(host.out_of_memory());
        }
        let _lock = self.lock();
        let Session { stage, checker, .. } = self.session.insert(Session {
            stage,
            checker: None,
            baseline: texts,
        });
        let runner = runner_for(host, stage, baseline, footprint)?;
        let (arena, usages) = (stage.workspace.arena(), &runner.footprint.usages);
        let run = &mut || run_once(host, gpu, (&mut stage.protection, arena), runner, context);
        *checker = Some(Checker::new(
            standard,
            (&mut stage.workspace, &mut *stage.rig),
            usages,
            run,
        )?);
        stage.workspace.reset(&mut *stage.rig, usages)?;
        self.timing.calibrate(stage, baseline)?;
        Ok(None)
    }

    fn check(&mut self, candidate: &Built, context: &Context) -> Result<Option<f64>, Fault> {
        let (host, gpu) = (self.host, self.gpu);
        candidate.load(host)?;
        let (texts, footprint) = self.read(candidate)?;
        let _lock = self.lock();
        let Some(Session {
            stage,
            checker: Some(checker),
            ..
        }) = &mut self.session
        else {
            return Err(unchecked());
        };
        let runner = runner_for(host, stage, candidate, footprint)?;
        let (arena, usages) = (stage.workspace.arena(), &runner.footprint.usages);
        let run = &mut || run_once(host, gpu, (&mut stage.protection, arena), runner, context);
        let matched = checker.check((&mut stage.workspace, &mut *stage.rig), usages, run);
        // Timing is on the caller's data, whatever this candidate left behind.
        let reset = stage.workspace.reset(&mut *stage.rig, usages);
        if let Some(crash) = host.fatal_crash() {
            return Err(crash.into());
        }
        let matched = matched?;
        reset?;
        match self.refusal(&texts, matched) {
            Some(reason) => Err(Failure::new(FailureKind::OtherRounding, reason).into()),
            None => Ok(None),
        }
    }

    fn keeps_baseline(&self) -> bool {
        let checker = self.session.as_ref().and_then(|s| s.checker.as_ref());
        self.standard.numerics == Numerics::Exact
            && checker.and_then(Checker::unrepeatable).is_some()
    }

    fn notes(&self) -> Vec<String> {
        let Some(Session {
            stage,
            checker,
            baseline,
        }) = &self.session
        else {
            return Vec::new();
        };
        let spread = checker.as_ref().and_then(Checker::unrepeatable);
        let spread = spread.map(|how| format!("the baseline does not repeat itself: {how}"));
        let lean = (!stage.workspace.is_self_contained()).then(|| NOT_ALL_COPIED.to_owned());
        let held_to = (self.standard.numerics == Numerics::Exact && !baseline.hash.is_empty())
            .then(|| format!("{HELD_TO}{}", baseline.hash));
        let (protection, timing) = (stage.protection.describe(), self.timing.describe());
        [protection, timing, spread, lean, held_to]
            .into_iter()
            .flatten()
            .collect()
    }

    fn sample(
        &mut self,
        round: &[&Built],
        _: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        if self.host.should_stop() {
            return Err(Fault::Stopped);
        }
        let _lock = self.lock();
        let session = self.session.as_mut().ok_or_else(unchecked)?;
        self.timing.round(&mut session.stage, round)
    }
}
