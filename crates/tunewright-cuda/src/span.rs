//! A range of device memory.

/// A run of bytes in a device's address space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first byte.
    pub address: u64,
    /// How many bytes.
    pub length: u64,
}
