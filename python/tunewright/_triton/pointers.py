"""Finds the memory that a kernel reaches through addresses, and not through its tensors."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from tunewright import _native
from tunewright._triton.tensors import DTYPE_NAMES, Leaf, TensorFacts, wraps_tensor

# An address and a length in bytes.
Span = tuple[int, int]

# A table of pointers has an entry for each tensor of a group, never millions.
_MAX_TABLE = 1 << 18

# Sizes and indices lie below these, and almost every random seed above.
_ADDRESSES = range(1 << 32, 1 << 57)


@dataclass
class Reached:
    allocations: list[TensorFacts]
    # Whether the kernel's pointers can lead nowhere else.
    is_all: bool


def behind_pointers(values: Sequence[Any], ttir: str, *, is_opaque: bool = False) -> Reached:
    """torch's allocations that `values` point to: as ints, or as the entries of int64 tensors.

    `is_opaque` says that `ttir` does not tell all that the kernel does with addresses.
    """
    if is_opaque:
        values = [value.base if wraps_tensor(value) else value for value in values]
    numbers = sorted({number for value in values for number in _numbers_in(value)})
    pointees = re.findall(r"tt\.int_to_ptr .*-> .*?!tt\.ptr<(\w+)", ttir)
    dtype = DTYPE_NAMES.get(pointees[0], "uint8") if len(set(pointees)) == 1 else "uint8"
    spans, strays = [], {number for number in numbers if number in _ADDRESSES}
    for span, inside in _allocations_around(numbers):
        spans.append(span)
        strays.difference_update(inside)
    found = [TensorFacts("memory behind a pointer", span, span, dtype) for span in spans]
    may_lead_to_tables = "i64" in pointees and len(pointees) > 1
    if strays or may_lead_to_tables:
        return Reached(found, False)
    if is_opaque:
        return Reached(found, not _holds_further_addresses(values, spans))
    # As when it aligns a pointer that it was given.
    remakes_its_own = "tt.ptr_to_int" in ttir and not any(map(_may_hide_addresses, values))
    return Reached(found, bool(found) or remakes_its_own)


def _holds_further_addresses(values: Sequence[Any], spans: Sequence[Span]) -> bool:
    """Whether there are addresses in tensors that are no tables, or behind the pointers."""
    suspects: set[int] = set()
    for tensor in filter(_may_hide_addresses, values):
        if tensor.dtype == torch.uint8:
            # One in 128 words of random bytes looks like an address, so only real ones count.
            suspects.update(_like_addresses(_words_of(_first_bytes(tensor))).tolist())
        elif _is_like_address(tensor.view(torch.int64)).any():
            return True
    for address, length in spans:
        if length > 8 * _MAX_TABLE:
            return True
        words = _words_of(_bytes_at(address, length))
        addresses = _like_addresses(words)
        # A table may lead to memory that is not torch's, but it holds little else.
        if 0 < len(addresses) == words.count_nonzero():
            return True
        suspects.update(addresses.tolist())
    return bool(suspects) and any(_allocations_around(sorted(suspects)))


def _is_like_address(words: Any) -> Any:
    return (words >= _ADDRESSES.start) & (words < _ADDRESSES.stop)


def _like_addresses(words: Any) -> Any:
    return words[_is_like_address(words)]


def _first_bytes(tensor: Any) -> Any:
    """As many as the longest table has, in the order in which they lie in memory."""
    length = min(Leaf("", "", tensor, "uint8").facts().span[1], 8 * _MAX_TABLE)
    return tensor.as_strided((length,), (1,))[-tensor.data_ptr() % 8 :]


def _words_of(data: Any) -> Any:
    words = torch.empty(len(data) // 8, dtype=torch.int64, device="cpu")
    words.view(torch.uint8).copy_(data[: words.nbytes])
    return words


def _bytes_at(address: int, length: int) -> Any:
    interface = {"shape": (length,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface))


def _is_table(tensor: Any) -> bool:
    return tensor.dtype in (torch.int64, torch.uint64) and tensor.numel() <= _MAX_TABLE


def _may_hide_addresses(value: Any) -> bool:
    kinds = (torch.uint8, torch.int64, torch.uint64)
    return isinstance(value, torch.Tensor) and value.dtype in kinds and not _is_table(value)


def _numbers_in(value: Any) -> list[int]:
    if isinstance(value, int):
        return [int(value)]
    if not isinstance(value, torch.Tensor):
        return [value.data_ptr()] if hasattr(value, "data_ptr") else []
    return value.flatten().tolist() if _is_table(value) else []


def _allocations_around(numbers: Sequence[int]) -> Iterator[tuple[Span, Sequence[int]]]:
    """Each allocation that some of the sorted `numbers` point into, and those numbers."""
    try:
        spans = list(_allocations())
    except RuntimeError:
        # With `cudaMallocAsync` the driver is the allocator, and torch has no list to give.
        spans = list(_pool_allocations(numbers))
    for span in spans:
        if inside := numbers[bisect_left(numbers, span[0]) : bisect_left(numbers, sum(span))]:
            yield span, inside


def _pool_allocations(numbers: Sequence[int]) -> Iterator[Span]:
    end = 0
    for number in numbers:
        if number >= end and number in _ADDRESSES and (span := _native.pool_allocation(number)):
            end = sum(span)
            yield span


def _allocations() -> Iterator[Span]:
    for segment in torch.cuda.memory_snapshot() if torch.cuda.is_initialized() else []:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                yield address, block["requested_size"]
            address += block["size"]
