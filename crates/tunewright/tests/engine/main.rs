//! The loop and the store, driven through a simulated door.

mod racing;
mod resuming;
mod searching;
mod simulated;
mod storing;
