//! A best-first search around a design that is good already. Far designs are mostly slow to compile
//! and slower to run, so it only takes small moves, and learns what each of them is worth.

use std::collections::HashMap;

use itertools::Itertools;
use tunewright_core::strategy::{Proposal, Strategy};
use tunewright_core::{Path, Space};
use tunewright_engine::OwnStrategy;

use super::Exploration;

/// A design is moved on from only if it takes this share of the time of the one before, or less.
const GAIN: f64 = 0.99;

/// A design that is expected to take this many times as long as the best is not tried.
const MAX_EXPECTED: f64 = 1.02;

/// How far a move's effect on one design carries over to another, as a power.
const CARRY_OVER: f64 = 0.6;

/// What a failure counts as, and the most that a slow design does.
const WORST_RATIO: f64 = 1.3;

struct Climb {
    exploration: Exploration,
    /// All that has been proposed or told.
    seen: HashMap<Path, Option<Origin>>,
    out: usize,
    /// The designs to move on from, with their scores.
    bases: Vec<(Path, f64)>,
    /// For each move, the logarithms of its effects.
    effects: Vec<Vec<f64>>,
}

/// How a design that is out came to be.
#[derive(Clone, Copy)]
struct Origin {
    score_before: f64,
    /// `None` for several at once.
    by_move: Option<usize>,
}

impl Exploration {
    /// Starts the search.
    pub fn strategy(&self) -> OwnStrategy {
        let exploration = self.clone();
        OwnStrategy::new(move |_| Climb::new(exploration.clone()))
    }
}

impl Climb {
    fn new(exploration: Exploration) -> Self {
        Self {
            effects: vec![Vec::new(); exploration.moves.len()],
            exploration,
            seen: HashMap::new(),
            out: 0,
            bases: Vec::new(),
        }
    }

    fn measured(&self, number: usize) -> Option<f64> {
        let effects = &self.effects[number];
        let mean = effects.iter().sum::<f64>() / effects.len() as f64;
        (!effects.is_empty()).then(|| mean.exp())
    }

    fn expected(&self, number: usize) -> f64 {
        let measured = self.measured(number);
        measured.map_or(self.exploration.moves[number].hope, |it| {
            it.powf(CARRY_OVER)
        })
    }

    fn is_new(&self, path: &Path) -> bool {
        !self.seen.contains_key(path)
    }

    /// The best design with every further move that has gained. Each round takes a compile's
    /// time, so this saves several.
    fn all_gains(&self, best: &Path) -> Option<Path> {
        let Exploration { moves, axes, .. } = &self.exploration;
        let gains = (0..moves.len()).filter_map(|it| Some((&moves[it], self.measured(it)?)));
        let gains = gains.filter(|(_, ratio)| *ratio < GAIN);
        let (mut path, mut taken) = (best.clone(), Vec::new());
        for (each, _) in gains.sorted_by(|a, b| a.1.total_cmp(&b.1)) {
            if !taken.iter().any(|other| each.shares_an_axis(other))
                && let Some(next) = each.from(&path, axes)
            {
                path = next;
                taken.push(each.clone());
            }
        }
        Some(path).filter(|path| taken.len() > 1 && self.is_new(path))
    }

    fn next(&self) -> Option<(Path, Origin)> {
        let Exploration { moves, axes, .. } = &self.exploration;
        let (best, least) = self.bases.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let origin = |score_before, by_move| Origin {
            score_before,
            by_move,
        };
        if let Some(path) = self.all_gains(best) {
            return Some((path, origin(*least, None)));
        }
        let pairs = self.bases.iter().cartesian_product(0..moves.len());
        let neighbours = pairs.filter_map(|((base, score), number)| {
            let path = moves[number]
                .from(base, axes)
                .filter(|it| self.is_new(it))?;
            let expected = score * self.expected(number);
            Some((expected, path, origin(*score, Some(number))))
        });
        let (expected, path, origin) = neighbours.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (expected <= least * MAX_EXPECTED).then_some((path, origin))
    }
}

impl Strategy for Climb {
    fn ask(&mut self, _: &Space) -> Proposal {
        match self.next() {
            Some((path, origin)) => {
                self.seen.insert(path.clone(), Some(origin));
                self.out += 1;
                Proposal::Try(path)
            }
            None if self.out > 0 => Proposal::Wait,
            None => Proposal::Done,
        }
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        let origin = self.seen.insert(path.to_vec(), None).flatten();
        self.out -= usize::from(origin.is_some());
        let before = origin.map(|origin| origin.score_before);
        if let Some((number, before)) = origin.and_then(|it| it.by_move).zip(before) {
            self.effects[number].push((score / before).min(WORST_RATIO).ln());
        }
        let seed = self.bases.first().map(|(_, score)| *score);
        // A design that compiles to an earlier one's binary is given that one's score.
        let is_twin = self.bases.iter().any(|(_, known)| *known == score);
        if score <= GAIN * before.or(seed).unwrap_or(f64::MAX) && !is_twin {
            self.bases.push((path.to_vec(), score));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use tunewright_core::{Config, Value};

    use super::*;
    use crate::Seed;

    /// Keeps 16 trials out. Gives the best design and the number of trials.
    fn climb(time: impl Fn(&Config) -> f64) -> (Config, usize) {
        let seed = Seed {
            ttir: "module {\ntt.func public @k() {\ntt.return\n}\n}".to_owned(),
            constants: [("BLOCK".to_owned(), Value::Int(64))].into(),
            listed: vec![("BLOCK".to_owned(), vec![32, 64])],
            num_warps: 4,
            num_stages: 3,
            registers: 70,
            ..Seed::default()
        };
        let exploration = Exploration::new(&seed).unwrap();
        let (space, mut climb) = (&exploration.space, Climb::new(exploration.clone()));
        let (mut out, mut tried) = (VecDeque::from_iter(space.paths().next()), Vec::new());
        while let Some(path) = out.pop_front() {
            assert!(!tried.contains(&path));
            climb.tell(space, &path, time(&space.config(&path)));
            tried.push(path);
            while out.len() < 16
                && let Proposal::Try(path) = climb.ask(space)
            {
                out.push_back(path);
            }
        }
        assert_eq!(climb.ask(space), Proposal::Done);
        let configs = tried.iter().map(|path| space.config(path));
        let best = configs.min_by(|a, b| time(a).total_cmp(&time(b)));
        (best.unwrap(), tried.len())
    }

    #[test]
    fn it_combines_gains_several_steps_away_and_passes_over_failures() {
        let (best, _) = climb(|config| {
            let doublings = |name: &str, to: f64| (config[name].as_number().unwrap() / to).log2();
            let limit = match config["maxnreg"] {
                Value::Int(64) => 0.9,
                Value::Int(..64) => f64::INFINITY,
                _ => 1.0,
            };
            limit * (10.0 + doublings("BLOCK", 256.0).abs() + doublings("num_warps", 1.0).abs())
        });
        let found = ["BLOCK", "num_warps", "maxnreg"].map(|name| best[name].clone());
        assert_eq!(found, [256, 1, 64].map(Value::Int));
    }

    #[test]
    fn where_nothing_gains_it_ends_after_the_seeds_neighbours() {
        assert!((10..30).contains(&climb(|_| 1.0).1));
    }
}
