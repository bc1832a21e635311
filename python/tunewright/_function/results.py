"""What a run gave: its result, and what it changed in its arguments apart from their arrays."""

import array
import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from tunewright._function import values
from tunewright._function.arrays import Array
from tunewright._function.snapshot import Call

# Each of so many floats is held to its own size. More are compared as one array.
_MAX_APART = 64

_FORM = "the result, apart from its floats and arrays"
_FLOATS = "the result's floats"


def state_of(call: Call, ignore: Sequence[str]) -> Iterator[tuple[str, values.Leaf]]:
    """The leaves of the arguments. The bench compares the contents of its own views."""
    for name in [name for name in call.named if name not in ignore]:
        for label, leaf in values.leaves(name, call.named[name]):
            view = call.views.get(id(leaf.value)) if isinstance(leaf, Array) else None
            if view is not None:
                yield label, f"array {view[0]} of the call, {leaf} with strides {leaf.strides()}"
            else:
                yield label, leaf
            for attribute, other in leaf.attached().items() if isinstance(leaf, Array) else ():
                yield from values.leaves(f"{label}.{attribute}", other)


class Results:
    def __init__(
        self, result: Any, changes: dict[str, values.Leaf], given: Sequence[Array] = ()
    ) -> None:
        """`given` are the arrays of the call."""
        # What must be the same to the letter, and what may differ by rounding.
        self.form: dict[str, str] = {}
        self._data: dict[str, Any] = {}
        self.is_empty = result is None and not changes
        floats, spans = {}, [each.span() for each in given]
        for label, leaf in sorted([*values.leaves("result", result), *changes.items()], key=_first):
            if isinstance(leaf, values.Opaque):
                raise TypeError(f"`{label}` is a {leaf}, which cannot be compared")
            if isinstance(leaf, array.array):
                floats[label] = leaf
                leaf = "a float" if len(leaf) == 1 else f"{len(leaf)} floats"
            elif isinstance(leaf, Array) and leaf.nbytes:
                self._data[label] = leaf
                # A caller who changes it would change the argument.
                leaf = f"{leaf}{' that shares memory with an argument' * _overlaps(leaf, spans)}"
            self.form[label] = str(leaf)
        self.precisions = [it.precision for it in floats.values() if hasattr(it, "precision")]
        if len(floats) > _MAX_APART:
            floats = {_FLOATS: array.array("d", b"".join(map(bytes, floats.values())))}
        digest = hashlib.sha256(repr(self.form).encode(errors="backslashreplace")).digest()
        self._data |= {label: each for label, each in floats.items() if each}
        self._data[_FORM] = array.array("B", digest)

    def buffers(self) -> list[tuple[str, str, int]]:
        """The name, type and bytes of each part."""
        return [
            (label, part.element, part.nbytes)
            if isinstance(part, Array)
            else (label, "uint8" if label == _FORM else "float64", len(part) * part.itemsize)
            for label, part in self._data.items()
        ]

    def misfit(self, baseline: dict[str, str]) -> str | None:
        """How its form differs from the `baseline`'s."""
        for label in {**baseline, **self.form}:
            if self.form.get(label) != baseline.get(label):
                absent = "missing" if label.startswith("result") else "unchanged"
                ours, theirs = self.form.get(label, absent), baseline.get(label, absent)
                return f"`{label}` is {ours}, where the baseline's is {theirs}"
        return None

    def spans(self, labels: Sequence[str], device: str) -> list[tuple[int, int]]:
        """The address and bytes of each of these parts, which hold while this object lives.

        On other inputs a function may give other parts than those that have buffers. Its form,
        which is compared too, then says so.
        """
        found = []
        for label in labels:
            part = self._data.get(label, array.array("B"))
            if isinstance(part, Array):
                dense = self._data[label] = part.dense(device)
                found.append((dense.address(), dense.nbytes))
            else:
                found.append((part.buffer_info()[0], len(part) * part.itemsize))
        return found


def _overlaps(part: Array, spans: Sequence[tuple[int, int]]) -> bool:
    first, size = part.span()
    return any(start < first + size and first < start + length for start, length in spans)


def _first(pair: tuple[str, Any]) -> str:
    return pair[0]
