//! Running commands on other machines, through workers that speak on standard input and output.

mod settings;

pub use settings::{Machine, Machines, Retry, Route};
