//! The size of the work that a winner was tuned on, and the sizes that a key has winners for.

use serde::{Deserialize, Serialize};

/// A winner serves work whose every count is within this many doublings of its own.
const MAX_DOUBLINGS: u32 = 3;

/// Some counts that grow with the work, each rounded up to a power of two, with spaces between.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Size(String);

impl Size {
    /// The size of work with these counts. One that is not known is near any other.
    pub fn of(counts: impl IntoIterator<Item = Option<u64>>) -> Self {
        let rounded = |count: Option<u64>| match count.and_then(u64::checked_next_power_of_two) {
            Some(count) => count.to_string(),
            None => "?".to_owned(),
        };
        Self(Vec::from_iter(counts.into_iter().map(rounded)).join(" "))
    }

    /// Whether the front end, or the release that stored the record, gave none.
    pub fn is_unknown(&self) -> bool {
        self.0.is_empty()
    }

    /// As it is stored.
    pub fn text(&self) -> &str {
        &self.0
    }

    /// Whether one winner serves both.
    pub fn is_similar(&self, other: &Self) -> bool {
        self.distance(other).0 <= MAX_DOUBLINGS
    }

    /// The most doublings between two counts, and then their sum. Unknown sizes are the farthest.
    pub fn distance(&self, other: &Self) -> (u32, u32) {
        let [ours, theirs] = [self, other].map(|size| Vec::from_iter(size.0.split_whitespace()));
        if ours.is_empty() || ours.len() != theirs.len() {
            return (u32::MAX, u32::MAX);
        }
        let exponent = |count: &str| count.parse::<u64>().ok()?.checked_ilog2();
        let gap = |(ours, theirs)| Some(exponent(ours)?.abs_diff(exponent(theirs)?));
        let gaps = ours.into_iter().zip(theirs).filter_map(gap);
        gaps.fold((0, 0), |(most, sum), gap| (most.max(gap), sum + gap))
    }
}
