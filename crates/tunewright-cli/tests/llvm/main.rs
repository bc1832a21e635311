//! `tunewright llvm`, with the real Clang and LLVM 19. To test another release, put its `clang-N`
//! and `opt-N` on `PATH`, and set `TEST_LLVM_RELEASE=N`.

mod cpp;
mod database;
mod estimates;
mod folder;
mod mistakes;
mod plans;
mod releases;
mod starts;
mod tuning;
