//! One argument of a call, and the class that decides which compiled kernel takes it.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use super::descriptor::Descriptor;
use super::kind::{ArgumentKind, DIVISIBILITY};
use super::route::Route;
use super::tensor::Tensor;

/// Tuples nested deeper than this go through Triton.
pub const DEEPEST_TUPLE: usize = 8;

/// The low byte of the first word for each argument. The words of a call can be read back in only
/// one way, so equal words mean equal classes.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Tag {
    Tensor,
    Int,
    Float,
    Bool,
    None,
    Tuple,
    Fixed,
    IntValue,
    HugeValue,
    FloatValue,
    BoolValue,
    Object,
    Reinterpreted,
    Descriptor,
}

/// The classes of a call's arguments, at least as fine as Triton's own, and the values to pass.
#[derive(Default)]
pub struct Signature {
    pub words: SmallVec<[u64; 64]>,
    pub leaves: SmallVec<[ArgumentKind; 32]>,
}

impl Signature {
    #[inline]
    fn push(&mut self, tag: Tag, detail: u64) {
        self.words.push(detail << 8 | tag as u64);
    }

    #[inline]
    fn push_value(&mut self, tag: Tag, value: u64) {
        self.push(tag, 0);
        self.words.push(value);
    }

    /// A constant that the config or a default fixes.
    #[inline]
    pub fn add_fixed(&mut self) {
        self.push(Tag::Fixed, 0);
    }

    /// An argument that is passed at run time. `None` if Triton must handle it.
    #[inline]
    pub fn add_runtime(
        &mut self,
        object: &Bound<PyAny>,
        kind: ArgumentKind,
        route: &Route,
        depth: usize,
    ) -> Option<()> {
        let divisible = |value: u64| u64::from(value.is_multiple_of(DIVISIBILITY));
        match kind {
            ArgumentKind::Tensor(tensor) => self.push(
                Tag::Tensor,
                (tensor.dtype.as_ptr() as u64) << 1 | divisible(tensor.address),
            ),
            ArgumentKind::Int(1) => self.push(Tag::Int, 0),
            ArgumentKind::Int(value) if i32::try_from(value).is_ok() => {
                self.push(Tag::Int, 2 | divisible(value as u64))
            }
            ArgumentKind::Int(value) => self.push(Tag::Int, 4 | divisible(value as u64)),
            ArgumentKind::Huge(value) => self.push(Tag::Int, 6 | divisible(value)),
            ArgumentKind::Float(_) => self.push(Tag::Float, 0),
            ArgumentKind::Bool(_) => self.push(Tag::Bool, 0),
            ArgumentKind::None => self.push(Tag::None, 0),
            ArgumentKind::Other => return self.add_compound(object, route, depth),
        }
        self.leaves.push(kind);
        Some(())
    }

    #[inline(never)]
    fn add_compound(&mut self, object: &Bound<PyAny>, route: &Route, depth: usize) -> Option<()> {
        if let Ok(tuple) = object.cast::<PyTuple>() {
            self.open(tuple, route, depth)?;
            return tuple.iter().try_for_each(|item| {
                self.add_runtime(&item, ArgumentKind::of(&item), route, depth + 1)
            });
        }
        let (py, types) = (object.py(), &route.native.as_ref()?.types);
        if types
            .descriptors
            .iter()
            .any(|kind| object.get_type().is(kind))
        {
            return self.add_descriptor(object, route);
        }
        if object.get_type().is(&types.reinterpreted) {
            let base = Tensor::read(&object.getattr(intern!(py, "base")).ok()?)?;
            let dtype = object.getattr(intern!(py, "dtype")).ok()?;
            self.push(Tag::Reinterpreted, route.number_of(&dtype)?);
            return self.add_runtime(object, ArgumentKind::Tensor(base), route, depth);
        }
        (object.is_instance(types.constants.bind(py)).ok()?).then_some(())?;
        self.leaves.push(ArgumentKind::Other);
        self.add_object(object, route)
    }

    fn add_descriptor(&mut self, object: &Bound<PyAny>, route: &Route) -> Option<()> {
        let descriptor = Descriptor::read(object)?;
        let layout = descriptor.layout.as_ref();
        self.push(Tag::Descriptor, descriptor.block.len() as u64);
        self.words.extend([
            descriptor.base.dtype.as_ptr() as u64,
            layout.map_or(Some(u64::MAX), |layout| route.number_of(layout))?,
        ]);
        (self.words).extend(descriptor.block.iter().map(|&size| size as u64));
        self.leaves.extend(descriptor.leaves());
        Some(())
    }

    /// An argument whose value is compiled in. `None` if Triton must handle it.
    #[inline]
    pub fn add_constant(
        &mut self,
        object: &Bound<PyAny>,
        kind: ArgumentKind,
        route: &Route,
        depth: usize,
    ) -> Option<()> {
        match kind {
            ArgumentKind::Int(value) => self.push_value(Tag::IntValue, value as u64),
            ArgumentKind::Huge(value) => self.push_value(Tag::HugeValue, value),
            ArgumentKind::Float(value) => self.push_value(Tag::FloatValue, value.to_bits()),
            ArgumentKind::Bool(value) => self.push(Tag::BoolValue, value.into()),
            ArgumentKind::None => self.push(Tag::None, 0),
            ArgumentKind::Tensor(_) => return None,
            ArgumentKind::Other => return self.add_other_constant(object, route, depth),
        }
        Some(())
    }

    #[inline(never)]
    fn add_other_constant(
        &mut self,
        object: &Bound<PyAny>,
        route: &Route,
        depth: usize,
    ) -> Option<()> {
        let Ok(tuple) = object.cast::<PyTuple>() else {
            return self.add_object(object, route);
        };
        self.open(tuple, route, depth)?;
        tuple.iter().try_for_each(|item| {
            self.add_constant(&item, ArgumentKind::of(&item), route, depth + 1)
        })
    }

    /// A named tuple's type counts, since the kernel can use its field names.
    fn open(&mut self, tuple: &Bound<PyTuple>, route: &Route, depth: usize) -> Option<()> {
        (depth < DEEPEST_TUPLE).then_some(())?;
        self.push(Tag::Tuple, tuple.len() as u64);
        let plain = tuple.is_exact_instance_of::<PyTuple>();
        self.words.push(if plain {
            u64::MAX
        } else {
            route.number_of(&tuple.get_type())?
        });
        Some(())
    }

    fn add_object(&mut self, object: &Bound<PyAny>, route: &Route) -> Option<()> {
        self.push(Tag::Object, route.number_of(object)?);
        self.words.push(object.get_type_ptr() as u64);
        Some(())
    }
}
