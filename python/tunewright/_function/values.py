"""Takes apart what a function is given and what it gives back."""

import array
import copyreg
import enum
import hashlib
import inspect
import itertools
import sys
from collections import deque
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from tunewright._function.arrays import Array, array_of
from tunewright._triton import naming

# A longer text is compared by its digest.
_MAX_CHARS = 80

# Their kernels and tuned functions hold compiled code, and are as good as functions.
_KERNEL_LIBRARIES = ("triton", "cupy", "tunewright")

# So much of a table is searched, and so many objects in all.
_MAX_TABLE = 1024
_MAX_OBJECTS = 20_000

_EXACT = {int, bool, str, bytes, type(None)}


class Opaque(str):
    """Stands for a value that cannot be looked into, and names its type."""


class NarrowFloat(array.array):  # type: ignore[type-arg]
    """A scalar of NumPy's, with the bits of mantissa that it had."""

    precision: int


# An array, floats, or a text that must be the same to the letter.
Leaf = Any


def is_code(value: Any) -> bool:
    """Whether it has no state that a call could change, so that trials can share it."""
    if inspect.ismethod(value) or inspect.isbuiltin(value):
        return is_code(value.__self__) or value.__self__ is None
    if isinstance(value, type | enum.Enum) or type(value) is object:
        return True
    is_kernel = callable(value) and str(type(value).__module__).startswith(_KERNEL_LIBRARIES)
    is_kernel = is_kernel or naming.is_a(value, "cupy", "RawModule")
    is_cached = callable(value) and hasattr(type(value), "cache_info")
    return inspect.isfunction(value) or inspect.ismodule(value) or is_kernel or is_cached


def within(root: Any) -> Iterator[Any]:
    """`root`, and the objects in its attributes and items. It runs none of their code."""
    pending, seen = deque([root]), {id(root)}
    while pending and len(seen) < _MAX_OBJECTS:
        yield (value := pending.popleft())
        for part in itertools.islice(_held_by(value), _MAX_TABLE):
            if id(part) not in seen and not isinstance(part, naming.Plain):
                seen.add(id(part))
                pending.append(part)


def _held_by(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, dict):
        return list(dict.values(value))
    if issubclass(kind, list | tuple):
        return list(value[:_MAX_TABLE])
    if inspect.ismethod(value):
        return [value.__self__, value.__func__]
    # Python's own objects, such as a logger, lead to the whole program.
    is_stock = str(kind.__module__).partition(".")[0] in sys.stdlib_module_names
    if (is_stock and kind is not SimpleNamespace) or is_code(value):
        return []
    try:
        return list(object.__getattribute__(value, "__dict__").values())
    except AttributeError:
        return []


def code_within(root: Any) -> list[Any]:
    """The classes and functions that `root` holds. Those made at run time may be a cache's."""
    found = {}
    for value in within(root):
        is_function = callable(value) and not isinstance(value, type) and is_code(value)
        code = value if is_function or isinstance(value, type) else type(value)
        name = name_of(code)
        if not (is_function and "<locals>" in name):
            found[name, id(code)] = code
    return [found[name] for name in sorted(found, key=lambda name: name[0])]


def name_of(code: Any) -> str:
    """Of a class, a function or a kernel."""
    while naming.is_kernel(code) and hasattr(code, "fn"):
        code = code.fn
    return f"{getattr(code, '__module__', None) or 'builtins'}.{getattr(code, '__qualname__', '')}"


def leaves(label: str, value: Any) -> Iterator[tuple[str, Leaf]]:
    """Each label is an expression for its leaf, such as `result[0]['loss']`."""
    return _leaves(label, value, {})


def _leaves(label: str, value: Any, seen: dict[int, Any]) -> Iterator[tuple[str, Leaf]]:
    if (leaf := _leaf_of(value)) is not None:
        yield label, leaf
        return
    if id(value) in seen:
        yield label, "an object that came before"
        return
    seen[id(value)] = value
    kind = type(value).__name__
    if type(value) in (list, tuple, dict) or hasattr(value, "_fields"):
        yield label, f"a {kind} of {len(value)}"
        parts = _items(value)
    else:
        try:
            parts = _parts(value)
            yield label, f"a {kind}"
        except Exception:
            yield label, Opaque(kind)
            return
    for suffix, part in parts:
        yield from _leaves(label + suffix, part, seen)
    # Whether one list is in two places makes no difference to its values.
    if type(value) in (list, tuple, dict):
        del seen[id(value)]


def _leaf_of(value: Any) -> Leaf | None:
    if type(value) in _EXACT or isinstance(value, bytearray):
        return _text(hex(value) if type(value) is int and abs(value) >> 64 else repr(value))
    if isinstance(value, float):
        return array.array("d", [value])
    if naming.is_a(value, "numpy", "floating"):
        narrow = NarrowFloat("d", [value])
        narrow.precision = sys.modules["numpy"].finfo(value.dtype).nmant
        return narrow
    if isinstance(value, complex) or naming.is_a(value, "numpy", "complexfloating"):
        return array.array("d", [value.real, value.imag])
    if naming.is_a(value, "numpy", "generic"):
        return _leaf_of(value.item()) or _text(repr(value))
    if isinstance(value, set | frozenset):
        return _text(f"a set of {sorted(map(repr, value))}")
    if isinstance(value, array.array) and value.typecode in "fd":
        return array.array("d", value)
    if (found := array_of(value)) is not None:
        return found
    if naming.is_a(value, "torch", "Tensor"):
        return Opaque(f"{type(value).__name__} that is not a plain, dense tensor")
    if is_code(value):
        return _text(getattr(value, "__qualname__", None) or str(naming.plain(value)))
    return None


def _text(text: str) -> str:
    if len(text) <= _MAX_CHARS:
        return text
    digest = hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
    return f"{text[: _MAX_CHARS // 2]}... ({digest})"


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(f"[{name!r}]", item) for name, item in value.items()]
    # A long list of numbers is data, and too much to take one by one.
    kinds = set(map(type, value)) if len(value) > _MAX_CHARS else set()
    if kinds == {float}:
        return [("[:]", array.array("d", value))]
    if kinds and kinds <= _EXACT:
        return [("[:]", repr(list(value)))]
    return [(f"[{place}]", item) for place, item in enumerate(value)]


def _parts(value: Any) -> list[tuple[str, Any]]:
    """What a pickle of it would hold."""
    reduce = copyreg.dispatch_table.get(type(value))
    reduced: Any = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(reduced, str):
        return [(".__name__", reduced)]
    padded: list[Any] = [*reduced, None, None, None]
    arguments, state, items, pairs = padded[1:5]
    parts = [(f".__args__[{place}]", part) for place, part in enumerate(arguments)]
    if isinstance(state, dict):
        parts += [(f".{name}", part) for name, part in state.items()]
    elif state is not None:
        parts.append((".__state__", state))
    return parts + _items(list(items or ())) + _items(dict(pairs or ()))


def arrays_in(label: str, value: Any) -> list[tuple[str, Array]]:
    return [(name, leaf) for name, leaf in leaves(label, value) if isinstance(leaf, Array)]
