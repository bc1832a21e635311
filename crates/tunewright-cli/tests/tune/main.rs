//! `tunewright tune`, as a user runs it. Metrics are scripted and waits are on files, so that a
//! busy machine changes no result.

mod cache;
mod check_command;
mod check_numerics;
mod check_repeats;
mod children;
mod example;
mod failures;
mod interrupts;
mod mistakes;
mod project;
mod results;
mod searching;
