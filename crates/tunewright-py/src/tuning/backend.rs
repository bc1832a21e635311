//! Triton, as the bench's back end. Each method is that of a `tunewright._triton.session.TuningSession`.

use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tunewright_core::Path;
use tunewright_core::check::Usage;
use tunewright_cuda::sandbox::Image;
use tunewright_cuda::{DeviceMemory, Launch, Replay};
use tunewright_engine::store::{Failure, FailureKind};
use tunewright_engine::{Candidate, Context, Facts, Fault, Job, Metric};
use tunewright_kernel::{
    Argument, ArgumentCopy, CheckSettings, Code, CudaDevice, Description, Gate, HelperCommand,
    KernelBackend, KernelDevice, cuda_fault,
};

use super::arguments::{TensorFacts, hand_over};
use super::compiler::TritonCompiler;
use super::gpu::Gpu;
use super::host::{Host, PythonBackend};
use super::torch_device::TorchDevice;
use crate::dispatch::Prepared;
use crate::plain::Plain;

/// So few configs are soon checked, and keep their listed order whichever is compiled first.
const MAX_IN_ORDER: usize = 8;

pub struct TritonBackend<'a> {
    pub host: &'a Host,
    pub compiler: TritonCompiler<'a>,
    pub gpu: Option<&'a Gpu>,
    pub is_exact: bool,
}

/// Why one kernel's arithmetic may not be the other's, or `None` if it is the same.
#[pyfunction]
pub fn keeps_order(kernel: Plain<Code>, baseline: Plain<Code>) -> Option<String> {
    kernel.0.departure_from(&baseline.0)
}

/// A `tunewright._triton.session.Inspection`.
#[derive(FromPyObject)]
struct Inspection {
    ir: String,
    owners: Vec<Option<usize>>,
    tensors: usize,
    uses: Option<Plain<Vec<Usage>>>,
    grid: Option<[u64; 3]>,
    texts: Option<Plain<Code>>,
}

/// A `tunewright._triton.session.Runnable`.
#[derive(FromPyObject)]
pub struct Runnable {
    before: Option<Py<PyAny>>,
    through_triton: Py<PyAny>,
    after: Option<Py<PyAny>>,
    prepared: Option<Py<Prepared>>,
    cubin: PyBackedBytes,
    name: String,
}

pub struct Runner {
    /// Made when it is first timed in a graph, and dropped before the launch that it repeats.
    replay: OnceLock<Option<Replay>>,
    runnable: Runnable,
}

impl Runner {
    fn prepared(&self) -> Option<&Prepared> {
        self.runnable.prepared.as_ref().map(Py::get)
    }
}

impl TritonBackend<'_> {
    fn call(&self, function: Option<&Py<PyAny>>) -> Result<(), Fault> {
        let call = |function: &Py<PyAny>| {
            (self.host).on_behalf(FailureKind::Crash, |s| function.call0(s.py()).map(drop))
        };
        function.map_or(Ok(()), call)
    }
}

impl PythonBackend for TritonBackend<'_> {
    fn adapt(&self, job: &mut Job, _: &mut CheckSettings, certain: &[Path]) {
        // A `do_bench` of the user's own is called in Triton's order.
        job.plan.builds_ahead = certain.len() > MAX_IN_ORDER && job.metric != Metric::Exact;
    }

    fn begin(&self, certain: &[Path]) {
        self.compiler.begin(certain);
    }
}

