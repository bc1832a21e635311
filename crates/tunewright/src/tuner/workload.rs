//! What a program tells a [`Tuner`](crate::Tuner) about running its variants.

use std::error::Error;

/// Why a variant could not run.
pub type RunError = Box<dyn Error + Send + Sync>;

/// One input, on which each variant is run many times.
///
/// Use it, through [`Tuner::choose_with`](crate::Tuner::choose_with), when variants work in place
/// or on a GPU, can fail, or round differently from each other.
pub trait Workload<V> {
    /// What variants are compared by.
    type Output;

    /// Puts back what an earlier run changed, and clears what it wrote, so that a variant that
    /// skips a write is caught. It comes before every run, and is not timed.
    fn reset(&mut self) -> Result<(), RunError>;

    /// Runs `variant` once. On a GPU it only queues the work, on the tuner's stream.
    fn run(&mut self, variant: &V) -> Result<(), RunError>;

    /// What the last run produced. It is not timed.
    fn output(&mut self) -> Result<Self::Output, RunError>;

    /// Whether a variant's output may stand in for the baseline's.
    fn agrees(&self, output: &Self::Output, baseline: &Self::Output) -> bool;
}

/// A function from a variant to its output, which must equal the baseline's.
pub(super) struct Pure<F, T> {
    pub function: F,
    pub last: Option<T>,
}

impl<V, T: PartialEq, F: FnMut(&V) -> T> Workload<V> for Pure<F, T> {
    type Output = T;

    fn reset(&mut self) -> Result<(), RunError> {
        self.last = None;
        Ok(())
    }

    fn run(&mut self, variant: &V) -> Result<(), RunError> {
        self.last = Some(std::hint::black_box((self.function)(variant)));
        Ok(())
    }

    fn output(&mut self) -> Result<T, RunError> {
        self.last.take().ok_or_else(|| "nothing has run".into())
    }

    fn agrees(&self, output: &T, baseline: &T) -> bool {
        output == baseline
    }
}
