//! How long a search waits for a compile, judged by its other compiles.

use std::time::Duration;

/// A compile may take this many times as long as the median one, and as the leader's. The leader
/// counts, since in some spaces the faster designs are those that compile more slowly.
const USUAL_FACTORS: (u32, u32) = (6, 3);

/// The same, once the search has nothing else to try.
const IDLE_FACTORS: (u32, u32) = (3, 2);

/// Less is not worth the restart of a compiler. It also stands in for the median while the
/// compiles come from a cache.
const LEAST_LIMIT: Duration = Duration::from_secs(1);

/// Fewer compiles say too little of the rest.
const MIN_COMPILES: usize = 4;

/// Tells a straggler from the compiles that are worth waiting for.
#[derive(Clone, Debug, Default)]
pub struct CompileTimes {
    /// In ascending order.
    times: Vec<Duration>,
    cached: usize,
    /// The best score, and the compile behind it.
    leader: Option<(f64, Duration)>,
}

impl CompileTimes {
    /// Adds a compile that succeeded, or was abandoned after `time`. Zero is one from a cache.
    pub fn add(&mut self, time: Duration, score: f64) {
        if time.is_zero() {
            self.cached += 1;
            return;
        }
        let place = self.times.partition_point(|other| *other < time);
        self.times.insert(place, time);
        if score < self.leader.map_or(f64::INFINITY, |(least, _)| least) {
            self.leader = Some((score, time));
        }
    }

    /// The age past which a compile is abandoned, if enough is known. The search `is_idle` when
    /// it only waits for the trials that are out.
    pub fn limit(&self, is_idle: bool) -> Option<Duration> {
        let median = match self.times.len() >= MIN_COMPILES {
            true => self.times[self.times.len() / 2],
            false => (self.cached >= MIN_COMPILES).then_some(LEAST_LIMIT)?,
        };
        let leader = self.leader.map_or(Duration::ZERO, |(_, time)| time);
        let factors = if is_idle { IDLE_FACTORS } else { USUAL_FACTORS };
        Some(LEAST_LIMIT.max(median * factors.0).max(leader * factors.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The usual limit after compiles of these seconds and scores.
    fn limit(compiles: &[(u64, f64)]) -> Option<u64> {
        let mut times = CompileTimes::default();
        for &(seconds, score) in compiles {
            times.add(Duration::from_secs(seconds), score);
        }
        assert!(times.limit(true) <= times.limit(false));
        times.limit(false).map(|limit| limit.as_secs())
    }

    #[test]
    fn the_limit_follows_the_median_and_the_leader_once_there_are_a_few() {
        assert_eq!(limit(&[(2, 1.0); 3]), None);
        assert_eq!(limit(&[(2, 1.0), (9, 2.0), (2, 1.0), (2, 1.0)]), Some(12));
        assert_eq!(limit(&[(2, 1.0), (9, 0.5), (2, 1.0), (2, 1.0)]), Some(27));
    }

    #[test]
    fn it_grows_when_all_but_the_cached_compiles_are_abandoned() {
        let (cached, abandoned) = ([(0, 1.0); 9], [(6, f64::INFINITY); 4]);
        assert_eq!(limit(&cached), Some(6));
        assert_eq!(limit(&[&cached[..], &abandoned].concat()), Some(36));
    }
}
