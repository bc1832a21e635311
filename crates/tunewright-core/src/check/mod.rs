//! What counts as the same answer, for every front end.
//!
//! A front end runs candidates and compares their outputs. [`Checker`] says what follows from that
//! in each mode. For arrays that a kernel wrote, [`Rule`] says what is only rounding, and
//! [`PartialSums`] what is only another way to split a sum. For the files that a program wrote,
//! [`NumberRule`] says what is only rounding or noise.

mod checker;
mod layout;
mod numbers;
mod partial_sums;
mod remedy;
mod rule;
mod sensitivity;
mod usage;

pub use checker::{Agreement, Checker, REPEATS, Rejection, Repeat};
pub use layout::Layout;
pub use numbers::{NEIGHBOURS, Number, NumberRule};
pub use partial_sums::{PartialSums, Totals};
pub use remedy::Remedy;
pub use rule::{OutputArray, Rule};
pub use sensitivity::{Noise, PROBES, Steps, TIE_PROBES};
pub use usage::Usage;
