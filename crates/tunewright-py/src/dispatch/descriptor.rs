//! A `TensorDescriptor` argument: its class, and the parameters that it becomes.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString};
use smallvec::SmallVec;
use tunewright_cuda::{Launch, MAX_RANK, TensorMap};

use super::kind::ArgumentKind;
use super::tensor::Tensor;

/// The `CUtensorMapDataType` of singles that are rounded to TF32 as they are read.
const ELEMENT_TF32: u32 = 11;

type Sizes = SmallVec<[i64; MAX_RANK]>;

pub struct Descriptor<'py> {
    pub base: Tensor,
    pub block: Sizes,
    /// Only Gluon's descriptors have one.
    pub layout: Option<Bound<'py, PyAny>>,
    shape: Sizes,
    strides: Sizes,
    pads_with_nan: bool,
    rounds_to_tf32: bool,
}

impl<'py> Descriptor<'py> {
    /// `None` if something about it is for Triton to complain of.
    pub fn read(object: &Bound<'py, PyAny>) -> Option<Self> {
        let py = object.py();
        let sizes = |name: &Bound<PyString>| -> Option<Sizes> {
            let int = |item: PyResult<Bound<PyAny>>| {
                item.ok()?.cast_exact::<PyInt>().ok()?.extract().ok()
            };
            let items = object.getattr(name).ok()?.try_iter().ok()?;
            items.map(int).collect()
        };
        // Asking for an attribute that this kind or version lacks would raise, which is slow.
        let fields = object.getattr(intern!(py, "__dict__")).ok()?;
        let fields = fields.cast_into::<PyDict>().ok()?;
        let rounds = fields.get_item(intern!(py, "round_f32_to_tf32")).ok()?;
        let descriptor = Self {
            base: Tensor::read(&object.getattr(intern!(py, "base")).ok()?)?,
            block: sizes(intern!(py, "block_shape"))?,
            layout: fields.get_item(intern!(py, "layout")).ok()?,
            shape: sizes(intern!(py, "shape"))?,
            strides: sizes(intern!(py, "strides"))?,
            pads_with_nan: (object.getattr(intern!(py, "padding")).ok()?)
                .eq(intern!(py, "nan"))
                .ok()?,
            rounds_to_tf32: rounds.map_or(Ok(false), |flag| flag.is_truthy()).ok()?,
        };
        let rank = descriptor.block.len();
        let is_sound = rank <= MAX_RANK
            && [descriptor.shape.len(), descriptor.strides.len()] == [rank; 2]
            && descriptor.strides.last() == Some(&1)
            && (descriptor.shape.iter()).all(|size| (0..=i64::from(i32::MAX)).contains(size));
        is_sound.then_some(descriptor)
    }

    /// What [`DescriptorLowering::pass`] takes.
    pub fn leaves(&self) -> impl Iterator<Item = ArgumentKind> {
        let flags = [self.pads_with_nan, self.rounds_to_tf32].map(ArgumentKind::Bool);
        let sizes = self.shape.iter().chain(&self.strides).copied();
        (std::iter::once(ArgumentKind::Tensor(self.base)).chain(flags))
            .chain(sizes.map(ArgumentKind::Int))
    }
}

/// How the copy engine is to read a descriptor's tensor.
#[derive(FromPyObject)]
struct Tiling {
    element_type: u32,
    element_size: u64,
    swizzle: u32,
    block: Vec<u32>,
}

/// How one compiled kernel takes a descriptor. A `tunewright._triton.layout.Lowering`.
#[derive(FromPyObject)]
pub struct DescriptorLowering {
    rank: usize,
    /// `None` on a GPU with no copy engine, where the kernel gets a plain pointer.
    tiling: Option<Tiling>,
    /// How many of the two flags go with a plain pointer.
    flags: usize,
}

impl DescriptorLowering {
    /// Adds the parameters that follow the base's address, and takes their values off `leaves`.
    pub fn pass(&self, leaves: &mut &[ArgumentKind], launch: &mut Launch) -> Option<()> {
        let word = |leaf: &ArgumentKind| match *leaf {
            ArgumentKind::Int(value) => Some(value as u64),
            ArgumentKind::Bool(flag) => Some(flag.into()),
            _ => None,
        };
        let own = leaves.split_off(..2 + 2 * self.rank)?;
        let words = own.iter().map(word);
        let words = words.collect::<Option<SmallVec<[u64; 2 + 2 * MAX_RANK]>>>()?;
        let (flags, sizes) = words.split_at(2);
        match &self.tiling {
            None => {
                launch.parameters.extend_from_slice(sizes);
                (launch.parameters).extend_from_slice(flags.get(..self.flags)?);
            }
            Some(tiling) => {
                (tiling.block.len() == self.rank).then_some(())?;
                let mut map = TensorMap {
                    parameter: launch.parameters.len() - 1,
                    element_type: match flags[1] {
                        0 => tiling.element_type,
                        _ => ELEMENT_TF32,
                    },
                    swizzle: tiling.swizzle,
                    pads_with_nan: flags[0] != 0,
                    rank: self.rank,
                    ..TensorMap::default()
                };
                for (inner, axis) in (0..self.rank).rev().enumerate() {
                    map.shape[inner] = sizes[axis];
                    map.strides[inner] = sizes[self.rank + axis].wrapping_mul(tiling.element_size);
                    map.block[inner] = tiling.block[axis];
                }
                launch.maps.push(map);
            }
        }
        launch.parameters.extend_from_slice(sizes);
        Some(())
    }
}
