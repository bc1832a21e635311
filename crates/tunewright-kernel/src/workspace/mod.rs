//! The memory that candidates run on.

mod inputs;
mod kept;
mod layout;
mod margins;
mod outputs;

pub(crate) use inputs::{Input, Movable};
use itertools::Itertools;
pub(crate) use kept::ReadOnly;
pub(crate) use layout::ample_memory;
use layout::{Group, plan};
use margins::Margins;
pub(crate) use outputs::Output;
use tunewright_core::check::Usage;
use tunewright_core::numerics::Element;
use tunewright_engine::Fault;

use crate::{Argument, ArgumentCopy, KernelDevice, Span};

/// Wider than the overrun of any one block of a kernel that forgot its mask.
const GUARD_BYTES: u64 = 64 << 10;

/// A copy keeps its address modulo this, so that it is compiled for and cached like the original.
const ALIGNMENT: u64 = 1024;

/// Guards hold small ordinary floats, so that arithmetic on them shows, and differ between
/// regions, so that copying one into another shows too.
const GUARD_PATTERNS: std::ops::Range<u8> = 0x30..0x3f;

/// A group of arguments, and where it is while candidates run.
#[derive(Debug)]
struct Region {
    group: Group,
    /// A copy, or else the caller's own memory.
    work: Span,
    /// The caller's contents, where a kernel or another stream may change them meanwhile.
    saved: Option<Span>,
    guard_digests: [u64; 2],
    /// It is an input of zeros, of a kind whose other values would not be replaced.
    is_blank: bool,
    /// It keeps what the last run left in it.
    is_carried: bool,
}

impl Region {
    /// Where the caller's contents are, if the work memory may not hold them.
    fn original(&self) -> Option<Span> {
        self.saved.or(self.group.copied.then_some(self.group.span))
    }

    fn save(&mut self, device: &mut dyn KernelDevice) -> Result<(), Fault> {
        self.saved = Some(device.keep(self.work)?);
        Ok(())
    }

    fn guards(&self) -> [Span; 2] {
        let length = GUARD_BYTES;
        [self.work.address - length, self.work.end()].map(|address| Span { address, length })
    }

    /// Fills the guards of a copy, which is the `number`th region, and gives their digests.
    fn lay_guards(&self, device: &mut dyn KernelDevice, number: usize) -> Result<[u64; 2], Fault> {
        let pattern = GUARD_PATTERNS.start + (number % GUARD_PATTERNS.len()) as u8;
        for guard in self.guards() {
            device.fill(guard, pattern)?;
        }
        self.digest_guards(device)
    }

    fn digest_guards(&self, device: &mut dyn KernelDevice) -> Result<[u64; 2], Fault> {
        let [before, after] = self.guards();
        let mut digest = |span| device.survey(span, &Element::BYTE, None).map(|f| f.digest);
        Ok([digest(before)?, digest(after)?])
    }
}

/// Copies of a call's tensors. Call [`Workspace::put_back`] when done.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub arguments: Vec<Argument>,
    regions: Vec<Region>,
    /// Whether there is room for all that a full check needs, such as generated inputs.
    pub is_roomy: bool,
    /// The one allocation that holds every copy.
    pub arena: Span,
    margins: Margins,
}

impl Workspace {
    /// Lays out `arguments` for a baseline that uses them as `usages` says.
    pub fn new(
        device: &mut dyn KernelDevice,
        arguments: Vec<Argument>,
        usages: &[Usage],
        free: u64,
        sandboxed: bool,
    ) -> Result<Self, Fault> {
        let (groups, is_roomy) = plan(&arguments, usages, free, sandboxed);
        let slot = |group: &Group| {
            u64::from(group.copied) * (group.span.length + 2 * GUARD_BYTES + ALIGNMENT)
        };
        let arena = device.allocate(groups.iter().map(slot).sum())?;
        let mut next = arena.address;
        let mut regions = Vec::new();
        for (number, group) in groups.into_iter().enumerate() {
            let span = group.span;
            let mut region = Region {
                group,
                work: span,
                saved: None,
                guard_digests: [0; 2],
                is_blank: false,
                is_carried: false,
            };
            if region.group.copied {
                let earliest = next + GUARD_BYTES;
                region.work.address = earliest + span.address.wrapping_sub(earliest) % ALIGNMENT;
                device.copy(region.work.address, span)?;
                // Other streams may be writing to the rest of an allocation, and all of it is compared.
                let is_whole = (region.group.members.iter()).any(|&m| arguments[m].span == span);
                if is_roomy && region.group.usage(usages).written && !is_whole {
                    region.save(device)?;
                }
                region.guard_digests = region.lay_guards(device, number)?;
            }
            next += slot(&region.group);
            regions.push(region);
        }
        Ok(Self {
            arguments,
            regions,
            is_roomy,
            arena,
            margins: Margins::default(),
        })
    }

