//! Cuts a printed pass list at the vectoriser.

use serde::{Deserialize, Serialize};

use crate::hints::LoopHints;

const VECTORISER: &str = "loop-vectorize<";

/// The passes before the cut leave these analyses cached, and those after it only look them up.
const CACHED_ANALYSES: &str =
    "require<globals-aa>,function(invalidate<aa>),require<profile-summary>";

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct PassList {
    pub before: String,
    /// From the vectoriser on.
    pub after: String,
}

impl PassList {
    /// The groups that are open at the cut are closed before it, and opened again after it.
    pub fn cut(list: &str) -> Option<Self> {
        let (before, after) = list.trim().split_at(list.trim().find(VECTORISER)?);
        let mut open = Vec::new();
        let mut name_start = 0;
        for (at, mark) in before.match_indices(['(', ')', ',']) {
            match mark {
                "(" => open.push(&before[name_start..=at]),
                ")" => drop(open.pop()),
                _ => {}
            }
            name_start = at + 1;
        }
        Some(Self {
            before: before.strip_suffix(',')?.to_owned() + &")".repeat(open.len()),
            after: format!("{CACHED_ANALYSES},{}{after}", open.concat()),
        })
    }

    /// The passes that show best what pragmas for `design` would do. The unroller that comes before
    /// the cut also obeys a count, in LLVM 16 always, and later for some loops.
    pub fn for_analysis(&self, design: &LoopHints) -> String {
        match design.values().any(|hints| hints.unroll > Some(1)) {
            true => format!("function(loop(loop-unroll-full)),{}", self.after),
            false => self.after.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_halves_are_whole_lists() {
        let passes = PassList::cut("a,f(b),f<x;y>(c,loop(d),loop-vectorize<z;>,e),g\n").unwrap();
        assert_eq!(passes.before, "a,f(b),f<x;y>(c,loop(d))");
        assert_eq!(
            passes.after,
            format!("{CACHED_ANALYSES},f<x;y>(loop-vectorize<z;>,e),g")
        );
        assert_eq!(PassList::cut("always-inline,function(verify)"), None);
    }
}