impl KernelBackend for TritonBackend<'_> {
    /// A `tunewright._triton.call.CompiledConfig`.
    type Compiled = Py<PyAny>;
    type Bound = Runner;

    fn compile(
        &self,
        candidate: &Candidate,
        context: &Context,
    ) -> (Result<Py<PyAny>, Fault>, Facts) {
        let mut facts = Facts::default();
        let built = self.compiler.build(candidate, context, &mut facts);
        // Many invented configs compile to the same binary.
        if let Some(built) = built.as_ref().ok().filter(|_| self.compiler.is_exploring) {
            let product = |it: &Bound<PyAny>| built.bind(it.py()).call_method0("digest")?.extract();
            facts.product = self.host.own(product).ok();
        }
        (built, facts)
    }

    fn first_ready(&self, untried: &[Candidate], context: &Context) -> usize {
        self.compiler.first_ready(untried, context)
    }

    fn describe(&self, compiled: &Py<PyAny>) -> Result<Description, Fault> {
        self.compiler.load(compiled)?;
        // The interpreter has to run a kernel to say what it does.
        let found: Inspection = self.host.on_behalf(FailureKind::Crash, |session| {
            (session.call_method1("inspect", (compiled, self.is_exact))?).extract()
        })?;
        let effects = match found.uses {
            Some(Plain(uses)) => Description::of_usages(uses),
            None => Description::of_ir(&found.ir, &found.owners, found.tensors),
        };
        Ok(Description {
            grid: found.grid,
            code: found.texts.map(|code| code.0),
            ..effects
        })
    }

    fn arguments(&self, baseline: &Description) -> Result<Vec<Argument>, Fault> {
        let reach = match (baseline.is_opaque, baseline.hidden) {
            (true, _) => "unknown",
            (false, Some(_)) => "pointers",
            (false, None) => "tensors",
        };
        let facts: Vec<TensorFacts> =
            (self.host).own(|session| session.call_method1("tensors", (reach,))?.extract())?;
        Ok(facts.into_iter().map(Argument::from).collect())
    }

    fn open_device(
        &self,
        arguments: &[Argument],
        wanted: u64,
    ) -> Result<Box<dyn KernelDevice + '_>, Fault> {
        self.host.begin_tuning();
        let Some(gpu) = self.gpu else {
            return Ok(Box::new(TorchDevice(self.host)));
        };
        if gpu.stream.free_memory().map_err(cuda_fault)? < wanted {
            self.host.own(|session| {
                let device = session.getattr("device")?;
                device.call_method0("release_unused_memory").map(drop)
            })?;
        }
        let lent = arguments.iter().flat_map(|a| [a.storage, a.span]).collect();
        // SAFETY: these are the call's tensors, and the allocations that they point to. The kernel
        // is about to be given them, and the caller holds them until the tuning has ended.
        let memory = unsafe { DeviceMemory::new(&gpu.stream, lent) }.map_err(cuda_fault)?;
        Ok(Box::new(CudaDevice::new(memory)?))
    }

    fn use_copies(&self, copies: Vec<Option<ArgumentCopy>>) -> Result<(), Fault> {
        hand_over(self.host, copies)
    }

    fn bind(&self, compiled: &Py<PyAny>) -> Result<Runner, Fault> {
        let runnable = self.host.on_behalf(FailureKind::Crash, |session| {
            session.call_method1("runnable", (compiled,))?.extract()
        })?;
        let replay = OnceLock::new();
        Ok(Runner { replay, runnable })
    }

    fn launch(&self, runner: &Runner) -> Result<(), Fault> {
        let Some((prepared, gpu)) = runner.prepared().zip(self.gpu) else {
            return self.call(Some(&runner.runnable.through_triton));
        };
        // SAFETY: the launch was prepared in this context for arguments that the session keeps
        // alive, and it holds its kernel.
        unsafe { prepared.launch.on(&gpu.stream) }.map_err(|error| match error.is_out_of_memory() {
            true => Fault::OutOfMemory,
            false => Failure::new(FailureKind::Crash, error.to_string()).into(),
        })
    }

    fn has_hook_before(&self, runner: &Runner) -> bool {
        runner.runnable.before.is_some()
    }

    fn before(&self, runner: &Runner) -> Result<(), Fault> {
        self.call(runner.runnable.before.as_ref())
    }

    fn after(&self, runner: &Runner) -> Result<(), Fault> {
        self.call(runner.runnable.after.as_ref())
    }

    fn time(&self, compiled: &Py<PyAny>) -> Result<f64, Fault> {
        self.host.on_behalf(FailureKind::Crash, |session| {
            session.call_method1("bench", (compiled,))?.extract()
        })
    }

    fn helper(&self) -> Result<HelperCommand, String> {
        let gpu = self.gpu.ok_or("the device is reached through torch")?;
        match gpu.helper.is_empty() {
            true => Err("no helper can be started".to_owned()),
            false => Ok(HelperCommand {
                command: gpu.helper.clone(),
                uuid: gpu.identity.uuid.clone(),
            }),
        }
    }

    fn image<'b>(&self, runner: &'b Runner) -> Option<(Image<'b>, &'b Launch)> {
        let prepared = runner.prepared()?;
        let image = Image {
            cubin: &runner.runnable.cubin,
            name: &runner.runnable.name,
            pointers: &prepared.pointers,
            scratch: prepared.scratch.as_ref().map(|(scratch, _)| *scratch),
        };
        Some((image, &prepared.launch))
    }

    fn graph<'b>(&self, runner: &'b Runner, copies: u32) -> Result<Option<&'b Replay>, Fault> {
        if let Some(made) = runner.replay.get() {
            return Ok(made.as_ref());
        }
        let prepared = runner.prepared().filter(|_| !self.has_hook_before(runner));
        let made = match prepared.zip(self.gpu) {
            // SAFETY: as in `launch`, and the graph is dropped before the launch is.
            Some((prepared, gpu)) => unsafe { Replay::of(&prepared.launch, copies, &gpu.stream) },
            None => Ok(None),
        };
        let made = made.map_err(cuda_fault)?;
        // A graph's first run also uploads it, which is no part of a sample.
        (made.as_ref().map_or(Ok(()), Replay::queue)).map_err(cuda_fault)?;
        Ok(runner.replay.get_or_init(|| made).as_ref())
    }

    fn variant(&self, compiled: &Py<PyAny>, number: usize) -> Option<Result<Py<PyAny>, Fault>> {
        if let Err(fault) = self.compiler.compile_variant(compiled, number) {
            return Some(Err(fault));
        }
        let variant = self.host.on_behalf(FailureKind::BuildError, |session| {
            session
                .call_method1("variant", (compiled, number))?
                .extract()
                .map_err(Into::into)
        });
        variant.transpose()
    }

    fn write_reference(&self) -> Result<Vec<usize>, Fault> {
        self.host.on_behalf(FailureKind::Crash, |session| {
            session.call_method0("write_reference")?.extract()
        })
    }

    fn gate(&self) -> Option<&Gate> {
        self.host.gate.as_deref()
    }

    fn alone(&self, work: &mut dyn FnMut()) {
        // Without the GIL, the program's other threads queue nothing more.
        Python::attach(|_| self.gpu.is_none_or(Gpu::is_idle).then(work));
    }

    fn should_stop(&self) -> bool {
        self.host.should_stop()
    }
}
