//! Choices that are made with no compile and no child process.

mod gemm;
mod roofline;
mod tables;
