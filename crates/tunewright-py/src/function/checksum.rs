//! A checksum of all that could give a function's call another key, class or size of work.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFunction, PyList, PyString, PyTuple};

use crate::dispatch::{ArgumentKind, Shape, visit_sizes};

/// Outside the key, so much of a list or a dict is looked at.
const MAX_ITEMS: usize = 16;
const MAX_DEPTH: usize = 4;

/// So many of an object's attributes are looked at.
const MAX_ATTRIBUTES: usize = 64;

/// A longer text is data, which counts by its length.
const MAX_OPTION_CHARS: usize = 32;

/// Which arguments make the key.
#[derive(FromPyObject)]
pub struct Parameters {
    /// For each positional one. The last stands for all further ones.
    in_key: Vec<bool>,
    /// By the hashes of their names.
    names_in_key: Vec<isize>,
    /// All that `**kwargs` takes is in the key.
    are_all_names_in_key: bool,
    /// The first is `self`, whose arrays are not looked at on each call.
    is_method: bool,
}

struct Checksum<'a> {
    shape: Shape<'a>,
    has_device: bool,
}

impl Parameters {
    #[inline]
    pub fn checksum(
        &self,
        (args, kwargs): (&Bound<PyTuple>, Option<&Bound<PyDict>>),
        divisors: &[u64],
    ) -> PyResult<u64> {
        let mut sum = Checksum {
            shape: Shape::new(divisors, false),
            has_device: false,
        };
        for (place, object) in args.iter_borrowed().enumerate() {
            if place == 0 && self.is_method {
                sum.shape.add_word(object.as_ptr() as u64);
                sum.add_attributes(&object, false)?;
                continue;
            }
            let in_key = self.in_key.get(place).or(self.in_key.last());
            sum.add(&object, in_key == Some(&true), 0)?;
        }
        for (name, object) in kwargs.into_iter().flatten() {
            let name = name.hash()?;
            sum.shape.add_word(name as u64);
            let in_key = self.are_all_names_in_key || self.names_in_key.contains(&name);
            sum.add(&object, in_key, 0)?;
        }
        sum.add_torch_modes(args.py())?;
        Ok(sum.shape.checksum)
    }
}

/// torch's functions that say whether gradients and autocast are on, once it is imported.
#[inline]
fn torch_modes(py: Python<'_>) -> PyResult<Option<&[Py<PyAny>; 3]>> {
    static MODULES: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    static ASK: PyOnceLock<[Py<PyAny>; 3]> = PyOnceLock::new();
    if let Some(ask) = ASK.get(py) {
        return Ok(Some(ask));
    }
    let modules = MODULES.import(py, "sys", "modules")?;
    let Some(torch) = modules.get_item(intern!(py, "torch._C"))? else {
        return Ok(None);
    };
    let names = [
        "is_grad_enabled",
        "_is_any_autocast_enabled",
        "get_autocast_dtype",
    ];
    let [grad, autocast, dtype] = names.map(|name| torch.getattr(name).map(Bound::unbind));
    let ask = [grad?, autocast?, dtype?];
    Ok(Some(ASK.get_or_init(py, || ask)))
}

