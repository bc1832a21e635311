//! `background` mode: a key runs on its baseline, while its search runs in slices of later calls.
//!
//! A [`Task`] waits until it has the most device time. Its search then gets a thread and a copy of
//! one call's tensors, and works only while a call of its key is held in a [`Slice`](slice::Slice).

mod schedule;
mod search;
mod slice;
mod task;

pub use schedule::{LaunchTimer, Turn, attend, enlist};
pub use search::{compile_ahead, start};
pub use slice::{begin_capture, end_capture, share};
pub use task::{Ended, Task};
