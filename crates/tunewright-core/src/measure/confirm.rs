//! The last word: finalists against the baseline, on samples that played no part in picking them.

use super::rounds::Rounds;
use super::stats::Estimate;
use super::{Contest, MIN_GAIN, TIE};

const BASELINE: usize = 0;

/// The rounds after which the evidence is weighed. Each look is another chance of a false gain,
/// so they are few.
const LOOKS: [usize; 8] = [6, 10, 16, 24, 36, 54, 80, 120];

/// The chance, for one finalist at one look, of seeing a gain that is not there.
const RISK: f64 = 0.002;

/// A few disturbed samples can leave a gain of any size unproven. From this one on, that is no
/// close call.
const LARGE_GAIN: f64 = 0.1;

/// The outcome of a confirmation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confirmed {
    /// The entrant to use; 0 is the baseline.
    pub winner: usize,
    /// The baseline's value.
    pub baseline: f64,
    /// The winner's value in the same rounds.
    pub best: f64,
    /// Half the width of the 95% confidence interval of `baseline - best`.
    pub margin: f64,
}

/// Interleaves the baseline, which is entrant 0, with the finalists in the order that breaks ties.
#[derive(Debug)]
pub struct Confirmation {
    rounds: Rounds,
    /// As of the last look.
    is_large_gain_unproven: bool,
}

impl Confirmation {
    /// The fewest rounds on which a gain is claimed.
    pub const MIN_ROUNDS: usize = LOOKS[0];

    /// A contest between the baseline and entrants `1..=finalists`.
    pub fn new(finalists: usize, seed: u64) -> Self {
        Self {
            rounds: Rounds::new(finalists + 1, 1, seed),
            is_large_gain_unproven: false,
        }
    }

    /// The earliest entrant that beats the baseline and cannot be told from the best, or else the
    /// baseline. `None` if the baseline has no samples.
    pub fn verdict(&self) -> Option<Confirmed> {
        let winner = self.winner();
        let (baseline, best) = (self.rounds.samples(BASELINE), self.rounds.samples(winner));
        let gains = Estimate::of(baseline.iter().zip(best).map(|(b, w)| b - w));
        let level = |samples: &[f64]| Estimate::of(samples.iter().copied()).mean;
        (!baseline.is_empty()).then(|| Confirmed {
            winner,
            baseline: level(baseline),
            best: level(best),
            margin: gains.margin(),
        })
    }

    fn beats(&self, entrant: usize, other: usize) -> bool {
        let lag = self.rounds.lag(other, entrant);
        lag.mean >= MIN_GAIN && lag.is_above(0.0, RISK)
    }

    fn winner(&self) -> usize {
        let mut gainers = self.rounds.ranking();
        gainers.retain(|&entrant| self.beats(entrant, BASELINE));
        let Some(&best) = gainers.first() else {
            return BASELINE;
        };
        let tied = gainers.into_iter().filter(|&e| !self.beats(best, e));
        tied.min().unwrap_or(best)
    }

    /// Drops finalists that can no longer change the verdict, and says whether any still can.
    fn look(&mut self) -> bool {
        let winner = self.winner();
        let may_take_over = |entrant: usize| {
            if entrant < winner {
                !self.beats(winner, entrant)
            } else {
                !self.rounds.lag(winner, entrant).is_below(TIE, RISK)
            }
        };
        let stays = |&e: &usize| e == BASELINE || e == winner || may_take_over(e);
        self.rounds.alive = self.rounds.alive.iter().copied().filter(stays).collect();
        let gains_much = |&entrant: &usize| self.rounds.lag(winner, entrant).mean >= LARGE_GAIN;
        self.is_large_gain_unproven = self.rounds.alive.iter().any(gains_much);
        let mut alive = self.rounds.alive.iter();
        alive.any(|&entrant| entrant != BASELINE && entrant != winner)
    }
}

impl Contest for Confirmation {
    fn next_round(&mut self) -> Vec<usize> {
        self.rounds.hand_out()
    }

    fn record(&mut self, values: &[Option<f64>]) {
        self.rounds.record(values);
        let round = self.rounds.finished;
        self.rounds.settled = !matches!(self.rounds.alive[..], [BASELINE, _, ..])
            || LOOKS.last() == Some(&round)
            || (LOOKS.contains(&round) && !self.look());
    }

    fn may_stop(&self) -> bool {
        self.rounds.finished >= Self::MIN_ROUNDS
    }

    fn has_much_at_stake(&self) -> bool {
        self.is_large_gain_unproven
    }
}
