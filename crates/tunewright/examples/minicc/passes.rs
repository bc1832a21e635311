//! Two passes with no choice in them, and two with decision points.

use std::collections::HashMap;

use tunewright::client;
use tunewright::client::ClientError;

use super::machine::{Instruction, Op};

pub fn parse(source: &str) -> Result<Vec<Instruction>, String> {
    let instruction = |line: &str| match Vec::from_iter(line.split_whitespace())[..] {
        [result, "=", a, "+", b] => Ok(Instruction::new(result, Op::Add, &[a, b])),
        [result, "=", a, "*", b] => Ok(Instruction::new(result, Op::Mul, &[a, b])),
        _ => Err(format!("cannot parse `{line}`")),
    };
    let lines = source
        .lines()
        .filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    lines.map(instruction).collect()
}

pub fn fold(mut code: Vec<Instruction>) -> Vec<Instruction> {
    let mut constants: HashMap<String, String> = HashMap::new();
    let last = code.last().map(|last| last.result.clone());
    code.retain_mut(
        |Instruction {
             result,
             op,
             operands,
         }| {
            for operand in operands.iter_mut() {
                *operand = constants.get(operand).unwrap_or(operand).clone();
            }
            let value = match (operands[0].parse::<i64>(), operands[1].parse::<i64>()) {
                _ if last.as_ref() == Some(result) => return true,
                (Ok(a), Ok(b)) if *op == Op::Add => a.wrapping_add(b),
                (Ok(a), Ok(b)) => a.wrapping_mul(b),
                _ => return true,
            };
            constants.insert(result.clone(), value.to_string());
            false
        },
    );
    code
}

/// A product with a number next to a power of two may be a shift and a sum or a difference.
pub fn reduce(code: Vec<Instruction>) -> Result<Vec<Instruction>, ClientError> {
    let mut reduced = Vec::new();
    for line in code {
        let factor = line.operands[1].parse::<i32>().map(i64::from);
        let Some(factor) = factor
            .ok()
            .filter(|factor| line.op == Op::Mul && *factor > 1)
        else {
            reduced.push(line);
            continue;
        };
        let (point, shifted) = (
            format!("multiply {}", line.result),
            format!("{}.shifted", line.result),
        );
        let mut scope = client::scope(&point);
        scope
            .add(vec![line.clone()])
            .id("mul")
            .describe("no change");
        for (op, power) in [(Op::Add, factor - 1), (Op::Sub, factor + 1)] {
            if power.count_ones() == 1 {
                let (value, bits) = (&line.operands[0], power.ilog2().to_string());
                let plan = vec![
                    Instruction::new(&shifted, Op::Shl, &[value, &bits]),
                    Instruction::new(&line.result, op, &[&shifted, value]),
                ];
                scope
                    .add(plan)
                    .id(format_args!("shift{bits}"))
                    .describe(format_args!("Shl by {bits}, then {op:?}"));
            }
        }
        reduced.extend(scope.take()?);
    }
    Ok(reduced)
}

/// A sum may take in a product that nothing else uses. So these points depend on those of `reduce`.
pub fn fuse(mut code: Vec<Instruction>) -> Result<Vec<Instruction>, ClientError> {
    for sum in code.clone().iter().filter(|line| line.op == Op::Add) {
        let uses = |name: &String| {
            code.iter()
                .flat_map(|line| &line.operands)
                .filter(|used| *used == name)
                .count()
        };
        let is_product = |line: &&Instruction| {
            line.op == Op::Mul && sum.operands.contains(&line.result) && uses(&line.result) == 1
        };
        let plans: Vec<Option<Instruction>> = [None]
            .into_iter()
            .chain(code.iter().filter(is_product).cloned().map(Some))
            .collect();
        if plans.len() == 1 {
            continue;
        }
        let id = |plan: &Option<Instruction>| {
            plan.as_ref().map_or("apart".to_owned(), |product| {
                format!("with {}", product.result)
            })
        };
        let Some(product) = client::choose_by(&format!("fuse {}", sum.result), plans, id)? else {
            continue;
        };
        code.retain(|line| line.result != product.result);
        for line in code.iter_mut().filter(|line| line.result == sum.result) {
            line.operands.retain(|name| *name != product.result);
            line.operands.splice(..0, product.operands.clone());
            line.op = Op::Mad;
        }
    }
    Ok(code)
}
