"""A call's arguments as they were given, from which each trial gets copies of its own."""

import io
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tunewright._function import values
from tunewright._function.arrays import Array, Memory, array_of
from tunewright._triton import naming


@dataclass
class Call:
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The same objects, by the names of their parameters.
    named: dict[str, Any]
    # In a copy: the arrays that view the bench's memory, by their ids, each with its place there.
    views: dict[int, tuple[int, Any]] = field(default_factory=dict)


@dataclass
class ArrayFacts:
    """See `TensorFacts` in the native module."""

    name: str
    span: tuple[int, int]
    # A function gets only the view, however large the allocation around it is.
    storage: tuple[int, int]
    dtype: str
    parameter: str | None
    ignored: bool
    axes: list[tuple[int, int]] | None
    movable: bool = True
    zeroed: bool = False
    keeps_values: bool = True


class Snapshot:
    """Arrays on `device` are copied by the bench. All else is loaded from a pickle."""

    def __init__(self, call: Call, device: str) -> None:
        # What is not in the pickle, by the id of the original.
        self._makers: dict[int, Callable[[], Any]] = {}
        self._device = device
        self._kept: list[Any] = []
        self.placed: dict[int, Array] = {}
        self.labels = {
            id(array.value): (label, name)
            for name, whole in reversed(call.named.items())
            for label, array in values.arrays_in(name, whole)
        }
        try:
            self._pickle = self._dump(call)
        except Exception:
            for name, whole in call.named.items():
                try:
                    self._dump(whole)
                except Exception as error:
                    raise TypeError(f"`{name}` cannot be copied: {error}") from None
            raise

    def _dump(self, value: Any) -> bytes:
        buffer = io.BytesIO()
        pickler = _Pickler(buffer, protocol=4)
        pickler.set_aside = self._set_aside
        pickler.dump(value)
        return buffer.getvalue()

    def _set_aside(self, value: Any) -> int | None:
        if id(value) in self._makers or id(value) in self.placed:
            return id(value)
        array = array_of(value)
        if array is None and naming.is_a(value, "torch", "Tensor"):
            raise TypeError(f"a {type(value).__name__} is not a plain, dense tensor")
        if array is None:
            if not values.is_code(value):
                return None
            self._makers[id(value)] = lambda: value
        elif array.device == self._device and array.nbytes and not _is_lazy(value):
            self.placed[id(value)] = array
        else:
            self._makers[id(value)] = array.clone
        self._kept.append(value)
        return id(value)

    def facts(self, ignore: Sequence[str]) -> list[ArrayFacts]:
        found = []
        for number, array in self.placed.items():
            label, name = self.labels.get(number, ("an array in an argument", None))
            steps = [step // array.value.itemsize for step in array.strides()]
            axes = (
                list(zip(array.shape, steps, strict=True)) if min(steps, default=0) >= 0 else None
            )
            span = array.span()
            found.append(ArrayFacts(label, span, span, array.element, name, name in ignore, axes))
        return found

    def copier(self, memory: Sequence[Memory]) -> Callable[[], Call]:
        """Gives a function that makes a fresh copy of the call, with its arrays in `memory`."""
        pairs = zip(self.placed.items(), memory, strict=False)
        makers = self._makers | {number: array.viewer(each) for (number, array), each in pairs}

        def copy() -> Call:
            made = {number: make() for number, make in makers.items()}
            unpickler = _Unpickler(io.BytesIO(self._pickle))
            unpickler.made = made
            call: Call = unpickler.load()
            views = [made[number] for number in self.placed]
            call.views = {id(view): (place, view) for place, view in enumerate(views)}
            return call

        return copy


def _is_lazy(tensor: Any) -> bool:
    """torch may leave a conjugation or a negation to whatever reads the memory."""
    return naming.is_a(tensor, "torch", "Tensor") and (tensor.is_conj() or tensor.is_neg())


class _Pickler(pickle.Pickler):
    set_aside: Callable[[Any], int | None]

    def persistent_id(self, value: Any) -> int | None:
        return None if type(value) in (int, float, str, tuple) else self.set_aside(value)


class _Unpickler(pickle.Unpickler):
    made: dict[int, Any]

    def persistent_load(self, number: int) -> Any:
        return self.made[number]
