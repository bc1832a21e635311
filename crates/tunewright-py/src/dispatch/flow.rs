//! The way of one call: by a shortcut, or else through its key and its config.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};
use tunewright_engine::Mode;

use super::argument::Signature;
use super::call::{BoundCall, Invocation};
use super::launching::{DeviceContext, Launching};
use super::plan::LaunchPlan;
use super::route::Route;
use super::shortcut::Shortcut;
use super::{Dispatcher, Origin, locate, route_of};
use crate::mode;

#[inline]
pub fn dispatch<'py>(
    kernel: &Bound<'py, Dispatcher>,
    invocation: Invocation<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = kernel.py();
    let (route, primary) = route_of(kernel)?;
    let route = route.get();
    let located = locate(kernel, route, primary)?;
    let place = located.0;
    let mut call = BoundCall::default();
    call.bind(route, invocation.args, invocation.kwargs);
    let mode = match route.has_choice() {
        true => mode::governing(py, route.is_opt_in)?,
        false => Mode::Tune,
    };

    let mut signature = Signature::default();
    place.sign(&mut signature);
    let native = place.native(route, invocation).filter(|native| {
        native.heuristics.is_empty() && call.classify(py, route, None, &mut signature).is_some()
    });
    let classes = signature.words.len();
    let origin = match mode == Mode::Off || !route.has_choice() {
        true => Origin::Baseline,
        false => Origin::Winner,
    };
    let shape = route.has_choice().then(|| call.shape(route));
    signature.words.push(mode as u64);
    signature.words.extend(shape);
    let native = native.filter(|_| call.add_key_values(route, &mut signature).is_some());
    if let Some(native) = native
        && let Some(shortcut) = route.shortcut(py, &signature.words)
    {
        let Shortcut { plan, variant, .. } = shortcut.get();
        let plan = plan.get();
        kernel.get().announce(route, plan.config.bind(py), origin)?;
        let launching = Launching {
            route,
            plan,
            invocation,
            place,
        };
        return match variant {
            Some(variant) => {
                launching.run_variant((native, variant.get()), (&call, &signature.leaves), None)
            }
            None => run_hooked(kernel, &launching),
        };
    }
    let words = native.map(|_| (&signature.words[..], classes));
    let site = (located, (mode, shape), Attempt::First);
    slow_path((kernel, route), (invocation, &call), site, words)
}

#[derive(Clone, Copy)]
enum Attempt {
    First,
    /// The driver has refused this call's winner.
    Second,
}

/// Where a call runs, its mode, and its shape if the kernel has a choice.
type CallSite = ((DeviceContext, Option<i32>), (Mode, Option<u64>), Attempt);

/// A config that serves a key and a shape for as long as the key's entry in its table stays.
struct Remembered<'py> {
    config: Bound<'py, PyAny>,
    origin: Origin,
    entry: Option<Bound<'py, PyAny>>,
}

