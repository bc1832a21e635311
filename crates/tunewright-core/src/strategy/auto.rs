//! Chooses a strategy from the space and the budget, and ends a search that has no budget.

use super::swept::{Swept, USUAL_TRIALS};
use super::{CheapTrials, Demands, Proposal, Setup, Strategy, StrategyKind};
use crate::{Budget, Space};

/// With no budget, every design of a space up to this size is tried, and no search ends sooner.
const SMALL_SPACE: usize = 64;

/// With no budget, no search goes on past this many trials.
const MAX_TRIALS: usize = 512;

/// A search ends after this many trials without a gain for each parameter, since each is another
/// direction in which a gain may hide.
const PATIENCE_PER_AXIS: usize = 8;

/// The least and the most trials without a gain after which a search ends.
const PATIENCE: (usize, usize) = (40, 160);

/// Where trials are cheap, a search makes at least this many rounds of them, and half as many after
/// a gain. A round learns less than as many trials in turn would, and the last percents lie in
/// configs that differ little.
const CHEAP_ROUNDS: usize = 16;
const MAX_CHEAP_TRIALS: usize = 256;

/// A smaller fraction is within the noise of most measurements, and does not count as a gain.
const MIN_GAIN: f64 = 0.01;

/// Whether one design's score says anything about another's.
fn is_learnable(space: &Space) -> bool {
    space.grows() || !space.axes().is_empty()
}

/// Up to how many designs `space` is searched in full when there is no budget.
pub(super) fn small_count(space: &Space) -> usize {
    if is_learnable(space) {
        SMALL_SPACE
    } else {
        MAX_TRIALS
    }
}

pub(super) fn start(space: &Space, setup: &Setup) -> Box<dyn Strategy> {
    let unbudgeted = setup.budget == Budget::default();
    let affordable = setup.budget.trials.unwrap_or_else(|| small_count(space));
    // A deadline may cut the search anywhere, so the likeliest designs must come first.
    if setup.budget.time.is_none() && space.count_up_to(affordable).is_some() {
        return StrategyKind::Exhaustive.unhinted(space, setup);
    }
    let inner = if space.grows() {
        Box::new(Swept::new(space, setup))
    } else if is_learnable(space) {
        StrategyKind::Model.unhinted(space, setup)
    } else {
        StrategyKind::Random.unhinted(space, setup)
    };
    if !unbudgeted {
        return inner;
    }
    Box::new(UntilStale {
        inner,
        inherited: setup.inherited,
        cheap_trials: setup.cheap_trials,
        told: 0,
        out: 0,
        mark: f64::INFINITY,
        last_gain: 0,
    })
}

struct UntilStale {
    inner: Box<dyn Strategy>,
    /// A search that is continued has its patience anew.
    inherited: usize,
    cheap_trials: Option<CheapTrials>,
    told: usize,
    out: usize,
    /// The score at the last gain.
    mark: f64,
    /// The trials told up to the last gain.
    last_gain: usize,
}

impl Strategy for UntilStale {
    fn ask(&mut self, space: &Space) -> Proposal {
        let cheap = self.cheap_trials.filter(|it| self.mark <= it.slowest);
        let cheap = cheap.map_or(0, |it| MAX_CHEAP_TRIALS.min(CHEAP_ROUNDS * it.jobs));
        let patience = (PATIENCE_PER_AXIS * space.axes().len())
            .clamp(PATIENCE.0, PATIENCE.1)
            .max(cheap / 2);
        // A tree's last points get their turn, however little the first ones gave.
        let least = if space.grows() {
            USUAL_TRIALS
        } else {
            small_count(space)
        };
        let end = (self.last_gain.max(self.inherited) + patience)
            .max(self.inherited + cheap)
            .clamp(least, self.inherited + MAX_TRIALS);
        if self.told + self.out >= end {
            // A trial that is out may still bring a gain.
            return if self.out > 0 {
                Proposal::Wait
            } else {
                Proposal::Done
            };
        }
        let proposal = self.inner.ask(space);
        self.out += usize::from(matches!(proposal, Proposal::Try(_)));
        proposal
    }

    fn tell(&mut self, space: &Space, path: &[usize], score: f64) {
        self.told += 1;
        self.out = self.out.saturating_sub(1);
        if score + MIN_GAIN * score.abs() < self.mark {
            (self.mark, self.last_gain) = (score, self.told);
        }
        self.inner.tell(space, path, score);
    }

    fn reveal(&mut self, space: &Space, path: &[usize], demands: Demands) {
        self.inner.reveal(space, path, demands);
    }
}
