//! What Triton and the user's code say of one call.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tunewright_core::{Path, Space};
use tunewright_engine::store::Choice;
use tunewright_kernel::Call;

use crate::plain::Plain;
use crate::tuning::PySpace;

pub type PyConfig<'py> = Bound<'py, PyAny>;

/// A `tunewright._triton.candidates.Candidates`.
pub struct Candidates<'py> {
    pub object: Bound<'py, PyAny>,
    pub space: Bound<'py, PySpace>,
    pub first: PyConfig<'py>,
}

impl<'py> Candidates<'py> {
    pub fn new(object: Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(Self {
            space: object.getattr("space")?.cast_into()?,
            first: object.getattr("configs")?.get_item(0)?,
            object,
        })
    }

    pub fn space(&self) -> &Space {
        &self.space.get().0
    }

    pub fn at(&self, path: &Path) -> PyResult<PyConfig<'py>> {
        self.object.call_method1("config", (path,))
    }

    /// `None` if `choice` is not among them.
    pub fn find(&self, choice: &Choice) -> PyResult<Option<PyConfig<'py>>> {
        let path = self.space().path_of(&choice.design);
        path.map(|path| self.at(&path)).transpose()
    }
}

/// A `tunewright._triton.cold_call.ColdCall`, where the methods are described.
pub struct TritonCall<'py>(pub Bound<'py, PyAny>);

impl<'py> TritonCall<'py> {
    pub fn ask<T: FromPyObjectOwned<'py>>(
        &self,
        method: &str,
        arguments: impl pyo3::call::PyCallArgs<'py>,
    ) -> PyResult<T> {
        let answer = self.0.call_method1(method, arguments)?;
        answer.extract().map_err(Into::into)
    }

    pub fn candidates(&self) -> PyResult<Candidates<'py>> {
        Candidates::new(self.ask("candidates", ())?)
    }

    pub fn work(&self, candidates: &Candidates<'py>) -> PyResult<Call> {
        let Plain(work) = self.ask("work", (&candidates.first,))?;
        Ok(work)
    }

    pub fn builds(&self, config: &PyConfig<'py>) -> PyResult<bool> {
        self.ask("builds", (config,))
    }

    pub fn warn(&self, messages: Vec<String>) -> PyResult<()> {
        self.0.call_method1("warn", (messages,)).map(drop)
    }

    pub fn log(&self, notes: Vec<String>) -> PyResult<()> {
        self.0.call_method1("log", (notes,)).map(drop)
    }

    /// Runs `work` while no other thread has a cold call of this kernel.
    pub fn alone<T>(&self, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
        self.0.call_method0("begin")?;
        let result = work();
        self.0.call_method0("end").and(result)
    }

    /// The same, or `None` at once if another has.
    pub fn if_alone<T>(&self, work: impl FnOnce() -> PyResult<T>) -> PyResult<Option<T>> {
        if !self.ask("begin", (false,))? {
            return Ok(None);
        }
        let result = work().map(Some);
        self.0.call_method0("end").and(result)
    }
}

/// After a graph break, `torch.compile` would go on to compile the Python that `work` calls.
pub fn untraced<T>(py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let modules = py.import("sys")?.getattr("modules")?;
    if !modules.contains("torch._dynamo")? {
        return work();
    }
    let set_tracer = (py.import("torch._C._dynamo.eval_frame")?).getattr("set_eval_frame")?;
    let tracer = set_tracer.call1((py.None(),))?;
    let result = work();
    set_tracer.call1(PyTuple::new(py, [tracer])?).and(result)
}
