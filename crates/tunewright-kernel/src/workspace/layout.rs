//! Groups arguments that share memory, and decides which groups there is room to copy.

use tunewright_core::check::Usage;

use crate::{Argument, Span};

/// A view's whole allocation is taken with it if that adds no more than the view's own size
/// plus this.
pub(super) const SURROUNDINGS: u64 = 256 << 20;

/// The inputs that most kernels are checked on: the caller's, and two generated ones.
const USUAL_INPUTS: u64 = 3;

/// Memory that arguments cover, so that those that alias each other go on doing so in a copy.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub span: Span,
    /// Positions in the list of arguments.
    pub members: Vec<usize>,
    pub copied: bool,
}

impl Group {
    pub fn usage(&self, usages: &[Usage]) -> Usage {
        let members = self.members.iter().map(|&member| usages[member]);
        members.fold(Usage::default(), Usage::and)
    }
}

/// For each input the baseline's output is kept, and what it began as if it is updated in place.
fn need(groups: &[Group], usages: &[Usage]) -> u64 {
    let bytes = |group: &Group| {
        let usage = group.usage(usages);
        let kept = u64::from(usage.written) + u64::from(usage.written && usage.read);
        group.span.length * (1 + USUAL_INPUTS * kept)
    };
    groups.iter().map(bytes).sum()
}

/// The free memory with which nothing is left out of a check.
pub(crate) fn ample_memory(arguments: &[Argument], usages: &[Usage]) -> u64 {
    2 * need(&grouped(arguments, SURROUNDINGS, true), usages)
}

/// The groups, and whether `free` bytes were room for all that a full check needs. If `sandboxed`,
/// first runs happen in a helper process, where reaching outside a copy is harmless.
pub(super) fn plan(
    arguments: &[Argument],
    usages: &[Usage],
    free: u64,
    sandboxed: bool,
) -> (Vec<Group>, bool) {
    // Half of what is free stays so, for measuring sensitivity and for the rest of the program.
    for surroundings in [SURROUNDINGS, 0] {
        let groups = grouped(arguments, surroundings, sandboxed);
        if need(&groups, usages) <= free / 2 {
            return (groups, true);
        }
    }
    let mut groups = grouped(arguments, 0, false);
    for group in &mut groups {
        group.copied &= group.usage(usages).written;
    }
    (groups, false)
}

fn grouped(arguments: &[Argument], surroundings: u64, sandboxed: bool) -> Vec<Group> {
    let alone = |(position, argument): (usize, &Argument)| {
        let whole = argument.storage.length <= 2 * argument.span.length + surroundings;
        Group {
            span: if whole && argument.movable {
                argument.storage
            } else {
                argument.span
            },
            members: vec![position],
            copied: argument.movable && (whole || sandboxed),
        }
    };
    let mut singles: Vec<Group> = arguments.iter().enumerate().map(alone).collect();
    singles.retain(|group| group.span.length > 0);
    singles.sort_by_key(|group| group.span.address);

    let mut groups: Vec<Group> = Vec::new();
    for single in singles {
        match groups.last_mut() {
            Some(last) if single.span.address < last.span.end() => {
                last.span.length = last.span.end().max(single.span.end()) - last.span.address;
                last.members.extend(single.members);
                last.copied &= single.copied;
            }
            _ => groups.push(single),
        }
    }
    groups
}
