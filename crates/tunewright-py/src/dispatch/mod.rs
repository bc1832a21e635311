//! The warm path of `kernel[grid](...)`: find the config, then launch it.
//!
//! Types are never derived here. Triton takes the first call of each class of arguments, and later
//! calls of that class reuse the kernel and the parameter layout that it returned.

mod argument;
mod call;
mod guards;
mod launching;
mod plan;
mod route;
mod tensor;
mod variant;

use std::thread::ThreadId;

use foldhash::HashMap;
use pyo3::exceptions::PyAttributeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit, intern};
use tunewright::Mode;
use tunewright_cuda::current_context;

use crate::cell::GilCell;
use crate::mode;
use argument::Signature;
use call::{Call, Invocation};
pub use launching::Prepared;
use launching::{Launching, Place};
use plan::Plan;
pub use route::Route;
pub use tensor::learn_torch;

/// Whether there is a CUDA driver to launch through.
#[pyfunction]
pub fn can_launch() -> bool {
    tunewright_cuda::can_launch()
}

#[derive(Default)]
struct State {
    route: Option<Py<Route>>,
    /// Where the kernel first ran.
    home: Option<Place>,
    /// Someone replaced `run`, so `kernel[grid]` must call that.
    redirected: bool,
    best_config: Option<Py<PyAny>>,
    nargs: HashMap<ThreadId, Py<PyAny>>,
}

/// The base of `tunewright`'s `Autotuner`, which supplies `_route`, `_choose` and `_qualify` for
/// the calls that are not warm.
#[pyclass(frozen, subclass, module = "tunewright._native")]
pub struct Dispatcher(GilCell<State>);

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
        dispatch(kernel, invocation, true)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.kernel)?;
        visit.call(&self.grid)
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self(GilCell::default())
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
            false,
        )
    }

    /// The config of the latest call.
    #[getter]
    fn get_best_config(&self, py: Python) -> PyResult<Py<PyAny>> {
        let config = self
            .0
            .with(py, |state| Some(state.best_config.as_ref()?.clone_ref(py)));
        config.ok_or_else(|| PyAttributeError::new_err("best_config is set by the first call"))
    }

    #[setter]
    fn set_best_config(&self, config: Bound<PyAny>) {
        let _before = self.0.with(config.py(), |state| {
            state.best_config.replace(config.unbind())
        });
    }

    /// The positional arguments by name, while this thread prunes or runs hooks.
    #[getter]
    fn get_nargs(&self, py: Python) -> Option<Py<PyAny>> {
        self.0.with(py, |state| {
            Some(state.nargs.get(&std::thread::current().id())?.clone_ref(py))
        })
    }

    #[setter]
    fn set_nargs(&self, py: Python, nargs: Option<Py<PyAny>>) {
        let thread = std::thread::current().id();
        let _before = self.0.with(py, |state| match nargs {
            Some(nargs) => state.nargs.insert(thread, nargs),
            None => state.nargs.remove(&thread),
        });
    }

    /// Drops the route, so that the next call makes a new one.
    fn _forget(&self, py: Python, redirected: bool) {
        let _route = self.0.with(py, |state| {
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
        let (route, home) = route_of(slf)?;
        let (route, plan) = (route.get(), route.get().plan(config)?);
        let invocation = Invocation {
            args,
            kwargs: Some(kwargs),
            grid,
            warmup: false,
        };
        let (place, _) = locate(slf, route, home)?;
        Launching {
            route,
            plan: plan.get(),
            invocation,
            place,
        }
        .prepare()
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.0.traverse(|state| {
            visit.call(&state.route)?;
            visit.call(&state.best_config)?;
            state.nargs.values().try_for_each(|nargs| visit.call(nargs))
        })
    }

    fn __clear__(&self, py: Python) {
        let _state = self.0.with(py, std::mem::take);
    }
}

#[inline]
fn dispatch<'py>(
    kernel: &Bound<'py, Dispatcher>,
    invocation: Invocation<'_, 'py>,
    is_indexed: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let py = kernel.py();
    if is_indexed && kernel.get().0.with(py, |state| state.redirected) {
        return kernel.call_method(
            intern!(py, "run"),
            invocation.args,
            Some(&invocation.keywords()?),
        );
    }
    let (route, home) = route_of(kernel)?;
    let route = route.get();
    let (mut place, other_device) = locate(kernel, route, home)?;
    let mut call = Call::default();
    call.bind(route, invocation.args, invocation.kwargs);

    let config = match &route.only {
        Some(configs) => configs.bind(py).get_item(0)?,
        None => {
            let key = call.key(py, route, other_device)?;
            let config = match remembered(route, &key)? {
                Some(config) => config,
                None => {
                    let arguments = (&key, invocation.args, invocation.keywords()?);
                    let config = kernel.call_method1(intern!(py, "_choose"), arguments)?;
                    place = locate(kernel, route, home)?.0;
                    config
                }
            };
            match &route.tables.qualified {
                Some(known) => qualified(
                    kernel,
                    (route, known.bind(py)),
                    (invocation, &call, place),
                    &key,
                    config,
                )?,
                None => config,
            }
        }
    };
    let plan = route.plan(&config)?;
    let plan = plan.get();
    kernel.get().set_best_config(config);
    let launching = Launching {
        route,
        plan,
        invocation,
        place,
    };
    match &plan.pre_hook {
        None => launching.run(Some(&call)),
        // The hook may change what the arguments hold, so they are read again after it.
        Some(hook) => run_hook(kernel, hook, &launching).and_then(|()| launching.run(None)),
    }
}

