//! Random expressions and parameter values, rich in edge cases.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Value;

pub const NAMES: [&str; 5] = ["a", "b", "x", "größe", "anything"];

const INTEGERS: &str = "0 1 2 3 4 7 10 32 64 (-1) (-3) 00 1_024 0xfe 0X_1e 0o17 0b101 True False a b a b 9007199254740993 9223372036854775807 (-9223372036854775807-1) 18446744073709551617 (10**308) (2**1024) (3**700) (2**1075)";
const FLOATS: &str = "0.0 (-0.0) 0.1 .5 1. 2.5 (-1.5) 01.5 1_0.0e-1 1E+3 5e-324 1e308 1e999 (-1e999) float('nan') 9007199254740992.0 9223372036854775808.0 x x";
const OTHERS: &str = r#"None '' 'a' "ab" 'é' '\x61\142' '\u00e9\n' "\"'" '\t-1_2' '1.5e1' '1__0' '+Inf' größe anything () []"#;
const ARITHMETIC: &str = "+ - * / // % ** + - * / // % << >> & | ^";
const FUNCTIONS: &str = "abs int float bool round";

pub struct Generator(ChaCha8Rng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(ChaCha8Rng::seed_from_u64(seed))
    }

    /// One value for each of [`NAMES`].
    pub fn values(&mut self) -> Vec<Value> {
        let anything = self.pick(&[
            Value::None,
            Value::Bool(true),
            Value::Int(i64::MIN),
            "12".into(),
        ]);
        vec![
            Value::Int(self.0.random_range(-9..40)),
            Value::Int(self.0.random::<i64>() >> self.0.random_range(0..64)),
            Value::Float(self.0.random_range(-9.0..9.0)),
            self.word("a ab é 7").into(),
            anything,
        ]
    }

    pub fn expression(&mut self, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(1) else {
            let words = self.pick(&[
                INTEGERS, INTEGERS, INTEGERS, INTEGERS, INTEGERS, FLOATS, FLOATS, OTHERS,
            ]);
            return self.word(words).to_owned();
        };
        let first = self.operand(depth);
        match self.0.random_range(0..20) {
            0..8 => format!("{first}{}{}", self.word(ARITHMETIC), self.operand(depth)),
            8..10 => format!(
                "{first} {} {}",
                self.word("< <= > >= == !="),
                self.operand(depth)
            ),
            10 => format!("{first} {} {}", self.word("and or"), self.operand(depth)),
            11 => format!("{} {first}", self.word("- - + ~ not")),
            12 => format!(
                "{first} if {} else {}",
                self.operand(depth),
                self.operand(depth)
            ),
            13 => format!(
                "{first} {} {}",
                self.pick(&["in", "not in"]),
                self.container(depth)
            ),
            14 => format!("({first} {} None)", self.pick(&["is", "is not"])),
            15 => format!("{}({first})", self.word(FUNCTIONS)),
            16 => format!("{}({first}, {})", self.word("min max"), self.operand(depth)),
            17 => format!(
                "{}({})",
                self.word("min max sum any all len"),
                self.sequence(depth)
            ),
            18 => format!(
                "{} {} {}",
                self.sequence(depth),
                self.word("+ == < >="),
                self.sequence(depth)
            ),
            _ => format!("{} * {first}", self.sequence(depth)),
        }
    }

    /// Sets only stand where their order cannot matter.
    fn container(&mut self, depth: u32) -> String {
        match self.0.random_range(0..4) {
            0 => format!("{{{}, {}}}", self.operand(depth), self.operand(depth)),
            _ => self.sequence(depth),
        }
    }

    fn sequence(&mut self, depth: u32) -> String {
        match self.0.random_range(0..6) {
            0 => format!("({},)", self.operand(depth)),
            1 => format!("({}, {})", self.operand(depth), self.operand(depth)),
            2 => format!("[{}, {}]", self.operand(depth), self.operand(depth)),
            3 => format!("range({})", self.word("a 0 5 True x")),
            4 => format!(
                "range({}, {}, {})",
                self.word("a 0 -7"),
                self.word("a 33 -9"),
                self.word("a 1 2 -3")
            ),
            _ => self.word(OTHERS).to_owned(),
        }
    }

    /// Often left bare, so that the two parsers must agree on precedence.
    fn operand(&mut self, depth: u32) -> String {
        let depth = self.0.random_range(0..=depth);
        let operand = self.expression(depth);
        if self.0.random_bool(0.4) {
            format!("({operand})")
        } else {
            operand
        }
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split(' ').collect::<Vec<_>>())
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.random_range(0..choices.len())].clone()
    }
}

/// Every operator between every two edge cases.
pub fn all_pairs() -> Vec<String> {
    let sets = "{1} {1,2.0} {2,True,1} {3}";
    let operators = "+ - * / // % ** << >> & | ^ < <= == in";
    let operands = || {
        [INTEGERS, FLOATS, OTHERS, sets]
            .into_iter()
            .flat_map(|words| words.split(' '))
    };
    let mut expressions = Vec::new();
    for left in operands() {
        expressions.extend(
            FUNCTIONS
                .split(' ')
                .map(|function| format!("{function}({left})")),
        );
        for right in operands() {
            expressions.extend(
                operators
                    .split(' ')
                    .map(|operator| format!("{left} {operator} {right}")),
            );
        }
    }
    expressions
}
