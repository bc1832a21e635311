//! Checks and times a back end's kernels for the engine.

use std::iter::zip;
use std::sync::{Arc, Mutex};

use tunewright_core::check::Usage;
use tunewright_core::numerics::Numerics;
use tunewright_engine::lock::DeviceLock;
use tunewright_engine::store::{Failure, FailureKind, Finding};
use tunewright_engine::{Bench, Candidate, Context, Fault};

use crate::outputs::Outputs;
use crate::stage::Stage;
use crate::timing::Timing;
use crate::winners::ranking;
use crate::{
    Allowance, Argument, Call, CheckSettings, Gate, Kernel, KernelBackend, KernelBuilder, Method,
    Section,
};

/// How many of a search's best get a verdict, so that they can vouch for a winner on later calls.
const MAX_VERDICTS: usize = 8;

const NOT_ALL_COPIED: &str = "some tensors could not be copied, and so got no generated values";

const NO_WORK: &str = "the call has no work";

const BLIND: &str = "the kernel's code cannot be read and its inputs are all zeros, on which a \
                     wrong config would pass";

/// Runs one call's candidates. Call [`KernelBench::close`] when done.
pub struct KernelBench<'a, B: KernelBackend> {
    pub(crate) builder: &'a KernelBuilder<'a, B>,
    pub(crate) settings: CheckSettings,
    method: Method,
    /// Names the device for taking turns on it. `None` for the CPU.
    device_id: Option<String>,
    /// What a search's winner gets a verdict for.
    pub(crate) call: Option<&'a Call>,
    /// Set if the candidates are invented.
    pub(crate) allowance: Option<&'a Mutex<Allowance>>,
    /// The baseline turned out to have nothing to do.
    pub(crate) has_no_work: bool,
    pub(crate) session: Option<Session<'a, B>>,
}

/// What exists once a baseline has run.
pub(crate) struct Session<'a, B: KernelBackend> {
    pub stage: Stage<'a, B>,
    pub baseline: Arc<Kernel<B>>,
    pub outputs: Outputs<B>,
    /// The candidates whose output was not the baseline's.
    pub dissenters: Vec<Arc<Kernel<B>>>,
    timing: Option<Timing>,
}

impl<'a, B: KernelBackend> KernelBench<'a, B> {
    /// `device_id` names a GPU, on which processes take turns.
    pub fn new(
        builder: &'a KernelBuilder<'a, B>,
        settings: CheckSettings,
        method: Method,
        device_id: Option<String>,
    ) -> Self {
        Self {
            builder,
            settings,
            method,
            device_id,
            call: None,
            allowance: None,
            has_no_work: false,
            session: None,
        }
    }

    /// For candidates that are invented. Nobody has vouched for those, so they are always checked.
    pub fn exploring(mut self, allowance: &'a Mutex<Allowance>) -> Self {
        if self.settings.numerics == Numerics::Unchecked {
            self.settings.numerics = Numerics::Close;
        }
        // The baseline has been held to the reference already.
        (self.settings.is_exploring, self.settings.has_reference) = (true, false);
        self.allowance = Some(allowance);
        self
    }

