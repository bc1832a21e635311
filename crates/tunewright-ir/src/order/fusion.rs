//! Which multiplications were fused into additions.
//!
//! LLVM fuses a product only if it lies in the same thread and block as the addition, and of two
//! products it fuses one. Layouts, vectorisation and unrolling all sway that, so it is read from
//! the PTX: for each addition in the source, the forms that it takes.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::ptx::{Instruction, instructions, registers};
use crate::Unreadable;

/// Instructions that hand a number on as it is, or with another sign or width.
const COPIES: [&str; 5] = ["mov", "neg", "cvt", "prmt", "shl"];
/// Parts of an opcode that trade accuracy, and that compiler options can change.
const APPROXIMATIONS: [&str; 4] = [".ftz", ".approx", ".full", ".rna"];

#[derive(Clone, Copy, Default, PartialEq)]
enum Origin {
    #[default]
    Other,
    /// A product or a quotient, with the number of its instruction.
    Product(usize),
    Shuffle {
        of_product: bool,
    },
}

#[derive(Clone, Copy, Default)]
struct Register {
    origin: Origin,
    /// Where the number was loaded or computed: in the source, and in the order of instructions.
    position: u64,
    rank: (usize, usize, usize),
}

struct Product<'a> {
    position: u64,
    block: usize,
    factors: Vec<Register>,
    register: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Separate,
    Fused,
    /// Fused, and added to the product from this position. Where the two products come from the
    /// same place, as in a sum of squares, it notes whether the fused one comes first.
    FusedOnto {
        product: u64,
        first: Option<bool>,
    },
    /// Left for `ptxas` to fuse or not, with what its choice depends on.
    Open {
        product: u64,
        same_block: bool,
        uses: usize,
    },
}

#[derive(Debug, Clone, Default)]
struct Addition {
    shown: String,
    /// How often each form occurs, in lowest terms.
    forms: BTreeMap<Form, usize>,
}

#[derive(Debug, Clone)]
pub struct Fusion {
    /// By source position. Additions that are always separate are left out.
    additions: BTreeMap<u64, Addition>,
    /// The target, and the opcodes that approximate.
    modes: BTreeSet<String>,
    /// Set if a product is fused into an exchange between lanes, which then round differently.
    lane_layouts: Option<u64>,
}

#[derive(Default)]
struct Reader<'a> {
    registers: HashMap<&'a str, Register>,
    products: HashMap<usize, Product<'a>>,
    additions: BTreeMap<u64, Addition>,
    /// The position and block of each addition that `ptxas` may fuse, and its product.
    open: Vec<(u64, usize, usize)>,
    modes: BTreeSet<&'a str>,
    lanes_differ: bool,
}

impl Fusion {
    pub fn read(ptx: &str, fp_fusion: bool, warp_reductions: u64) -> Result<Self, Unreadable> {
        let target = ptx.lines().find(|line| line.starts_with(".target"));
        let target = target.ok_or_else(|| Unreadable::new("the PTX names no target"))?;
        let mut reader = Reader::default();
        for (number, instruction) in instructions(ptx).enumerate() {
            reader.read(number, &instruction, fp_fusion);
        }
        reader.count_open_forms(ptx);

        let mut additions = reader.additions;
        additions.retain(|_, addition| addition.forms.keys().any(|form| *form != Form::Separate));
        if additions.contains_key(&0) {
            return Err(Unreadable::new(
                "the kernel was compiled without line information",
            ));
        }
        for addition in additions.values_mut() {
            let divisor = addition
                .forms
                .values()
                .copied()
                .fold(0, greatest_common_divisor);
            addition
                .forms
                .values_mut()
                .for_each(|count| *count /= divisor);
        }
        let modes = reader
            .modes
            .into_iter()
            .chain([target])
            .map(|mode| mode.replace("x2", ""));
        let lane_layouts = reader.lanes_differ.then_some(warp_reductions);
        Ok(Self {
            additions,
            modes: modes.collect(),
            lane_layouts,
        })
    }

    pub fn compare(&self, baseline: &Self) -> Result<(), String> {
        for (position, addition) in self.additions.iter().chain(&baseline.additions) {
            let [ours, theirs] =
                [self, baseline].map(|f| f.additions.get(position).map(|a| &a.forms));
            if ours != theirs {
                let line = addition
                    .shown
                    .rsplit_once(':')
                    .map_or("", |(line, _column)| line);
                return Err(format!(
                    "the addition at {line} fuses other multiplications than the baseline's"
                ));
            }
        }
        if let Some(mode) = self.modes.symmetric_difference(&baseline.modes).next() {
            return Err(format!(
                "only one of this config and the baseline has `{mode}` in its PTX"
            ));
        }
        if self.lane_layouts != baseline.lane_layouts {
            return Err("the lanes of a reduction round differently, and its layout differs from the baseline's".to_owned());
        }
        Ok(())
    }
}

