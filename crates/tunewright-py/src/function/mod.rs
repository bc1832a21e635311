//! `tunewright.tunable`: any Python function, as one more back end of the bench.

mod backend;
mod checksum;
mod cold;
mod compiles;
mod first_runs;
mod helper;
mod launches;
mod numpy_allocator;
mod place;
mod process_memory;
mod tunable;

pub use launches::Launches;
pub use numpy_allocator::swap_numpy_allocator;
pub use place::copy_arrays;
pub use process_memory::free_host_memory;
pub use tunable::Tunable;
