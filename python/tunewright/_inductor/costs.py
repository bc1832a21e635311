"""Roofline attributes from Inductor's counts of bytes and operations.

The unit of time is what one byte of traffic takes.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.virtualized import V

from tunewright.client import Attributes

# What CPUs and GPUs alike compute while they move a byte, roughly. It only breaks the rule's ties.
_OPERATIONS_PER_BYTE = 8

# Steps of a loop's body that compute nothing.
_NOT_ARITHMETIC = ("load", "store", "store_reduction", "constant", "output", "placeholder")

_REGISTER_BYTES = 4


class _Chip(NamedTuple):
    # How many kernels' rows can be worked on at once. A CPU's threads also share a single row.
    units: int
    # The elements of each buffer that a unit holds at once, and its room for them in bytes.
    lanes: int
    capacity: int


def _chip(device: Any) -> _Chip:
    if device.type == "cpu":
        return _Chip(units=1, lanes=16, capacity=32 << 10)
    facts = DeviceProperties.create(device)
    registers = facts.regs_per_multiprocessor or 1 << 16
    return _Chip(facts.multi_processor_count, lanes=1024, capacity=registers * _REGISTER_BYTES)


def _size(size: Any) -> int:
    return int(V.graph.sizevars.optimization_hint(size, fallback=1))


def _operations(leaf: Any) -> int:
    if leaf.is_template():
        return int(leaf.estimate_flops() or 0)
    steps = sum(n for name, n in leaf._body.op_counts.items() if name not in _NOT_ARITHMETIC)
    return int(steps * math.prod(_size(size) for sizes in leaf.get_ranges() for size in sizes))


def _compute_time(leaves: Iterable[Any], chip: _Chip) -> float:
    """All that shares a kernel with a reduction is spread over no more units than it has rows."""
    leaves = list(leaves)
    rows = [math.prod(map(_size, leaf.get_ranges()[0])) for leaf in leaves if leaf.is_reduction()]
    busy = max(1, min([chip.units, *rows])) / chip.units
    return sum(map(_operations, leaves)) / (_OPERATIONS_PER_BYTE * busy)


def of_pair(first: Any, second: Any) -> tuple[Attributes, Attributes, int]:
    """Two nodes as one kernel and as two, and the capacity to judge them by."""
    chip = _chip(first.get_device())
    leaves = [*first.get_nodes(), *second.get_nodes()]
    traffic = [node.get_read_write_buffer_accesses(True, True) for node in (first, second)]
    inner = {
        buffer.get_name()
        for buffer in first.get_outputs()
        if all(user.node in leaves for user in buffer.users)
    }
    moved = sum(sum(buffers.values()) for buffers in traffic)
    unwritten = sum(traffic[0].get(name, 0) for name in inner)
    saved = first.scheduler.score_fusion_memory(first, second) + unwritten
    held = chip.lanes * _REGISTER_BYTES
    fused = Attributes(
        on_chip_bytes=held * len({*traffic[0], *traffic[1]} - inner),
        compute_time=_compute_time(leaves, chip),
        memory_time=max(0, moved - saved),
    )
    apart = Attributes(
        on_chip_bytes=held * max(map(len, traffic)),
        compute_time=sum(_compute_time(node.get_nodes(), chip) for node in (first, second)),
        memory_time=moved,
    )
    return fused, apart, chip.capacity


def of_rows(features: Any) -> tuple[Attributes, Attributes, int]:
    """A reduction that loops over its rows and one that keeps them, and the capacity."""
    leaves = list(features.scheduler_nodes())
    chip = _chip(leaves[0].get_device())
    compute_time = _compute_time(leaves, chip)
    memory = features.memory_stats()
    read = max(1, memory.persistent.reads.dim[-1].count_per_thread)

    def plan(lanes: int, traffic: Any) -> Attributes:
        moved = _size(traffic.reads.bytes + traffic.writes.bytes)
        return Attributes(lanes * read * _REGISTER_BYTES, 0, compute_time, moved)

    row = 1 << (_size(features.reduction_numel) - 1).bit_length()
    looped = plan(min(row, chip.lanes), memory.looped)
    return looped, plan(row, memory.persistent), chip.capacity
