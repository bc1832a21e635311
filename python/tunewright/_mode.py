"""`tunewright.mode`, and carrying it from a forward pass into its backward pass."""

import sys
import threading
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tunewright import _native

# A thread's history is halved at this length. A graph that old has long been freed.
_LONGEST_HISTORY = 20_000

# For each thread: from which of its autograd nodes on, by sequence number, each mode held.
_histories: dict[int, list[tuple[int, str]]] = {}

# Called as a `mode("tune")` block begins.
on_explicit_tuning: list[Callable[[], None]] = []


class _Blocks(threading.local):
    in_backward = 0


_blocks = _Blocks()


@contextmanager
def mode(name: str) -> Iterator[None]:
    """Sets the mode, `"tune"`, `"frozen"` or `"off"`, for this thread within a block.

    It also governs the backward pass of what the block computes, whenever that runs.
    """
    before = _native.swap_mode(name)
    _native.follow_autograd(_forward_mode)
    in_backward = _running_node() is not None
    _blocks.in_backward += in_backward
    try:
        _mark(name)
        if name.lower() == "tune":
            for callback in on_explicit_tuning:
                callback()
        yield
    finally:
        _blocks.in_backward -= in_backward
        _native.swap_mode(before)
        _mark(before or "")


def _running_node() -> int | None:
    torch = sys.modules.get("torch")
    node = None if torch is None else torch._C._current_autograd_node()
    return None if node is None else int(node._sequence_nr())


def _mark(name: str) -> None:
    torch = sys.modules.get("torch")
    upcoming = 0 if torch is None else torch.autograd._get_sequence_nr()
    history = _histories.setdefault(threading.get_ident(), [])
    # Entries that no node fell under, or that a dead thread with this id left, say nothing.
    while history and history[-1][0] >= upcoming:
        history.pop()
    history.append((upcoming, name))
    if len(history) > _LONGEST_HISTORY:
        del history[: _LONGEST_HISTORY // 2]


def _forward_mode() -> str | None:
    """See `_native.follow_autograd`."""
    node = _running_node()
    if node is None or _blocks.in_backward:
        return None
    for history in list(_histories.values()):
        place = bisect_right(history, node, key=lambda entry: entry[0])
        if place and history[place - 1][1]:
            return history[place - 1][1]
    return ""
