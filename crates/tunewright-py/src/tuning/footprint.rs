//! How much of the device's registers and shared memory a kernel takes, and how long it compiled.

use object::{Object, ObjectSection};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tunewright_core::strategy::Demands;

/// The most registers of a thread and of a block, on every NVIDIA GPU that Triton supports.
const MAX_REGISTERS: (u32, u32) = (255, 65_536);

/// The format of an entry of `.nv.info` that gives its own length. All others are four bytes long.
const SIZED: u8 = 4;

/// The entries for a function's registers, and for its stack, which holds what it spills.
const REGISTERS: u8 = 0x2f;
const STACK_BYTES: u8 = 0x11;

/// A `tunewright._triton.compiling.Footprint`.
#[derive(FromPyObject)]
pub struct Footprint {
    shared_memory: f64,
    threads: u32,
    binary: PyBackedBytes,
    compile_seconds: Option<f64>,
}

impl Footprint {
    pub fn enter_in(&self, demands: &mut Demands) {
        let most = (MAX_REGISTERS.1 / self.threads.max(1)).min(MAX_REGISTERS.0);
        demands.compile_seconds = self.compile_seconds;
        demands.shared_memory = Some(self.shared_memory);
        demands.registers = words_of(&self.binary).map(|words| words / f64::from(most));
    }
}

/// The registers of a cubin's kernel, and the words that it spills. The driver would only tell
/// them once it is loaded, which a build's thread must not do.
fn words_of(cubin: &[u8]) -> Option<f64> {
    let file = object::File::parse(cubin).ok()?;
    let mut rest = file.section_by_name(".nv.info")?.data().ok()?;
    let (mut registers, mut stack) = (None, None);
    while let Some((&[format, attribute, low, high], after)) = rest.split_first_chunk() {
        let length = usize::from(u16::from_le_bytes([low, high])) * usize::from(format == SIZED);
        let entry;
        (entry, rest) = after.split_at_checked(length)?;
        let value = entry.last_chunk().copied().map(u32::from_le_bytes);
        match attribute {
            REGISTERS => registers = registers.max(value),
            STACK_BYTES => stack = stack.max(value),
            _ => {}
        }
    }
    Some(f64::from(registers?) + f64::from(stack.unwrap_or(0)) / 4.0)
}
