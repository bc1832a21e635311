//! The rest of an allocation around views that kernels write in place. It stands in for the guard
//! bands of a copy: it is kept just before a candidate's runs, and looked at just after.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use tunewright_core::check::Usage;
use tunewright_core::numerics::{Element, Limits};
use tunewright_engine::Fault;

use super::layout::{Group, SURROUNDINGS};
use crate::{Argument, DeviceArrays, KernelDevice, Span};

/// A stretch of the caller's memory that no argument which is written covers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Margin {
    pub span: Span,
    /// The position of an argument in the same allocation.
    pub beside: usize,
}

#[derive(Debug, Default)]
pub(super) struct Margins {
    /// Most candidates have the same margins.
    buffers: HashMap<Span, Span>,
    /// Each with what it held.
    watched: Vec<(Margin, Span)>,
}

impl Margins {
    /// Keeps what `margins` hold now.
    pub fn watch(
        &mut self,
        device: &mut dyn KernelDevice,
        margins: Vec<Margin>,
    ) -> Result<(), Fault> {
        self.watched.clear();
        for margin in margins {
            let kept = match self.buffers.entry(margin.span) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => *place.insert(device.allocate(margin.span.length)?),
            };
            device.copy(kept.address, margin.span)?;
            self.watched.push((margin, kept));
        }
        Ok(())
    }

    /// Ends the watch, undoes every change since it began, and gives a margin that had one.
    pub fn mend(&mut self, device: &mut dyn KernelDevice) -> Result<Option<Margin>, Fault> {
        let mut changed = None;
        for (margin, kept) in std::mem::take(&mut self.watched) {
            let arrays = DeviceArrays::of(margin.span, kept.address);
            let found = device.compare(arrays, &Element::BYTE, &Limits::default())?;
            if found.differing > 0 {
                device.copy(margin.span.address, kept)?;
                changed = Some(margin);
            }
        }
        Ok(changed)
    }
}

/// The margins of a kernel with `usages`. It may not run if one is too large to keep.
pub(super) fn around<'a>(
    groups: impl Iterator<Item = &'a Group>,
    arguments: &[Argument],
    usages: &[Usage],
) -> Result<Vec<Margin>, Fault> {
    let in_place = |group: &&Group| !group.copied && group.usage(usages).written;
    // Groups come in the order of their addresses.
    let groups: Vec<&Group> = groups.filter(in_place).collect();
    let mut margins = Vec::new();
    let mut covered = 0;
    for &beside in groups.iter().flat_map(|group| &group.members) {
        let argument = &arguments[beside];
        let (start, end) = (argument.storage.address, argument.storage.end());
        if !usages[beside].written || end <= covered {
            continue;
        }
        let mut next = start.max(covered);
        let mut gaps = Vec::new();
        let last = Span {
            address: end,
            length: 0,
        };
        for taken in groups.iter().map(|group| group.span).chain([last]) {
            let (address, length) = (next, taken.address.min(end).saturating_sub(next));
            gaps.extend((length > 0).then_some(Span { address, length }));
            next = next.max(taken.end());
        }
        if gaps.iter().map(|gap| gap.length).sum::<u64>() > argument.span.length + SURROUNDINGS {
            return Err(Fault::Broken(format!(
                "`{}` cannot be copied, and lies in an allocation too large to protect",
                argument.name
            )));
        }
        margins.extend(gaps.into_iter().map(|span| Margin { span, beside }));
        covered = end;
    }
    Ok(margins)
}
