//! Where one call's candidates run: the device, the workspace on it, and their protection.

use std::sync::atomic::Ordering::Relaxed;

use tunewright_core::check::Usage;
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Context, Fault};

use crate::builder::Ready;
use crate::protection::{HELPER_MEMORY, Protection};
use crate::workspace::{Workspace, ample_memory};
use crate::{Argument, Description, Kernel, KernelBackend, KernelBuilder, KernelDevice};

/// With less free than this, tuning would take memory that the program is about to need.
const MIN_FREE: u64 = 256 << 20;

/// Behind a program, the copies are held while that allocates. So only this part of the free
/// memory counts.
const BACKGROUND_PART: u64 = 4;

/// The helper comes first, so that it lets go of the arena before the device frees that.
pub(crate) struct Stage<'a, B> {
    pub protection: Protection,
    pub workspace: Workspace,
    pub device: Box<dyn KernelDevice + 'a>,
    pub builder: &'a KernelBuilder<'a, B>,
    /// What any candidate so far may have done to each argument.
    pub touched: Vec<Usage>,
    number: u64,
    is_in_slice: bool,
}

/// Lets the program go on if its slice is over, and while a helper starts.
fn pause(backend: &impl KernelBackend, protection: &mut Protection) {
    if let Some(gate) = backend.gate() {
        gate.outside(|| protection.await_start(&mut || gate.is_cancelled()));
    }
}

impl<'a, B: KernelBackend> Stage<'a, B> {
    pub fn new(
        builder: &'a KernelBuilder<'a, B>,
        arguments: Vec<Argument>,
        baseline: &Description,
    ) -> Result<Self, Fault> {
        let (backend, usages) = (builder.backend, baseline.usages_of(arguments.len()));
        let wanted = ample_memory(&arguments, &usages) + HELPER_MEMORY;
        let gate = backend.gate();
        let mut device = backend.open_device(&arguments, gate.map_or(wanted, |_| 0))?;
        // A fault that is waiting in the stream is the program's, and no candidate's.
        device.synchronize()?;
        let free = device.free_memory()?;
        if free < MIN_FREE {
            return Err(Fault::OutOfMemory);
        }
        let helper = backend.helper().and_then(|helper| match baseline.hidden {
            Some(_) => Err("the kernel uses pointers that are not its arguments".to_owned()),
            None => Ok(helper),
        });
        let mut protection = Protection::new(helper, free);
        let sandboxed = protection.has_helper();
        let free = gate.map_or(free, |_| free / BACKGROUND_PART);
        let mut workspace = Workspace::new(&mut *device, arguments, &usages, free, sandboxed)?;
        if !workspace.is_self_contained() {
            protection.withdraw(match workspace.is_roomy {
                true => "an argument cannot be copied",
                false => "there is no room to copy the arguments",
            });
        }
        // What another stream wrote beside a view would be taken for a candidate's, and undone.
        if workspace.has_views_in_place() {
            device.synchronize_all()?;
        }
        pause(backend, &mut protection);
        if let Some(stream) = device.stream() {
            protection.attach(workspace.arena, &stream);
        }
        workspace.find_blanks(&mut *device, &usages, protection.has_helper())?;
        backend.use_copies(workspace.copies(&*device))?;
        Ok(Self {
            protection,
            workspace,
            device,
            builder,
            touched: usages,
            number: builder.stages.fetch_add(1, Relaxed),
            is_in_slice: false,
        })
    }

    /// Binds `kernel` to the copies.
    pub fn admit<'k>(
        &mut self,
        kernel: &'k Kernel<B>,
        mut description: Description,
    ) -> Result<&'k Ready<B>, Fault> {
        description.usages = description.usages_of(self.touched.len());
        for (touched, usage) in self.touched.iter_mut().zip(&description.usages) {
            *touched = touched.and(*usage);
        }
        let bound = self.builder.backend.bind(&kernel.compiled)?;
        let ready = kernel.set_ready(Ready {
            bound,
            stage: self.number,
            description,
            config: kernel.config.clone(),
            is_trusted: false.into(),
        });
        match ready.stage == self.number {
            true => Ok(ready),
            false => Err(Fault::Broken(
                "a candidate was to run on freed copies".to_owned(),
            )),
        }
    }

    /// One whole run on what the workspace holds: the hooks, `between`, and the kernel to its end.
    /// It fails if the kernel wrote outside its memory.
    pub fn run(
        &mut self,
        kernel: &Ready<B>,
        context: &Context,
        between: impl FnOnce(&mut (dyn KernelDevice + 'a)) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        if self.builder.backend.gate().is_some() {
            context.clear_risk();
        }
        self.in_slice(|stage| stage.run_now(kernel, context, between))
    }

    /// Behind a program, `work` waits for a slice in which the device has nothing else to do.
    /// The program does not go on between the runs within it.
    pub fn in_slice<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let backend = self.builder.backend;
        let Some(gate) = backend.gate().filter(|_| !self.is_in_slice) else {
            return work(self);
        };
        let (mut work, mut result) = (Some(work), None);
        loop {
            pause(backend, &mut self.protection);
            if backend.should_stop() {
                return Err(Fault::Stopped);
            }
            self.device.synchronize()?;
            self.is_in_slice = true;
            backend.alone(&mut || result = work.take().map(|work| work(self)));
            self.is_in_slice = false;
            match result {
                Some(result) => return result,
                None => gate.close(),
            }
        }
    }

    fn run_now(
        &mut self,
        kernel: &Ready<B>,
        context: &Context,
        between: impl FnOnce(&mut (dyn KernelDevice + 'a)) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (backend, usages) = (self.builder.backend, &kernel.description.usages);
        self.workspace.watch(&mut *self.device, usages)?;
        if !self.protection.has_helper() {
            context.note_risk();
        }
        let ran = (backend.before(&kernel.bound))
            .and_then(|()| between(&mut *self.device))
            .and_then(|()| self.launch(kernel, context))
            .and_then(|()| backend.after(&kernel.bound));
        if !matches!(ran, Ok(()) | Err(Fault::Failed(_))) {
            return ran;
        }
        // Also after a failure, so that the next run finds the guards whole.
        match self.workspace.overrun(&mut *self.device, usages)? {
            Some(overrun) => Err(Failure::new(FailureKind::Crash, overrun).into()),
            None => ran,
        }
    }

    fn launch(&mut self, kernel: &Ready<B>, context: &Context) -> Result<(), Fault> {
        let (backend, stream) = (self.builder.backend, self.device.stream());
        let shared = stream.as_ref().map(|s| (self.workspace.arena, s));
        let should_stop = &mut || backend.should_stop();
        if !kernel.is_trusted.load(Relaxed)
            && (self.protection).run(backend.image(&kernel.bound), shared, should_stop, context)?
        {
            return Ok(());
        }
        backend.launch_to_check(&kernel.bound)?;
        self.device.synchronize().inspect_err(|fault| {
            if let Fault::Broken(reason) = fault {
                self.builder.fatal_crash.get_or_init(|| reason.clone());
            }
        })
    }

    /// Leaves the caller's memory as it was.
    pub fn close(mut self) -> Result<(), Fault> {
        self.workspace.put_back(&mut *self.device)?;
        self.device.synchronize()
    }
}
