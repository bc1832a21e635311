//! Inductor, as the bench's back end. Each method is that of a `tunewright._inductor.trials.Trials`.

use pyo3::prelude::*;
use tunewright_engine::store::{Failure, FailureKind, digest};
use tunewright_engine::{Candidate, Context, Facts, Fault};
use tunewright_kernel::{Argument, ArgumentCopy, Description, KernelBackend, KernelDevice};

use super::PySession;
use crate::plain::Plain;
use crate::tuning::arguments::{TensorFacts, hand_over};
use crate::tuning::host::Host;
use crate::tuning::torch_device::TorchDevice;

/// The rest of a budget is left to the strategy.
const MAX_LEADS: usize = 4;

/// A graph's arguments are the memory under its inputs, and a buffer for each of its results.
pub struct GraphBackend(pub Host);

impl KernelBackend for GraphBackend {
    /// A `tunewright._inductor.running.Built`.
    type Compiled = Py<PyAny>;
    type Bound = Py<PyAny>;

    fn compile(&self, candidate: &Candidate, _: &Context) -> (Result<Py<PyAny>, Fault>, Facts) {
        let mut facts = Facts::default();
        let built = self.0.on_behalf(FailureKind::BuildError, |trials| {
            let session = Bound::new(trials.py(), PySession::candidate(&candidate.choice.design))?;
            let built = trials.call_method1("build", (&session,));
            facts = session.try_borrow_mut()?.facts.take().unwrap_or_default();
            facts.leads.truncate(MAX_LEADS);
            let (built, code): (Py<PyAny>, Option<String>) = built?.extract()?;
            facts.product = code.map(|code| digest([code]));
            Ok(built)
        });
        (built, facts)
    }

    fn describe(&self, built: &Py<PyAny>) -> Result<Description, Fault> {
        let (Plain(uses), misfit): (_, Option<String>) = (self.0)
            .on_behalf(FailureKind::Crash, |t| {
                t.call_method1("inspect", (built,))?.extract()
            })?;
        match misfit {
            Some(reason) => Err(Failure::new(FailureKind::WrongOutput, reason).into()),
            None => Ok(Description::of_usages(uses)),
        }
    }

    fn arguments(&self, _: &Description) -> Result<Vec<Argument>, Fault> {
        let facts: Vec<TensorFacts> = self.0.own(|t| t.call_method0("tensors")?.extract())?;
        Ok(facts.into_iter().map(Argument::from).collect())
    }

    fn open_device(&self, _: &[Argument], _: u64) -> Result<Box<dyn KernelDevice + '_>, Fault> {
        Ok(Box::new(TorchDevice(&self.0)))
    }

    fn use_copies(&self, copies: Vec<Option<ArgumentCopy>>) -> Result<(), Fault> {
        hand_over(&self.0, copies)
    }

    fn bind(&self, built: &Py<PyAny>) -> Result<Py<PyAny>, Fault> {
        Ok(Python::attach(|py| built.clone_ref(py)))
    }

    fn launch(&self, built: &Py<PyAny>) -> Result<(), Fault> {
        (self.0).on_behalf(FailureKind::Crash, |t| {
            t.call_method1("launch", (built,)).map(drop)
        })
    }

    fn time(&self, built: &Py<PyAny>) -> Result<f64, Fault> {
        (self.0).on_behalf(FailureKind::Crash, |t| {
            t.call_method1("sample", (built,))?.extract()
        })
    }
}
