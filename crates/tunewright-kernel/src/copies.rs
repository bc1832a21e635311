//! Finds out which arguments a kernel writes, where its code cannot be read: it runs on copies.

use tunewright_core::check::Usage;
use tunewright_core::numerics::{Element, Nudge, Pattern};
use tunewright_engine::Fault;

use crate::workspace::Workspace;
use crate::{Argument, ArgumentCopy, KernelDevice, Span, Values};

/// Copies of a call's arguments between guard bands, apart from those of the bench.
pub struct Copies {
    workspace: Workspace,
    device: Box<dyn KernelDevice + Send>,
    /// Where each argument's copy lies.
    spans: Vec<Span>,
    /// Of the caller's contents.
    given: Vec<u64>,
    /// Of what the copies held before the run.
    loaded: Vec<u64>,
}

impl Copies {
    /// Fails unless there is room for all of `arguments`, of which none may be empty.
    pub fn new(
        mut device: Box<dyn KernelDevice + Send>,
        arguments: Vec<Argument>,
    ) -> Result<Self, Fault> {
        let (unused, free) = (
            vec![Usage::default(); arguments.len()],
            device.free_memory()?,
        );
        let workspace = Workspace::new(&mut *device, arguments, &unused, free, false)?;
        let place = |(copy, argument): (Option<ArgumentCopy>, &Argument)| {
            copy.map(|copy| argument.span.at(copy.span.address + copy.offset))
        };
        let copies = workspace.copies(&*device).into_iter();
        let spans: Option<_> = copies.zip(&workspace.arguments).map(place).collect();
        let mut copies = Self {
            spans: spans.ok_or(Fault::OutOfMemory)?,
            workspace,
            device,
            given: Vec::new(),
            loaded: Vec::new(),
        };
        copies.given = copies.digests()?;
        Ok(copies)
    }

    /// What it was made for.
    pub fn arguments(&self) -> &[Argument] {
        &self.workspace.arguments
    }

    /// One for each argument.
    pub fn copies(&self) -> Vec<Option<ArgumentCopy>> {
        self.workspace.copies(&*self.device)
    }

    /// The positions of the arguments whose copies hold `address`.
    pub fn at(&self, address: u64) -> impl Iterator<Item = usize> {
        let byte = Span { address, length: 1 };
        (0..self.spans.len()).filter(move |&place| self.spans[place].holds(byte))
    }

    /// The device that they are on.
    pub fn device(&mut self) -> &mut dyn KernelDevice {
        &mut *self.device
    }

    /// Whether the floats of the argument at `place` are all equal, as zeros of both signs are.
    pub fn is_uniform(&mut self, place: usize) -> Result<bool, Fault> {
        let Argument { span, element, .. } = self.workspace.arguments[place];
        let device = self.device();
        Ok(device.is_zeros(span, &element)? || device.only_value(span, &element)?.is_some())
    }

    /// Gives the copies the caller's contents.
    pub fn load(&mut self) -> Result<(), Fault> {
        let unused = vec![Usage::default(); self.spans.len()];
        self.loaded.clone_from(&self.given);
        self.workspace.reset(&mut *self.device, &unused)
    }

    /// The same with every float a little changed, and random ones in the arguments that take
    /// other `values`. That shows the writes to an array which held the right answer already.
    pub fn load_changed(&mut self, values: &[Values]) -> Result<(), Fault> {
        self.load()?;
        let nudge = Pattern::Nudged(Nudge {
            units: 1,
            moves_zeros: false,
            // On a GPU, an assert that a probability is at most 1 would end the program.
            keeps_whole: self.device.stream().is_some(),
        });
        for (place, argument) in self.workspace.arguments.iter().enumerate() {
            if argument.element.float.is_some() {
                let pattern = match values[place] {
                    Values::Given => nudge,
                    Values::Fractions => {
                        self.device.fill(self.spans[place], 0)?;
                        Pattern::Perturbed
                    }
                    Values::Any => Pattern::Random,
                };
                let how = (pattern, place as u64);
                (self.device).generate(self.spans[place], &argument.element, how)?;
            }
        }
        self.loaded = self.digests()?;
        Ok(())
    }

    /// For each argument, whether its copy has changed since it was loaded.
    pub fn written(&mut self) -> Result<Vec<bool>, Fault> {
        let now = self.digests()?;
        Ok(now.iter().zip(&self.loaded).map(|(a, b)| a != b).collect())
    }

    /// Says where something was written beside a copy, and mends the guards.
    pub fn overrun(&mut self) -> Result<Option<String>, Fault> {
        let any = vec![Usage::UNKNOWN; self.spans.len()];
        self.workspace.overrun(&mut *self.device, &any)
    }

    /// Of what each copy holds now.
    pub fn digests(&mut self) -> Result<Vec<u64>, Fault> {
        let spans = self.spans.clone().into_iter();
        spans.map(|span| self.digest(span)).collect()
    }

    /// Of any memory of its device's.
    pub fn digest(&mut self, span: Span) -> Result<u64, Fault> {
        // The fewer the elements, the sooner it is done.
        let wide = ["uint64", "uint32", "uint16"].into_iter();
        let fits = |it: &Element| (span.address | span.length).is_multiple_of(it.bytes as u64);
        let element = wide.filter_map(Element::named).find(fits);
        Ok((self
            .device()
            .survey(span, &element.unwrap_or(Element::BYTE), None)?)
        .digest)
    }
}
