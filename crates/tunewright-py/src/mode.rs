//! Which mode governs a launch: that of its forward pass, of its thread, or of the environment.

use std::cell::Cell;
use std::str::FromStr;
use std::sync::OnceLock;

use pyo3::prelude::*;
use tunewright_engine::{Mode, UnknownMode};

use crate::cell::GilCell;
use crate::error::value_error;

/// The engine's modes, and the one that only a kernel's later calls make possible.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchMode {
    Tune,
    Background,
    Frozen,
    Off,
}

impl LaunchMode {
    pub fn for_engine(self) -> Mode {
        match self {
            Self::Tune | Self::Background => Mode::Tune,
            Self::Frozen => Mode::Frozen,
            Self::Off => Mode::Off,
        }
    }
}

impl FromStr for LaunchMode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        Ok(match text.parse()? {
            Mode::Tune if text.eq_ignore_ascii_case("background") => Self::Background,
            Mode::Tune => Self::Tune,
            Mode::Frozen => Self::Frozen,
            Mode::Off => Self::Off,
        })
    }
}

/// The environment's mode, as last read by a call that was not warm.
static DEFAULT: GilCell<Option<LaunchMode>> = GilCell::new(None);

/// Set when `tunewright.mode` is first used, so that other programs never pay for asking it.
static FORWARD_MODE: OnceLock<Py<PyAny>> = OnceLock::new();

thread_local! {
    static CHOSEN: Cell<Option<LaunchMode>> = const { Cell::new(None) };
}

fn name(mode: LaunchMode) -> String {
    format!("{mode:?}").to_lowercase()
}

/// The mode that a `tunewright.mode` block set for this launch, if one did.
#[inline]
fn chosen(py: Python) -> PyResult<Option<LaunchMode>> {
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
pub fn governing(py: Python, is_opt_in: bool) -> PyResult<LaunchMode> {
    let named = chosen(py)?.or_else(|| DEFAULT.with(py, |mode| *mode));
    Ok(named.unwrap_or(if is_opt_in {
        LaunchMode::Off
    } else {
        LaunchMode::Tune
    }))
}

/// The mode in force, and whether a `tunewright.mode` block set it. It reads the environment afresh.
pub fn afresh(py: Python, is_opt_in: bool) -> PyResult<(LaunchMode, bool)> {
    let named = Mode::named_by_env().map_err(value_error)?;
    DEFAULT.with(py, |mode| *mode = named);
    Ok((governing(py, is_opt_in)?, chosen(py)?.is_some()))
}

/// The mode that a kernel gets, and whether tuning is withheld from it. One that is not `is_live`
/// is tuned only in a `tunewright.mode("tune")` block.
pub fn for_kernel(py: Python, is_opt_in: bool, is_live: bool) -> PyResult<(LaunchMode, bool)> {
    Ok(match afresh(py, is_opt_in)? {
        (LaunchMode::Tune, false) | (LaunchMode::Background, _) if !is_live => {
            (LaunchMode::Frozen, true)
        }
        (mode, _) => (mode, false),
    })
}

/// The name of the mode in force.
#[pyfunction]
pub fn current_mode(py: Python) -> PyResult<String> {
    Ok(name(afresh(py, false)?.0))
}

/// Sets this thread's mode, or unsets it, and gives the one before.
#[pyfunction]
pub fn swap_mode(name: Option<&str>) -> PyResult<Option<String>> {
    let mode = name.map(str::parse).transpose().map_err(value_error)?;
    Ok(CHOSEN.replace(mode).map(self::name))
}

/// `forward_mode()` must give `None` outside a backward pass. Inside one it gives the mode that a
/// block set for the forward pass, or an empty string.
#[pyfunction]
pub fn follow_autograd(forward_mode: Py<PyAny>) {
    FORWARD_MODE.get_or_init(|| forward_mode);
}
