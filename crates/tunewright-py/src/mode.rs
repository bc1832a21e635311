//! Which mode governs a launch: that of its forward pass, of its thread, or of the environment.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyo3::prelude::*;
use tunewright_engine::Mode;

use crate::error::value_error;

const MODES: [(Mode, &str); 3] = [
    (Mode::Tune, "tune"),
    (Mode::Frozen, "frozen"),
    (Mode::Off, "off"),
];

/// The environment's mode as a position in [`MODES`], as last read by a call that was not warm.
static DEFAULT: AtomicUsize = AtomicUsize::new(UNSET);
const UNSET: usize = MODES.len();

/// Set when `tunewright.mode` is first used, so that other programs never pay for asking it.
static FORWARD_MODE: OnceLock<Py<PyAny>> = OnceLock::new();

thread_local! {
    static CHOSEN: Cell<Option<Mode>> = const { Cell::new(None) };
}

fn position(mode: Mode) -> usize {
    MODES
        .iter()
        .position(|(known, _)| *known == mode)
        .unwrap_or(0)
}

/// The mode that a `tunewright.mode` block set for this launch, if one did.
#[inline]
fn chosen(py: Python) -> PyResult<Option<Mode>> {
    let Some(forward_mode) = FORWARD_MODE.get() else {
        return Ok(None);
    };
    let answer = forward_mode.bind(py).call0()?;
    if answer.is_none() {
        return Ok(CHOSEN.get());
    }
    Ok(answer.extract::<&str>()?.parse().ok())
}

/// With no mode set, a kernel is tuned unless that is opt-in.
#[inline]
fn default(is_opt_in: bool) -> Mode {
    match MODES.get(DEFAULT.load(Relaxed)) {
        Some((mode, _)) => *mode,
        None if is_opt_in => Mode::Off,
        None => Mode::Tune,
    }
}

#[inline]
pub fn governing(py: Python, is_opt_in: bool) -> PyResult<Mode> {
    Ok(chosen(py)?.unwrap_or_else(|| default(is_opt_in)))
}

/// The mode in force, and whether a `tunewright.mode` block set it. It reads the environment afresh.
pub fn afresh(py: Python, is_opt_in: bool) -> PyResult<(Mode, bool)> {
    let named = Mode::named_by_env().map_err(value_error)?;
    DEFAULT.store(named.map_or(UNSET, position), Relaxed);
    let chosen = chosen(py)?;
    Ok((
        chosen.unwrap_or_else(|| default(is_opt_in)),
        chosen.is_some(),
    ))
}

/// The name of the mode in force.
#[pyfunction]
pub fn current_mode(py: Python) -> PyResult<&'static str> {
    Ok(MODES[position(afresh(py, false)?.0)].1)
}

/// Sets this thread's mode, or unsets it, and gives the one before.
#[pyfunction]
pub fn swap_mode(name: Option<&str>) -> PyResult<Option<&'static str>> {
    let mode = name.map(str::parse).transpose().map_err(value_error)?;
    Ok(CHOSEN.replace(mode).map(|before| MODES[position(before)].1))
}

/// `forward_mode()` must give `None` outside a backward pass. Inside one it gives the mode that a
/// block set for the forward pass, or an empty string.
#[pyfunction]
pub fn follow_autograd(forward_mode: Py<PyAny>) {
    FORWARD_MODE.get_or_init(|| forward_mode);
}
