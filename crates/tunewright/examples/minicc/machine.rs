//! The target: it starts one instruction in each cycle, in order, once the operands are ready.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub enum Op {
    Add,
    Sub,
    Shl,
    Mul,
    /// `a * b + c`.
    Mad,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Instruction {
    pub result: String,
    pub op: Op,
    /// Names and whole numbers.
    pub operands: Vec<String>,
}

impl Instruction {
    pub fn new(result: &str, op: Op, operands: &[&str]) -> Self {
        let operands = operands.iter().map(ToString::to_string).collect();
        Self {
            result: result.to_owned(),
            op,
            operands,
        }
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} {}, {}",
            self.op,
            self.result,
            self.operands.join(", ")
        )
    }
}

pub fn cycles(code: &[Instruction]) -> usize {
    let (mut ready, mut clock) = (HashMap::new(), 0);
    for Instruction {
        result,
        op,
        operands,
    } in code
    {
        let start = operands
            .iter()
            .filter_map(|name| ready.get(name).copied())
            .fold(clock, usize::max);
        let latency = if matches!(op, Op::Mul | Op::Mad) {
            4
        } else {
            1
        };
        ready.insert(result, start + latency);
        clock = start + 1;
    }
    ready.into_values().max().unwrap_or(0)
}