    /// Leaves the caller's memory as it was, and gives what the user should be warned of.
    pub fn close(mut self) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(session) = &self.session {
            let (checker, mode) = (&session.outputs.checker, self.settings.numerics);
            if let Some(how) = checker.unrepeatable().filter(|_| checker.keeps_baseline()) {
                warnings.push(format!(
                    "the baseline does not repeat itself, so {mode} mode keeps it: {how}"
                ));
            }
            warnings.extend(checker.doubt("configs"));
        }
        if let Err(Fault::Broken(reason)) = self.end_session() {
            warnings.push(format!("the device failed while tuning: {reason}"));
        }
        warnings
    }

    fn end_session(&mut self) -> Result<(), Fault> {
        let _section = self.session.as_ref().and_then(|_| self.section());
        self.session.take().map_or(Ok(()), |s| s.stage.close())
    }

    fn section(&self) -> Option<Section<'a>> {
        self.builder.backend.gate().map(Gate::enter)
    }

    /// The device, for this search alone. Behind a gate, whoever opens that takes the lock.
    pub(crate) fn lock(&self) -> (Option<Section<'a>>, Option<DeviceLock>) {
        let section = self.section();
        let device = self.device_id.as_deref().filter(|_| section.is_none());
        (section, device.map(DeviceLock::acquire))
    }

    pub(crate) fn session(&mut self) -> Result<&mut Session<'a, B>, Fault> {
        self.builder.is_alive()?;
        let missing = || Fault::Broken("a candidate was to run before the baseline".to_owned());
        self.session.as_mut().ok_or_else(missing)
    }

    /// Runs `baseline`, which the stage has admitted, and fails if nothing can be held to it.
    fn observe(
        &mut self,
        stage: &mut Stage<B>,
        baseline: &Arc<Kernel<B>>,
        context: &Context,
    ) -> Result<Outputs<B>, Fault> {
        let description = &baseline.ready()?.description;
        let mut outputs = Outputs::new(stage, baseline, self.settings, context)?;
        if description.is_opaque && outputs.is_blind(stage)? {
            return Err(Fault::Broken(BLIND.to_owned()));
        }
        if self.settings.has_reference && self.settings.numerics != Numerics::Unchecked {
            outputs.hold_to_reference(stage, context)?;
        }
        (stage.workspace).reset(&mut *stage.device, &description.usages)?;
        // As for a count of 0 beside buffers that were allocated ahead.
        self.has_no_work = self.call.is_some_and(Call::may_be_idle) && outputs.is_idle(stage)?;
        if self.has_no_work {
            return Err(Fault::Broken(NO_WORK.to_owned()));
        }
        Ok(outputs)
    }

    /// Why `exact` cannot take `candidate`, whatever its outputs were.
    pub(crate) fn departure(&self, candidate: &Kernel<B>) -> Option<String> {
        let session =
            (self.session.as_ref()).filter(|_| self.settings.numerics == Numerics::Exact)?;
        let [ours, theirs] = [candidate, &session.baseline]
            .map(|kernel| kernel.ready().ok()?.description.code.as_ref());
        let is_lean = !session.stage.workspace.is_self_contained();
        (ours?.departure_from(theirs?)).or_else(|| is_lean.then(|| NOT_ALL_COPIED.to_owned()))
    }
}

/// Whether all that a kernel with `usages` writes is empty, or all the floats that it reads are.
fn has_no_work(arguments: &[Argument], usages: &[Usage]) -> bool {
    let are_empty = |counts: &dyn Fn(&Argument, &Usage) -> bool| {
        let counted = zip(arguments, usages).filter(|(a, usage)| counts(a, usage));
        counted.map(|(argument, _)| argument.span.length).max() == Some(0)
    };
    are_empty(&|_, usage| usage.written)
        || are_empty(&|argument, usage| usage.read && argument.element.float.is_some())
}

