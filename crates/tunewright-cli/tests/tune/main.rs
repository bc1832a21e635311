//! `tunewright tune`, as a user runs it. Metrics are scripted and waits are on files, so that a
//! busy machine changes no result.

mod answers;
mod applying;
mod blame;
mod bundles;
mod cache;
mod check_command;
mod check_numerics;
mod check_repeats;
mod children;
mod compiler;
mod emitting;
mod estimates;
mod example;
mod failures;
mod interrupts;
mod keeping;
mod listing;
mod looking;
mod machines;
mod mistakes;
mod one_line;
mod project;
mod rebuilding;
mod recorded;
mod reports;
mod results;
mod running;
mod saved;
mod searching;
mod setup;
mod shipping;
mod simplifying;
mod staleness;
mod start_and_target;
mod trees;
