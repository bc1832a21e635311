//! How long a suggestion and a count take: `cargo bench -p tunewright-core --bench search`.

use std::time::{Duration, Instant};

use tunewright_core::space::Parameter;
use tunewright_core::strategy::{Proposal, Setup, StrategyKind};
use tunewright_core::{PlanId, Space, Value};

/// Suggestions are timed over this many trials before each mark, which takes in some refits.
const WINDOW: usize = 100;

const MARKS: [usize; 2] = [200, 2_000];

fn grid(parameters: usize, values: i64, constraint: &str) -> Space {
    let parameter = |index| Parameter {
        name: format!("p{index}"),
        values: (1..=values).map(Value::Int).collect(),
    };
    Space::grid(
        (0..parameters).map(parameter).collect(),
        &[constraint.into()],
    )
    .unwrap()
}

fn joined(parameters: usize, operator: &str) -> String {
    let names: Vec<String> = (0..parameters).map(|index| format!("p{index}")).collect();
    names.join(operator)
}

/// A rugged cost in which neighbouring parameters interact.
fn cost(space: &Space, path: &[usize]) -> f64 {
    let config = space.config(path);
    let numbers = config
        .values()
        .map(|value| value.to_string().parse().unwrap());
    let numbers: Vec<f64> = numbers.collect();
    let term = |pair: &[f64]| (pair[0] - 6.0).powi(2) / 20.0 + (pair[0] * pair[1]).sin() + 2.0;
    numbers.windows(2).map(term).sum()
}

/// The time of each ask with its tell.
fn suggestions(kind: StrategyKind, space: &Space) -> Vec<Duration> {
    let mut strategy = kind.start(space, &Setup::default());
    let mut times = Vec::new();
    while times.len() < MARKS[1] {
        let began = Instant::now();
        let Proposal::Try(path) = strategy.ask(space) else {
            break;
        };
        let asking = began.elapsed();
        let score = cost(space, &path);
        let began = Instant::now();
        strategy.tell(space, &path, score);
        times.push(asking + began.elapsed());
    }
    times
}

fn time_suggestions(name: &str, space: &Space) {
    use StrategyKind::{Greedy, Mcts, Model, Random};
    for kind in [Model, Mcts, Greedy, Random] {
        let times = suggestions(kind, space);
        for mark in MARKS {
            let window = &times[mark - WINDOW..mark];
            let mean = window.iter().sum::<Duration>() / WINDOW as u32;
            let longest = window.iter().max().unwrap();
            println!("{name}, {kind} at {mark} trials: mean {mean:.2?}, longest {longest:.2?}");
        }
    }
}

fn time_count(parameters: usize, values: i64, constraint: &str) {
    let began = Instant::now();
    let count = grid(parameters, values, constraint).count_up_to(usize::MAX);
    let time = began.elapsed();
    println!("{values}^{parameters} under {constraint}: {count:?} valid, in {time:.2?}");
}

fn main() {
    let small = grid(6, 5, "p0 * p1 <= 16");
    let configs = small.paths().map(|path| small.config(&path));
    let list = Space::list("config", (0..).map(PlanId::Index).zip(configs).collect());
    time_suggestions("a list of 13,750", &list.unwrap());
    time_suggestions(
        "a grid of 10^12",
        &grid(12, 10, "p0 * p1 <= 40 and p2 % p3 == 0"),
    );

    time_count(6, 16, &format!("{} <= 13000", joined(6, " * ")));
    time_count(12, 10, &format!("{} <= 23", joined(12, " + ")));
    time_count(12, 12, &joined(12, " <= "));
    time_count(7, 10, &format!("({}) % 10 == 7", joined(7, " + ")));
}
