//! The way of one call: by a shortcut, or else through its key and its config.

use std::cell::{Cell, RefCell};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::argument::Signature;
use super::call::{BoundCall, Invocation};
use super::dispatcher::{Dispatcher, locate, route_of};
use super::launching::{DeviceContext, Launching};
use super::plan::LaunchPlan;
use super::route::Route;
use super::shortcut::Shortcut;
use crate::background::{self, LaunchTimer, Turn};
use crate::cold::{Chosen, ColdCall, KeyState, Origin, Question, TritonCall, look_up, untraced};
use crate::mode::{self, LaunchMode};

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
    let mode = match route.has_choice {
        true => mode::governing(py, route.is_opt_in)?,
        false => LaunchMode::Tune,
    };

    let mut signature = Signature::default();
    place.sign(&mut signature);
    let native = place.native(route, invocation).filter(|native| {
        native.heuristics.is_empty() && call.classify(py, route, None, &mut signature).is_some()
    });
    let classes = signature.words.len();
    let origin = match mode == LaunchMode::Off || !route.has_choice {
        true => Origin::Baseline,
        false => Origin::Memory,
    };
    let shape = route.has_choice.then(|| call.shape(route, invocation.grid));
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
    let (shape, divisors) = (shape.unwrap_or_default(), route.divisors.len());
    let site = (
        located,
        Question {
            mode,
            shape,
            divisors,
        },
        false,
    );
    slow_path((kernel, route), (invocation, &call), site, words)
}

/// Where a call runs, what it asks, and whether the driver has just refused its winner.
type CallSite = ((DeviceContext, Option<i32>), Question, bool);

/// A call of a kernel that has a choice.
struct KeyedCall<'a, 'py> {
    kernel: &'a Bound<'py, Dispatcher>,
    route: &'a Route,
    invocation: Invocation<'a, 'py>,
    key: Bound<'py, PyTuple>,
    state: Bound<'py, KeyState>,
    question: Question,
}

impl<'py> KeyedCall<'_, 'py> {
    /// A `tunewright._triton.cold_call.ColdCall`.
    fn in_python(&self) -> PyResult<Bound<'py, PyAny>> {
        let arguments = (&self.key, self.invocation.args, self.invocation.keywords()?);
        self.kernel.call_method1("_cold_call", arguments)
    }

    /// Does for the task that `chosen` waits for what is due. Says whether it has chosen again.
    fn attend(&self, chosen: &mut Chosen<'py>, timer: &mut Option<LaunchTimer>) -> PyResult<bool> {
        let Some(task) = chosen.task.as_ref().filter(|_| !self.invocation.warmup) else {
            return Ok(false);
        };
        let (py, device) = (self.kernel.py(), || {
            self.in_python()?.call_method0("device")
        });
        let choose = |may_start| {
            self.state.get().take_answer(py, self.question);
            self.cold_call(may_start, |call| call.choose())
        };
        let again = match background::attend(py, task, || untraced(py, device))? {
            Turn::Launch => None,
            Turn::TimeLaunch(started) => {
                *timer = Some(started);
                None
            }
            Turn::Choose => Some(choose(false)?),
            // The slice holds the device, which a thread that holds the kernel may be waiting for.
            Turn::Start(_slice) => untraced(py, || {
                TritonCall(self.in_python()?).if_alone(|| choose(true))
            })?,
        };
        Ok(again.map(|again| *chosen = again).is_some())
    }

    /// Does `work` as a cold call, which is where Triton and the user's code are asked.
    fn cold<T>(&self, work: impl FnOnce(&ColdCall<'_, 'py>) -> PyResult<T>) -> PyResult<T> {
        self.cold_call(false, work)
    }

    fn cold_call<T>(
        &self,
        may_start: bool,
        work: impl FnOnce(&ColdCall<'_, 'py>) -> PyResult<T>,
    ) -> PyResult<T> {
        let (py, route, dispatcher) = (self.kernel.py(), self.route, self.kernel.get());
        let (mode, is_withheld) = mode::for_kernel(py, route.is_opt_in, route.is_live)?;
        untraced(py, || {
            let call = ColdCall {
                triton: TritonCall(self.in_python()?),
                keys: dispatcher.keys.get(),
                key: &self.key,
                state: self.state.get(),
                question: self.question,
                cache: route.cache.bind(py),
                mode: mode.for_engine(),
                is_withheld,
                is_background: mode == LaunchMode::Background,
                may_start,
                is_deferred: Cell::new(false),
                task: RefCell::new(None),
                explores: route.explores,
                origin: Cell::new(Origin::Baseline),
                outdates_shortcuts: Cell::new(false),
            };
            let result = call.triton.alone(|| {
                (call.outdates_shortcuts).set(call.keys.follow(&route.configs.get(py))?);
                work(&call)
            });
            if call.outdates_shortcuts.get() {
                route.drop_shortcuts(py);
            }
            if call.keys.divisors.with(py, |all| all.len()) != route.divisors.len() {
                let _outdated = dispatcher.state.with(py, |state| state.route.take());
            }
            result
        })
    }
}

