//! Chooses the saved stage that the candidates of a search are compiled from.

use std::time::{Duration, Instant};

use serde::Serialize;
use tunewright_program::ProgramError;

use crate::hints::{Hints, LoopHints};
use crate::places::SourcePosition;
use crate::stages::{Stages, Start};
use crate::tools;

/// The widths of the designs that both starts are tried on.
const TRIAL_WIDTHS: [Option<u32>; 3] = [None, Some(1), Some(2)];

/// How the two starts did on the same designs.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct StartTimes {
    /// The mean time for one object.
    pub front_end_seconds: f64,
    pub vectoriser_seconds: f64,
    pub is_same_code: bool,
}

impl StartTimes {
    /// `places` are the loops that have plans.
    pub fn measure(stages: &Stages, places: &[&SourcePosition]) -> Result<Self, ProgramError> {
        let object = stages.work.join("timed.o");
        let (mut totals, mut rounds, mut is_same_code) = ([Duration::ZERO; 2], 0, true);
        while let Some(&width) = TRIAL_WIDTHS.get(rounds).filter(|_| is_same_code) {
            let hints = Hints {
                width,
                ..Hints::default()
            };
            let design: LoopHints = places.iter().map(|&it| (it.clone(), hints)).collect();
            let mut build = |at: usize, start| {
                let began = Instant::now();
                stages.resume(start, &design, &object)?;
                totals[at] += began.elapsed();
                tools::read(&object)
            };
            is_same_code = build(0, Start::FrontEnd)? == build(1, Start::Vectoriser)?;
            rounds += 1;
        }
        let [front_end_seconds, vectoriser_seconds] =
            totals.map(|total| total.as_secs_f64() / rounds as f64);
        Ok(Self {
            front_end_seconds,
            vectoriser_seconds,
            is_same_code,
        })
    }

    /// The later start skips more passes, but needs `opt` as well as Clang.
    pub fn best(self) -> Start {
        match self.is_same_code && self.vectoriser_seconds < self.front_end_seconds {
            true => Start::Vectoriser,
            false => Start::FrontEnd,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_start_must_be_faster_and_give_the_same_code() {
        let best = |vectoriser_seconds, is_same_code| {
            let times = StartTimes {
                front_end_seconds: 1.0,
                vectoriser_seconds,
                is_same_code,
            };
            times.best()
        };
        assert_eq!(best(0.5, true), Start::Vectoriser);
        assert_eq!(best(1.2, true), Start::FrontEnd);
        assert_eq!(best(0.5, false), Start::FrontEnd);
    }
}
