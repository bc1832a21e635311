//! The kernels with which outputs are compared and inputs made, without leaving the device.
//! They are PTX, which every driver compiles for its own card.

mod module;
mod ptxas;

pub(crate) use module::Module;
pub use ptxas::{assemble, find_cubins_with, find_ptxas_with};
use tunewright_core::numerics::{Comparison, Element, Limits, Moves, Pattern};

use crate::driver::{CudaError, capability};
use crate::memory::Pinned;
use crate::{Buffer, CudaStream, DeviceArrays, Launch, Parameters, Span};

const PTX: &str = concat!(
    include_str!("common.ptx"),
    include_str!("compare.ptx"),
    include_str!("generate.ptx"),
    include_str!("moves.ptx"),
    "\0"
);

pub(crate) const GATE_PTX: &str = concat!(include_str!("gate.ptx"), "\0");

/// The text of each of our modules.
pub const OWN_PTX: [&str; 2] = [PTX, GATE_PTX];

const THREADS: u32 = 256;

/// Enough blocks to fill any card. Each thread then strides over the array.
const MAX_BLOCKS: u64 = 1024;

/// A code that no element of a narrower type has, for a special value that a format lacks.
const NO_CODE: u64 = u64::MAX;

/// Compiles all our device code for `stream`'s device with `ptxas`. While the driver does that, no
/// thread can launch anything.
pub fn compile_own_kernels(stream: &CudaStream) {
    if let Ok(capability) = stream.device().and_then(capability) {
        // What fails here is left to the driver.
        let _ = OWN_PTX.map(|ptx| ptxas::cubin(ptx, capability));
    }
}

/// The comparing and generating kernels, loaded for one stream.
///
/// The arrays that each is given must be memory that the device can reach, aligned for the element,
/// and free to be overwritten where the kernel writes.
#[derive(Debug)]
pub(crate) struct Kernels {
    compare: usize,
    generate: usize,
    moves: usize,
    result: Buffer,
    comparison: Pinned<Comparison>,
    summary: Pinned<Moves>,
    stream: CudaStream,
    _module: Module,
}

impl Kernels {
    pub fn new(stream: &CudaStream) -> Result<Self, CudaError> {
        let module = Module::of_ptx(PTX, stream)?;
        let result_bytes = size_of::<Comparison>().max(size_of::<Moves>());
        Ok(Self {
            compare: module.function("tunewright_compare")?,
            generate: module.function("tunewright_generate")?,
            moves: module.function("tunewright_moves")?,
            result: Buffer::new(result_bytes as u64, stream)?,
            comparison: Pinned::new(Comparison::EMPTY, stream)?,
            summary: Pinned::new(Moves::default(), stream)?,
            stream: *stream,
            _module: module,
        })
    }

    /// # Safety
    ///
    /// See the type.
    pub unsafe fn compare(
        &mut self,
        arrays: DeviceArrays,
        element: &Element,
        limits: &Limits,
    ) -> Result<Comparison, CudaError> {
        let floats = limits.parameters(element);
        let mut launch = self.over_pairs(self.compare, arrays, element);
        launch.parameters.extend(floats.map(f64::to_bits));
        let poison = [limits.poison.is_some().into(), limits.poison.unwrap_or(0)];
        launch.parameters.extend(poison);
        self.comparison.set(Comparison::EMPTY);
        // SAFETY: the caller vouches for the arrays, and the parameters are in the kernel's order.
        unsafe { self.reduce(&launch, &self.comparison) }
    }

    /// # Safety
    ///
    /// See the type. It writes `arrays.moves`, which must be there.
    pub unsafe fn add_moves(
        &mut self,
        (arrays, moved_start): (DeviceArrays, Option<u64>),
        element: &Element,
        scale: f64,
    ) -> Result<Moves, CudaError> {
        let mut launch = self.over_pairs(self.moves, arrays, element);
        (launch.parameters).extend([moved_start.unwrap_or(0), scale.to_bits()]);
        self.summary.set(Moves::default());
        // SAFETY: as in `compare`.
        unsafe { self.reduce(&launch, &self.summary) }
    }

    /// # Safety
    ///
    /// See the type. It writes `floats`.
    pub unsafe fn generate(
        &self,
        floats: Span,
        element: &Element,
        (pattern, seed): (Pattern, u64),
    ) -> Result<(), CudaError> {
        let Some(float) = element.float else {
            return Ok(());
        };
        let how = match pattern {
            Pattern::Random => [0; 4],
            Pattern::Perturbed => [1, 0, 0, 0],
            Pattern::Peaked => [2, 0, 0, 0],
            Pattern::Nudged(n) => [3, n.units, n.moves_zeros.into(), n.keeps_whole.into()],
        };
        let mut launch = over(self.generate, floats, element);
        launch.parameters.extend([float.bias as u64, seed]);
        launch.parameters.extend(how);
        // SAFETY: as in `compare`.
        unsafe { launch.on(&self.stream) }
    }

    fn over_pairs(&self, function: usize, arrays: DeviceArrays, element: &Element) -> Launch {
        let mut launch = over(function, arrays.actual, element);
        launch.parameters.extend([
            self.result.span().address,
            arrays.expected,
            arrays.start.unwrap_or(0),
            arrays.moves.unwrap_or(0),
        ]);
        launch
    }

    /// Runs a kernel that adds to what `mailbox` holds, and waits for the sum.
    ///
    /// # Safety
    ///
    /// As for [`Launch::on`].
    unsafe fn reduce<T: Copy>(&self, launch: &Launch, mailbox: &Pinned<T>) -> Result<T, CudaError> {
        let result = Span {
            address: self.result.span().address,
            ..mailbox.span()
        };
        // SAFETY: the result and the mailbox are ours, and the result has room for either kind.
        unsafe {
            result.copy_from(mailbox.span(), &self.stream)?;
            launch.on(&self.stream)?;
            mailbox.span().copy_from(result, &self.stream)?;
        }
        self.stream.synchronize()?;
        Ok(mailbox.get())
    }
}

/// A launch of a kernel whose first parameters are an array, its length, and its element's format.
fn over(function: usize, array: Span, element: &Element) -> Launch {
    let (float, count) = (element.float, array.length / element.bytes as u64);
    let code_if = |has: bool, code: u64| if has { code } else { NO_CODE };
    let parameters = Parameters::from_slice(&[
        array.address,
        count,
        element.bytes as u64,
        u64::from(element.signed) * element.sign_bit(),
        element.poison(),
        float.map_or(NO_CODE, |f| u64::from(52 - f.mantissa_bits)),
        float.map_or(0, |f| f.rescale().to_bits()),
        float.map_or(0, |f| f.largest),
        float.map_or(NO_CODE, |f| code_if(f.has_infinity, f.largest + 1)),
        float.map_or(NO_CODE, |f| {
            code_if(f.negative_zero_is_nan, element.sign_bit())
        }),
    ]);
    let blocks = count.div_ceil(THREADS.into()).min(MAX_BLOCKS) as u32;
    Launch::plain(function, blocks, THREADS, parameters)
}
