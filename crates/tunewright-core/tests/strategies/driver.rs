//! Runs a strategy against a cost function, and checks the contract at every step.

use std::collections::HashSet;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::space::{Next, Parameter, Step};
use tunewright_core::strategy::{Proposal, Setup, StrategyKind};
use tunewright_core::{Path, PlanId, Point, Space, Value};

/// Parameters `p0`, `p1`, ... that each take the values from 0 up.
pub fn grid(parameters: usize, values: i64, constraint: &str) -> Space {
    let parameter = |index| Parameter {
        name: format!("p{index}"),
        values: (0..values).map(Value::Int).collect(),
    };
    Space::grid(
        (0..parameters).map(parameter).collect(),
        &[constraint.into()],
    )
    .unwrap()
}

/// The designs of `space` as a list of configs.
pub fn listed(space: &Space) -> Space {
    let configs = space.paths().map(|path| space.config(&path));
    Space::list("config", (0..).map(PlanId::Index).zip(configs).collect()).unwrap()
}

/// The number of plans at the point after a prefix, or `None` where a design ends.
pub type Compiler<'a> = &'a dyn Fn(&[usize]) -> Option<usize>;

/// Follows `prefix`, and then takes each point's first plan.
fn compile(compiler: Compiler, prefix: &[usize]) -> Vec<Step> {
    let (mut path, mut trace) = (Path::new(), Vec::new());
    while let Some(plans) = compiler(&path) {
        let chosen = prefix.get(path.len()).copied().unwrap_or(0);
        trace.push(Step {
            point: Point {
                name: format!("loop {}", path.len()),
                plans: (0..plans).map(PlanId::Index).collect(),
            },
            chosen: PlanId::Index(chosen),
        });
        path.push(chosen);
    }
    trace
}

#[derive(Clone)]
pub struct Search<'a> {
    pub kind: StrategyKind,
    pub space: Space,
    pub setup: Setup,
    /// How many trials are out at once. They come back in a random order.
    pub jobs: usize,
    pub compiler: Compiler<'a>,
}

impl Search<'_> {
    pub fn new(kind: StrategyKind, space: &Space, trials: Option<usize>, seed: u64) -> Self {
        let mut setup = Setup {
            seed,
            ..Setup::default()
        };
        setup.budget.trials = trials;
        Self {
            kind,
            space: space.clone(),
            setup,
            jobs: 1,
            compiler: &|_| None,
        }
    }

    /// The designs tried with their costs, from the baseline on.
    pub fn run(self, mut cost: impl FnMut(&[usize]) -> f64) -> Vec<(Path, f64)> {
        let (kind, mut space) = (self.kind, self.space);
        let trials = self.setup.budget.trials.unwrap_or(usize::MAX);
        let mut strategy = kind.start(&space, &self.setup);
        let mut rng = ChaCha8Rng::seed_from_u64(self.setup.seed);
        let mut out = vec![space.paths().next().unwrap_or_default()];
        let (mut tried, mut seen) = (Vec::new(), HashSet::new());
        while !out.is_empty() {
            let mut path = out.remove(rng.random_range(0..out.len()));
            if space.next(&path) == Next::Unexplored {
                path = space.learn(&compile(self.compiler, &path)).unwrap();
            }
            assert!(seen.insert(path.clone()), "{kind} repeats {path:?}");
            let score = cost(&path);
            strategy.tell(&space, &path, score);
            tried.push((path, score));
            while out.len() < self.jobs && out.len() + tried.len() < trials {
                match strategy.ask(&space) {
                    Proposal::Try(path) => {
                        assert!(space.admits(&path), "{kind} proposes {path:?}");
                        out.push(path);
                    }
                    Proposal::Wait if out.is_empty() => panic!("{kind} waits for nothing"),
                    Proposal::Looking => {}
                    _ => break,
                }
            }
        }
        tried
    }

    pub fn best(self, cost: impl FnMut(&[usize]) -> f64) -> f64 {
        let scores = self.run(cost).into_iter().map(|(_, score)| score);
        scores.fold(f64::INFINITY, f64::min)
    }
}

pub fn mean_over_seeds(seeds: u64, measure: impl FnMut(u64) -> f64) -> f64 {
    (0..seeds).map(measure).sum::<f64>() / seeds as f64
}
