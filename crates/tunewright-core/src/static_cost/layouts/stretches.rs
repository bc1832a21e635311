//! Improves an assignment by searching one stretch of ops after another.
//!
//! One tree over a whole graph spends most trials near its root, and so each search has only a few
//! decision points. A plan there is not a layout but a rank: 0 is the layout that looks cheapest
//! after those before it, and the stretch's other ops all take that one. A changed plan thus
//! carries the ops after it along, where a lone op would pay for two conversions.

use std::ops::Range;

use itertools::Itertools;
use rand::seq::index;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Search;
use super::assignment::Assignment;
use super::graph::Tensor;

/// The decision points of a stretch: its first op, and others at random.
const POINTS: usize = 4;

/// The trials of one search, for each plan of its points.
const TRIALS_PER_PLAN: usize = 2;

/// Longer stretches are drawn less often, so that they take no more time than these.
const USUAL_LENGTH: f64 = 48.0;

/// How layouts are ranked. It varies between searches, so that they do not all miss the same run.
#[derive(Clone, Copy)]
struct Taste {
    /// The weight of converting the op's inputs.
    inertia: f64,
    /// The weight of the least that its consumers then cost.
    foresight: f64,
}

impl Taste {
    const PLAIN: Self = Self {
        inertia: 1.0,
        foresight: 0.0,
    };
}

struct Stretches<'a, 'g> {
    assignment: &'a mut Assignment<'g>,
    /// By op and option, the least that its consumers cost.
    outlooks: Vec<Vec<f64>>,
    /// By op, the tensors that it reads or writes.
    touched: Vec<Vec<&'g Tensor>>,
    ranked: Vec<(f64, usize)>,
}

pub(super) fn improve(assignment: &mut Assignment, search: Search) {
    let count = assignment.order.len();
    let mut rng = ChaCha8Rng::seed_from_u64(search.seed);
    let mut options = assignment.graph.ops.values().map(|op| op.options.len());
    let designs = options.try_fold(1, usize::checked_mul);
    let mut stretches = Stretches::new(assignment);
    stretches.follow(0..count, &[], &[], Taste::PLAIN);
    if designs.is_some_and(|designs| designs <= search.trials) {
        let points: Vec<usize> = (0..count).collect();
        stretches.search(0..count, &points, Taste::PLAIN, search);
        return;
    }
    let mut left = search.trials;
    while left > 0 {
        let stretch = draw_stretch(count, &mut rng);
        let others = index::sample(&mut rng, stretch.len() - 1, POINTS.min(stretch.len()) - 1);
        let mut points = vec![stretch.start];
        points.extend(others.into_iter().map(|other| stretch.start + 1 + other));
        points.sort_unstable();
        let taste = Taste {
            inertia: rng.random_range(-1.0..1.0_f64).exp2(),
            foresight: rng.random(),
        };
        let plans: usize = stretches.plans(&points).iter().sum();
        let trials = left.min(TRIALS_PER_PLAN * plans);
        stretches.search(
            stretch,
            &points,
            taste,
            Search::new(trials).seed(rng.random()),
        );
        left -= trials;
    }
}

/// Every scale is as likely, and the ops at the ends are covered as often as the others.
fn draw_stretch(count: usize, rng: &mut ChaCha8Rng) -> Range<usize> {
    loop {
        let length = 2.0 * (count as f64).powf(rng.random());
        if rng.random_bool((USUAL_LENGTH / length).min(1.0)) {
            let end = rng.random_range(1..count + length as usize);
            return end.saturating_sub(length as usize)..end.min(count);
        }
    }
}

impl<'a, 'g> Stretches<'a, 'g> {
    fn new(assignment: &'a mut Assignment<'g>) -> Self {
        let graph = assignment.graph;
        let zeros = |op: &super::Op| vec![0.0; op.options.len()];
        let mut outlooks: Vec<Vec<f64>> = graph.ops.values().map(zeros).collect();
        let mut touched = vec![Vec::new(); graph.ops.len()];
        for tensor in &graph.tensors {
            touched[tensor.producer].push(tensor);
            for &consumer in &tensor.consumers {
                touched[consumer].push(tensor);
                for (outlook, row) in outlooks[tensor.producer]
                    .iter_mut()
                    .zip(&tensor.conversions)
                {
                    let cost = |&(layout, cycles): &(usize, u64)| {
                        cycles as f64 + assignment.price(row[layout])
                    };
                    *outlook += graph.ops[consumer]
                        .options
                        .iter()
                        .map(cost)
                        .fold(f64::MAX, f64::min);
                }
            }
        }
        Self {
            assignment,
            outlooks,
            touched,
            ranked: Vec::new(),
        }
    }

    fn plans(&self, points: &[usize]) -> Vec<usize> {
        let ops = points.iter().map(|&place| self.assignment.order[place]);
        ops.map(|op| self.outlooks[op].len()).collect()
    }

    /// Gives the ops at `points` the layouts of `ranks`, and the rest of `stretch` the first.
    fn follow(&mut self, stretch: Range<usize>, points: &[usize], ranks: &[usize], taste: Taste) {
        for place in stretch {
            let op = self.assignment.order[place];
            let options = self.assignment.graph.ops[op].options.iter();
            let looks = options
                .zip(&self.outlooks[op])
                .map(|(&(layout, cycles), outlook)| {
                    cycles as f64
                        + taste.inertia * self.assignment.reading(op, layout)
                        + taste.foresight * outlook
                });
            self.ranked.clear();
            self.ranked.extend(looks.zip(0..));
            self.ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            let rank = points.binary_search(&place).map_or(0, |point| ranks[point]);
            self.assignment.taken[op] = self.ranked[rank].1;
        }
    }

    /// The ops whose costs depend on the layouts in `stretch`.
    fn affected(&self, stretch: Range<usize>) -> Vec<usize> {
        let mut ops = self.assignment.order[stretch.clone()].to_vec();
        let tensors = ops.iter().flat_map(|&op| &self.touched[op]);
        let readers = tensors.flat_map(|tensor| &tensor.consumers).copied();
        let later = readers.filter(|&op| self.assignment.places[op] >= stretch.end);
        ops.extend(later.sorted_unstable().dedup());
        ops
    }

    /// Keeps the best design of one search, unless what was there is better.
    fn search(&mut self, stretch: Range<usize>, points: &[usize], taste: Taste, search: Search) {
        let affected = self.affected(stretch.clone());
        let before = self.assignment.cost(&affected);
        let kept: Vec<usize> = affected
            .iter()
            .map(|&op| self.assignment.taken[op])
            .collect();
        let found = search.minimise(&self.plans(points), |ranks| {
            self.follow(stretch.clone(), points, ranks, taste);
            self.assignment.cost(&affected)
        });
        match found {
            Ok(best) if best.cost <= before => self.follow(stretch, points, &best.plans, taste),
            _ => (affected.into_iter().zip(kept))
                .for_each(|(op, option)| self.assignment.taken[op] = option),
        }
    }
}
