"""The interpreter compiles nothing, so what a kernel does with its tensors is seen in one run."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import triton.language as tl
from triton.runtime import interpreter

from tunewright._triton import tensors
from tunewright._triton.call import Call
from tunewright._triton.tensors import Leaf, Use

# The builder's methods that are watched, beside those that reach memory.
_ROUNDING = ("create_fp_trunc", "create_fp_to_fp", "create_fadd", "create_fmul")
_NOTED = ("create_fp_to_si", "create_fp_to_ui", "create_fdiv", "create_int_to_ptr")


def uses_in(call: Call, leaves: Sequence[Leaf], run: Callable[[Call], None]) -> list[Use] | None:
    """Runs on copies. `None` if the kernel makes pointers from integers."""
    copies: dict[int, Any] = {}
    views = {}
    for leaf in leaves:
        storage = leaf.tensor.untyped_storage()
        if storage.data_ptr() not in copies:
            copies[storage.data_ptr()] = tensors.bytes_of(storage).to("cpu", copy=True)
        offset = leaf.tensor.storage_offset() * leaf.tensor.element_size()
        views[leaf.label] = tensors.view_like(leaf.tensor, copies[storage.data_ptr()], offset)
    watcher = _Watcher(list(views.values()))
    with watcher.watching():
        run(call.replacing(views.get))
    return None if "create_int_to_ptr" in watcher.seen else watcher.uses()


class _Watcher:
    def __init__(self, views: list[Any]) -> None:
        self._views = views
        self._uses = [Use() for _ in views]
        self._counters: set[int] = set()
        self._precisions: set[int] = set()
        self.seen: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        builder = interpreter.interpreter_builder
        watchers: dict[str, Any] = {
            "create_masked_load": self._load,
            "create_masked_store": self._store,
            "create_atomic_rmw": self._update,
            "create_atomic_cas": self._swap,
            **dict.fromkeys(_ROUNDING, self._round),
            **dict.fromkeys(_NOTED, lambda stock, *args: stock(*args)),
        }

        def watched(name: str, stock: Any) -> Callable[..., Any]:
            def method(*args: Any, **keywords: Any) -> Any:
                self.seen.add(name)
                return watchers[name](functools.partial(stock, **keywords), *args)

            return method

        vars(builder).update({name: watched(name, getattr(builder, name)) for name in watchers})
        try:
            yield
        finally:
            for name in watchers:
                delattr(builder, name)

    def _touch(self, pointers: Any, mask: Any, **marks: bool) -> tuple[Any, list[int]]:
        """Gives the mask without what lies outside the copies, and the tensors that it reaches."""
        # A descriptor's mask is a bare array, whose `data` is a buffer.
        wanted = np.asarray(mask.data, dtype=bool)
        inside, places = np.zeros(pointers.data.shape, dtype=bool), []
        for place, view in enumerate(self._views):
            start, length = view.untyped_storage().data_ptr(), view.untyped_storage().nbytes()
            within = (pointers.data >= start) & (pointers.data < start + length)
            inside |= within
            if (within & wanted).any():
                places.append(place)
                vars(self._uses[place]).update({k: True for k, is_so in marks.items() if is_so})
        return interpreter.TensorHandle(wanted & inside, tl.int1), places

    def _load(self, stock: Any, pointers: Any, mask: Any, *rest: Any) -> Any:
        return stock(pointers, self._touch(pointers, mask, read=True)[0], *rest)

    def _store(self, stock: Any, pointers: Any, value: Any, mask: Any, *rest: Any) -> Any:
        return stock(pointers, value, self._touch(pointers, mask, written=True)[0], *rest)

    def _update(self, stock: Any, how: Any, to: Any, value: Any, mask: Any, *rest: Any) -> Any:
        mask, places = self._touch(to, mask, read=True, written=True, unordered=how.name == "FADD")
        if how.name == "ADD":
            self._counters.update(places)
        return stock(how, to, value, mask, *rest)

    def _swap(self, stock: Any, pointers: Any, expected: Any, *rest: Any) -> Any:
        everywhere = interpreter.TensorHandle(np.ones(pointers.data.shape, bool), expected.dtype)
        mask, _ = self._touch(pointers, everywhere, read=True, written=True)
        return stock(pointers, expected, *rest) if mask.data.all() else expected

    def _round(self, stock: Any, *args: Any) -> Any:
        result = stock(*args)
        if result.dtype.primitive_bitwidth > 8:
            self._precisions.add(result.dtype.fp_mantissa_width)
        return result

    def uses(self) -> list[Use]:
        """What values flow where is not seen, so what any of them does counts for all."""
        makes_integers = bool(self.seen & {"create_fp_to_si", "create_fp_to_ui"})
        pairs = list(zip(self._uses, self._views, strict=True))
        reads_floats = any(use.read and view.is_floating_point() for use, view in pairs)
        for place, (use, view) in enumerate(pairs):
            if not (use.read or use.written):
                # Another input may take a branch that reaches it.
                use.read = use.written = use.steers = True
                continue
            is_float = view.is_floating_point()
            use.steers = makes_integers or not is_float
            use.read_precision = use.working_precision = min(self._precisions, default=None)
            use.sum_precision = use.working_precision if use.unordered else None
            # What has been divided may be normalised, and then its totals say nothing.
            use.is_sum = is_float and "create_fdiv" not in self.seen
            use.from_counter = bool(self._counters) and place not in self._counters
            use.quantized = makes_integers and not is_float
            use.selected = reads_floats and not is_float
        return self._uses
