//! `tunewright cache`: looks at the store, cleans it, and moves its winners between machines.

mod args;
mod binaries;
mod explain;
mod list;
mod remove;
mod serving_table;
mod ship;
mod show;

pub use args::CacheCommand;

use crate::exit::Error;

pub fn run(command: &CacheCommand) -> Result<String, Error> {
    match command {
        CacheCommand::List(args) => list::run(args),
        CacheCommand::Show(args) => show::run(args),
        CacheCommand::Explain(args) => explain::run(args),
        CacheCommand::Prune(args) => remove::prune(args),
        CacheCommand::Clear(args) => remove::clear(args),
        CacheCommand::Export(args) => match args.out.as_deref().filter(|_| args.binaries) {
            Some(folder) => binaries::export(args, folder),
            None => ship::export(args),
        },
        CacheCommand::Import(args) => ship::import(args),
    }
}
