//! The Python client: decision points, forks, and the two ways for a compiler to tune itself.

mod forks;
mod found;
mod graph_backend;
mod in_process;
mod own_command;
mod session;
mod tiles;

pub use found::Found;
pub use in_process::tune_in_process;
pub use own_command::tune_own_command;
pub use session::PySession;
pub use tiles::rank_tiles;