impl<'a> Reader<'a> {
    fn read(&mut self, number: usize, instruction: &Instruction<'a>, fp_fusion: bool) {
        let opcode = instruction.opcode;
        let name = opcode.split('.').next().unwrap_or_default();
        let float = opcode.contains(".f") || opcode.contains(".bf");
        if float && APPROXIMATIONS.iter().any(|part| opcode.contains(part)) {
            self.modes.insert(opcode);
        }
        let lookup = |operand: &str| {
            registers(operand)
                .next()
                .and_then(|r| self.registers.get(r).copied())
        };
        let mut result = Register {
            origin: Origin::Other,
            position: instruction.position.digest,
            rank: (number, 0, 0),
        };
        let mut copied = false;
        match name {
            "mul" | "div" if float => {
                let factors = instruction
                    .sources
                    .split(',')
                    .map(|o| lookup(o).unwrap_or_default())
                    .collect();
                let register = registers(instruction.target).next().unwrap_or_default();
                let product = Product {
                    position: result.position,
                    block: instruction.block,
                    factors,
                    register,
                };
                self.products.insert(number, product);
                result.origin = Origin::Product(number);
            }
            "add" | "sub" | "fma" | "mad" if float => {
                let operands: Vec<_> = instruction
                    .sources
                    .split(',')
                    .map(|o| lookup(o).unwrap_or_default())
                    .collect();
                self.add(instruction, &operands, fp_fusion && !opcode.contains(".rn"));
            }
            "shfl" => {
                let source = lookup(instruction.sources).unwrap_or_default();
                result.origin = Origin::Shuffle {
                    of_product: matches!(source.origin, Origin::Product(_)),
                };
            }
            _ if COPIES.contains(&name) => {
                if let Some(source) = lookup(instruction.sources) {
                    (result, copied) = (source, true);
                    if name == "cvt" && float {
                        result.origin = Origin::Other;
                    }
                }
            }
            "st" | "wgmma" | "cp" | "stmatrix" => return,
            _ => {}
        }
        for (lane, register) in registers(instruction.target).enumerate() {
            let (first, second, third) = result.rank;
            let rank = if copied {
                (first, second, third + lane)
            } else {
                (first, lane, 0)
            };
            self.registers.insert(register, Register { rank, ..result });
        }
    }

    fn add(&mut self, instruction: &Instruction, operands: &[Register], may_fuse: bool) {
        let position = instruction.position.digest;
        let addition = self.additions.entry(position).or_insert_with(|| Addition {
            shown: instruction.position.shown.to_owned(),
            forms: BTreeMap::new(),
        });
        let product = |register: &Register| match register.origin {
            Origin::Product(number) => Some(number),
            _ => None,
        };
        let form = if let [factors @ .., addend] = operands
            && factors.len() == 2
        {
            self.lanes_differ |= addend.origin == Origin::Shuffle { of_product: true };
            match product(addend).and_then(|number| self.products.get(&number)) {
                Some(other) => Form::FusedOnto {
                    product: other.position,
                    first: comes_first(factors, &other.factors),
                },
                None => Form::Fused,
            }
        } else if may_fuse && operands.iter().any(|operand| product(operand).is_some()) {
            let products = operands.iter().filter_map(product);
            return self
                .open
                .extend(products.map(|number| (position, instruction.block, number)));
        } else if operands
            .iter()
            .any(|operand| matches!(operand.origin, Origin::Shuffle { .. }))
        {
            // The number of these does not grow in step with a thread's share of the rows.
            return;
        } else {
            Form::Separate
        };
        *addition.forms.entry(form).or_default() += 1;
    }

    fn count_open_forms(&mut self, ptx: &str) {
        if self.open.is_empty() {
            return;
        }
        let mut uses = HashMap::<&str, usize>::default();
        for instruction in instructions(ptx) {
            registers(instruction.sources).for_each(|name| *uses.entry(name).or_default() += 1);
        }
        for (position, block, number) in &self.open {
            let Some(product) = self.products.get(number) else {
                continue;
            };
            let uses = uses.get(product.register).copied().unwrap_or(0);
            let form = Form::Open {
                product: product.position,
                same_block: product.block == *block,
                uses,
            };
            *self
                .additions
                .entry(*position)
                .or_default()
                .forms
                .entry(form)
                .or_default() += 1;
        }
    }
}

/// Whether the fused factors precede the others, if their source positions do not tell them apart.
fn comes_first(fused: &[Register], other: &[Register]) -> Option<bool> {
    let sorted = |factors: &[Register]| {
        let mut keys: Vec<_> = factors.iter().map(|f| (f.position, f.rank)).collect();
        keys.sort_unstable();
        keys
    };
    let (fused, other) = (sorted(fused), sorted(other));
    fused
        .iter()
        .map(|key| key.0)
        .eq(other.iter().map(|key| key.0))
        .then(|| fused < other)
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 {
        a
    } else {
        greatest_common_divisor(b, a % b)
    }
}
