//! Bayesian optimisation: a Gaussian process learns from every trial, failures included, and the
//! design with the highest expected improvement goes next.

mod algebra;
mod encoding;
mod features;
mod fit;
mod kernel;
mod known;
mod limits;
mod opening;
mod pool;
mod process;
mod targets;

use features::{Features, MAX_FITTED, MAX_MODELLED, best_and_spread};
use itertools::Itertools;
use pool::Pool;
use process::{Observation, Process};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::unseen::Unseen;
use super::{Demands, Prior, Proposal, Setup, Strategy};
use crate::{Path, Space};

/// The trials, the baseline and the prior's leads among them, that end before the model chooses.
const OPENING_TRIALS: usize = 4;

/// Configs with different parameters say little of each other, so a branch whose first trials were
/// poor would never be looked at again. There, every so many trials goes to another branch.
const BRANCH_PROBE_PERIOD: usize = 3;

/// When the leader has stood for this many trials its branch has little left, and the shares swap.
const STALE_LEADER: usize = 5;

/// The kernel is learnt anew whenever the trials have grown by this fraction, within these counts.
const REFIT_GROWTH: f64 = 1.0 / 6.0;
const REFIT_GAP: (usize, usize) = (2, 64);

/// A refit starts from the last kernel, so a few steps do.
const REFIT_STEPS: usize = 8;

/// After a refit each weight's logarithm is moved by up to this much. The trials leave them about
/// that uncertain, and a search that always trusts the likeliest ones stays in its first valley.
const SHAKE: f32 = 0.5;

/// A new pool keeps this many of the last one's best, and adds this many at random.
const POOL_KEPT: usize = 256;
const POOL_DRAWN: usize = 768;

/// The neighbours of this many of the best trials are always in the pool.
const SURROUNDED_TRIALS: usize = 3;

/// How often the pool's favourite may give way to one of its own neighbours: once for every six
/// parameters, within these counts.
const CLIMBS: (usize, usize) = (2, 8);

#[derive(Debug)]
struct Trial {
    path: Path,
    /// `None` while it is out.
    score: Option<f64>,
}

#[derive(Debug)]
pub(super) struct Model {
    unseen: Unseen,
    rng: ChaCha8Rng,
    trials: Vec<Trial>,
    features: Features,
    process: Process,
    /// The trial behind each input of the process.
    modelled: Vec<usize>,
    /// How many trials the process has been offered.
    offered: usize,
    pool: Pool,
    /// The number of finished trials at which the kernel is next learnt.
    next_refit: usize,
    /// The prior's best designs, around which the pool is filled too.
    leads: Vec<Path>,
}

impl Model {
    pub fn new(space: &Space, setup: &Setup, rng: ChaCha8Rng) -> Self {
        let features = Features::new(space, &setup.prior);
        Self {
            unseen: Unseen::default(),
            rng,
            trials: Vec::new(),
            process: Process::new(features.usual_kernel()),
            features,
            modelled: Vec::new(),
            offered: 0,
            pool: Pool::default(),
            next_refit: 0,
            leads: setup.prior.leads(),
        }
    }

    /// Each trial's target, and the finished trials from best to worst.
    fn standings(&self) -> (Vec<Option<f32>>, Vec<usize>) {
        let scores: Vec<f64> = self.trials.iter().filter_map(|trial| trial.score).collect();
        let mut finished = targets::targets(&scores).into_iter();
        let targets: Vec<Option<f32>> = (self.trials.iter())
            .map(|trial| trial.score.and_then(|_| finished.next()))
            .collect();
        let known = (0..).zip(&targets).filter_map(|(i, t)| Some((i, (*t)?)));
        let ranked = known.sorted_by(|a, b| a.1.total_cmp(&b.1));
        (targets, ranked.map(|(trial, _)| trial).collect())
    }

    fn inputs(&self, space: &Space, trials: &[usize]) -> Vec<encoding::Input> {
        self.features
            .of(space, trials.iter().map(|&trial| &self.trials[trial].path))
    }

    /// Gives the process `trials`. Any other trial so far is left out until the next refit.
    fn offer(&mut self, space: &Space, trials: Vec<usize>) {
        for input in self.inputs(space, &trials) {
            self.process.add(input);
        }
        self.modelled.extend(trials);
        self.offered = self.trials.len();
    }

    /// Learns the kernel, and starts a new process and a new pool with it.
    fn refit(&mut self, space: &Space, targets: &[Option<f32>], ranked: &[usize]) {
        let fitted: Vec<usize> = best_and_spread(ranked, MAX_FITTED).copied().collect();
        let inputs = self.inputs(space, &fitted);
        let fitted: Vec<f32> = fitted.iter().filter_map(|&trial| targets[trial]).collect();
        let (last, usual) = (self.process.kernel.clone(), self.features.usual_kernel());
        let mut kernel = fit::fit(last, usual, &inputs, &fitted, REFIT_STEPS);
        for weight in &mut kernel.weights {
            *weight *= self.rng.random_range(-SHAKE..SHAKE).exp();
        }
        self.process = Process::new(kernel);

        let finished = best_and_spread(ranked, MAX_MODELLED).copied();
        let out = targets.iter().positions(Option::is_none);
        self.modelled.clear();
        self.offer(space, finished.chain(out).collect());
        let gap = (ranked.len() as f64 * REFIT_GROWTH) as usize;
        self.next_refit = ranked.len() + gap.clamp(REFIT_GAP.0, REFIT_GAP.1);

        let mut paths = std::mem::take(&mut self.pool).into_best(POOL_KEPT);
        paths.extend(pool::drawn(space, POOL_DRAWN, &mut self.rng));
        self.pool.add(space, &self.features, paths);
        for lead in &self.leads {
            self.pool
                .surround(space, &self.features, lead, &mut self.rng);
        }
    }

