//! The compiler's own choices for a kernel, and how to make them in the text of its TTIR.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::effects::reordering::{Loop, Reordering, Unsafe};
use crate::mlir::{Module, Op, text};

const BYPASSING_POLICY: &str =
    "cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_normal>";

/// Each is an argument of `tl.range`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LoopOption {
    /// How many iterations are in flight.
    NumStages,
    /// How many copies of the body there are.
    LoopUnrollFactor,
    /// The loops inside become part of it, so that the pipeline does not drain between them.
    Flatten,
}

impl LoopOption {
    /// Its name in the source, and in the IR after `tt.`.
    pub fn name(self) -> &'static str {
        match self {
            Self::NumStages => "num_stages",
            Self::LoopUnrollFactor => "loop_unroll_factor",
            Self::Flatten => "flatten",
        }
    }

    /// Whether it is on or off, and not a number.
    pub fn is_flag(self) -> bool {
        self == Self::Flatten
    }

    fn is_legal(self, each: &Loop) -> bool {
        each.may_load_ahead || self == Self::LoopUnrollFactor
    }

    fn has_effect(self, each: &Loop) -> bool {
        let is_outer = holds(each.op, "scf.for");
        each.has_loads
            && match self {
                Self::NumStages | Self::LoopUnrollFactor => !is_outer,
                Self::Flatten => is_outer,
            }
    }
}

/// What can be changed in a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices {
    /// Each with its loop's `file.py:line`. Loops that were inlined from one line count as one.
    pub loops: Vec<(String, LoopOption)>,
    /// The launch option `num_stages` has an effect, and may be raised.
    pub has_stages: bool,
    /// Some load could bypass the L1 cache.
    pub has_cached_loads: bool,
    /// It multiplies matrices.
    pub has_dot: bool,
    /// Its warps hand registers to each other, and so rely on the number that they start with.
    pub is_warp_specialized: bool,
    /// It may load what it stored with no barrier, which is no race only within one warp.
    pub reloads_unsynchronized: bool,
}

/// Reads a kernel's TTIR. `overlaps` is as in [`Edits`].
pub fn choices(ttir: &str, overlaps: &[[usize; 2]]) -> Result<Choices, Unsafe> {
    use LoopOption::{Flatten, LoopUnrollFactor, NumStages};
    let module = Module::parse(ttir).map_err(|_| Unsafe::Unreadable)?;
    let Reordering {
        loops,
        reloads_unsynchronized,
    } = Reordering::of(&module, ttir, overlaps)?;
    let mut by_line: BTreeMap<String, Vec<&Loop>> = BTreeMap::new();
    for each in &loops {
        if let Some(line) = module.source_line(each.op) {
            by_line.entry(line).or_default().push(each);
        }
    }
    let options = [NumStages, LoopUnrollFactor, Flatten];
    let offered = (by_line.iter().cartesian_product(options)).filter(|((_, loops), option)| {
        loops.iter().all(|each| option.is_legal(each))
            && loops.iter().any(|each| option.has_effect(each))
    });
    let staged = Vec::from_iter(loops.iter().filter(|each| is_staged(each)));
    let kernel = module.kernel().map_err(|_| Unsafe::Unreadable)?;
    Ok(Choices {
        loops: Vec::from_iter(offered.map(|((line, _), option)| (line.clone(), option))),
        has_stages: !staged.is_empty() && staged.iter().all(|each| each.may_load_ahead),
        has_cached_loads: !cached_loads(kernel).is_empty(),
        has_dot: holds(kernel, "tt.dot"),
        is_warp_specialized: ttir.contains("tt.warp_specialize"),
        reloads_unsynchronized,
    })
}

/// What to change. It goes by source lines, and so holds for every specialization of a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edits {
    /// The pairs of pointer arguments that share memory, by their place among those.
    pub overlaps: Vec<[usize; 2]>,
    /// A loop's line, an option, and its value.
    pub loops: Vec<(String, LoopOption, i64)>,
    /// Loads of tensors bypass the L1 cache.
    pub bypasses_l1: bool,
    /// The launch option `num_stages` is above the author's.
    pub raises_stages: bool,
}

/// An edit that is not legal for the kernel as it has now been specialized.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IllegalEdit {
    /// No edit is.
    #[error(transparent)]
    Unsafe(#[from] Unsafe),
    /// It would pipeline a loop that reads what it writes.
    #[error("a load would move past a write that may reach the same memory")]
    Reorders,
}

