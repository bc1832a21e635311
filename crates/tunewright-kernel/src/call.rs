//! What a call's key leaves open: how much work it is, and its class of shape and constants.

use tunewright_core::Value;
use tunewright_engine::store::{Choice, Size, digest};

/// Tensors up to this size are no work to speak of, however they differ.
const MIN_ELEMENTS: u64 = 256;

/// A constant up to this may multiply a block size, as a split of K or a group of rows does.
const MAX_FACTOR: i64 = 16;

/// A block size that a config does not show is taken to be 2 to this power at most.
const MAX_HIDDEN_TWOS: u32 = 10;

/// One call of a kernel.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Call {
    /// The size of each axis of each tensor.
    pub shapes: Vec<Vec<u64>>,
    /// The integers that are passed at run time.
    pub integers: Vec<i128>,
    /// The values that are compiled in, or that select code, as lasting text.
    pub constants: Vec<String>,
    /// How many programs the first config starts, if that is known.
    pub programs: Option<u64>,
    /// The names in a config that are no constants of the kernel, such as `num_warps`.
    pub options: Vec<String>,
    /// The user has said which sizes share a winner.
    pub is_any_size: bool,
    /// A config may select code that has block sizes of its own.
    #[serde(default)]
    pub may_hide_blocks: bool,
    /// Every candidate but the baseline is invented.
    #[serde(default)]
    pub is_explored: bool,
    /// With no winner of its own and no search, it may take that of another key.
    #[serde(default)]
    pub may_borrow: bool,
    /// If it would take a search or a check, the baseline serves it for now.
    #[serde(default)]
    pub may_defer: bool,
}

impl Call {
    fn counts(&self) -> impl Iterator<Item = u64> {
        let count = |shape: &Vec<u64>| shape.iter().fold(1, |n: u64, &size| n.saturating_mul(size));
        self.shapes.iter().map(count)
    }

    /// Whether it has no program to run, or only empty tensors.
    pub fn is_empty(&self) -> bool {
        self.programs == Some(0) || self.counts().max() == Some(0)
    }

    /// Whether it has programs, and an integer of 0 that may leave them nothing to do.
    pub fn may_be_idle(&self) -> bool {
        self.programs != Some(0) && self.integers.contains(&0)
    }

    /// What a winner is stored for.
    pub fn size(&self) -> Size {
        let counts = self.counts().map(|count| count.max(MIN_ELEMENTS));
        match self.is_any_size {
            true => Size::of([Some(1)]),
            false => Size::of(counts.map(Some).chain([self.programs])),
        }
    }

    /// Whether `choice` may serve a class that it has no verdict on. Invented constants may not.
    pub(crate) fn may_trust(&self, choice: &Choice, baseline: &Choice) -> bool {
        !self.is_explored || self.constants_of(choice).eq(self.constants_of(baseline))
    }

    fn constants_of<'c>(&'c self, choice: &'c Choice) -> impl Iterator<Item = &'c Value> {
        let constants = (choice.config.iter()).filter(|(name, _)| !self.options.contains(name));
        constants.map(|(_, value)| value)
    }

    /// The name of the verdict on `choice` for calls like this: those with the same constants, in
    /// which its block sizes divide the same integers and axes, and cover the same ones.
    pub(crate) fn class(&self, choice: &Choice) -> String {
        let sizes: Vec<i64> = (self.constants_of(choice))
            .filter_map(|value| match value {
                Value::Int(size @ 2..) => Some(*size),
                _ => None,
            })
            .collect();
        let mut blocks: Vec<i128> = sizes.iter().copied().map(i128::from).collect();
        for (place, &factor) in sizes.iter().enumerate().filter(|(_, f)| **f <= MAX_FACTOR) {
            let others = sizes
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != place);
            blocks.extend(others.map(|(_, &size)| i128::from(size) * i128::from(factor)));
        }
        let axes = self.shapes.iter().flatten().copied().map(i128::from);
        let mut divides: Vec<u8> = (self.integers.iter().copied().chain(axes))
            .flat_map(|number| {
                let divides = blocks.iter().map(move |block| number % block == 0);
                let covers = sizes
                    .iter()
                    .map(move |&size| number.unsigned_abs() <= size as u128);
                divides.chain(covers).chain([number == 0]).map(u8::from)
            })
            .collect();
        let is_named = (self.constants_of(choice)).any(|value| matches!(value, Value::Text(_)));
        if self.may_hide_blocks && (is_named || sizes.is_empty()) {
            let twos = |size: &u64| size.trailing_zeros().min(MAX_HIDDEN_TWOS) as u8;
            divides.extend(self.shapes.iter().flatten().map(twos));
        }
        let design = digest(choice.design.iter().map(ToString::to_string));
        digest([design, digest(&self.constants), digest([divides])])
    }
}
