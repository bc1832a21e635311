"""`tunewright.mode`, and carrying it from a forward pass into its backward pass.

A node that is written in Python is tagged with the mode as it is made. torch's own nodes run
kernels too, in hooks and for checkpoints, and are known only by their sequence numbers.
"""

import functools
import sys
import threading
import traceback
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tunewright import _captures, _native

# A thread's history is halved at this length. A graph that old has long been freed.
_MAX_HISTORY = 20_000

_TAG = "_tunewright_mode"

# Called as a `mode("tune")` block begins.
on_explicit_tuning: list[Callable[[], None]] = []


class _History:
    """From which of one thread's autograd nodes on, by sequence number, each mode held."""

    def __init__(self) -> None:
        self._changes: list[tuple[int, str]] = []

    def mark(self, name: str) -> None:
        torch, changes = sys.modules.get("torch"), self._changes
        upcoming = 0 if torch is None else torch.autograd._get_sequence_nr()
        # An entry that no node fell under says nothing.
        if changes and changes[-1][0] >= upcoming:
            changes.pop()
        changes.append((upcoming, name))
        if len(changes) > _MAX_HISTORY:
            del changes[: _MAX_HISTORY // 2]

    def now(self) -> str:
        return self._changes[-1][1] if self._changes else ""

    def at(self, number: int) -> str:
        place = bisect_right(self._changes, number, key=lambda change: change[0])
        return self._changes[place - 1][1] if place else ""


# By thread id. One ends with its thread, since ids are used again.
_histories: "weakref.WeakValueDictionary[int, _History]" = weakref.WeakValueDictionary()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.blocks_in_backward = 0
        self.history = _histories[threading.get_ident()] = _History()


_thread = _Thread()


@contextmanager
def mode(name: str) -> Iterator[None]:
    """Sets this thread's mode within a block: `"tune"`, `"background"`, `"frozen"` or `"off"`.

    It also governs the backward pass of what the block computes, whenever that runs.
    """
    before = _native.swap_mode(name)
    _native.follow_autograd(_forward_mode)
    in_backward = _running_node() is not None
    _thread.blocks_in_backward += in_backward
    try:
        if sys.modules.get("torch") is not None:
            _tag_new_nodes()
        _captures.watch()
        _thread.history.mark(name)
        if name.lower() == "tune":
            for callback in on_explicit_tuning:
                callback()
        yield
    finally:
        _thread.blocks_in_backward -= in_backward
        _native.swap_mode(before)
        _thread.history.mark(before or "")


@functools.cache
def _tag_new_nodes() -> None:
    nodes = sys.modules["torch"].autograd.function.BackwardCFunction
    stock = nodes.__init__

    def init(node: Any, /, *args: Any, **kwargs: Any) -> None:
        stock(node, *args, **kwargs)
        # A node that a backward pass makes, as a checkpoint does, inherits that pass's mode.
        inherited = _forward_mode()
        setattr(node, _TAG, _thread.history.now() if inherited is None else inherited)

    nodes.__init__ = init


def _running_node() -> Any:
    torch = sys.modules.get("torch")
    return None if torch is None else torch._C._current_autograd_node()


def _forward_mode() -> str | None:
    """See `_native.follow_autograd`."""
    node = _running_node()
    if node is None or _thread.blocks_in_backward:
        return None
    tag: str | None = getattr(node, _TAG, None)
    if tag is not None:
        return tag
    number = node._sequence_nr()
    return next(filter(None, (history.at(number) for history in _callers_histories())), "")


def _callers_histories() -> Iterator[_History]:
    """Of the threads that may have begun this backward pass. On a GPU, autograd's own runs it."""
    yield _thread.history
    for thread, top in sys._current_frames().items():
        history = _histories.get(thread)
        if history is None or thread == threading.get_ident():
            continue
        names = (frame.f_code.co_name for frame, _ in traceback.walk_stack(top))
        if "_engine_run_backward" in names:
            yield history
