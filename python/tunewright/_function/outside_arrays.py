"""The arrays that a function reaches without being given them. Trials get no copies of those."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tunewright._function.arrays import Array, array_of

# The smallest are watched, up to so many bytes in all.
_MAX_BYTES = 256 << 20


class UntunableError(RuntimeError):
    """No candidate is to blame for it."""


def ids(objects: Iterable[tuple[str, Any]]) -> set[int]:
    return {id(value) for _, value in objects if array_of(value) is not None}


@contextmanager
def unchanged(objects: Iterable[tuple[str, Any]]) -> Iterator[None]:
    """Raises if the block changes an array among the named `objects`, having undone that."""
    found = [(name, array) for name, value in objects if (array := array_of(value)) is not None]
    gradients = [(name, array, array.gradient()) for name, array in found]
    found += [(name, array) for name, _, value in gradients if (array := array_of(value))]
    saved: list[tuple[str, Array, Array]] = []
    room = _MAX_BYTES
    for name, array in sorted(found, key=lambda pair: pair[1].nbytes):
        room -= array.nbytes
        if room >= 0 and array.nbytes and array.device != "meta":
            saved.append((name, array, array.saved()))
    changed = []
    try:
        yield
    finally:
        for name, array, before in saved:
            if not array.has_bytes_of(before):
                array.put_back(before)
                changed.append(name)
        for name, array, gradient in gradients:
            if array.gradient() is not gradient:
                array.value.grad = gradient
                changed.append(name)
    if changed:
        raise UntunableError(
            f"it changes an array in `{changed[0]}`, which is not among its arguments, so each "
            "trial would; pass that in, or name it in `ignore` if it is a workspace"
        )