#[inline]
fn route_of<'py>(kernel: &Bound<'py, Dispatcher>) -> PyResult<(Bound<'py, Route>, Option<Place>)> {
    let py = kernel.py();
    let (route, home) = kernel.get().0.with(py, |state| {
        (
            state.route.as_ref().map(|route| route.bind(py).clone()),
            state.home,
        )
    });
    if let Some(route) = route.filter(|route| route.get().guards.hold(py)) {
        return Ok((route, home));
    }
    let route = kernel
        .call_method0(intern!(py, "_route"))?
        .cast_into::<Route>()?;
    let _stale = kernel
        .get()
        .0
        .with(py, |state| state.route.replace(route.clone().unbind()));
    Ok((route, home))
}

/// Where this call runs, and its device if that is not the kernel's first.
#[inline]
fn locate(
    kernel: &Bound<Dispatcher>,
    route: &Route,
    home: Option<Place>,
) -> PyResult<(Place, Option<i32>)> {
    let py = kernel.py();
    let context = || route.native.as_ref().map_or(0, |_| current_context());
    // torch's current device is that of the current context, which is far cheaper to ask for.
    if let Some(home) = home
        && route
            .native
            .as_ref()
            .is_some_and(|native| native.follows_torch)
        && home.context != 0
        && home.context == context()
    {
        return Ok((home, None));
    }
    let device = route.get_device.bind(py).call0()?.extract()?;
    let place = Place {
        device,
        context: context(),
    };
    let is_home = kernel.get().0.with(py, |state| {
        let is_home = state.home.is_none_or(|home| home.device == device);
        state.home = if is_home { Some(place) } else { state.home };
        is_home
    });
    Ok((place, (!is_home).then_some(device)))
}

#[inline]
fn remembered<'py>(
    route: &Route,
    key: &Bound<'py, PyTuple>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let tables = &route.tables;
    match mode::governing(key.py())? {
        Mode::Tune => look_up(&tables.winners, key),
        Mode::Frozen => look_up(&tables.winners, key)?.map_or_else(
            || look_up(&tables.frozen_misses, key),
            |config| Ok(Some(config)),
        ),
        Mode::Off => look_up(&tables.baselines, key),
    }
}

/// A library may have put any mapping in the place of `cache`.
#[inline]
fn look_up<'py>(
    table: &Py<PyAny>,
    key: &Bound<'py, PyTuple>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let table = table.bind(key.py());
    match table.cast_exact::<PyDict>() {
        Ok(dict) => dict.get_item(key),
        Err(_) => table
            .contains(key)?
            .then(|| table.get_item(key))
            .transpose(),
    }
}

/// In `exact` mode: `winner` if its arithmetic is the baseline's for the classes of this call too,
/// or else the baseline.
#[inline(never)]
fn qualified<'py>(
    kernel: &Bound<'py, Dispatcher>,
    (route, known): (&Route, &Bound<'py, PyDict>),
    (invocation, call, place): (Invocation<'_, 'py>, &Call<'py>, Place),
    key: &Bound<'py, PyTuple>,
    winner: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = kernel.py();
    let mut memo = None;
    if let Some(baseline) = look_up(&route.tables.baselines, key)? {
        if baseline.is(&winner) {
            return Ok(winner);
        }
        let mut signature = Signature::default();
        let plans = [route.plan(&winner)?, route.plan(&baseline)?];
        let mut add = |plan: &Bound<Plan>| {
            Launching {
                route,
                plan: plan.get(),
                invocation,
                place,
            }
            .add_classes(call, &mut signature)
        };
        if add(&plans[0])?.is_some() && add(&plans[1])?.is_some() {
            let classes = PyBytes::new_with(py, size_of_val(&signature.words[..]), |bytes| {
                for (chunk, word) in bytes
                    .chunks_exact_mut(size_of::<u64>())
                    .zip(&signature.words)
                {
                    chunk.copy_from_slice(&word.to_ne_bytes());
                }
                Ok(())
            })?;
            // Plans hash by identity, and a config that is edited gets a new one.
            let question = (&plans[0], &plans[1], classes).into_pyobject(py)?;
            if let Some(keeps) = known.get_item(&question)? {
                return Ok(if keeps.is_truthy()? { winner } else { baseline });
            }
            memo = Some(question);
        }
    }
    let arguments = (key, &winner, invocation.args, invocation.keywords()?);
    let config = kernel.call_method1(intern!(py, "_qualify"), arguments)?;
    if let Some(question) = memo {
        known.set_item(question, config.is(&winner))?;
    }
    Ok(config)
}

#[inline(never)]
fn run_hook(kernel: &Bound<Dispatcher>, hook: &Py<PyAny>, launching: &Launching) -> PyResult<()> {
    let py = kernel.py();
    let nargs = launching.invocation.named(launching.route)?;
    let everything = nargs.copy()?;
    everything.update(launching.invocation.keywords()?.as_mapping())?;
    everything.update(launching.plan.values.bind(py).as_mapping())?;
    kernel.get().set_nargs(py, Some(nargs.into_any().unbind()));
    let result = hook.call1(py, (everything,));
    kernel.get().set_nargs(py, None);
    result.map(drop)
}
