//! The kernels with which outputs are compared and inputs made, without leaving the device.
//! They are PTX, which every driver compiles for its own card.

mod module;

use tunewright_core::numerics::{Comparison, Element, Tolerance};

use crate::driver::CudaError;
use crate::memory::Pinned;
use crate::{Buffer, CudaStream, Launch, Parameters, Span};
pub(crate) use module::Module;

const PTX: &str = concat!(
    include_str!("common.ptx"),
    include_str!("compare.ptx"),
    include_str!("generate.ptx"),
    "\0"
);

const THREADS: u32 = 256;

/// Enough blocks to fill any card. Each thread then strides over the array.
const MOST_BLOCKS: u64 = 1024;

/// A code that no element of a narrower type has, for a special value that a format lacks.
const NO_CODE: u64 = u64::MAX;

/// The comparing and generating kernels, loaded for one stream.
#[derive(Debug)]
pub struct Kernels {
    compare: usize,
    generate: usize,
    result: Buffer,
    mailbox: Pinned<Comparison>,
    stream: CudaStream,
    _module: Module,
}

impl Kernels {
    /// Loads the kernels into the stream's context.
    pub fn new(stream: &CudaStream) -> Result<Self, CudaError> {
        // SAFETY: the text is whole and ends in a zero byte.
        let module = unsafe { Module::load(PTX.as_bytes(), stream) }?;
        Ok(Self {
            compare: module.function("tunewright_compare")?,
            generate: module.function("tunewright_generate")?,
            result: Buffer::new(size_of::<Comparison>() as u64, stream)?,
            mailbox: Pinned::new(Comparison::EMPTY, stream)?,
            stream: *stream,
            _module: module,
        })
    }

    /// Does on the device what [`tunewright_core::numerics::compare`] does on the host, and waits
    /// for the answer.
    ///
    /// # Safety
    ///
    /// `actual`, and as many bytes at `expected`, must be readable by the device and aligned for
    /// the element.
    pub unsafe fn compare(
        &mut self,
        actual: Span,
        expected: u64,
        element: &Element,
        tolerance: Tolerance,
    ) -> Result<Comparison, CudaError> {
        let float = element.float;
        let code_if = |has: bool, code: u64| if has { code } else { NO_CODE };
        let rest = [
            expected,
            self.result.span().address,
            if element.signed {
                element.sign_bit()
            } else {
                0
            },
            element.poison(),
            float.map_or(NO_CODE, |f| u64::from(52 - f.mantissa_bits)),
            float.map_or(0, |f| f.rescale().to_bits()),
            float.map_or(0, |f| f.largest),
            float.map_or(NO_CODE, |f| code_if(f.has_infinity, f.largest + 1)),
            float.map_or(NO_CODE, |f| {
                code_if(f.negative_zero_is_nan, element.sign_bit())
            }),
            element.sentinel_size().to_bits(),
            tolerance.rtol.to_bits(),
            tolerance.atol.to_bits(),
        ];
        self.mailbox.set(Comparison::EMPTY);
        let (result, mailbox) = (self.result.span(), self.mailbox.span());
        // SAFETY: the caller vouches for the arrays. The result and the mailbox are ours, and the
        // parameters are in the kernel's order.
        unsafe {
            result.copy_from(mailbox, &self.stream)?;
            over(self.compare, actual, element, &rest).on(&self.stream)?;
            mailbox.copy_from(result, &self.stream)?;
        }
        self.stream.synchronize()?;
        Ok(self.mailbox.get())
    }

    /// Queues filling `floats` with random values of every mantissa, between 1/16 and 1 in size.
    /// With `keep_size`, a value that is there keeps its sign and exponent instead, and only zeros
    /// are replaced, by positive values. Integers are left alone.
    ///
    /// # Safety
    ///
    /// `floats` must be device memory that is aligned for the element and free to be overwritten.
    pub unsafe fn generate(
        &self,
        floats: Span,
        element: &Element,
        seed: u64,
        keep_size: bool,
    ) -> Result<(), CudaError> {
        let Some(float) = element.float else {
            return Ok(());
        };
        let rest = [
            element.sign_bit(),
            u64::from(float.mantissa_bits),
            float.bias as u64,
            float.largest,
            seed,
            u64::from(keep_size),
        ];
        // SAFETY: the caller vouches for the array, and the parameters are in the kernel's order.
        unsafe { over(self.generate, floats, element, &rest).on(&self.stream) }
    }
}

/// A launch of a kernel whose first parameters are an array, its length and its element's size.
fn over(function: usize, array: Span, element: &Element, rest: &[u64]) -> Launch {
    let count = array.length / element.bytes as u64;
    let mut parameters = Parameters::from_slice(&[array.address, count, element.bytes as u64]);
    parameters.extend_from_slice(rest);
    let blocks = count.div_ceil(THREADS.into()).min(MOST_BLOCKS) as u32;
    Launch::plain(function, blocks, THREADS, parameters)
}
