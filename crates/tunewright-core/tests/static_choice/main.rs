//! Choices that are made with no compile and no child process.

mod costs;
mod gemm;
mod graphs;
mod layouts;
mod roofline;
mod tables;
