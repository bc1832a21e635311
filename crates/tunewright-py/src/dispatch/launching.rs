//! Takes a call with its config to the driver, or to Triton's launcher where it must go there.

use std::ffi::c_void;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyList, PyTuple};
use pyo3::{ffi, intern};
use tunewright_cuda::sandbox::Scratch;
use tunewright_cuda::{Launch, device_pointer};

use super::argument::Signature;
use super::call::{BoundCall, Invocation};
use super::kind::{ArgumentKind, small};
use super::native::Native;
use super::plan::LaunchPlan;
use super::route::Route;
use super::tensor;
use super::tensor::Tensor;
use super::variant::Variant;
use super::watched_grid::watching;
use crate::error::value_error;
use crate::stats::Counter;

/// Triton counts blocks in 32 bits, and silently skips a launch whose count overflows.
const MAX_BLOCKS: u64 = i32::MAX as u64;

/// The current device, and this thread's context on it, or 0 if there is none.
#[derive(Clone, Copy, Default)]
pub struct DeviceContext {
    pub device: i32,
    pub context: usize,
}

impl DeviceContext {
    /// `None` if a call from here has to go through Triton's launcher.
    #[inline]
    pub fn native<'a>(self, route: &'a Route, invocation: Invocation) -> Option<&'a Native> {
        let may_launch = |native: &&Native| !(native.is_hooked || invocation.warmup);
        (route.native.as_ref().filter(may_launch)).filter(|_| self.context != 0)
    }

    /// Begins the signature of a call from here.
    #[inline]
    pub fn sign(self, signature: &mut Signature) {
        signature.words.push(self.context as u64);
        signature.words.push(self.device as u64);
    }
}

/// A launch that tuning can repeat without Python.
#[pyclass(frozen, module = "tunewright._native")]
pub struct Prepared {
    pub launch: Launch,
    /// Which of its parameters are addresses.
    pub pointers: Vec<usize>,
    /// Its scratch memory, and the object that owns that.
    pub scratch: Option<(Scratch, Py<PyAny>)>,
    variant: Py<Variant>,
}

#[pymethods]
impl Prepared {
    /// The `CompiledKernel`.
    #[getter]
    fn kernel(&self, py: Python) -> Py<PyAny> {
        self.variant.get().kernel.clone_ref(py)
    }

    /// Queues it on the current `stream`. The caller still holds the arguments.
    fn run(&self, py: Python, stream: usize) -> PyResult<()> {
        queue(py, &self.launch, stream)
    }
}

/// One call of one config.
#[derive(Clone, Copy)]
pub struct Launching<'a, 'py> {
    pub route: &'a Route,
    pub plan: &'a LaunchPlan,
    pub invocation: Invocation<'a, 'py>,
    pub place: DeviceContext,
}

