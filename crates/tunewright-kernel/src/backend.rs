//! What a front end supplies for one call of a kernel.

use std::ffi::OsString;
use std::sync::Arc;

use tunewright_core::check::Layout;
use tunewright_core::numerics::Element;
use tunewright_cuda::sandbox::Image;
use tunewright_cuda::{Buffer, Launch, Replay};
use tunewright_engine::{Candidate, Context, Facts, Fault};

use crate::{Description, Gate, KernelDevice, Span};

/// A tensor that a kernel is given.
#[derive(Clone, Debug)]
pub struct Argument {
    /// What messages call it.
    pub name: String,
    /// The parameter that settings name it by, if there is one.
    pub parameter: Option<String>,
    /// From its first element to the end of its last.
    pub span: Span,
    /// The allocation that it is a view of. Kernels do reach outside their views.
    pub storage: Span,
    /// The type of its elements.
    pub element: Element,
    /// The size and the stride of each axis.
    pub axes: Vec<(u64, u64)>,
    /// Whether the kernel can be given a copy in its place.
    pub movable: bool,
    /// Its contents are not compared.
    pub ignored: bool,
    /// The kernel relies on the caller's zeros in it.
    pub zeroed: bool,
    /// It is a digest of the other outputs' shapes and types, and no result of its own.
    pub is_digest: bool,
    /// What it may hold when candidates are checked.
    pub values: Values,
}

/// What an argument may be given in place of the caller's contents, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Values {
    /// Nothing: random values would make no sense in it.
    Given,
    /// Floats between 0 and 1, which pass a library's assert that they are probabilities.
    Fractions,
    /// Whatever its use allows.
    Any,
}

impl Argument {
    /// Where its elements lie in an array of their type that starts at `address`.
    pub(crate) fn layout(&self, address: u64) -> Layout {
        Layout {
            offset: (self.span.address - address) / self.element.bytes as u64,
            axes: self.axes.clone(),
        }
    }
}

/// Where an argument's copy lies.
#[derive(Clone, Debug)]
pub struct ArgumentCopy {
    /// The copy of all the memory that it shares with other arguments.
    pub span: Span,
    /// The bytes from the start of that to its own first element.
    pub offset: u64,
    /// What keeps it alive, on a CUDA device.
    pub buffer: Option<Arc<Buffer>>,
}

/// How to start a helper process for a GPU.
#[derive(Clone, Debug)]
pub struct HelperCommand {
    /// Starts a process that calls [`tunewright_cuda::sandbox::serve`].
    pub command: Vec<OsString>,
    /// The GPU's UUID.
    pub uuid: String,
}

/// Compiles, describes and launches the candidates for one call.
///
/// Only [`KernelBackend::compile`] is called from other threads. A fault that the candidate is to
/// blame for is [`Fault::Failed`].
pub trait KernelBackend: Sync {
    /// A candidate that has been compiled.
    type Compiled: Send + Sync;
    /// One that is bound to the copies of the arguments.
    type Bound: Send + Sync;

    /// Compiles `candidate` for the call.
    fn compile(
        &self,
        candidate: &Candidate,
        context: &Context,
    ) -> (Result<Self::Compiled, Fault>, Facts);

    /// Comes before [`KernelBackend::describe`], for a back end that learns by running a candidate.
    /// If it `is_baseline`, the others will be held to it.
    fn prepare(
        &self,
        _compiled: &Self::Compiled,
        _is_baseline: bool,
        _context: &Context,
    ) -> Result<(), Fault> {
        Ok(())
    }

    /// See [`Builder::first_ready`](tunewright_engine::Builder::first_ready).
    fn first_ready(&self, _untried: &[Candidate], _context: &Context) -> usize {
        0
    }

    /// Puts it on the device, and says what it does with the arguments.
    fn describe(&self, compiled: &Self::Compiled) -> Result<Description, Fault>;

    /// The call's tensors, and after them any other memory that `baseline` may reach.
    fn arguments(&self, baseline: &Description) -> Result<Vec<Argument>, Fault>;

    /// The device that holds `arguments`. If it has less than `wanted` bytes free, what an
    /// allocator holds unused is given back to it first.
    fn open_device(
        &self,
        arguments: &[Argument],
        wanted: u64,
    ) -> Result<Box<dyn KernelDevice + '_>, Fault>;

    /// From now on kernels are bound to these copies, one for each argument that has one.
    fn use_copies(&self, copies: Vec<Option<ArgumentCopy>>) -> Result<(), Fault>;

    /// Makes it ready to launch.
    fn bind(&self, compiled: &Self::Compiled) -> Result<Self::Bound, Fault>;

    /// Queues one launch in this process.
    fn launch(&self, bound: &Self::Bound) -> Result<(), Fault>;

    /// The same for a launch that is not timed, and whose outputs are compared.
    fn launch_to_check(&self, bound: &Self::Bound) -> Result<(), Fault> {
        self.launch(bound)
    }

    /// Whether [`KernelBackend::before`] does anything.
    fn has_hook_before(&self, _bound: &Self::Bound) -> bool {
        false
    }

    /// Runs the user's code that comes before each launch.
    fn before(&self, _bound: &Self::Bound) -> Result<(), Fault> {
        Ok(())
    }

    /// Runs that which comes after.
    fn after(&self, _bound: &Self::Bound) -> Result<(), Fault> {
        Ok(())
    }

    /// The same after a timed launch, whose outputs are not looked at.
    fn after_sample(&self, bound: &Self::Bound) -> Result<(), Fault> {
        self.after(bound)
    }

    /// The milliseconds of one run, for [`Method::ByBackend`](crate::Method::ByBackend).
    fn time(&self, _compiled: &Self::Compiled) -> Result<f64, Fault> {
        Err(Fault::Broken("the back end has no timer".to_owned()))
    }

    /// How to start a helper process, or why there can be none.
    fn helper(&self) -> Result<HelperCommand, String> {
        Err("its kernels can be launched only in this process".to_owned())
    }

    /// The launch as a helper process can repeat it.
    fn image<'b>(&self, _bound: &'b Self::Bound) -> Option<(Image<'b>, &'b Launch)> {
        None
    }

    /// A CUDA graph of `copies` launches, if there can be one.
    fn graph<'b>(
        &self,
        _bound: &'b Self::Bound,
        _copies: u32,
    ) -> Result<Option<&'b Replay>, Fault> {
        Ok(None)
    }

    /// `compiled` with the same constants, compiled in the `number`th other way. `None` once there
    /// is no further one.
    fn variant(
        &self,
        _compiled: &Self::Compiled,
        _number: usize,
    ) -> Option<Result<Self::Compiled, Fault>> {
        None
    }

    /// Has the user's function write the expected outputs into the copies, and gives the positions
    /// of those arguments. Called only if [`has_reference`](crate::CheckSettings).
    fn write_reference(&self) -> Result<Vec<usize>, Fault> {
        Ok(Vec::new())
    }

    /// Whether candidates have left arrays in the program's variables, as a cache does.
    fn has_kept_arrays(&self) -> Result<bool, Fault> {
        Ok(false)
    }

    /// What holds the search back, if it runs behind the program. The arguments must then be the
    /// back end's own copies.
    fn gate(&self) -> Option<&Gate> {
        None
    }

    /// Behind a gate: does `work` while the program's other threads have nothing on the device, or
    /// not at all if they do.
    fn alone(&self, work: &mut dyn FnMut()) {
        work();
    }

    /// Whether the user has interrupted the tuning.
    fn should_stop(&self) -> bool {
        false
    }
}