impl<B: KernelBackend> Bench<Arc<Kernel<B>>> for KernelBench<'_, B> {
    fn set_reference(
        &mut self,
        baseline: &Arc<Kernel<B>>,
        context: &Context,
    ) -> Result<Option<f64>, Fault> {
        self.builder.is_alive()?;
        self.end_session()?;
        let _section = self.section();
        (self.builder.backend).prepare(&baseline.compiled, true, context)?;
        let description = self.builder.backend.describe(&baseline.compiled)?;
        let arguments = self.builder.backend.arguments(&description)?;
        self.has_no_work = has_no_work(&arguments, &description.usages_of(arguments.len()));
        if self.has_no_work {
            return Err(Fault::Broken(NO_WORK.to_owned()));
        }
        let mut stage = Stage::new(self.builder, arguments, &description)?;
        if self.settings.numerics == Numerics::Exact && !stage.workspace.is_roomy {
            return Err(Fault::OutOfMemory);
        }
        if self.allowance.is_some() {
            stage.protection.require()?;
        }
        let _lock = self.lock();
        let admitted = stage.admit(baseline, description);
        match admitted.and_then(|_| self.observe(&mut stage, baseline, context)) {
            Ok(outputs) => {
                self.session = Some(Session {
                    stage,
                    baseline: Arc::clone(baseline),
                    outputs,
                    dissenters: Vec::new(),
                    timing: None,
                });
                Ok(None)
            }
            Err(fault) => match (fault, stage.close()) {
                // What is wrong with the device itself comes before the baseline's own failure.
                (Fault::Failed(_), Err(of_device)) => Err(of_device),
                (fault, _) => Err(fault),
            },
        }
    }

    fn check(
        &mut self,
        candidate: &Arc<Kernel<B>>,
        context: &Context,
    ) -> Result<Option<f64>, Fault> {
        let section = self.section();
        (self.builder.backend).prepare(&candidate.compiled, false, context)?;
        // A back end may have to run it to say what it does.
        if !self.session()?.stage.protection.has_helper() {
            context.note_risk();
        }
        let description = self.builder.backend.describe(&candidate.compiled)?;
        let (_lock, settings) = (self.lock(), self.settings);
        let session = self.session()?;
        let stage = &mut session.stage;
        let ready = stage.admit(candidate, description)?;
        let checked = session.outputs.check(stage, ready, context);
        if section.is_some() {
            context.clear_risk();
        }
        // Timing is on the caller's data, whatever this candidate left behind.
        let reset = (stage.workspace).reset(&mut *stage.device, &ready.description.usages);
        if let Some(reason) = stage.builder.fatal_crash.get() {
            return Err(Failure::new(FailureKind::Crash, reason).into());
        }
        let refusal = match checked {
            Err(Fault::Failed(failure)) if failure.kind == FailureKind::OtherRounding => {
                Some(failure.reason)
            }
            Err(Fault::Failed(failure)) if failure.kind == FailureKind::WrongOutput => {
                session.dissenters.push(Arc::clone(candidate));
                return Err(failure.into());
            }
            checked => checked.map(|()| None)?,
        };
        reset?;
        if settings.may_keep_memory {
            session.outputs.admitted.push(Arc::clone(candidate));
        }
        match self.departure(candidate).or(refusal) {
            Some(reason) => Err(Failure::new(FailureKind::OtherRounding, reason).into()),
            None => Ok(None),
        }
    }

    fn repeat(
        &mut self,
        winner: &Candidate,
        _: Option<Arc<Kernel<B>>>,
        context: &Context,
    ) -> Result<(), Fault> {
        let admitted = self.session.iter().flat_map(|it| &it.outputs.admitted);
        let is_winner = |it: &&Arc<Kernel<B>>| it.config == winner.choice.config;
        let Some(winner) = admitted.rev().find(is_winner).cloned() else {
            return Ok(());
        };
        let _lock = self.lock();
        let Session { stage, outputs, .. } = self.session()?;
        let checked = (outputs.check_history(stage, &winner, context))
            .and_then(|()| outputs.check_dependence(stage, &winner, context));
        let usages = stage.touched.clone();
        checked.and((stage.workspace).reset(&mut *stage.device, &usages))
    }

    fn review_baseline(&mut self, _: &Arc<Kernel<B>>, context: &Context) -> Result<(), Fault> {
        self.hold_vote(context)
    }

    fn keeps_baseline(&self) -> bool {
        (self.session.as_ref()).is_some_and(|session| session.outputs.checker.keeps_baseline())
    }

    fn annotate(&self, finding: &mut Finding) {
        let Some(session) = &self.session else {
            return;
        };
        let lean =
            (!session.stage.workspace.is_self_contained()).then(|| NOT_ALL_COPIED.to_owned());
        let code = (session.baseline.ready().ok()).and_then(|b| b.description.code.as_ref());
        let held_to = code.filter(|code| !code.hash.is_empty());
        finding.held_to = held_to.map(|code| code.hash.clone());
        let protection = &session.stage.protection;
        finding.first_runs = protection.first_runs();
        finding.notes.extend(protection.describe());
        (finding.notes).extend(session.timing.as_ref().and_then(Timing::describe));
        finding.notes.extend(lean);
        if self.settings.is_exploring && finding.is_tuned() {
            let changes = crate::as_source(&finding.winner.config, &finding.baseline.config);
            finding.notes.push(format!("exploring changed: {changes}"));
        }
        finding.notes.extend(session.outputs.notes());
        let passed = ranking(finding)
            .take(MAX_VERDICTS)
            .chain([&finding.baseline]);
        // Exports leave trials out, and another key must not borrow what has failed here.
        let failed = (finding.trials.iter())
            .filter(|trial| trial.failure.as_ref().is_some_and(Failure::is_misbehaviour));
        let failed = failed.map(|trial| (&trial.choice, false));
        let verdicts = (failed.chain(passed.map(|choice| (choice, true))))
            .filter_map(|(choice, passes)| Some((self.call?.class(choice), passes)));
        let verdicts = Vec::from_iter(verdicts);
        finding.verdicts.extend(verdicts);
    }

    fn sample(
        &mut self,
        round: &[&Arc<Kernel<B>>],
        _: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        if self.builder.backend.should_stop() {
            return Err(Fault::Stopped);
        }
        let (_lock, method) = (self.lock(), self.method);
        let session = self.session()?;
        let timing = match &mut session.timing {
            Some(timing) => timing,
            none => none.insert(Timing::new(method, &mut session.stage, &session.baseline)?),
        };
        timing.round(&mut session.stage, round)
    }
}
