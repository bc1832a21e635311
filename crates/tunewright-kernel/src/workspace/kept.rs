//! Inputs and workspaces as an earlier call might have had them, which is what a function that
//! keeps memory between calls must not depend on.

use std::cmp::Reverse;

use itertools::Itertools;
use tunewright_core::check::Usage;
use tunewright_core::numerics::Element;
use tunewright_engine::Fault;

use super::{Region, Workspace};
use crate::{KernelDevice, Span};

/// An array that kernels read and do not write.
pub(crate) struct ReadOnly {
    pub name: String,
    pub span: Span,
    /// It is a copy of floats, which may be changed.
    pub is_free: bool,
}

impl Workspace {
    /// The largest come first.
    pub fn read_only(&self, usages: &[Usage]) -> Vec<ReadOnly> {
        let is_read_only = |region: &&Region| {
            let usage = region.group.usage(usages);
            usage.read && !usage.written
        };
        let arrays = (self.regions.iter().filter(is_read_only)).map(|region| ReadOnly {
            name: self.members(region).map(|it| &it.name).join("` or `"),
            span: region.work,
            is_free: self
                .replaceable(region)
                .is_some_and(|it| it.float.is_some()),
        });
        Vec::from_iter(arrays.sorted_by_key(|array| Reverse(array.span.length)))
    }

    /// Moves each row of the caller's floats to the place of the one before, or else each row of
    /// its integers. Unlike random values, those are still in range, and rows still sum to 1.
    pub fn rotate(&self, device: &mut dyn KernelDevice, usages: &[Usage]) -> Result<(), Fault> {
        let read = (self.regions.iter()).filter(|region| region.group.usage(usages).read);
        let arrays = read.filter_map(|region| Some((region, self.replaceable(region)?)));
        let (floats, integers): (Vec<_>, Vec<_>) = arrays.partition(|it| it.1.float.is_some());
        for (region, element) in if floats.is_empty() { integers } else { floats } {
            let axes = self.members(region).flat_map(|member| &member.axes);
            let axes = Vec::from_iter(axes.filter(|(size, _)| *size > 1).unique());
            let Some((given, &&(rows, stride))) =
                (region.original()).zip(axes.iter().max_by_key(|(_, stride)| stride))
            else {
                continue;
            };
            let (bytes, to) = (element.bytes as u64, region.work.address);
            let row = stride * bytes;
            if !(element.float.is_some() || may_rotate(device, given, (element, row))?) {
                continue;
            }
            // With its columns moved alike, a matrix stays symmetric or definite, so a solver ends.
            if axes.len() == 2 && stride == rows && given.length == rows * row {
                for number in 0..rows {
                    let next = Span {
                        address: given.address + (number + 1) % rows * row,
                        length: row,
                    };
                    copy_rotated(device, to + number * row, next, bytes)?;
                }
            } else if (1..given.length).contains(&row) {
                copy_rotated(device, to, given, row)?;
            }
        }
        Ok(())
    }

    /// The numbers of the regions of ignored arguments that may hold an earlier answer.
    pub fn carriable(&self, device: &mut dyn KernelDevice) -> Result<Vec<usize>, Fault> {
        let mut numbers = Vec::new();
        for (number, region) in self.regions.iter().enumerate() {
            numbers.extend(self.may_carry(device, region)?.then_some(number));
        }
        Ok(numbers)
    }

    /// From now on, just the regions with these `numbers` are not reset between runs.
    pub fn carry(&mut self, numbers: &[usize]) {
        for (number, region) in self.regions.iter_mut().enumerate() {
            region.is_carried = numbers.contains(&number);
        }
    }

    fn may_carry(&self, device: &mut dyn KernelDevice, region: &Region) -> Result<bool, Fault> {
        // A kernel may spin for good on a counter that it finds used.
        let is_safe = |it: &Element| it.float.is_some() || device.stream().is_none();
        let mut members = self.members(region);
        let element = (members.clone().next()).map(|member| member.element);
        let is_ignored = region.group.copied && members.all(|member| member.ignored);
        match (element.filter(is_safe), region.original()) {
            // One value throughout is no answer, but what the caller may have to put there.
            (Some(element), Some(given)) if is_ignored && given.length > 0 => {
                Ok(device.only_value(given, &element)?.is_none())
            }
            _ => Ok(false),
        }
    }
}

/// The first `length` bytes go to the end.
fn copy_rotated(
    device: &mut dyn KernelDevice,
    to: u64,
    from: Span,
    length: u64,
) -> Result<(), Fault> {
    let rest = Span {
        address: from.address + length,
        length: from.length - length,
    };
    device.copy(to, rest)?;
    device.copy(to + rest.length, Span { length, ..from })
}

/// Integers may be offsets, which out of order would lead to a fault.
fn may_rotate(
    device: &mut dyn KernelDevice,
    array: Span,
    (element, row): (Element, u64),
) -> Result<bool, Fault> {
    if device.stream().is_some() {
        return Ok(element.bytes == 1 && row > 1);
    }
    let bytes = device.read(array)?;
    let values = (0..bytes.len() / element.bytes).map(|index| element.read(&bytes, index));
    Ok(!values.is_sorted())
}
