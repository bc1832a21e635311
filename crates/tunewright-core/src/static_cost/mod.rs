//! Searches with a cost that the caller computes, in this process: nothing is built or run. The
//! search is the `mcts` strategy.
//!
//! ```
//! use tunewright_core::static_cost::Search;
//!
//! // Twenty tasks, each for one of three machines. The cost is the busiest machine's load.
//! let best = Search::new(5_000).minimise(&[3; 20], |machines| {
//!     let mut loads = [0.0; 3];
//!     (1..).zip(machines).for_each(|(work, &machine)| loads[machine] += f64::from(work));
//!     loads.into_iter().fold(0.0, f64::max)
//! })?;
//! assert_eq!(best.cost, 70.0);
//! # Ok::<(), tunewright_core::static_cost::SearchError>(())
//! ```

pub mod layouts;

use crate::space::Parameter;
use crate::strategy::{Proposal, Setup, StrategyKind};
use crate::{Space, Value};

/// The most plans of one point. Each is listed, so far more would use up memory.
const MAX_PLANS: usize = 1 << 16;

/// How long to search. The same search of the same costs gives the same answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Search {
    trials: usize,
    seed: u64,
}

/// The cheapest design that was tried.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Best {
    /// The position of the plan taken at each point.
    pub plans: Vec<usize>,
    /// Its cost.
    pub cost: f64,
    /// How many designs were tried. If that is fewer than allowed, they were all there are.
    pub trials: usize,
}

/// Why a search has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SearchError {
    /// A point has no plans, or too many.
    #[error("point {point} has {plans} plans, and must have 1 to {MAX_PLANS}")]
    Plans {
        /// The point, counted from 0.
        point: usize,
        /// How many plans it has.
        plans: usize,
    },
    /// Every cost was infinite or not a number.
    #[error("none of the {trials} designs that were tried has a finite cost")]
    NoFiniteCost {
        /// How many designs were tried.
        trials: usize,
    },
}

impl Search {
    /// A search that works out the cost of at most `trials` designs, and of at least one.
    pub fn new(trials: usize) -> Self {
        Self { trials, seed: 0 }
    }

    /// Another seed gives another search. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Takes one plan at each point, where `points` says how many plans each has.
    ///
    /// `cost` is given each design at most once, as the positions of its plans, and first the one
    /// that is all zeros. What a position means may depend on those before it. A cost that is not
    /// finite rules the design out.
    pub fn minimise(
        self,
        points: &[usize],
        mut cost: impl FnMut(&[usize]) -> f64,
    ) -> Result<Best, SearchError> {
        let space = grid(points)?;
        let setup = Setup {
            seed: self.seed,
            ..Setup::default()
        };
        let mut strategy = StrategyKind::Mcts.start(&space, &setup);
        let (mut best, mut trials): (Option<(Vec<usize>, f64)>, _) = (None, 0);
        let mut proposal = Proposal::Try(vec![0; points.len()]);
        loop {
            match proposal {
                Proposal::Try(plans) => {
                    let cost = cost(&plans);
                    strategy.tell(&space, &plans, cost);
                    trials += 1;
                    if cost.is_finite() && best.as_ref().is_none_or(|(_, least)| cost < *least) {
                        best = Some((plans, cost));
                    }
                }
                Proposal::Looking => {}
                Proposal::Wait | Proposal::Done => break,
            }
            if trials >= self.trials {
                break;
            }
            proposal = strategy.ask(&space);
        }
        let (plans, cost) = best.ok_or(SearchError::NoFiniteCost { trials })?;
        Ok(Best {
            plans,
            cost,
            trials,
        })
    }
}

fn grid(points: &[usize]) -> Result<Space, SearchError> {
    let parameter = |(point, &plans): (usize, &usize)| match plans {
        1..=MAX_PLANS => Ok(Parameter {
            name: point.to_string(),
            values: (0..).map(Value::Int).take(plans).collect(),
        }),
        _ => Err(SearchError::Plans { point, plans }),
    };
    let parameters = points.iter().enumerate().map(parameter);
    let grid = Space::grid(parameters.collect::<Result<_, _>>()?, &[]);
    Ok(grid.expect("distinct values under no constraint are a valid grid"))
}
