//! How long a suggestion and a count take: `cargo bench -p tunewright-core --bench search`.

mod clock;

use std::time::Duration;

use clock::timed;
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
fn suggestions(kind: StrategyKind, space: &Space, setup: &Setup) -> Vec<Duration> {
    let mut strategy = kind.start(space, setup);
    let mut times = Vec::new();
    while times.len() < MARKS[1] {
        let (Proposal::Try(path), asking) = timed(|| strategy.ask(space)) else {
            break;
        };
        let score = cost(space, &path);
        times.push(asking + timed(|| strategy.tell(space, &path, score)).1);
    }
    times
}

/// A prior of 200 trials at random.
fn with_prior(space: &Space) -> Setup {
    let mut setup = Setup::default();
    let mut random = StrategyKind::Random.start(space, &setup);
    let trial = |_| match random.ask(space) {
        Proposal::Try(path) => Some((space.design(&path), space.config(&path), cost(space, &path))),
        _ => None,
    };
    let trials: Vec<_> = (0..200).filter_map(trial).collect();
    let trials = trials
        .iter()
        .map(|(design, config, score)| (&design[..], config, *score));
    setup.prior.add_run(space, trials);
    setup
}

fn time_suggestions(name: &str, space: &Space) {
    use StrategyKind::{Greedy, Mcts, Model, Random};
    let cold = [Model, Mcts, Greedy, Random].map(|kind| (kind, Setup::default(), ""));
    for (kind, setup, note) in [(Model, with_prior(space), " with a prior")]
        .into_iter()
        .chain(cold)
    {
        let times = suggestions(kind, space, &setup);
        for mark in MARKS {
            let window = &times[mark - WINDOW..mark];
            let mean = window.iter().sum::<Duration>() / WINDOW as u32;
            let longest = window.iter().max().unwrap();
            println!(
                "{name}, {kind}{note} at {mark} trials: mean {mean:.2?}, longest {longest:.2?}"
            );
        }
    }
}

fn time_count(kind: &str, parameters: usize, values: i64, constraint: &str) {
    let (count, time) = timed(|| grid(parameters, values, constraint).count_up_to(usize::MAX));
    println!("{values}^{parameters} under {kind}: {count:?} valid, in {time:.2?}");
}

/// A term for each of 12 parameters, in `order`.
fn terms(order: fn(usize) -> usize, term: fn(usize) -> String, operator: &str) -> String {
    let terms: Vec<String> = (0..12).map(order).map(term).collect();
    terms.join(operator)
}

/// Each constraint couples all parameters, and leaves about a million configs.
fn time_counts() {
    let (straight, mixed) = (|p| p, |p| (5 * p + 7) % 12);
    let name = |p| format!("p{p}");
    let (sum, product) = (joined(12, " + "), terms(mixed, name, " * "));
    // No two partial sums are equal under these weights, so nothing is counted only once.
    let whole = |p| format!("{} * p{p}", 1_000_000_000_000 + 11_i64.pow(p as u32) / 20);
    let real = |p| format!("{} * p{p}", 1.0 + (p as f64 + 2.0).sqrt() / 1e3);
    let cases = [
        ("a sum", format!("{sum} <= 23")),
        (
            "a sum in another order",
            format!("sum([{}]) <= 23", terms(mixed, name, ", ")),
        ),
        (
            "a sum of squares",
            format!("{} <= 55", terms(mixed, |p| format!("p{p} ** 2"), " + ")),
        ),
        ("a product", format!("{product} <= 200")),
        (
            "a sum and a product",
            format!("{sum} <= 24 and {product} <= 400"),
        ),
        (
            "products of neighbours",
            format!(
                "{} <= 40",
                terms(straight, |p| format!("p{p} * p{}", (p + 1) % 12), " + ")
            ),
        ),
        (
            "a spread",
            format!(
                "max({0}) - min({0}) <= 2 and p0 <= 3",
                terms(mixed, name, ", ")
            ),
        ),
        (
            "large weights",
            format!("{} <= 235 * 10 ** 11", terms(mixed, whole, " + ")),
        ),
        (
            "real weights",
            format!("{} <= 23.5", terms(straight, real, " + ")),
        ),
        (
            "real weights in another order",
            format!("{} <= 23.5", terms(mixed, real, " + ")),
        ),
    ];
    for (kind, constraint) in cases {
        time_count(kind, 12, 10, &constraint);
    }
    time_count(
        "a product",
        6,
        16,
        &format!("{} <= 13000", joined(6, " * ")),
    );
    let set = format!(
        "len({{{}}}) == 7",
        (0..7)
            .map(|p| format!("p{p} + {p}"))
            .collect::<Vec<_>>()
            .join(", ")
    );
    time_count("a set", 7, 10, &set);
    time_count("a chain", 12, 12, &joined(12, " <= "));
    time_count(
        "a remainder",
        7,
        10,
        &format!("({}) % 10 == 7", joined(7, " + ")),
    );
}

fn main() {
    time_counts();

    let small = grid(6, 5, "p0 * p1 <= 16");
    let configs = small.paths().map(|path| small.config(&path));
    let list = Space::list("config", (0..).map(PlanId::Index).zip(configs).collect());
    time_suggestions("a list of 13,750", &list.unwrap());
    time_suggestions(
        "a grid of 10^12",
        &grid(12, 10, "p0 * p1 <= 40 and p2 % p3 == 0"),
    );
}
