//! How much a search may spend.

use std::time::Duration;

/// Limits on a search. It ends at whichever comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    /// Distinct designs to try, the baseline and failures included.
    pub trials: Option<usize>,
    /// Wall time, the final comparison included. The baseline is always measured in full.
    pub time: Option<Duration>,
}