impl Edits {
    /// The edited text. Triton's unrolling pass has to run on it again. A Triton that
    /// `has_cache_policy` writes a load's hints as one attribute.
    pub fn apply(&self, ttir: &str, has_cache_policy: bool) -> Result<String, IllegalEdit> {
        let module = Module::parse(ttir).map_err(|_| Unsafe::Unreadable)?;
        let mut changes = Vec::new();
        for each in Reordering::of(&module, ttir, &self.overlaps)?.loops {
            let line = module.source_line(each.op);
            let wanted = self.loops.iter().filter(|it| Some(&it.0) == line.as_ref());
            let wanted = Vec::from_iter(wanted.map(|&(_, option, value)| (option, value)));
            if wanted.iter().any(|(option, _)| !option.is_legal(&each))
                || (self.raises_stages && is_staged(&each) && !each.may_load_ahead)
            {
                return Err(IllegalEdit::Reorders);
            }
            if !wanted.is_empty() {
                changes.push(with_attributes(ttir, each.op, &wanted).ok_or(Unsafe::Unreadable)?);
            }
        }
        let kernel = module.kernel().map_err(|_| Unsafe::Unreadable)?;
        for load in cached_loads(kernel).iter().filter(|_| self.bypasses_l1) {
            let attributes = load.text.find(" {");
            let operands = attributes.or(load.text.find(" : "));
            let at = offset(ttir, load.text) + operands.ok_or(Unsafe::Unreadable)?;
            changes.push(match (has_cache_policy, attributes) {
                (false, _) => (at..at, " cacheModifier = cg".to_owned()),
                (true, None) => (at..at, format!(" {{{BYPASSING_POLICY}}}")),
                (true, Some(_)) => (at..at + 2, format!(" {{{BYPASSING_POLICY}, ")),
            });
        }
        changes.sort_by_key(|(range, _)| range.start);
        let mut edited = ttir.to_owned();
        for (range, text) in changes.into_iter().rev() {
            edited.replace_range(range, &text);
        }
        Ok(edited)
    }
}

/// Whether the launch option `num_stages` pipelines it.
fn is_staged(each: &Loop) -> bool {
    each.has_loads && (holds(each.op, "tt.dot") || holds(each.op, "tt.descriptor_load"))
}

fn holds(op: &Op, prefix: &str) -> bool {
    let mut found = false;
    op.walk(&mut |inner| found |= inner.name.starts_with(prefix));
    found
}

/// Those with no hint of the author's. `ptxas` would refuse `.cg` beside an eviction policy.
fn cached_loads<'m>(kernel: &'m Op<'m>) -> Vec<&'m Op<'m>> {
    let mut loads = Vec::new();
    kernel.walk(&mut |op| {
        let hints = ["cacheModifier", "evictionPolicy", "cachePolicy"];
        let is_cached = op.name == "tt.load" && !hints.iter().any(|it| op.text.contains(it));
        loads.extend((is_cached && op.types.starts_with("tensor<")).then_some(op));
    });
    loads
}

/// Where `part`, which is a slice of `whole`, begins.
fn offset(whole: &str, part: &str) -> usize {
    part.as_ptr() as usize - whole.as_ptr() as usize
}

/// A loop's attributes stand between its closing brace and its location.
fn with_attributes(
    ttir: &str,
    op: &Op,
    wanted: &[(LoopOption, i64)],
) -> Option<(Range<usize>, String)> {
    let end = ttir[..offset(ttir, op.location)].rfind("loc(")?;
    let line = ttir[..end].rfind('\n')?;
    let start = line + ttir[line..end].find('}')? + 1;
    let own = ttir[start..end].trim();
    let own = own.strip_prefix('{').and_then(|it| it.strip_suffix('}'));
    let name = |option: LoopOption| format!("tt.{}", option.name());
    let stays = |it: &&str| {
        !wanted
            .iter()
            .any(|(option, _)| it.starts_with(&name(*option)))
    };
    let own = own.into_iter().flat_map(|own| text::split(own, ","));
    let added = wanted
        .iter()
        .map(|&(option, value)| match option.is_flag() {
            true => name(option),
            false => format!("{} = {value} : i32", name(option)),
        });
    let mut all = own
        .map(str::trim)
        .filter(stays)
        .map(str::to_owned)
        .chain(added);
    Some((start..end, format!(" {{{}}} ", all.join(", "))))
}