    /// Whether kernels touch only the arena, so that another process can run them.
    pub fn is_self_contained(&self) -> bool {
        self.regions.iter().all(|region| region.group.copied)
    }

    /// Whether kernels run on a part of one of the caller's allocations.
    pub fn has_views_in_place(&self) -> bool {
        let in_place = self.regions.iter().filter(|region| !region.group.copied);
        let mut members = in_place.flat_map(|region| self.members(region));
        members.any(|member| member.span != member.storage)
    }

    /// For each argument that was copied, the copy of its group and its own offset in that.
    pub fn copies(&self, device: &dyn KernelDevice) -> Vec<Option<ArgumentCopy>> {
        let mut copies = vec![None; self.arguments.len()];
        for region in self.regions.iter().filter(|region| region.group.copied) {
            for &member in &region.group.members {
                copies[member] = Some(ArgumentCopy {
                    span: region.work,
                    offset: self.arguments[member].span.address - region.group.span.address,
                    buffer: device.buffer(region.work),
                });
            }
        }
        copies
    }

    /// Gives every region the caller's contents, and saves those that `usages` changes in place.
    pub fn reset(&mut self, device: &mut dyn KernelDevice, usages: &[Usage]) -> Result<(), Fault> {
        for region in self.regions.iter_mut().filter(|region| !region.is_carried) {
            if let Some(original) = region.original() {
                device.copy(region.work.address, original)?;
            } else if region.group.usage(usages).written {
                region.save(device)?;
            }
        }
        Ok(())
    }

    /// Undoes what earlier runs did to the memory that a kernel with `usages` reads, given that
    /// they wrote as `earlier` says. It is all that a timed run needs.
    pub fn reset_inputs(
        &self,
        device: &mut dyn KernelDevice,
        usages: &[Usage],
        earlier: &[Usage],
    ) -> Result<(), Fault> {
        for region in &self.regions {
            if let Some(original) = region.original()
                && region.group.usage(usages).read
                && region.group.usage(earlier).written
            {
                device.copy(region.work.address, original)?;
            }
        }
        Ok(())
    }

    /// How much memory a timed run goes through, [`Workspace::reset_inputs`] included.
    pub fn timed_bytes(&self, usages: &[Usage]) -> u64 {
        let bytes = |Region { group, work, .. }: &Region| {
            let (usage, members) = (group.usage(usages), group.members.iter());
            let views = members.map(|&member| self.arguments[member].span.length);
            match usage.read && usage.written {
                true => 2 * work.length,
                false => work.length.min(views.sum()),
            }
        };
        self.regions.iter().map(bytes).sum()
    }

    /// Returns the caller's memory to what it held.
    pub fn put_back(&mut self, device: &mut dyn KernelDevice) -> Result<(), Fault> {
        self.margins.mend(device)?;
        let in_place = self.regions.iter().filter(|region| !region.group.copied);
        let mut saved = in_place.filter_map(|region| Some((region.work, region.saved?)));
        saved.try_for_each(|(work, saved)| device.copy(work.address, saved))
    }

    /// Comes before runs of a kernel with `usages` that [`Workspace::overrun`] is to check.
    pub fn watch(&mut self, device: &mut dyn KernelDevice, usages: &[Usage]) -> Result<(), Fault> {
        let groups = self.regions.iter().map(|region| &region.group);
        let margins = margins::around(groups, &self.arguments, usages)?;
        self.margins.watch(device, margins)
    }

    /// Says where a kernel with `usages` wrote outside its memory, and mends the guards.
    pub fn overrun(
        &mut self,
        device: &mut dyn KernelDevice,
        usages: &[Usage],
    ) -> Result<Option<String>, Fault> {
        let mut overrun = self.margins.mend(device)?.map(|margin| {
            let name = &self.arguments[margin.beside].name;
            format!("it wrote outside `{name}`, which cannot be copied")
        });
        for (number, region) in self.regions.iter().enumerate() {
            if !region.group.copied || !region.group.usage(usages).written {
                continue;
            }
            let digests = region.digest_guards(device)?;
            if digests != region.guard_digests {
                let side = if digests[1] == region.guard_digests[1] {
                    "before the start"
                } else {
                    "past the end"
                };
                let name = self.name_of(region, usages);
                overrun = Some(format!("it wrote {side} of {name}"));
                region.lay_guards(device, number)?;
            }
        }
        Ok(overrun)
    }

    /// The arguments in `region` that are written, for a message.
    fn name_of(&self, region: &Region, usages: &[Usage]) -> String {
        let written = region.group.members.iter().filter(|&&m| usages[m].written);
        let name = |&member: &usize| format!("`{}`", self.arguments[member].name);
        written.map(name).join(" or ")
    }
}
