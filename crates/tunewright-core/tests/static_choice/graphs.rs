//! Seeded graphs of ops, and their exact optima. The benchmark uses them too.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::static_cost::layouts::{Graph, LayoutChoice};

/// Op `i` writes tensor `i`. Ops and layouts are named by their numbers.
pub struct Case {
    /// By op and layout.
    cycles: Vec<Vec<u64>>,
    /// By op, the layout written and the layout read.
    conversions: Vec<Vec<Vec<u64>>>,
    consumers: Vec<Vec<usize>>,
}

impl Case {
    /// Few and many layouts, with conversions from cheap to dear.
    pub const KINDS: [(usize, u64); 12] = [
        (2, 30),
        (2, 100),
        (2, 200),
        (2, 600),
        (4, 30),
        (4, 100),
        (4, 200),
        (4, 600),
        (6, 30),
        (6, 100),
        (6, 200),
        (6, 600),
    ];

    /// Ops take 20 to 180 cycles, and conversions from half of `conversion` to half as much again.
    pub fn chain(ops: usize, layouts: usize, conversion: u64, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut row = |low, high| -> Vec<u64> {
            (0..layouts).map(|_| rng.random_range(low..=high)).collect()
        };
        let cycles = (0..ops).map(|_| row(20, 180)).collect();
        let matrix = |_| {
            let from = |from: usize| {
                let mut row = row(conversion / 2, conversion * 3 / 2);
                row[from] = 0;
                row
            };
            (0..layouts).map(from).collect()
        };
        Self {
            cycles,
            conversions: (0..ops).map(matrix).collect(),
            consumers: (1..=ops)
                .map(|next| (next..ops).take(1).collect())
                .collect(),
        }
    }

    /// Gives each op one or two of the four before it to read, which makes forks and joins.
    pub fn branched(mut self, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(!seed);
        self.consumers.iter_mut().for_each(Vec::clear);
        for op in 1..self.cycles.len() {
            for _ in 0..rng.random_range(1..=2) {
                self.consumers[rng.random_range(op.saturating_sub(4)..op)].push(op);
            }
        }
        self
    }

    pub fn graph(&self) -> Graph {
        let names: Vec<String> = (0..self.cycles.len().max(self.cycles[0].len()))
            .map(|n| n.to_string())
            .collect();
        let number = |name: &str| name.parse::<usize>().unwrap();
        let mut graph = Graph::default();
        for (name, cycles) in names.iter().zip(&self.cycles) {
            let layouts = names.iter().map(String::as_str);
            graph.op(name, layouts.zip(cycles.iter().copied())).unwrap();
        }
        for (op, consumers) in self.consumers.iter().enumerate() {
            let consumers = consumers.iter().map(|&consumer| names[consumer].as_str());
            let convert =
                |from: &str, to: &str| Some(self.conversions[op][number(from)][number(to)]);
            graph.tensor(&names[op], consumers, convert).unwrap();
        }
        graph
    }

    fn cost(&self, layouts: &[usize]) -> u64 {
        let of_op = |(op, &own): (usize, &usize)| {
            let is_read = |to: &usize| self.consumers[op].iter().any(|&c| layouts[c] == *to);
            let read = (0..self.cycles[op].len()).filter(is_read);
            self.cycles[op][own] + read.map(|to| self.conversions[op][own][to]).sum::<u64>()
        };
        layouts.iter().enumerate().map(of_op).sum()
    }

    /// By what share `choice` exceeds `optimum`, once its cycles are checked.
    pub fn excess(&self, choice: &LayoutChoice, optimum: u64) -> f64 {
        let layouts: Vec<usize> = choice
            .layouts
            .values()
            .map(|l| l.parse().unwrap())
            .collect();
        assert_eq!(choice.cycles, self.cost(&layouts));
        (choice.cycles - optimum) as f64 / optimum as f64
    }

    /// By dynamic programming.
    pub fn optimum_of_chain(&self) -> u64 {
        let mut least = self.cycles[0].clone();
        for (cycles, conversions) in self.cycles[1..].iter().zip(&self.conversions) {
            let arriving = |to: usize| {
                least
                    .iter()
                    .zip(conversions)
                    .map(|(so_far, row)| so_far + row[to])
                    .min()
            };
            least = (0..)
                .zip(cycles)
                .map(|(to, own)| own + arriving(to).unwrap())
                .collect();
        }
        least.into_iter().min().unwrap()
    }

    pub fn optimum_by_brute_force(&self) -> u64 {
        let (ops, layouts) = (self.cycles.len() as u32, self.cycles[0].len());
        let design = |number: usize| {
            (0..ops)
                .map(|op| number / layouts.pow(op) % layouts)
                .collect::<Vec<_>>()
        };
        (0..layouts.pow(ops))
            .map(|number| self.cost(&design(number)))
            .min()
            .unwrap()
    }
}
