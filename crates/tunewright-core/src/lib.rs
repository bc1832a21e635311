//! Spaces, constraints, strategies and statistics: the parts of tunewright that need no I/O,
//! clock or thread. Programs depend on the `tunewright` crate, which re-exports what they need.

#![forbid(unsafe_code)]

mod budget;
pub mod check;
mod choice;
pub mod constraint;
pub mod measure;
pub mod numerics;
pub mod roofline;
pub mod space;
pub mod spelling;
pub mod static_cost;
pub mod strategy;
mod value;

pub use budget::Budget;
pub use choice::{Config, Design, Path, PlanId, Point};
pub use space::Space;
pub use value::Value;
