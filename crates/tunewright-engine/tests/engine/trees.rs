//! Trees that the loop discovers, through a compiler that lives in memory.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::space::Step;
use tunewright_core::strategy::StrategyKind;
use tunewright_core::strategy::StrategyKind::{Auto, Greedy};
use tunewright_core::{PlanId, Point, Space};
use tunewright_engine::store::{Failure, Store};
use tunewright_engine::{Bench, Builder, Candidate, Context, Facts, Fault, Metric};

use crate::simulated::job;

const LOOPS: usize = 12;
const PLANS: usize = 8;

/// Each loop's plan adds a cost, which may depend on the plan before it.
struct Compiler {
    costs: [[[f64; PLANS]; PLANS]; LOOPS],
    recovers: bool,
}

impl Builder for Compiler {
    type Built = f64;

    fn build(&self, candidate: &Candidate, context: &Context) -> Result<f64, Fault> {
        self.attempt(candidate, context).0
    }

    fn attempt(&self, candidate: &Candidate, _: &Context) -> (Result<f64, Fault>, Facts) {
        let design = &candidate.choice.design;
        assert!(self.recovers || design.len() == candidate.path.len());
        let (mut cost, mut facts) = (
            0.0,
            Facts {
                recovers: self.recovers,
                ..Facts::default()
            },
        );
        let mut before = 0;
        for (depth, costs) in self.costs.iter().enumerate() {
            let point = Point {
                name: format!("loop {depth}"),
                plans: (0..PLANS).map(PlanId::Index).collect(),
            };
            let chosen = design.get(depth).cloned().unwrap_or(PlanId::Index(0));
            let plan = point.position(&chosen).unwrap();
            cost += costs[std::mem::replace(&mut before, plan)][plan];
            facts.trace.push(Step { point, chosen });
        }
        (Ok(cost), facts)
    }
}

struct Reader;

impl Bench<f64> for Reader {
    fn set_reference(&mut self, cost: &f64, _: &Context) -> Result<Option<f64>, Fault> {
        Ok(Some(*cost))
    }

    fn check(&mut self, cost: &f64, _: &Context) -> Result<Option<f64>, Fault> {
        Ok(Some(*cost))
    }

    fn sample(&mut self, round: &[&f64], _: &Context) -> Result<Vec<Result<f64, Failure>>, Fault> {
        Ok(round.iter().map(|cost| Ok(**cost)).collect())
    }
}

/// The mean share of the possible gain that a search finds.
fn share_of_gain(strategy: StrategyKind, trials: usize, recovers: bool, coupling: f64) -> f64 {
    const SEEDS: u64 = 4;
    let share = |seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let costs = [(); LOOPS].map(|()| {
            let own: [f64; PLANS] = rng.random();
            [(); PLANS]
                .map(|()| own.map(|own| (1.0 - coupling) * own + coupling * rng.random::<f64>()))
        });
        let compiler = Compiler { costs, recovers };
        let space = Space::undiscovered();
        let mut job = job(&space, "unused".as_ref(), Metric::Exact);
        (job.query.store, job.plan.seed) = (Store::default(), seed);
        (job.plan.strategy, job.plan.budget.trials) = (strategy, Some(trials));
        let outcome = tunewright_engine::tune(
            &job,
            tunewright_engine::Mode::Tune,
            &compiler,
            &mut Reader,
            &mut |_| {},
        )
        .unwrap();
        let finding = outcome.finding.unwrap();
        assert_eq!(outcome.trials, finding.trials.len());
        let onward = |after: [f64; PLANS], costs: &[[f64; PLANS]; PLANS]| {
            costs.map(|row| {
                (0..PLANS)
                    .map(|plan| row[plan] + after[plan])
                    .fold(f64::MAX, f64::min)
            })
        };
        let least = costs.iter().rev().fold([0.0; PLANS], onward)[0];
        (finding.baseline_metric - finding.best_metric) / (finding.baseline_metric - least)
    };
    (0..SEEDS).map(share).sum::<f64>() / SEEDS as f64
}

#[test]
fn auto_spreads_a_budget_over_all_points_and_goes_on_where_they_interact() {
    assert!(share_of_gain(Auto, 30, false, 0.0) > 0.55);
    assert!(share_of_gain(Auto, 1 + LOOPS * (PLANS - 1), false, 0.0) > 0.999);
    let [one_pass, more] = [100, 250].map(|trials| share_of_gain(Auto, trials, true, 1.0));
    assert!(more > one_pass + 0.02, "{more} against {one_pass}");
}

#[test]
fn a_climb_keeps_its_later_gains_if_the_compiler_can_take_a_guess() {
    let [plain, guessing] = [false, true].map(|recovers| share_of_gain(Greedy, 100, recovers, 0.0));
    assert!(guessing > plain + 0.2, "{guessing} against {plain}");
}
