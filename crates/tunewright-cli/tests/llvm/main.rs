//! `tunewright llvm`, with the real Clang and LLVM 19.

mod folder;
mod mistakes;
mod plans;
mod tuning;
