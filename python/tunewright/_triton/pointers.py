"""Finds the memory that a kernel reaches through addresses, and not through its tensors."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from tunewright._triton.tensors import DTYPE_NAMES, TensorFacts

# A table of pointers has an entry for each tensor of a group, never millions.
_LONGEST_TABLE = 1 << 18

# Sizes and indices lie below these, and almost every random seed above.
_ADDRESSES = range(1 << 32, 1 << 57)


@dataclass
class Reached:
    allocations: list[TensorFacts]
    # Whether the kernel's pointers can lead nowhere else.
    is_all: bool


def behind_pointers(values: Sequence[Any], ttir: str) -> Reached:
    """torch's allocations that `values` point to: as ints, or as the entries of int64 tensors."""
    numbers = sorted({number for value in values for number in _numbers_in(value)})
    pointees = re.findall(r"tt\.int_to_ptr .*-> .*?!tt\.ptr<(\w+)", ttir)
    dtype = DTYPE_NAMES.get(pointees[0], "uint8") if len(set(pointees)) == 1 else "uint8"
    found, strays = [], {number for number in numbers if number in _ADDRESSES}
    for span in _allocations():
        inside = numbers[bisect_left(numbers, span[0]) : bisect_left(numbers, sum(span))]
        if inside:
            found.append(TensorFacts("memory behind a pointer", span, span, dtype))
            strays.difference_update(inside)
    may_lead_to_tables = "i64" in pointees and len(pointees) > 1
    # As when it aligns a pointer that it was given.
    remakes_its_own = "tt.ptr_to_int" in ttir and not any(map(_may_hide_addresses, values))
    is_explained = bool(found) or remakes_its_own
    return Reached(found, is_explained and not strays and not may_lead_to_tables)


def _is_table(tensor: Any) -> bool:
    return tensor.dtype in (torch.int64, torch.uint64) and tensor.numel() <= _LONGEST_TABLE


def _may_hide_addresses(value: Any) -> bool:
    kinds = (torch.uint8, torch.int64, torch.uint64)
    return isinstance(value, torch.Tensor) and value.dtype in kinds and not _is_table(value)


def _numbers_in(value: Any) -> list[int]:
    if isinstance(value, int):
        return [int(value)]
    if not isinstance(value, torch.Tensor):
        return [value.data_ptr()] if hasattr(value, "data_ptr") else []
    return value.flatten().tolist() if _is_table(value) else []


def _allocations() -> Iterator[tuple[int, int]]:
    for segment in torch.cuda.memory_snapshot() if torch.cuda.is_initialized() else []:
        address = segment["address"]
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                yield address, block["requested_size"]
            address += block["size"]
