//! The memory that candidates run on.

mod inputs;
mod layout;
mod margins;
mod outputs;

pub(crate) use inputs::{Input, Movable};
use layout::{Group, plan};
pub(crate) use layout::{Room, ample_memory};
use margins::Margins;
pub(crate) use outputs::Output;
use tunewright_core::check::Usage;
use tunewright_core::numerics::Element;
use tunewright_engine::Fault;

use crate::{Argument, KernelDevice, Span};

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
}

/// Copies of a call's tensors. Call [`Workspace::put_back`] when done.
#[derive(Debug)]
pub(crate) struct Workspace {
    pub arguments: Vec<Argument>,
    regions: Vec<Region>,
    /// Whether there is room for generated inputs.
    roomy: bool,
    arena: Span,
    margins: Margins,
}

impl Workspace {
    /// Lays out `arguments` for a baseline that uses them as `usages` says.
    pub fn new(
        device: &mut dyn KernelDevice,
        arguments: Vec<Argument>,
        usages: &[Usage],
        room: Room,
    ) -> Result<Self, Fault> {
        let (groups, roomy) = plan(&arguments, usages, room);
        let slot = |group: &Group| {
            u64::from(group.copied) * (group.span.length + 2 * GUARD_BYTES + ALIGNMENT)
        };
        let arena = device.allocate(groups.iter().map(slot).sum())?;
        let mut next = arena.address;
        let mut workspace = Self {
            arguments,
            regions: Vec::new(),
            roomy,
            arena,
            margins: Margins::default(),
        };
        for (number, group) in groups.into_iter().enumerate() {
            let mut work = group.span;
            if group.copied {
                let earliest = next + GUARD_BYTES;
                work.address = earliest + group.span.address.wrapping_sub(earliest) % ALIGNMENT;
                device.copy(work.address, group.span)?;
            }
            next += slot(&group);
            workspace.regions.push(Region {
                group,
                work,
                saved: None,
                guard_digests: [0; 2],
                is_blank: false,
            });
            // Other streams may be writing to the rest of an allocation, and all of it is compared.
            let region = &mut workspace.regions[number];
            let is_whole = |&member: &usize| workspace.arguments[member].span == region.group.span;
            let usage = region.group.usage(usages);
            if roomy
                && region.group.copied
                && usage.written
                && !region.group.members.iter().any(is_whole)
            {
                region.save(device)?;
            }
            workspace.regions[number].guard_digests = workspace.lay_guards(device, number)?;
        }
        Ok(workspace)
    }

    /// The one allocation that holds every copy.
    pub fn arena(&self) -> Span {
        self.arena
    }

    /// Whether kernels touch only the arena, so that another process can run them.
    pub fn is_self_contained(&self) -> bool {
        self.regions.iter().all(|region| region.group.copied)
    }

    /// Whether kernels run on a part of one of the caller's allocations.
    pub fn has_views_in_place(&self) -> bool {
        let in_place = self.regions.iter().filter(|region| !region.group.copied);
        let mut members = in_place.flat_map(|region| &region.group.members);
        members.any(|&member| self.arguments[member].span != self.arguments[member].storage)
    }

    /// Whether there was room for everything that a full check needs.
    pub fn is_roomy(&self) -> bool {
        self.roomy
    }

    /// For each argument that was copied, the copy of its group and its own offset in that.
    pub fn copies(&self) -> Vec<Option<(Span, u64)>> {
        let mut copies = vec![None; self.arguments.len()];
        for region in self.regions.iter().filter(|region| region.group.copied) {
            for &member in &region.group.members {
                let offset = self.arguments[member].span.address - region.group.span.address;
                copies[member] = Some((region.work, offset));
            }
        }
        copies
    }

    /// Gives every region the caller's contents, and saves those that `usages` changes in place.
    pub fn reset(&mut self, device: &mut dyn KernelDevice, usages: &[Usage]) -> Result<(), Fault> {
        for region in &mut self.regions {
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
        let mut saved = self
            .regions
            .iter()
            .filter(|region| !region.group.copied)
            .filter_map(|region| Some((region.work, region.saved?)));
        saved.try_for_each(|(work, saved)| device.copy(work.address, saved))
    }

    /// Comes before runs of a kernel with `usages` that [`Workspace::overrun`] is to judge.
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
            let digests = digests_of(device, region.guards())?;
            if digests != region.guard_digests {
                let side = if digests[1] == region.guard_digests[1] {
                    "before the start"
                } else {
                    "past the end"
                };
                overrun = Some(format!(
                    "it wrote {side} of {}",
                    self.name_of(region, usages)
                ));
                self.lay_guards(device, number)?;
            }
        }
        Ok(overrun)
    }

    /// The arguments in `region` that are written, for a message.
    fn name_of(&self, region: &Region, usages: &[Usage]) -> String {
        let mut members = region.group.members.clone();
        if region.group.usage(usages).written {
            members.retain(|&member| usages[member].written);
        }
        let name = |&member: &usize| format!("`{}`", self.arguments[member].name);
        members.iter().map(name).collect::<Vec<_>>().join(" or ")
    }

    fn lay_guards(&self, device: &mut dyn KernelDevice, number: usize) -> Result<[u64; 2], Fault> {
        let region = &self.regions[number];
        if !region.group.copied {
            return Ok([0; 2]);
        }
        let pattern = GUARD_PATTERNS.start + (number % GUARD_PATTERNS.len()) as u8;
        for guard in region.guards() {
            device.fill(guard, pattern)?;
        }
        digests_of(device, region.guards())
    }
}

fn digests_of(
    device: &mut dyn KernelDevice,
    [before, after]: [Span; 2],
) -> Result<[u64; 2], Fault> {
    let mut digest = |span| device.survey(span, &Element::BYTE, None).map(|f| f.digest);
    Ok([digest(before)?, digest(after)?])
}