impl<'py> Launching<'_, 'py> {
    fn py(&self) -> Python<'py> {
        self.invocation.args.py()
    }

    /// Launches, and gives the `CompiledKernel`. `call` is the invocation, bound.
    #[inline]
    pub fn run(&self, call: &BoundCall<'py>) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        let Some(native) = self.place.native(self.route, self.invocation) else {
            return self.through(
                &self.route.inner,
                &self.invocation.keywords_with(self.plan)?,
            );
        };
        if native.heuristics.is_empty() && !call.clashes_with(py, self.plan) {
            return self.run_bound(native, call, None);
        }
        let keywords = self.with_heuristics(native)?;
        let mut call = BoundCall::default();
        call.bind(self.route, self.invocation.args, Some(&keywords));
        self.run_bound(native, &call, Some(keywords))
    }

    fn run_bound(
        &self,
        native: &Native,
        call: &BoundCall<'py>,
        keywords: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        let mut signature = Signature::default();
        if self.classify(call, &mut signature).is_none() {
            return self.through_jit(native, keywords, None);
        }
        if let Some(variant) = self.plan.variant(py, &signature.words) {
            return self.run_variant((native, variant.get()), (call, &signature.leaves), keywords);
        }
        self.learn(native, &signature.words, keywords)
    }

    /// Has Triton take the first call of a class.
    #[cold]
    fn learn(
        &self,
        native: &Native,
        words: &[u64],
        keywords: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let launch =
            |grid: &Bound<'py, PyAny>| self.through_jit(native, keywords, Some(grid.clone()));
        let (kernel, replaces) = watching(self.invocation.grid, launch)?;
        if !kernel.is_none() {
            crate::binaries::note_launched(&kernel)?;
            let variant = match replaces {
                true => Variant::left_to_triton(&kernel),
                false => Variant::new(&kernel, native)?,
            };
            self.plan.learn(words, &Bound::new(self.py(), variant)?);
        }
        Ok(kernel)
    }

    /// Launches `variant`, which Triton compiled for the classes of `call`.
    #[inline]
    pub fn run_variant(
        &self,
        (native, variant): (&Native, &Variant),
        (call, leaves): (&BoundCall<'py>, &[ArgumentKind]),
        keywords: Option<Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut launch = variant.blank();
        let Some(launch) = &mut launch else {
            return self.through_jit(native, keywords, None);
        };
        if variant.fill(launch, (leaves, native), drop).is_none() {
            return self.through_jit(native, keywords, None);
        }
        let grid = self.sizes(self.invocation.grid, call)?;
        if set_grid(launch, &grid).is_none() {
            return self.through_jit(native, keywords, Some(grid));
        }
        let stream = self.stream(native)?;
        let _scratch = (variant.scratch(launch))
            .map(|need| self.allocate(native, need, stream, launch))
            .transpose()?;
        self.submit(launch, stream)?;
        Ok(variant.kernel.bind(self.py()).clone())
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
        let (mut call, mut signature) = (BoundCall::default(), Signature::default());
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
        let Some(mut launch) = variant.get().blank() else {
            return Ok(None);
        };
        let mut pointers = Vec::new();
        let values = (&signature.leaves[..], native);
        let filled = (variant.get()).fill(&mut launch, values, |place| pointers.push(place));
        let (grid, replaces) = watching(self.invocation.grid, |grid| self.sizes(grid, &call))?;
        if filled.is_none() || replaces || set_grid(&mut launch, &grid).is_none() {
            return Ok(None);
        }
        let stream = self.stream(native)?;
        let scratch = variant.get().scratch(&launch).map(|need| {
            let owner = self.allocate(native, need, stream, &mut launch);
            owner.map(|owner| (need.0, owner.unbind()))
        });
        Ok(Some(Prepared {
            scratch: scratch.transpose()?,
            launch,
            pointers,
            variant: variant.unbind(),
        }))
    }

    /// Adds the classes that this config's kernel would be compiled for.
    pub fn add_classes(
        &self,
        call: &BoundCall<'py>,
        signature: &mut Signature,
    ) -> PyResult<Option<()>> {
        match &self.route.native {
            None => Ok(None),
            Some(native) if native.heuristics.is_empty() => Ok(self.classify(call, signature)),
            Some(native) => {
                let mut call = BoundCall::default();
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
    fn classify(&self, call: &BoundCall<'py>, signature: &mut Signature) -> Option<()> {
        self.place.sign(signature);
        call.classify(self.py(), self.route, Some(self.plan), signature)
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
    fn sizes(
        &self,
        grid: &Bound<'py, PyAny>,
        call: &BoundCall<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if !grid.is_exact_instance_of::<PyTuple>() && grid.is_callable() {
            let bound = call.bound(self.py(), self.route, self.plan)?;
            let end = std::ptr::null_mut::<ffi::PyObject>();
            // SAFETY: both objects are alive and the list ends in null. Unlike `call1`, this makes
            // no tuple. The result is a new reference, or null with an error set.
            return unsafe {
                let sizes = ffi::PyObject_CallFunctionObjArgs(grid.as_ptr(), bound.as_ptr(), end);
                Bound::from_owned_ptr_or_err(self.py(), sizes)
            };
        }
        Ok(grid.clone())
    }

    #[inline]
    fn stream(&self, native: &Native) -> PyResult<usize> {
        let (py, device) = (self.py(), self.place.device);
        let torchs = native
            .follows_torch
            .then(|| tensor::current_stream(py, device));
        match torchs.flatten() {
            Some(stream) => Ok(stream),
            None => native.get_stream.bind(py).call1((device,))?.extract(),
        }
    }

    /// Asks the program's allocator for scratch memory, and gives the object that owns it.
    #[inline(never)]
    fn allocate(
        &self,
        native: &Native,
        (scratch, alignment): (Scratch, u64),
        stream: usize,
        launch: &mut Launch,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py();
        let allocator = native.allocator.bind(py).call_method0(intern!(py, "get"))?;
        let owner = allocator.call1((scratch.length, alignment, stream))?;
        let address = match Tensor::read(&owner) {
            Some(tensor) if tensor.on_gpu => Some(tensor.address),
            _ => match owner.call_method0(intern!(py, "data_ptr"))?.extract()? {
                0 => Some(0),
                address => device_pointer(address),
            },
        };
        let unreachable = "the GPU cannot reach the memory that Triton's allocator gave";
        launch.parameters[scratch.parameter] = address.ok_or_else(|| value_error(unreachable))?;
        Ok(owner)
    }

    #[inline]
    fn submit(&self, launch: &Launch, stream: usize) -> PyResult<()> {
        Counter::NativeLaunches.bump();
        queue(self.py(), launch, stream)
    }

    /// `grid` stands for the caller's, such as what that gave if it has been called.
    #[inline(never)]
    fn through_jit(
        &self,
        native: &Native,
        keywords: Option<Bound<'py, PyDict>>,
        grid: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let keywords = keywords.map_or_else(|| self.invocation.keywords_with(self.plan), Ok)?;
        if let Some(grid) = grid {
            keywords.set_item(intern!(self.py(), "grid"), grid)?;
        }
        self.through(&native.jit, &keywords)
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

#[inline]
fn queue(py: Python, launch: &Launch, stream: usize) -> PyResult<()> {
    // The driver blocks while its queue is full, so other threads get the GIL meanwhile.
    // SAFETY: the variant was loaded in the current context and keeps its function alive, the
    // parameters follow its signature, and the stream is the one that Triton would use.
    let launched = py.detach(|| unsafe { launch.on_raw(stream as *mut c_void) });
    launched.map_err(|error| PyRuntimeError::new_err(format!("Triton Error [CUDA]: {error}")))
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
        let size = small(&*size.cast_exact::<PyInt>().ok()?)?;
        *axis = u32::try_from(i32::try_from(size).ok()?).ok()?;
        blocks = blocks.saturating_mul(u64::from(*axis));
    }
    (blocks <= MAX_BLOCKS).then_some(())
}
