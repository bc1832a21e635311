//! A Triton call whose key, size or class is new, and the state of each key.

mod call;
mod choose;
mod consult;
mod exact;
mod explore;
mod keys;
mod reporting;
mod triton_call;

pub use call::ColdCall;
pub use consult::{Answer, Consultant, Inquiry};
pub use keys::{Chosen, KeyState, KeyStates, Origin, Question, add_divisors, look_up};
pub use reporting::Reporter;
pub use triton_call::{Candidates, TritonCall, untraced};
