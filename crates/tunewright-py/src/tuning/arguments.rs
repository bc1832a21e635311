//! A call's tensors, what a kernel does with them, and their copies, between Python and the bench.

use pyo3::prelude::*;
use tunewright_core::numerics::Element;
use tunewright_engine::Fault;
use tunewright_kernel::{Argument, ArgumentCopy, Span, Values};

use super::gpu::Arena;
use super::host::Host;

/// A `tunewright._triton.tensors.TensorFacts`.
#[derive(FromPyObject)]
pub struct TensorFacts {
    name: String,
    span: (u64, u64),
    storage: (u64, u64),
    dtype: String,
    parameter: Option<String>,
    axes: Option<Vec<(u64, u64)>>,
    movable: bool,
    ignored: bool,
    zeroed: bool,
    keeps_values: bool,
}

impl From<TensorFacts> for Argument {
    fn from(facts: TensorFacts) -> Self {
        let span = |(address, length)| Span { address, length };
        let known = Element::named(&facts.dtype);
        let element = known.unwrap_or(Element::BYTE);
        let flat = || vec![(facts.span.1 / element.bytes as u64, 1)];
        // `triton.reinterpret` can give a tensor elements of another size than its axes count in.
        let fits = |axes: &Vec<(u64, u64)>| {
            let last: u64 = axes
                .iter()
                .map(|(size, step)| size.saturating_sub(1) * step)
                .sum();
            (last + 1) * element.bytes as u64 == facts.span.1
        };
        Self {
            axes: facts.axes.filter(fits).unwrap_or_else(flat),
            name: facts.name,
            parameter: facts.parameter,
            span: span(facts.span),
            storage: span(facts.storage),
            element,
            movable: facts.movable,
            ignored: facts.ignored,
            zeroed: facts.zeroed,
            is_digest: false,
            values: match facts.keeps_values {
                true => Values::Given,
                false => Values::Any,
            },
        }
    }
}

/// Gives the session's `move`, for each copy, a torch tensor of its bytes and the offset in that.
pub fn hand_over(host: &Host, copies: Vec<Option<ArgumentCopy>>) -> Result<(), Fault> {
    host.own(|session| {
        let view = |ArgumentCopy {
                        span,
                        offset,
                        buffer,
                    }| {
            let bytes = match buffer {
                Some(_buffer) => session.call_method1("adopt", (Arena { span, _buffer },)),
                None => (session.getattr("torch_device")?)
                    .call_method1("bytes", (span.address, span.length)),
            };
            bytes.map(|bytes| (bytes, offset))
        };
        let views = copies.into_iter().map(|copy| copy.map(view).transpose());
        let views = views.collect::<PyResult<Vec<_>>>()?;
        session.call_method1("move", (views,)).map(drop)
    })
}