/// `words` are those to keep a shortcut under, and how many of them are the call's classes.
#[inline(never)]
fn slow_path<'py>(
    (kernel, route): (&Bound<'py, Dispatcher>, &Route),
    (invocation, call): (Invocation<'_, 'py>, &BoundCall<'py>),
    ((mut place, other_device), question, is_retry): CallSite,
    words: Option<(&[u64], usize)>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = kernel.py();
    // What a shortcut to this config would rest on, if there can be one.
    let (mut lasting, mut is_new, mut timer) = (Some(None), false, None);
    let (config, origin, keyed) = match route.only_config(py)? {
        Some(config) => (config, Origin::Baseline, None),
        None => {
            let key = call.key(py, route, other_device)?;
            let state = kernel.get().keys.get().of(&key)?;
            let entry = look_up(route.cache.bind(py), &key)?;
            let answer = state.get().answer(py, question, entry.as_ref());
            let keyed = KeyedCall {
                kernel,
                route,
                invocation,
                key,
                state,
                question,
            };
            is_new = answer.is_none();
            let mut chosen = answer.map_or_else(|| keyed.cold(|call| call.choose()), Ok)?;
            is_new |= keyed.attend(&mut chosen, &mut timer)?;
            if is_new {
                place = locate(kernel, route, None)?.0;
            }
            // A call that waits for a task has to come this way.
            lasting = (!is_new && chosen.task.is_none()).then_some(entry);
            let (mut config, mut origin) = (chosen.config, chosen.origin);
            if let Some(known) = &route.qualified {
                let served = qualified(&keyed, known.bind(py), (call, place), config.clone())?;
                if !served.is(&config) {
                    (config, origin, lasting, is_new) = (served, Origin::Baseline, None, false);
                }
            }
            (config, origin, Some(keyed))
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
    drop(timer);
    // Only its launch shows that a winner from the store still serves.
    if let Err(error) = &launched
        && let Some(keyed) = keyed.as_ref().filter(|_| is_new && !is_retry)
        && keyed.cold(|call| call.withdraw(&config, error))?
    {
        let site = ((place, other_device), question, true);
        let second = slow_path((kernel, route), (invocation, call), site, words);
        if second.is_err() {
            keyed.cold(|call| call.reinstate())?;
        }
        return second;
    }
    let compiled = launched?;
    if let Some((words, classes)) = words
        && let Some(variant) = match is_hooked {
            true => Some(None),
            false => plan.get().variant(py, &words[..classes]).map(Some),
        }
        && let Some(value) = lasting
        && let entry = keyed.as_ref().map(|keyed| (&keyed.key, value.as_ref()))
        && let Some(shortcut) = Shortcut::new(&route.cache, entry, plan, variant)
    {
        route.keep_shortcut(words, Bound::new(py, shortcut)?);
    }
    Ok(compiled)
}

/// In `exact` mode: `winner` if its arithmetic is the baseline's for the classes of this call too,
/// or else the baseline.
#[inline(never)]
fn qualified<'py>(
    keyed: &KeyedCall<'_, 'py>,
    known: &Bound<'py, PyDict>,
    (call, place): (&BoundCall<'py>, DeviceContext),
    winner: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, route, invocation) = (winner.py(), keyed.route, keyed.invocation);
    let mut memo = None;
    if let Some(baseline) = keyed.state.get().baseline.get(py) {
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
            let classes = PyTuple::new(py, &signature.words)?;
            // Plans hash by identity, and a config that is edited gets a new one.
            let question = (&plans[0], &plans[1], classes).into_pyobject(py)?;
            if let Some(keeps) = known.get_item(&question)? {
                return Ok(if keeps.is_truthy()? { winner } else { baseline });
            }
            memo = Some(question);
        }
    }
    let config = keyed.cold(|call| call.qualify(winner.clone()))?;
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
