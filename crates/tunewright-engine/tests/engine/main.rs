//! The loop and the store, driven through a simulated front end.

#[path = "../common/folder.rs"]
mod folder;
mod learning;
mod racing;
mod resuming;
mod searching;
mod simplifying;
mod simulated;
mod storing;
mod straggling;
mod strategies;
mod targets;
mod trees;
