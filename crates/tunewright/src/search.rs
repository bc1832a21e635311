//! Choosing how a [`Tuner`](crate::Tuner) searches, or writing a strategy of your own.
//!
//! A tuner's variants are one decision, so the path of its `n`-th variant is `[n]`. The loop keeps
//! the budgets and passes over repeats. A strategy that panics, or proposes a path that the space
//! lacks, ends the search with a warning, and the baseline is used.
//!
//! ```
//! use tunewright::Tuner;
//! use tunewright::search::{Proposal, Space, Strategy};
//!
//! /// Tries the variants from the last to the first.
//! struct Backwards(Vec<Vec<usize>>);
//!
//! impl Strategy for Backwards {
//!     fn ask(&mut self, _: &Space) -> Proposal {
//!         self.0.pop().map_or(Proposal::Done, Proposal::Try)
//!     }
//!
//!     fn tell(&mut self, _: &Space, _path: &[usize], _score: f64) {}
//! }
//!
//! # let store = tempfile::tempdir()?;
//! let tuner: Tuner<(), usize> = (1..=100)
//!     .fold(Tuner::builder("chunks"), |tuner, size| tuner.variant(size.to_string(), size))
//!     .own_strategy(|space| Backwards(space.paths().collect()))
//!     .trials(3)
//! #   .cache_dir(store.path())
//!     .build()?;
//!
//! let size = tuner.choose(&(), |&size| [1; 999].chunks(size).flatten().sum::<i32>());
//! assert!([1, 99, 100].contains(size));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use tunewright_core::strategy::{NodeValue, Proposal, Settings, Strategy, StrategyKind};
pub use tunewright_core::{Space, Value};
