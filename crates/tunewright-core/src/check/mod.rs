//! What counts as the same answer, for every front end.

mod usage;

pub use usage::Usage;
