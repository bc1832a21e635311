//! Behind a program, runs the baseline again to see that what it reads is still the same.

use pyo3::prelude::*;
use tunewright_core::Path;
use tunewright_engine::Fault;
use tunewright_kernel::Span;

use super::FirstRuns;

const UNSTEADY: &str = "in the background, the baseline must give the same bytes each time; it may \
                        read something that the program changes";

/// What shows that the program has not changed what the baseline gives.
pub(super) struct Control {
    baseline: Path,
    /// It holds any part of a result.
    scratch: Span,
    digests: Vec<u64>,
}

impl FirstRuns<'_> {
    /// No part of a result has more than `longest` bytes.
    pub(super) fn set_control(&mut self, baseline: &Path, longest: u64) -> Result<(), Fault> {
        let scratch = self.copies.device().allocate(longest)?;
        self.control = Some(Control {
            digests: self.digests_of(baseline, scratch)?,
            baseline: baseline.clone(),
            scratch,
        });
        Ok(())
    }

    /// Of all that a run on the caller's values gives and leaves in its arguments.
    fn digests_of(&mut self, path: &Path, scratch: Span) -> Result<Vec<u64>, Fault> {
        self.copies.load()?;
        let results: Vec<(u64, u64)> =
            (self.host).own(|session| session.call_method1("repeat", (path,))?.extract())?;
        let mut digests = self.copies.digests()?;
        for (place, argument) in self.copies.arguments().iter().enumerate() {
            digests[place] *= u64::from(!argument.ignored);
        }
        for (address, length) in results.into_iter().filter(|(_, length)| *length > 0) {
            let length = length.min(scratch.length);
            let copy = Span { length, ..scratch };
            // SAFETY: the buffer is ours, and the session holds the results until its next run.
            unsafe { self.place.copy(copy, Span { address, length }) }?;
            digests.push(self.copies.digest(copy)?);
        }
        Ok(digests)
    }

    /// Between two slices the program may change what the function reads besides its arguments.
    /// Right configs would then be rejected, and the baseline's changes be taken for rounding.
    pub fn confirm_baseline(&mut self) -> Result<(), Fault> {
        let Some(control) = self.control.take() else {
            return Ok(());
        };
        let digests = self.digests_of(&control.baseline, control.scratch);
        match digests? == self.control.insert(control).digests {
            true => Ok(()),
            false => Err(Fault::Broken(UNSTEADY.to_owned())),
        }
    }
}
