//! How long a search waits for a compile, judged by its other compiles.

/// A compile may take this many times as long as the median one, and as the leader's. The leader
/// counts, since in some spaces the faster designs are those that compile more slowly.
const USUAL_FACTORS: (f64, f64) = (6.0, 3.0);

/// The same, once the search has nothing else to try.
const IDLE_FACTORS: (f64, f64) = (3.0, 2.0);

/// Fewer seconds are not worth the restart of a compiler.
const MIN_LIMIT: f64 = 1.0;

/// Fewer compiles say little of the rest, so the median is taken to be a multiple of the longest.
const MIN_COMPILES: usize = 4;
const EARLY_FACTOR: f64 = 4.0;

/// Tells a straggler from the compiles that are worth waiting for. All times are in seconds.
#[derive(Clone, Debug, Default)]
pub struct CompileTimes {
    /// In ascending order.
    times: Vec<f64>,
    /// The best score, and the compile behind it.
    leader: Option<(f64, f64)>,
}

impl CompileTimes {
    /// Adds a compile that succeeded, or was abandoned after `time`.
    pub fn add(&mut self, time: f64, score: f64) {
        let place = self.times.partition_point(|other| *other < time);
        self.times.insert(place, time);
        if score < self.leader.map_or(f64::INFINITY, |(least, _)| least) {
            self.leader = Some((score, time));
        }
    }

    /// The age past which a compile is abandoned, if any is known. The search `is_idle` when it
    /// only waits for the trials that are out.
    pub fn limit(&self, is_idle: bool) -> Option<f64> {
        let median = match self.times.len() >= MIN_COMPILES {
            true => self.times[self.times.len() / 2],
            false => self.times.last()? * EARLY_FACTOR,
        };
        let leader = self.leader.map_or(0.0, |(_, time)| time);
        let factors = if is_idle { IDLE_FACTORS } else { USUAL_FACTORS };
        Some(MIN_LIMIT.max(median * factors.0).max(leader * factors.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The usual limit after compiles of these seconds and scores.
    fn limit(compiles: &[(u8, f64)]) -> Option<f64> {
        let mut times = CompileTimes::default();
        for &(seconds, score) in compiles {
            times.add(seconds.into(), score);
        }
        assert!(times.limit(true) <= times.limit(false));
        times.limit(false)
    }

    #[test]
    fn the_limit_follows_the_median_and_the_leader_once_there_are_a_few() {
        assert_eq!(limit(&[(2, 1.0), (9, 2.0), (2, 1.0), (2, 1.0)]), Some(12.0));
        assert_eq!(limit(&[(2, 1.0), (9, 0.5), (2, 1.0), (2, 1.0)]), Some(27.0));
    }

    #[test]
    fn it_is_generous_until_then() {
        assert_eq!(limit(&[]), None);
        assert_eq!(limit(&[(2, 1.0), (1, 1.0)]), Some(48.0));
    }

    #[test]
    fn it_grows_when_most_compiles_are_abandoned() {
        let (quick, abandoned) = ([(1, 1.0); 4], [(6, f64::INFINITY); 4]);
        assert_eq!(limit(&quick), Some(6.0));
        assert_eq!(limit(&[quick, abandoned].concat()), Some(36.0));
    }
}
