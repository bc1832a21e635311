//! What lets a search run behind a program, in slices of that program's later calls.

mod demand;
mod gate;

pub use demand::Demand;
pub use gate::{Gate, Section, Stalled};
