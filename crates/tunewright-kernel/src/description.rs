//! What a compiled kernel does with the call's tensors, and in what order it adds.

use tunewright_core::check::Usage;
use tunewright_ir::{Compiled, Order, effects, order};

/// What is known of one compiled kernel.
#[derive(Clone, Debug)]
pub struct Description {
    /// For each of the call's tensors.
    pub usages: Vec<Usage>,
    /// It may reach memory that is not one of them, and then uses that so.
    pub hidden: Option<Usage>,
    /// Some of its code could not be read.
    pub is_opaque: bool,
    /// How many programs it starts along each axis.
    pub grid: Option<[u64; 3]>,
    /// What `exact` mode reads its order of arithmetic from. With none, the same bytes suffice.
    pub code: Option<Code>,
}

impl Description {
    /// A kernel that reaches no memory but its tensors.
    pub fn of_usages(usages: Vec<Usage>) -> Self {
        Self {
            usages,
            hidden: None,
            is_opaque: false,
            grid: None,
            code: None,
        }
    }

    /// Reads the TTIR or TTGIR of a Triton kernel, for a call with so many `tensors`. `owners` has,
    /// for each pointer that the kernel takes, the tensor that it is, if it is one.
    pub fn of_ir(ir: &str, owners: &[Option<usize>], tensors: usize) -> Self {
        let unknown = Self {
            hidden: Some(Usage::UNKNOWN),
            is_opaque: true,
            ..Self::of_usages(vec![Usage::UNKNOWN; tensors])
        };
        let Ok(effects) = effects(ir) else {
            return unknown;
        };
        let pointers: Vec<Usage> = effects.arguments.into_iter().flatten().collect();
        if pointers.len() != owners.len() {
            return unknown;
        }
        let mut usages = vec![Usage::default(); tensors];
        let mut hidden = effects.indirect.then_some(effects.hidden);
        for (usage, owner) in pointers.into_iter().zip(owners) {
            match owner.and_then(|owner| usages.get_mut(owner)) {
                Some(known) => *known = known.and(usage),
                None if usage.read || usage.written => {
                    hidden = Some(hidden.unwrap_or_default().and(usage));
                }
                None => {}
            }
        }
        // A pointer from elsewhere may lead into any of the tensors too.
        let hidden = hidden.map(|hidden| hidden.and(Usage::UNKNOWN));
        for usage in &mut usages {
            *usage = usage.and(hidden.unwrap_or_default());
        }
        Self {
            hidden,
            is_opaque: effects.opaque,
            ..Self::of_usages(usages)
        }
    }

    /// The use of each of `count` arguments, of which the last may be memory behind pointers.
    pub(crate) fn usages_of(&self, count: usize) -> Vec<Usage> {
        let mut usages = self.usages.clone();
        usages.resize(count, self.hidden.unwrap_or(Usage::UNKNOWN));
        usages
    }
}

/// The texts that a compiled Triton kernel carries. Those that it lacks are empty.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Code {
    /// Triton's first IR.
    pub ttir: String,
    /// The same with layouts.
    pub ttgir: String,
    /// The PTX.
    pub ptx: String,
    /// Whether products may be fused into sums.
    pub fp_fusion: bool,
    /// The run-time arguments that follow from the config, which the IR does not show.
    pub passed: String,
    /// The config's values that reach the grid function, if those are known.
    pub for_grid: Option<String>,
    /// Triton's own name for this very binary.
    pub hash: String,
}

impl Code {
    fn order(&self) -> Result<Order, String> {
        if self.ptx.is_empty() {
            return Err(
                "the order of arithmetic can be read only from kernels compiled for NVIDIA GPUs"
                    .to_owned(),
            );
        }
        let compiled = Compiled {
            ttir: &self.ttir,
            ttgir: &self.ttgir,
            ptx: &self.ptx,
            fp_fusion: self.fp_fusion,
        };
        order(&compiled).map_err(|error| error.to_string())
    }

    /// Why this kernel's arithmetic may not be the baseline's, if it may not.
    pub fn departure_from(&self, baseline: &Self) -> Option<String> {
        if self.passed != baseline.passed {
            return Some(format!(
                "its run-time arguments ({}) may not be the baseline's",
                self.passed
            ));
        }
        let is_same_grid = self.for_grid.is_some() && self.for_grid == baseline.for_grid;
        let baseline = baseline
            .order()
            .map_err(|reason| format!("in the baseline, {reason}"));
        let keeps = match is_same_grid {
            true => Order::keeps_on_same_grid,
            false => Order::keeps,
        };
        baseline
            .and_then(|baseline| keeps(&self.order()?, &baseline))
            .err()
    }
}
