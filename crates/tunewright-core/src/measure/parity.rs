//! Finds the entrants that are no worse than a reference, as far as samples can tell.

use super::rounds::Rounds;
use super::{Confirmation, Contest, MIN_GAIN, Race, TIE};

const REFERENCE: usize = 0;

const MAX_ROUNDS: usize = 64;

/// The chance, at each round, of settling an entrant's case the wrong way.
const RISK: f64 = 0.002;

/// Where the rounds end undecided, a loss is believed on weaker evidence: a wrong "worse" costs
/// nothing but simplicity.
const LAST_RISK: f64 = 0.025;

/// Noise is no excuse for an apparent loss of this fraction.
const MAX_LOSS: f64 = 0.02;

/// An entrant that is no worse than the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OnPar {
    /// Its number.
    pub entrant: usize,
    /// It even seems better, by more than it could have seemed worse.
    pub is_better: bool,
}

/// Interleaves the reference, which is entrant 0, with the others until each is known to keep up
/// with it or to lose.
#[derive(Debug)]
pub struct Parity {
    rounds: Rounds,
    /// Those that have left the rounds because they keep up.
    proven: Vec<usize>,
}

impl Parity {
    /// A contest between the reference and entrants `1..=others`.
    pub fn new(others: usize, seed: u64) -> Self {
        Self {
            rounds: Rounds::new(others + 1, 1, seed),
            proven: Vec::new(),
        }
    }

    /// Those that keep up, the best first. There are none if the reference failed.
    pub fn verdict(&self) -> Vec<OnPar> {
        let [REFERENCE, open @ ..] = &self.rounds.alive[..] else {
            return Vec::new();
        };
        let lag = |entrant: usize| self.rounds.lag(entrant, REFERENCE).mean;
        let mut kept = self.proven.clone();
        kept.extend(open.iter().filter(|&&entrant| self.keeps_up(entrant)));
        kept.sort_by(|a, b| lag(*a).total_cmp(&lag(*b)).then(a.cmp(b)));
        let on_par = |entrant| OnPar {
            entrant,
            is_better: lag(entrant) <= -MAX_LOSS,
        };
        kept.into_iter().map(on_par).collect()
    }

    fn loses(&self, entrant: usize, risk: f64) -> bool {
        let lag = self.rounds.lag(entrant, REFERENCE);
        lag.mean >= MIN_GAIN && lag.is_above(0.0, risk)
    }

    fn keeps_up(&self, entrant: usize) -> bool {
        self.rounds.lag(entrant, REFERENCE).mean < MAX_LOSS && !self.loses(entrant, LAST_RISK)
    }

    fn look(&mut self) {
        let mut open = vec![REFERENCE];
        for entrant in self.rounds.alive.split_off(1) {
            let ties = self.rounds.lag(entrant, REFERENCE).is_below(TIE, RISK);
            if self.may_stop() && ties && self.keeps_up(entrant) {
                self.proven.push(entrant);
            } else if !self.loses(entrant, RISK) {
                open.push(entrant);
            }
        }
        self.rounds.alive = open;
    }

    fn is_open(&self) -> bool {
        matches!(self.rounds.alive[..], [REFERENCE, _, ..])
    }
}

impl Contest for Parity {
    fn next_round(&mut self) -> Vec<usize> {
        self.rounds.hand_out()
    }

    fn record(&mut self, values: &[Option<f64>]) {
        self.rounds.record(values);
        if self.is_open() && self.rounds.finished >= Race::MIN_ROUNDS {
            self.look();
        }
        self.rounds.settled = !self.is_open() || self.rounds.finished >= MAX_ROUNDS;
    }

    fn may_stop(&self) -> bool {
        self.rounds.finished >= Confirmation::MIN_ROUNDS
    }
}
