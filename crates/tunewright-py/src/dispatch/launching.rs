//! Takes a call with its config to the driver, or to Triton's launcher where it must go there.

use std::ffi::c_void;

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyTuple};
use tunewright_cuda::Launch;

use super::argument::Signature;
use super::call::{Call, Invocation};
use super::plan::Plan;
use super::route::{Native, Route};
use super::tensor;
use super::variant::Variant;
use crate::stats::Counter;

/// Triton counts blocks in 32 bits, and silently skips a launch whose count overflows.
const MOST_BLOCKS: u64 = i32::MAX as u64;

/// The current device, and this thread's context on it, or 0 if there is none.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub device: i32,
    pub context: usize,
}

/// A launch that tuning can repeat without Python.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Prepared {
    pub launch: Launch,
    pub variant: Py<Variant>,
}

#[pymethods]
impl Prepared {
    /// The `CompiledKernel`.
    #[getter]
    fn kernel(&self, py: Python) -> Py<PyAny> {
        self.variant.get().kernel.clone_ref(py)
    }
}

/// One call of one config.
#[derive(Clone, Copy)]
pub struct Launching<'a, 'py> {
    pub route: &'a Route,
    pub plan: &'a Plan,
    pub invocation: Invocation<'a, 'py>,
    pub place: Place,
}

