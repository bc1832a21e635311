//! A checksum of all that could put a call in another class of shape, constants or size of work.
//! Calls that agree in it are served alike, so the winner is looked at again only for a new one.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use super::argument::DEEPEST_TUPLE;
use super::kind::{ArgumentKind, DIVISIBILITY};
use super::tensor;

/// No block is larger than 2 to this power, so further factors of two make no difference.
const MAX_TWOS: u32 = 24;

pub struct Shape<'r> {
    pub checksum: u64,
    /// The odd numbers that divide a block size in use.
    divisors: &'r [u64],
    /// No block size is in question, so only Triton's own classes and a tensor's size count.
    is_coarse: bool,
}

impl<'r> Shape<'r> {
    pub fn new(divisors: &'r [u64], is_coarse: bool) -> Self {
        Self {
            checksum: 0,
            divisors,
            is_coarse,
        }
    }

    #[inline]
    pub fn add_word(&mut self, word: u64) {
        let product =
            u128::from(self.checksum ^ word ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        self.checksum = product as u64 ^ (product >> 64) as u64;
    }

    /// What divides `count`, and the least block size of each kind that covers it.
    #[inline]
    pub fn add_count(&mut self, count: u64) {
        let twos = count.trailing_zeros().min(MAX_TWOS);
        self.add_word(u64::from(twos << 8 | count.wrapping_sub(1).leading_zeros()));
        for divisor in self.divisors {
            let doublings = (count.wrapping_sub(1) / divisor).leading_zeros();
            self.add_word(u64::from(
                doublings << 1 | u32::from(count.is_multiple_of(*divisor)),
            ));
        }
    }

    #[inline]
    pub fn add(
        &mut self,
        object: &Bound<PyAny>,
        kind: ArgumentKind,
        is_constant: bool,
        depth: usize,
    ) {
        match kind {
            ArgumentKind::Tensor(tensor) => {
                self.add_word(tensor.address.is_multiple_of(DIVISIBILITY).into());
                let mut elements = 1_u64;
                let visited = match self.is_coarse {
                    true => {
                        tensor::visit_sizes(object, |it| elements = elements.saturating_mul(it))
                    }
                    false => tensor::visit_sizes(object, |size| self.add_count(size)),
                };
                if visited.is_none() {
                    self.add_sizes_of(object);
                } else if self.is_coarse {
                    self.add_word(elements.wrapping_sub(1).leading_zeros().into());
                }
            }
            ArgumentKind::Int(value) if is_constant => self.add_word(value as u64),
            ArgumentKind::Huge(value) if is_constant => self.add_word(value),
            ArgumentKind::Float(value) if is_constant => self.add_word(value.to_bits()),
            ArgumentKind::Int(value) if self.is_coarse => {
                let is_aligned = value.unsigned_abs().is_multiple_of(DIVISIBILITY);
                let classes = [
                    value == 0,
                    value == 1,
                    is_aligned,
                    i32::try_from(value).is_ok(),
                ];
                self.add_word(
                    classes
                        .iter()
                        .fold(0, |word, &is| word << 1 | u64::from(is)),
                );
            }
            ArgumentKind::Int(value) => self.add_count(value.unsigned_abs()),
            ArgumentKind::Huge(value) => self.add_count(value),
            ArgumentKind::Float(_) => self.add_word(u64::MAX),
            ArgumentKind::Bool(value) => self.add_word(u64::MAX - 1 - u64::from(value)),
            ArgumentKind::None => self.add_word(u64::MAX - 3),
            ArgumentKind::Other => self.add_other(object, is_constant, depth),
        }
    }

    #[inline(never)]
    fn add_other(&mut self, object: &Bound<PyAny>, is_constant: bool, depth: usize) {
        if let Ok(tuple) = object.cast::<PyTuple>() {
            self.add_word(tuple.len() as u64);
            for item in tuple.iter().filter(|_| depth < DEEPEST_TUPLE) {
                self.add(&item, ArgumentKind::of(&item), is_constant, depth + 1);
            }
            return;
        }
        let has_shape = !(is_constant || object.is_instance_of::<PyString>());
        if has_shape && self.add_sizes_of(object) {
            return;
        }
        match object.extract() {
            Ok(value) => self.add(object, ArgumentKind::Int(value), is_constant, depth),
            // What cannot be hashed is a list or the like, which Triton names by its text too.
            Err(_) => {
                let hash = object.hash().or_else(|_| object.repr()?.hash());
                self.add_word(hash.unwrap_or(0) as u64);
            }
        }
    }

    /// For a descriptor, a subclass of tensor and the like. Says whether it is one.
    #[inline(never)]
    fn add_sizes_of(&mut self, object: &Bound<PyAny>) -> bool {
        let shape = object
            .getattr_opt(intern!(object.py(), "shape"))
            .ok()
            .flatten();
        let Some(sizes) = shape.and_then(|shape| shape.try_iter().ok()) else {
            return false;
        };
        // NumPy's integers have an empty shape too.
        let has_memory = || object.hasattr("data_ptr").unwrap_or(false);
        let sizes = sizes.filter_map(|size| size.ok()?.extract::<u64>().ok());
        sizes.map(|size| self.add_count(size)).count() > 0 || has_memory()
    }
}
