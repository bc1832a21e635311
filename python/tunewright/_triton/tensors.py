"""Finds the tensors in a call, and swaps them for copies."""

import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

# Triton's names for types, in its IR and in `triton.reinterpret`, where they are not torch's.
DTYPE_NAMES = {
    "f16": "float16",
    "fp16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "fp32": "float32",
    "f64": "float64",
    "fp64": "float64",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
}


@dataclass
class TensorFacts:
    """See `Argument` in the engine. A span is an address and a length in bytes."""

    name: str
    span: tuple[int, int]
    storage: tuple[int, int]
    dtype: str
    parameter: str | None = None
    # The size and the stride of each.
    axes: list[tuple[int, int]] | None = None
    movable: bool = False
    ignored: bool = False
    zeroed: bool = False
    keeps_values: bool = False


@dataclass
class Use:
    """See `Usage` in the engine. It is for kernels that have no IR to read that from."""

    read: bool = False
    written: bool = False
    steers: bool = False
    read_precision: int | None = None
    working_precision: int | None = None
    sum_precision: int | None = None
    is_sum: bool = False
    unordered: bool = False
    from_counter: bool = False
    quantized: bool = False
    selected: bool = False


@dataclass
class Leaf:
    """A tensor in a call. Its label is the parameter's name, then its place in any tuples."""

    label: str
    parameter: str
    tensor: Any
    dtype: str

    @property
    def is_plain(self) -> bool:
        """A subclass may mean something else by its memory."""
        return type(self.tensor) in (torch.Tensor, torch.nn.Parameter)

    def facts(self) -> TensorFacts:
        tensor, storage = self.tensor, self.tensor.untyped_storage()
        axes = list(zip(tensor.shape, tensor.stride(), strict=True))
        last = sum((size - 1) * step for size, step in axes)
        length = (last + 1) * tensor.element_size() if tensor.numel() else 0
        span, whole = (tensor.data_ptr(), length), (storage.data_ptr(), storage.nbytes())
        return TensorFacts(self.label, span, whole, self.dtype, self.parameter, axes)


def wraps_tensor(value: Any) -> bool:
    """Whether `value` is a descriptor or a `triton.reinterpret` wrapper."""
    return isinstance(getattr(value, "base", None), torch.Tensor)


def flattened(label: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple):
        for place, item in enumerate(value):
            yield from flattened(f"{label}[{place}]", item)
    else:
        yield label, value


def by_label(named: Mapping[str, Any]) -> dict[str, Any]:
    return dict(pair for name, whole in named.items() for pair in flattened(name, whole))


def leaves(named: dict[str, Any]) -> list[Leaf]:
    found = []
    for parameter, whole in named.items():
        for label, value in flattened(parameter, whole):
            tensor = value.base if wraps_tensor(value) else value
            if isinstance(tensor, torch.Tensor):
                dtype = str(getattr(value, "dtype", tensor.dtype)).removeprefix("torch.")
                found.append(Leaf(label, parameter, tensor, DTYPE_NAMES.get(dtype, dtype)))
    return found


def replaced(label: str, value: Any, replace: Callable[[str, Any], Any]) -> Any:
    """`value` with `replace(label, tensor)` for each tensor in it. Wrappers are always copied."""
    if isinstance(value, tuple):
        items = [replaced(f"{label}[{place}]", item, replace) for place, item in enumerate(value)]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if wraps_tensor(value):
        value = copy.copy(value)
        vars(value).update({k: v.copy() for k, v in vars(value).items() if isinstance(v, list)})
        value.base = replace(label, value.base)
        return value
    return replace(label, value) if isinstance(value, torch.Tensor) else value


def bytes_of(storage: Any) -> Any:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


def view_like(tensor: Any, memory: Any, offset: int) -> Any:
    """A tensor of `tensor`'s dtype, shape and strides that starts `offset` bytes into `memory`."""
    first, misaligned = divmod(memory.storage_offset() + offset, tensor.element_size())
    if misaligned:
        raise ValueError("tensors that share memory are not aligned with each other")
    view = torch.empty(0, dtype=tensor.dtype, device=memory.device)
    # Hooks and heuristics may read what a library has noted on the tensor.
    vars(view).update(vars(tensor))
    return view.set_(memory.untyped_storage(), first, tensor.shape, tensor.stride())
