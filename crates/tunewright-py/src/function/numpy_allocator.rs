//! An allocator for NumPy that leaves nothing of earlier arrays in a new one.

use std::ffi::c_void;
use std::ptr::NonNull;

use pyo3::ffi::PyObject;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

/// Repeated, it is NaN in every float type, and an integer that no function gives by accident.
const POISON: u16 = 0xfff9;

/// The place of `PyDataMem_SetHandler` in the table of NumPy's C functions.
const SET_HANDLER: usize = 304;

/// NumPy's `PyDataMem_Handler`, of version 1.
#[repr(C)]
struct Handler {
    name: [u8; 127],
    version: u8,
    context: usize,
    malloc: extern "C" fn(usize, usize) -> *mut c_void,
    calloc: extern "C" fn(usize, usize, usize) -> *mut c_void,
    realloc: unsafe extern "C" fn(usize, *mut c_void, usize) -> *mut c_void,
    free: unsafe extern "C" fn(usize, *mut c_void, usize),
}

static HANDLER: Handler = Handler {
    name: [0; 127],
    version: 1,
    context: 0,
    malloc,
    calloc,
    realloc,
    free,
};

extern "C" fn malloc(context: usize, bytes: usize) -> *mut c_void {
    let count = bytes.div_ceil(2).max(1);
    let block = calloc(context, count, 2);
    if !block.is_null() {
        // SAFETY: the block is new, aligned and of that length.
        unsafe { std::slice::from_raw_parts_mut(block.cast(), count) }.fill(POISON);
    }
    block
}

extern "C" fn calloc(_: usize, count: usize, size: usize) -> *mut c_void {
    // SAFETY: it takes no pointer.
    unsafe { libc::calloc(count, size) }
}

unsafe extern "C" fn realloc(_: usize, block: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: NumPy gives a handler only its own blocks.
    unsafe { libc::realloc(block, bytes) }
}

unsafe extern "C" fn free(_: usize, block: *mut c_void, _: usize) {
    // SAFETY: likewise.
    unsafe { libc::free(block) }
}

/// Gives this context's new arrays to `handler`, or to ours for `None`, and gives the one before.
/// `api` is the `_ARRAY_API` of NumPy 1.22 or later.
#[pyfunction]
pub fn swap_numpy_allocator<'py>(
    api: &Bound<'py, PyCapsule>,
    handler: Option<Bound<'py, PyCapsule>>,
) -> PyResult<Bound<'py, PyAny>> {
    type SetHandler = unsafe extern "C" fn(*mut PyObject) -> *mut PyObject;
    let (py, table) = (api.py(), api.pointer_checked(None)?.cast::<SetHandler>());
    // SAFETY: our handler lasts for good, and is only read. The table is part of NumPy's ABI, and
    // that function gives a new reference.
    unsafe {
        let ours =
            || PyCapsule::new_with_pointer(py, NonNull::from(&HANDLER).cast(), c"mem_handler");
        let handler = handler.map_or_else(ours, Ok)?;
        Bound::from_owned_ptr_or_err(py, table.add(SET_HANDLER).read()(handler.as_ptr()))
    }
}
