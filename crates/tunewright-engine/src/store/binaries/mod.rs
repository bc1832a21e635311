//! Compiled code that travels with the winners. Tuning notes where a compiler's cache holds it, an
//! export copies it into a folder, and another machine finds it there under the same key.

mod export;
mod folder;
mod noted;

pub use export::BinaryExport;
pub use folder::{BinaryFiles, FILES_FOLDER, INDEX_FILE};
pub use noted::{Noted, NotedBinary};
