//! Which multiplications were fused into additions.
//!
//! LLVM fuses a product only if it lies in the same thread and block as the addition, and of two
//! products it fuses one. Layouts, vectorisation and unrolling all sway that, so it is read from
//! the PTX: for each addition in the source, the forms that it takes.

use std::collections::{BTreeMap, BTreeSet};

use super::forms::{Addition, Form, Forms};
use crate::Unreadable;

#[derive(Debug, Clone)]
pub struct Fusion {
    enabled: bool,
    /// By source position, with counts in lowest terms. Those that are always separate are left out.
    additions: BTreeMap<u64, Addition>,
    /// The target, and the opcodes that approximate.
    modes: BTreeSet<String>,
    /// Set if a product is fused into an exchange between lanes, which then round differently.
    lane_layouts: Option<u64>,
}

impl Fusion {
    pub fn read(ptx: &str, fp_fusion: bool, warp_reductions: u64) -> Result<Self, Unreadable> {
        let target = ptx.lines().find(|line| line.starts_with(".target"));
        let target = target.ok_or_else(|| Unreadable::new("the PTX names no target"))?;
        let forms = Forms::read(ptx, fp_fusion);
        let mut additions = forms.additions;
        additions.retain(|_, addition| addition.forms.keys().any(|form| *form != Form::Separate));
        if additions.contains_key(&0) {
            return Err(Unreadable::new(
                "the kernel was compiled without line information",
            ));
        }
        for addition in additions.values_mut() {
            let counts = &mut addition.forms;
            let divisor = counts.values().copied().fold(0, num_integer::gcd);
            counts.values_mut().for_each(|count| *count /= divisor);
        }
        let modes = forms
            .approximations
            .into_iter()
            .chain([target])
            .map(|mode| mode.replace("x2", ""));
        let lane_layouts = forms.lanes_differ.then_some(warp_reductions);
        Ok(Self {
            enabled: fp_fusion,
            additions,
            modes: modes.collect(),
            lane_layouts,
        })
    }

    pub fn compare(&self, baseline: &Self) -> Result<(), String> {
        // Without fusion every `fma` is one that the source asks for, and the TTIR shows those.
        let additions = self.additions.iter().chain(&baseline.additions);
        for (position, addition) in additions.filter(|_| self.enabled || baseline.enabled) {
            let [ours, theirs] =
                [self, baseline].map(|f| f.additions.get(position).map(|a| &a.forms));
            if ours != theirs {
                let line = addition
                    .shown
                    .rsplit_once(':')
                    .map_or("", |(line, _column)| line);
                return Err(format!(
                    "the addition at {line} fuses other multiplications than the baseline's"
                ));
            }
        }
        if let Some(mode) = self.modes.symmetric_difference(&baseline.modes).next() {
            return Err(format!(
                "only one of this config and the baseline has `{mode}` in its PTX"
            ));
        }
        if self.lane_layouts != baseline.lane_layouts {
            return Err("the lanes of a reduction round differently, and its layout differs from the baseline's".to_owned());
        }
        Ok(())
    }
}
