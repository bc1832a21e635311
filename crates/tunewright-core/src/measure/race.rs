//! Narrows many contenders down to a few finalists.

use super::rounds::Rounds;
use super::{Contest, MIN_GAIN, TIE};

/// From this round on, the slower half leaves each time the rounds have doubled. It bounds the
/// cost of a field of equals, in which nobody is ever a clear loser.
const FIRST_HALVING: usize = 12;

const MAX_ROUNDS: usize = 64;

/// The chance, at each round, of dropping an entrant that is as good as the leader.
const DROP_RISK: f64 = 0.002;

/// Samples entrants round-robin and drops those that clearly lose. Entrants are numbered in the
/// order that breaks ties.
#[derive(Debug)]
pub struct Race {
    rounds: Rounds,
    entrants: usize,
}

impl Race {
    /// The leader, a runner-up in case the leader was lucky, and the earliest that may tie.
    pub const FINALISTS: usize = 3;

    /// The fewest rounds that give a spread to go by.
    pub const MIN_ROUNDS: usize = 3;

    /// A race between entrants `0..entrants`.
    pub fn new(entrants: usize, seed: u64) -> Self {
        Self {
            rounds: Rounds::new(entrants, Self::FINALISTS, seed),
            entrants,
        }
    }

    /// Who goes on to the confirmation, earliest first.
    pub fn finalists(&self) -> Vec<usize> {
        self.best_and_earliest(Self::FINALISTS)
    }

    fn best_and_earliest(&self, count: usize) -> Vec<usize> {
        let earliest = self.rounds.alive.first().copied();
        let others = self.rounds.ranking().into_iter();
        let others = others.filter(|&entrant| Some(entrant) != earliest);
        let mut kept: Vec<usize> = earliest.into_iter().chain(others).take(count).collect();
        kept.sort_unstable();
        kept
    }

    fn drop_losers(&mut self) {
        let Some(&leader) = self.rounds.ranking().first() else {
            return;
        };
        let earliest = self.rounds.alive[0];
        let loses = |entrant: usize| {
            // The leader is the luckiest of many, and the earliest must not lose a tie to luck.
            let candidates = if entrant == earliest {
                self.entrants
            } else {
                1
            };
            let lag = self.rounds.lag(entrant, leader);
            lag.mean >= MIN_GAIN && lag.is_above(0.0, DROP_RISK / candidates as f64)
        };
        let alive = self.rounds.alive.iter().copied();
        self.rounds.alive = alive.filter(|&entrant| !loses(entrant)).collect();

        let ties = |&entrant: &usize| self.rounds.lag(entrant, leader).is_below(TIE, DROP_RISK);
        self.rounds.settled = self.rounds.alive.iter().all(ties);
    }
}

impl Contest for Race {
    fn next_round(&mut self) -> Vec<usize> {
        self.rounds.hand_out()
    }

    fn record(&mut self, values: &[Option<f64>]) {
        self.rounds.record(values);
        let round = self.rounds.finished;
        if round >= Self::MIN_ROUNDS {
            self.drop_losers();
        }
        if round.is_multiple_of(FIRST_HALVING) && (round / FIRST_HALVING).is_power_of_two() {
            let half = self.rounds.alive.len().div_ceil(2);
            self.rounds.alive = self.best_and_earliest(half.max(Self::FINALISTS));
        }
        self.rounds.settled |= self.rounds.alive.len() <= Self::FINALISTS || round >= MAX_ROUNDS;
    }

    fn may_stop(&self) -> bool {
        self.rounds.finished >= Self::MIN_ROUNDS
    }
}
