//! The client, in compilers that run as processes of their own.

#[path = "../common/folder.rs"]
mod folder;
mod manual;
#[allow(dead_code, reason = "its `main` reads the test runner's arguments")]
#[path = "../../examples/minicc/main.rs"]
mod minicc;
mod points;
mod process;
mod tuning;
