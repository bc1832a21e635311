//! Runs the baseline and the candidates on each input, and has what they leave checked.

mod baseline;
mod candidate;
mod comparing;
mod dependence;
mod history;
mod observation;
mod probing;
mod verdict;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use observation::Observation;
use tunewright_core::check::{Checker, Usage};
use tunewright_core::numerics::{Numerics, Tolerances};

use crate::{Kernel, KernelBackend, Span};

/// What outputs are held to.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckSettings {
    /// The mode.
    pub numerics: Numerics,
    /// The user's tolerances.
    pub tolerances: Tolerances,
    /// The user has a function that gives the expected outputs.
    pub has_reference: bool,
    /// Kernels call code that cannot be read, and whose atomics may make the baseline vary.
    pub baseline_may_vary: bool,
    /// That code may also keep memory between runs, in which one candidate finds another's answer.
    pub may_keep_memory: bool,
    /// Programs run one at a time and slowly, so few repeats and inputs are worth their time.
    pub is_interpreted: bool,
    /// The candidates are invented, and so get none of the allowances that listed ones do.
    pub is_exploring: bool,
}

impl CheckSettings {
    /// Whether no agreement among candidates can overrule the baseline.
    pub(crate) fn is_baseline_final(&self) -> bool {
        self.has_reference || self.is_exploring
    }
}

/// The baseline's outputs, against which everyone else's are checked.
pub(crate) struct Outputs<B: KernelBackend> {
    pub checker: Checker,
    settings: CheckSettings,
    baseline: Arc<Kernel<B>>,
    /// The candidates that have passed, if they may keep memory.
    pub admitted: Vec<Arc<Kernel<B>>>,
    /// How many runs those have had on nudged inputs.
    nudges: u64,
    usages: Vec<Usage>,
    observations: Vec<Observation>,
    /// Outputs in which the baseline was seen to vary, and was allowed to.
    varying: HashSet<Span>,
    /// The legitimate differences that admitted candidates have shown.
    allowances: BTreeSet<String>,
    /// The most that one of them used of the allowance for the mean error.
    closest_call: f64,
}