impl Checksum<'_> {
    #[inline]
    fn add_torch_modes(&mut self, py: Python) -> PyResult<()> {
        let Some([grad, autocast, dtype]) = torch_modes(py)? else {
            return Ok(());
        };
        self.shape.add_word(grad.call0(py)?.is_truthy(py)?.into());
        if autocast.call0(py)?.is_truthy(py)? {
            for device in [intern!(py, "cpu"), intern!(py, "cuda")] {
                self.shape
                    .add_word(dtype.call1(py, (device,))?.as_ptr() as u64);
            }
        }
        Ok(())
    }

    /// Its flags, and perhaps its arrays.
    fn add_attributes(&mut self, object: &Bound<PyAny>, with_arrays: bool) -> PyResult<()> {
        let attributes = object.getattr_opt(intern!(object.py(), "__dict__"))?;
        let Some(attributes) = attributes.and_then(|it| it.cast_into::<PyDict>().ok()) else {
            return Ok(());
        };
        for (place, value) in attributes.values().iter().take(MAX_ATTRIBUTES).enumerate() {
            if value.is_none() || value.is_exact_instance_of::<PyBool>() {
                self.shape.add_word(value.as_ptr() as u64 + place as u64);
            } else if with_arrays && Library::of(&value)?.is_some_and(|it| it != Library::Symbol) {
                self.add(&value, false, MAX_DEPTH)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn add_count(&mut self, count: u64, in_key: bool) {
        match in_key {
            true => self.shape.add_word(count),
            false => self.shape.add_count(count),
        }
    }

    #[inline]
    fn add(&mut self, object: &Bound<PyAny>, in_key: bool, depth: usize) -> PyResult<()> {
        let (py, kind) = (object.py(), ArgumentKind::of(object));
        self.shape.add_word(object.get_type_ptr() as u64);
        let tensor = match kind {
            ArgumentKind::Tensor(tensor) => tensor,
            ArgumentKind::Other => return self.add_other(object, in_key, depth),
            ArgumentKind::Float(value) if value == 0.0 || value == 1.0 => {
                self.shape.add_word(value.to_bits());
                return Ok(());
            }
            _ => {
                self.shape.add(object, kind, in_key, depth);
                return Ok(());
            }
        };
        if visit_sizes(object, |size| self.add_count(size, in_key)).is_none() {
            self.add_sizes(&object.getattr(intern!(py, "shape"))?, in_key)?;
        }
        let is_dense = object.call_method0(intern!(py, "is_contiguous"))?;
        let requires_grad = object.getattr(intern!(py, "requires_grad"))?.is_truthy()?;
        let flags = [is_dense.is_truthy()?, requires_grad, tensor.on_gpu];
        let flags = flags.iter().fold(0, |word, &is| word << 1 | u64::from(is));
        (self.shape).add_word((tensor.dtype.as_ptr() as u64) << 3 | flags);
        if tensor.on_gpu && !std::mem::replace(&mut self.has_device, true) {
            let device = object.call_method0(intern!(py, "get_device"))?;
            self.shape.add_word(device.extract()?);
        }
        Ok(())
    }

    fn add_sizes(&mut self, shape: &Bound<PyAny>, in_key: bool) -> PyResult<()> {
        for size in shape.cast::<PyTuple>()?.iter_borrowed() {
            self.add_count(size.extract()?, in_key);
        }
        Ok(())
    }

    fn add_items<'py>(
        &mut self,
        items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        in_key: bool,
        depth: usize,
    ) -> PyResult<()> {
        self.add_count(items.len() as u64, in_key);
        let count = match in_key {
            true if depth < 4 * MAX_DEPTH => usize::MAX,
            _ => usize::from(depth < MAX_DEPTH) * MAX_ITEMS,
        };
        (items.take(count)).try_for_each(|item| self.add(&item, in_key, depth + 1))
    }

    fn add_other(&mut self, object: &Bound<PyAny>, in_key: bool, depth: usize) -> PyResult<()> {
        let py = object.py();
        if let Some(library) = Library::of(object)? {
            return self.add_array(object, library, in_key);
        } else if let Ok(tuple) = object.cast::<PyTuple>() {
            return self.add_items(tuple.iter(), in_key, depth);
        } else if let Ok(list) = object.cast::<PyList>() {
            return self.add_items(list.iter(), in_key, depth);
        } else if let Ok(dict) = object.cast::<PyDict>() {
            let names = dict.iter().map(|(name, _)| name);
            self.add_items(names, in_key, depth)?;
            return self.add_items(dict.iter().map(|(_, it)| it), in_key, depth);
        }
        let is_text = object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>();
        if object.is_instance_of::<PyFunction>() {
            let code = object.getattr(intern!(py, "__code__"))?;
            self.shape.add_word(code.as_ptr() as u64);
        } else if is_text && !in_key && object.len()? > MAX_OPTION_CHARS {
            self.shape.add_count(object.len()? as u64);
        } else if in_key || is_text {
            // The hash of -1 is that of -2.
            let number = (!is_text).then(|| object.extract::<i64>().ok()).flatten();
            let word = number.map_or_else(|| object.hash().unwrap_or(0) as u64, |it| it as u64);
            self.shape.add_word(word);
        } else {
            self.add_attributes(object, true)?;
        }
        Ok(())
    }

    fn add_array(&mut self, array: &Bound<PyAny>, library: Library, in_key: bool) -> PyResult<()> {
        let py = array.py();
        if library == Library::Symbol {
            self.shape.add_word(array.hash()? as u64);
            return Ok(());
        }
        self.add_sizes(&array.getattr(intern!(py, "shape"))?, in_key)?;
        let dtype = array.getattr(intern!(py, "dtype"))?.hash()?;
        self.shape.add_word(dtype as u64);
        if library == Library::Torch {
            return Ok(());
        }
        let flags = array.getattr(intern!(py, "flags"))?;
        let is_dense = flags.getattr(intern!(py, "c_contiguous"))?.is_truthy()?;
        self.shape.add_word(is_dense.into());
        if library == Library::CuPy && !std::mem::replace(&mut self.has_device, true) {
            let memory = array.getattr(intern!(py, "data"))?;
            (self.shape).add_word(memory.getattr(intern!(py, "device_id"))?.extract()?);
        }
        Ok(())
    }
}

/// Whose array an object is. torch's are here if they are empty, or cannot be read directly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Library {
    NumPy,
    CuPy,
    Torch,
    /// No array, but a value that selects code, such as an enum's member or a dtype.
    Symbol,
}

impl Library {
    #[inline]
    fn of(object: &Bound<PyAny>) -> PyResult<Option<Self>> {
        /// The types are kept, so that no other gets the address of one.
        type Known = Vec<(Py<PyAny>, Option<Library>)>;
        static KNOWN: crate::cell::GilCell<Known> = crate::cell::GilCell::new(Vec::new());
        const MAX_KNOWN: usize = 64;

        let (py, kind) = (object.py(), object.get_type());
        let find = |all: &mut Known| all.iter().find(|it| it.0.is(&kind)).map(|it| it.1);
        if let Some(known) = KNOWN.with(py, find) {
            return Ok(known);
        }
        let mut library = None;
        for base in kind.mro() {
            let name = base.cast::<pyo3::types::PyType>()?.fully_qualified_name()?;
            library = library.or(match name.to_str()? {
                "numpy.ndarray" => Some(Self::NumPy),
                "cupy.ndarray" => Some(Self::CuPy),
                "torch.Tensor" => Some(Self::Torch),
                "enum.Enum" | "torch.dtype" | "numpy.dtype" | "numpy.ufunc" | "type" => {
                    Some(Self::Symbol)
                }
                _ => None,
            });
        }
        let _dropped = KNOWN.with(py, |all| {
            let dropped = (all.len() >= MAX_KNOWN).then(|| std::mem::take(all));
            all.push((kind.into_any().unbind(), library));
            dropped
        });
        Ok(library)
    }
}
