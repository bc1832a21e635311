//! The things that exploring may change, and their values.

use itertools::Itertools;
use tunewright_core::Value;
use tunewright_ir::{Choices, LoopOption};

use super::Seed;

/// How many times larger or smaller than any listed one a block may be.
const MAX_SCALE: i64 = 4;

/// The least side of a matrix that tensor cores take.
const MIN_DOT_SIZE: i64 = 16;

const WARPS: [i64; 6] = [1, 2, 4, 8, 16, 32];
const STAGES: [i64; 7] = [1, 2, 3, 4, 5, 6, 8];
const UNROLLINGS: [i64; 2] = [2, 4];

/// Each lets more warps share a multiprocessor than the next does.
const REGISTERS: [i64; 9] = [32, 40, 48, 64, 80, 96, 128, 168, 255];

const PTX_OPTIONS: [&str; 2] = ["--register-usage-level=10", "--register-usage-level=2"];

const CACHE: &str = "cache_modifier";

/// Stands between a loop's option and its line.
const AT: &str = " at ";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AxisKind {
    Constant,
    Warps,
    Stages,
    Registers,
    Assembler,
    Cache,
    Loop(String, LoopOption),
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub kind: AxisKind,
    pub name: String,
    /// The seed's comes first.
    pub values: Vec<Value>,
}

impl Axis {
    fn new(kind: AxisKind, name: &str, own: Value, others: Vec<Value>) -> Self {
        let mut values = vec![own.clone()];
        values.extend(others.into_iter().filter(|value| *value != own));
        let name = name.to_owned();
        Self { kind, name, values }
    }
}

fn numbers(numbers: impl IntoIterator<Item = i64>) -> Vec<Value> {
    numbers.into_iter().map(Value::Int).collect()
}

pub fn axes_of(seed: &Seed, choices: &Choices) -> Vec<Axis> {
    use AxisKind::*;
    let text = |text: &str| Value::Text(text.to_owned());
    let mut axes = Vec::new();
    for (name, own) in &seed.constants {
        let listed = seed.listed.iter().find(|(listed, _)| listed == name);
        let sizes = listed.map(|(_, listed)| block_sizes(listed, choices.has_dot));
        let sizes = numbers(sizes.unwrap_or_default());
        axes.push(Axis::new(Constant, name, own.clone(), sizes));
    }
    let (warps, stages) = (Value::Int(seed.num_warps), Value::Int(seed.num_stages));
    let is_free = !choices.is_warp_specialized;
    let needs_one_warp = seed.num_warps == 1 && choices.reloads_unsynchronized;
    let if_so = |condition: bool, values: Vec<Value>| if condition { values } else { Vec::new() };
    let depths = if_so(choices.has_stages, numbers(STAGES));
    let limit = seed.maxnreg.map_or(Value::None, Value::Int);
    axes.extend([
        Axis::new(
            Warps,
            "num_warps",
            warps,
            if_so(is_free && !needs_one_warp, numbers(WARPS)),
        ),
        Axis::new(Stages, "num_stages", stages, depths),
        Axis::new(
            Registers,
            "maxnreg",
            limit,
            if_so(is_free, numbers(REGISTERS)),
        ),
    ]);
    if seed.ptx_options.is_none() {
        let options = PTX_OPTIONS.map(text).into();
        axes.push(Axis::new(Assembler, "ptx_options", Value::None, options));
    }
    if choices.has_cached_loads {
        axes.push(Axis::new(Cache, CACHE, Value::None, vec![text(".cg")]));
    }
    for (line, option) in &choices.loops {
        let values = match option {
            LoopOption::NumStages => numbers(STAGES),
            LoopOption::LoopUnrollFactor => numbers(UNROLLINGS),
            LoopOption::Flatten => vec![Value::Bool(true)],
        };
        let name = format!("{}{AT}{line}", option.name());
        axes.push(Axis::new(
            Loop(line.clone(), *option),
            &name,
            Value::None,
            values,
        ));
    }
    axes
}

/// Nothing, unless the author has several powers of two. Other numbers may be names for a method.
fn block_sizes(listed: &[i64], has_dot: bool) -> Vec<i64> {
    let is_size = |size: &i64| u32::try_from(*size).is_ok_and(u32::is_power_of_two);
    let Some((&least, &most)) = listed.iter().minmax().into_option() else {
        return Vec::new();
    };
    if least == most || most <= 2 || !listed.iter().all(is_size) {
        return Vec::new();
    }
    let floor = if has_dot { MIN_DOT_SIZE.min(least) } else { 1 };
    let doublings = std::iter::successors(Some(floor.max(least / MAX_SCALE)), |it| Some(it * 2));
    doublings.take_while(|it| *it <= most * MAX_SCALE).collect()
}

/// Where and how the source would give the axis called `name` this value.
pub fn as_source(name: &str, value: &Value) -> String {
    let value = match value {
        Value::Text(text) => format!("{text:?}"),
        Value::Bool(true) => "True".to_owned(),
        value => value.to_string(),
    };
    match name.split_once(AT) {
        Some((option, line)) => format!("tl.range(..., {option}={value}){AT}{line}"),
        None if name == CACHE => format!("tl.load(..., {CACHE}={value}) for each block"),
        None => format!("{name}={value}"),
    }
}
