//! The store under damage, failing system calls, racing processes and `kill -9`.
#![cfg(target_os = "linux")]

mod damage;
mod faults;
#[path = "../common/folder.rs"]
mod folder;
mod killing;
mod ownership;
mod peers;
mod search;
mod sharing;
mod system;