    /// The design outside the leader's branch that is likeliest to improve on the best out there.
    fn probe(&mut self, space: &Space, targets: &[Option<f32>], ranked: &[usize]) -> Option<Path> {
        let leading = self
            .features
            .branch(space, &self.trials[*ranked.first()?].path);
        let is_outside = |path: &Path| self.features.branch(space, path) != leading;
        let candidate = ranked
            .iter()
            .find(|&&trial| is_outside(&self.trials[trial].path));
        let least = candidate.and_then(|&trial| targets[trial]).unwrap_or(0.0);
        let mut paths = pool::drawn(space, POOL_KEPT, &mut self.rng);
        paths.retain(is_outside);
        let mut pool = Pool::default();
        pool.add(space, &self.features, paths);
        if let Some(&candidate) = candidate {
            pool.surround(
                space,
                &self.features,
                &self.trials[candidate].path,
                &mut self.rng,
            );
        }
        let open = |path: &Path| self.unseen.contains(path) && is_outside(path);
        pool.favourite((&self.process, &self.features.limits), least, open)
    }

    fn choose(&mut self, space: &Space) -> Option<Path> {
        let (targets, ranked) = self.standings();
        if ranked.len() >= self.next_refit {
            self.refit(space, &targets, &ranked);
        }
        self.offer(space, (self.offered..self.trials.len()).collect());
        let observation = |&trial: &usize| match targets[trial].zip(self.trials[trial].score) {
            None => Observation::Out,
            Some((target, f64::INFINITY)) => Observation::Failure(target),
            Some((target, _)) => Observation::Target(target),
        };
        let least = self.process.observe(self.modelled.iter().map(observation));

        let count = self.trials.len();
        let is_stale = ranked
            .first()
            .is_some_and(|leader| count - leader > STALE_LEADER);
        if self.features.has_branches()
            && count.is_multiple_of(BRANCH_PROBE_PERIOD) != is_stale
            && let Some(path) = self.probe(space, &targets, &ranked)
        {
            return Some(path);
        }
        for &trial in ranked.iter().take(SURROUNDED_TRIALS) {
            self.pool.surround(
                space,
                &self.features,
                &self.trials[trial].path,
                &mut self.rng,
            );
        }
        self.pool.reconsider();
        let open =
            |path: &Path| self.unseen.contains(path) && (!space.grows() || space.admits(path));
        let mut favourite =
            self.pool
                .favourite((&self.process, &self.features.limits), least, open)?;
        for _ in 0..(space.axes().len() / 6).clamp(CLIMBS.0, CLIMBS.1) {
            if !self
                .pool
                .surround(space, &self.features, &favourite, &mut self.rng)
            {
                break;
            }
            favourite = self
                .pool
                .favourite((&self.process, &self.features.limits), least, open)?;
        }
        Some(favourite)
    }
}

impl Strategy for Model {
    fn ask(&mut self, space: &Space) -> Proposal {
        if !self.features.cover(space) {
            self.features = Features::new(space, &Prior::default());
            self.process = Process::new(self.features.usual_kernel());
            self.next_refit = 0;
        }
        let finished = self.trials.iter().filter_map(|trial| trial.score);
        let chosen = if finished.count() < OPENING_TRIALS {
            let earlier = self.trials.iter().map(|trial| &trial.path);
            let open = |path: &Path| self.unseen.contains(path);
            opening::opening(space, &self.features, earlier, open, &mut self.rng)
        } else {
            self.choose(space)
        };
        let proposal = match chosen {
            Some(path) => self.unseen.propose(path),
            None => self.unseen.any(space, &mut self.rng),
        };
        if let Proposal::Try(path) = &proposal {
            let path = path.clone();
            self.trials.push(Trial { path, score: None });
        }
        proposal
    }

    fn tell(&mut self, _: &Space, path: &[usize], score: f64) {
        self.unseen.tell(path);
        let told = Trial {
            path: path.to_vec(),
            score: Some(score),
        };
        let mut trials = self.trials.iter_mut().rev();
        match trials.find(|trial| trial.score.is_none() && path.starts_with(&trial.path)) {
            Some(proposed) => *proposed = told,
            None => self.trials.push(told),
        }
    }

    fn reveal(&mut self, space: &Space, path: &[usize], demands: Demands) {
        if self.features.cover(space) {
            let inputs = self.features.of(space, [&path.to_vec()]);
            let finished = self
                .trials
                .iter()
                .filter_map(|it| Some((it.score?, &it.path)));
            let leader = finished.min_by(|a, b| a.0.total_cmp(&b.0));
            let leads = leader.is_some_and(|(score, own)| score.is_finite() && own == path);
            self.features
                .limits
                .add(&inputs[0].features, demands, leads);
        }
    }
}
