//! The checking policy and the serving of winners, through a back end on host memory.

mod admitting;
mod baselines;
mod fake;
mod host;
mod refusing;
mod serving;
