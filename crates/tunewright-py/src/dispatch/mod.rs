//! The warm path of `kernel[grid](...)`: find the config, then launch it.
//!
//! Types are never derived here. Triton takes the first call of each class of arguments, and later
//! calls of that class reuse the kernel and the parameter layout that it returned.

mod argument;
mod call;
mod configs;
mod descriptor;
mod dispatcher;
mod flow;
mod guards;
mod kind;
mod last_calls;
mod launching;
mod native;
mod overlaps;
mod plan;
mod route;
mod shape;
mod shim;
mod shortcut;
mod tensor;
mod variant;
mod watched_grid;

use call::Invocation;
pub use dispatcher::Dispatcher;
use dispatcher::{locate, route_of};
use flow::dispatch;
pub use kind::{ArgumentKind, DIVISIBILITY};
pub use last_calls::LastCalls;
use launching::Launching;
pub use launching::Prepared;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use route::Route;
pub use shape::Shape;
pub use tensor::{learn_torch, visit_sizes};

use crate::cell::GilCell;
use crate::cold::{KeyStates, Origin};

/// Whether there is a CUDA driver to launch through.
#[pyfunction]
pub fn can_launch() -> bool {
    tunewright_cuda::can_launch()
}

/// `kernel[grid]`.
#[pyclass(frozen, module = "tunewright._native")]
struct Launcher {
    kernel: Py<Dispatcher>,
    grid: Py<PyAny>,
}

#[pymethods]
impl Launcher {
    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (kernel, grid) = (self.kernel.bind(args.py()), self.grid.bind(args.py()));
        let invocation = Invocation {
            args,
            kwargs,
            grid,
            warmup: false,
        };
        if kernel.get().state.with(args.py(), |state| state.redirected) {
            let run = intern!(args.py(), "run");
            return kernel.call_method(run, args, Some(&invocation.keywords()?));
        }
        dispatch(kernel, invocation)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.kernel)?;
        visit.call(&self.grid)
    }
}

#[pymethods]
impl Dispatcher {
    /// A kernel that is not ours gives its own `last_calls` and `earlier_keys`, which outlast
    /// its dispatchers.
    #[new]
    #[pyo3(signature = (*_args, last_calls = None, earlier_keys = None, **_kwargs))]
    fn new(
        py: Python,
        _args: &Bound<PyTuple>,
        last_calls: Option<Py<LastCalls>>,
        earlier_keys: Option<&KeyStates>,
        _kwargs: Option<&Bound<PyDict>>,
    ) -> PyResult<Self> {
        let last_calls = last_calls.map_or_else(|| Py::new(py, LastCalls::default()), Ok)?;
        Ok(Self {
            state: GilCell::default(),
            last_calls,
            keys: Py::new(py, KeyStates::new(py, earlier_keys)?)?,
        })
    }

    fn __getitem__(slf: Py<Self>, grid: Py<PyAny>) -> Launcher {
        Launcher { kernel: slf, grid }
    }

    #[pyo3(signature = (*args, grid, warmup, **kwargs))]
    fn run<'py>(
        slf: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        grid: &Bound<'py, PyAny>,
        warmup: &Bound<'py, PyAny>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let warmup = warmup.is_truthy()?;
        dispatch(
            slf,
            Invocation {
                args,
                kwargs,
                grid,
                warmup,
            },
        )
    }

    /// The config of this thread's last call. If it has made none, that of any thread's.
    #[getter]
    fn get_best_config(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.last_calls.get().config(py)
    }

    #[setter]
    fn set_best_config(&self, config: &Bound<PyAny>) {
        self.last_calls.get().assign(config);
    }

    /// Where `best_config` came from, if there was a call.
    fn _origin(&self, py: Python) -> Option<&'static str> {
        Some(match self.last_calls.get().origin(py)? {
            Origin::Baseline => "fixed",
            Origin::Memory => "memory",
            Origin::Store => "disk",
            Origin::Search => "tuning",
        })
    }

    /// The positional arguments by name, while this thread prunes or runs hooks.
    #[getter]
    fn get_nargs(&self, py: Python) -> Option<Py<PyAny>> {
        self.state.with(py, |state| {
            Some(state.nargs.get(&std::thread::current().id())?.clone_ref(py))
        })
    }

    #[setter]
    fn set_nargs(&self, py: Python, nargs: Option<Py<PyAny>>) {
        let thread = std::thread::current().id();
        let _before = self.state.with(py, |state| match nargs {
            Some(nargs) => state.nargs.insert(thread, nargs),
            None => state.nargs.remove(&thread),
        });
    }

    /// Drops the route, so that the next call makes a new one.
    fn _forget(&self, py: Python, redirected: bool) {
        let _route = self.state.with(py, |state| {
            state.redirected = redirected;
            state.route.take()
        });
    }

    /// The launch of `config` for these arguments, if it can be native. No hook is run.
    fn _prepare<'py>(
        slf: &Bound<'py, Self>,
        config: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        grid: &Bound<'py, PyAny>,
        kwargs: &Bound<'py, PyDict>,
    ) -> PyResult<Option<Prepared>> {
        let (route, primary) = route_of(slf)?;
        let (route, plan) = (route.get(), route.get().plan(config)?);
        let invocation = Invocation {
            args,
            kwargs: Some(kwargs),
            grid,
            warmup: false,
        };
        let (place, _) = locate(slf, route, primary)?;
        Launching {
            route,
            plan: plan.get(),
            invocation,
            place,
        }
        .prepare()
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.last_calls)?;
        visit.call(&self.keys)?;
        self.state.traverse(|state| {
            visit.call(&state.route)?;
            state.nargs.values().try_for_each(|nargs| visit.call(nargs))
        })
    }

    fn __clear__(&self, py: Python) {
        let _state = self.state.with(py, std::mem::take);
    }
}

impl Dispatcher {
    /// Makes `config` the kernel's `best_config`.
    #[inline]
    fn announce(&self, route: &Route, config: &Bound<PyAny>, origin: Origin) -> PyResult<()> {
        let py = config.py();
        self.last_calls.get().record(config, Some(origin));
        // This is what shows once the kernel is Triton's again.
        match &route.mirror {
            Some(attributes) => attributes
                .bind(py)
                .set_item(intern!(py, "best_config"), config),
            None => Ok(()),
        }
    }
}