/// `words` are those to keep a shortcut under, and how many of them are the call's classes.
#[inline(never)]
fn slow_path<'py>(
    (kernel, route): (&Bound<'py, Dispatcher>, &Route),
    (invocation, call): (Invocation<'_, 'py>, &BoundCall<'py>),
    ((mut place, other_device), (mode, shape), attempt): CallSite,
    words: Option<(&[u64], usize)>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = kernel.py();
    // What a shortcut to this config would rest on, if there can be one.
    let mut lasting = Some(None);
    let (config, origin, key) = match route.only_config(py)? {
        Some(config) => (config, Origin::Baseline, None),
        None => {
            let key = call.key(py, route, other_device)?;
            let question = (&key, shape, mode as u8).into_pyobject(py)?;
            let (mut config, mut origin) = match remembered(route, (&key, &question), mode)? {
                Some(found) => {
                    lasting = Some(found.entry);
                    (found.config, found.origin)
                }
                None => {
                    let arguments = (&key, question, invocation.args, invocation.keywords()?);
                    let config = kernel.call_method1(intern!(py, "_choose"), arguments)?;
                    (place, lasting) = (locate(kernel, route, None)?.0, None);
                    (config, Origin::Asked)
                }
            };
            if let Some(known) = &route.tables.qualified {
                let (known, call) = ((route, known.bind(py)), (invocation, call, place));
                let served = qualified(kernel, known, call, &key, config.clone())?;
                if !served.is(&config) {
                    (config, origin, lasting) = (served, Origin::Baseline, None);
                }
            }
            (config, origin, Some(key))
        }
    };
    let plan = route.plan(&config)?;
    kernel.get().announce(route, &config, origin)?;
    let launching = Launching {
        route,
        plan: plan.get(),
        invocation,
        place,
    };
    let is_hooked = plan.get().pre_hook.is_some();
    let launched = match is_hooked {
        true => run_hooked(kernel, &launching),
        false => launching.run(call),
    };
    // Only its launch shows that a winner from the store still serves.
    if let Err(error) = &launched
        && matches!((origin, attempt), (Origin::Asked, Attempt::First))
        && kernel
            .call_method1(intern!(py, "_withdraw"), (&key, &config, error.value(py)))?
            .is_truthy()?
    {
        let site = ((place, other_device), (mode, shape), Attempt::Second);
        let second = slow_path((kernel, route), (invocation, call), site, words);
        if second.is_err() {
            kernel.call_method1(intern!(py, "_reinstate"), (&key,))?;
        }
        return second;
    }
    let compiled = launched?;
    let table = match mode {
        Mode::Off => &route.tables.baselines,
        Mode::Tune | Mode::Frozen => &route.tables.winners,
    };
    if let Some((words, classes)) = words
        && let Some(variant) = match is_hooked {
            true => Some(None),
            false => plan.get().variant(py, &words[..classes]).map(Some),
        }
        && let Some(value) = lasting
        && let entry = key.as_ref().map(|key| (key, value.as_ref()))
        && let Some(shortcut) = Shortcut::new(table, entry, plan, variant)
    {
        route.keep_shortcut(words, Bound::new(py, shortcut)?);
    }
    Ok(compiled)
}

#[inline]
fn remembered<'py>(
    route: &Route,
    (key, question): (&Bound<'py, PyTuple>, &Bound<'py, PyTuple>),
    mode: Mode,
) -> PyResult<Option<Remembered<'py>>> {
    let tables = &route.tables;
    let baseline = |config: Bound<'py, PyAny>| Remembered {
        entry: Some(config.clone()),
        config,
        origin: Origin::Baseline,
    };
    if mode == Mode::Off {
        return Ok(look_up(&tables.baselines, key)?.map(baseline));
    }
    let entry = look_up(&tables.winners, key)?;
    if let Some(answer) = tables.served.bind(key.py()).get_item(question)? {
        let (then, config): (Option<Bound<PyAny>>, _) = answer.extract()?;
        if then.as_ref().map(Bound::as_ptr) == entry.as_ref().map(Bound::as_ptr) {
            let origin = entry.as_ref().map_or(Origin::Baseline, |_| Origin::Winner);
            return Ok(Some(Remembered {
                config,
                origin,
                entry,
            }));
        }
    }
    match (mode, entry) {
        (Mode::Frozen, None) => Ok(look_up(&tables.frozen_misses, key)?.map(baseline)),
        _ => Ok(None),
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
    (invocation, call, place): (Invocation<'_, 'py>, &BoundCall<'py>, DeviceContext),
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
        let mut add = |plan: &Bound<LaunchPlan>| {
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

/// Runs the config's hook, and launches.
#[inline(never)]
fn run_hooked<'py>(
    kernel: &Bound<'py, Dispatcher>,
    launching: &Launching<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, invocation) = (kernel.py(), launching.invocation);
    if let Some(hook) = &launching.plan.pre_hook {
        let nargs = invocation.named(launching.route)?;
        let everything = nargs.copy()?;
        everything.update(invocation.keywords()?.as_mapping())?;
        everything.update(launching.plan.values.bind(py).as_mapping())?;
        kernel.get().set_nargs(py, Some(nargs.into_any().unbind()));
        let result = hook.call1(py, (everything,));
        kernel.get().set_nargs(py, None);
        result?;
    }
    // The hook may have changed what the arguments hold, so they are read again.
    let mut call = BoundCall::default();
    call.bind(launching.route, invocation.args, invocation.kwargs);
    launching.run(&call)
}