impl<'py> Launching<'_, 'py> {
    fn py(&self) -> Python<'py> {
        self.invocation.args.py()
    }

    /// Launches, and gives the `CompiledKernel`. `call` may be the invocation, bound already.
    #[inline]
    pub fn run(&self, call: Option<&Call<'py>>) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        let native = self
            .route
            .native
            .as_ref()
            .filter(|_| !self.invocation.warmup && self.place.context != 0);
        let Some(native) = native else {
            return self.through(
                &self.route.inner,
                &self.invocation.keywords_with(self.plan)?,
            );
        };
        if let Some(call) =
            call.filter(|call| native.heuristics.is_empty() && !call.clashes_with(py, self.plan))
        {
            return self.run_bound(native, call, None);
        }
        let keywords = self.with_heuristics(native)?;
        let mut call = Call::default();
        call.bind(self.route, self.invocation.args, Some(&keywords));
        self.run_bound(native, &call, Some(keywords))
    }

    #[inline]
    fn run_bound(
        &self,
        native: &Native,
        call: &Call<'py>,
        keywords: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        let mut signature = Signature::default();
        let classified = self.classify(call, &mut signature).is_some();
        let variant = classified
            .then(|| self.plan.variant(py, &signature.words))
            .flatten();
        let mut resolved_grid = None;
        if let Some(variant) = &variant
            && let Some(launch) = &mut variant.get().launch(&signature.leaves, native)
        {
            let grid = resolved_grid.insert(self.grid(call)?);
            if set_grid(launch, grid).is_some() {
                self.submit(native, launch)?;
                return Ok(variant.get().kernel.bind(py).clone());
            }
        }

        let keywords = keywords.map_or_else(|| self.invocation.keywords_with(self.plan), Ok)?;
        if let Some(grid) = resolved_grid {
            keywords.set_item(intern!(py, "grid"), grid)?;
        }
        let kernel = self.through(&native.jit, &keywords)?;
        if classified && variant.is_none() && !kernel.is_none() {
            self.plan.learn(
                &signature.words,
                &Bound::new(py, Variant::new(&kernel, native)?)?,
            );
        }
        Ok(kernel)
    }

    /// Compiles and loads the kernel, and gives its launch. `None` if only Triton can launch it.
    pub fn prepare(&self) -> PyResult<Option<Prepared>> {
        let py = self.py();
        let Some(native) = self
            .route
            .native
            .as_ref()
            .filter(|_| self.place.context != 0)
        else {
            return Ok(None);
        };
        let keywords = self.with_heuristics(native)?;
        let (mut call, mut signature) = (Call::default(), Signature::default());
        call.bind(self.route, self.invocation.args, Some(&keywords));
        if self.classify(&call, &mut signature).is_none() {
            return Ok(None);
        }
        keywords.set_item(intern!(py, "warmup"), true)?;
        let kernel = native.jit.bind(py).call_method(
            intern!(py, "run"),
            self.invocation.args,
            Some(&keywords),
        )?;
        let variant = Bound::new(py, Variant::new(&kernel, native)?)?;
        let Some(mut launch) = variant.get().launch(&signature.leaves, native) else {
            return Ok(None);
        };
        let has_grid = set_grid(&mut launch, &self.grid(&call)?);
        Ok(has_grid.map(|()| Prepared {
            launch,
            variant: variant.unbind(),
        }))
    }

    /// Adds the classes that this config's kernel would be compiled for.
    pub fn add_classes(&self, call: &Call<'py>, signature: &mut Signature) -> PyResult<Option<()>> {
        match &self.route.native {
            None => Ok(None),
            Some(native) if native.heuristics.is_empty() => Ok(self.classify(call, signature)),
            Some(native) => {
                let mut call = Call::default();
                call.bind(
                    self.route,
                    self.invocation.args,
                    Some(&self.with_heuristics(native)?),
                );
                Ok(self.classify(&call, signature))
            }
        }
    }

    #[inline]
    fn classify(&self, call: &Call<'py>, signature: &mut Signature) -> Option<()> {
        signature
            .words
            .extend([self.place.context as u64, self.place.device as u64]);
        call.classify(self.py(), self.route, self.plan, signature)
    }

    /// The keywords that reach the `JITFunction`. Each heuristic sees those before it.
    fn with_heuristics(&self, native: &Native) -> PyResult<Bound<'py, PyDict>> {
        let keywords = self.invocation.keywords_with(self.plan)?;
        if native.heuristics.is_empty() {
            return Ok(keywords);
        }
        let seen = self.invocation.named(self.route)?;
        seen.update(keywords.as_mapping())?;
        for functions in &native.heuristics {
            // A copy, since iterating a dict that a function changes would panic.
            for (name, function) in functions.bind(self.py()).copy()? {
                let value = function.call1((seen.copy()?,))?;
                seen.set_item(&name, &value)?;
                keywords.set_item(name, value)?;
            }
        }
        Ok(keywords)
    }

    #[inline]
    fn grid(&self, call: &Call<'py>) -> PyResult<Bound<'py, PyAny>> {
        let grid = self.invocation.grid;
        if grid.is_callable() {
            return grid.call1((call.bound(self.py(), self.route, self.plan)?,));
        }
        Ok(grid.clone())
    }

    #[inline]
    fn submit(&self, native: &Native, launch: &Launch) -> PyResult<()> {
        let (py, device) = (self.py(), self.place.device);
        let stream = match native
            .follows_torch
            .then(|| tensor::current_stream(py, device))
            .flatten()
        {
            Some(stream) => stream,
            None => native.get_stream.bind(py).call1((device,))?.extract()?,
        };
        Counter::NativeLaunches.bump();
        // The driver blocks while its queue is full, so other threads get the GIL meanwhile.
        // SAFETY: the variant was loaded in the current context and keeps its function alive, the
        // parameters follow its signature, and the stream is the one that Triton would use.
        let launched = py.detach(|| unsafe { launch.on_raw(stream as *mut c_void) });
        launched.map_err(|error| PyRuntimeError::new_err(format!("Triton Error [CUDA]: {error}")))
    }

    #[inline(never)]
    fn through(
        &self,
        kernel: &Py<PyAny>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        if !self.invocation.warmup {
            Counter::FallbackLaunches.bump();
        }
        kernel
            .bind(py)
            .call_method(intern!(py, "run"), self.invocation.args, Some(keywords))
    }
}

/// `None` unless `grid` is one to three ints that are not negative and not too many.
#[inline]
fn set_grid(launch: &mut Launch, grid: &Bound<PyAny>) -> Option<()> {
    let listed;
    let sizes = match grid.cast::<PyTuple>() {
        Ok(tuple) => tuple,
        Err(_) => {
            listed = grid.cast_exact::<PyList>().ok()?.to_tuple();
            &listed
        }
    };
    (1..=3).contains(&sizes.len()).then_some(())?;
    launch.grid = [1; 3];
    let mut blocks = u64::from(launch.geometry.cluster);
    for (axis, size) in launch.grid.iter_mut().zip(sizes.iter_borrowed()) {
        size.is_exact_instance_of::<PyInt>().then_some(())?;
        *axis = u32::try_from(size.extract::<i32>().ok()?).ok()?;
        blocks = blocks.saturating_mul(u64::from(*axis));
    }
    (blocks <= MOST_BLOCKS).then_some(())
}
