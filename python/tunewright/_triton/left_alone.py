"""Kernels that a patch takes no call of. They cost nothing, and the summary lists them.

Any check of ours in `kernel[grid]` shows in a library's step. So a class whose kernels we pass over
gets Triton's own `__getitem__` back, and its other kernels are found when the summary is made.
"""

import contextlib
import gc
import os
import weakref
from typing import Any

from triton.runtime.jit import JITFunction

from tunewright import _native
from tunewright._triton.layers import layers, name_of

# The classes that have been given Triton's `__getitem__`, and that function.
_bypassing: dict[type, Any] = {}
# The libraries' classes that ever have.
_wrappers: "weakref.WeakSet[type]" = weakref.WeakSet()
# Their kernels, by id. Those that are listed are also in the second.
_found = weakref.WeakValueDictionary[int, Any]()
_listed = weakref.WeakValueDictionary[int, Any]()


def excluded(kernel: Any) -> None:
    _native.leave_alone(_full_name(kernel), "excluded")


def pass_over(kernel: Any, stock: Any) -> None:
    """`stock` is the `__getitem__` for its class from now on, or `None` to keep ours."""
    kind = type(kernel)
    # The interpreter's kernels are plain ones, though of a class of their own.
    if kind.__module__ == "triton.runtime.interpreter":
        return
    _list(kernel)
    is_librarys = not kind.__module__.startswith("triton.") and "run" not in vars(kernel)
    if stock is None or not is_librarys or kind.__subclasses__():
        return
    if isinstance(_innermost(kernel), JITFunction):
        bypass(kind, stock)
        if kind not in _wrappers:
            _wrappers.add(kind)
            # A server may hide them from a later search, with `gc.freeze`.
            _find(kind)


def bypass(kind: Any, stock: Any) -> None:
    """Unless the class has a `__getitem__` other than our replacement of `stock`."""
    if getattr(kind.__getitem__, "__wrapped__", None) is stock and "__getitem__" not in vars(kind):
        kind.__getitem__ = _bypassing[kind] = stock


def end_bypasses() -> None:
    while _bypassing:
        kind, stock = _bypassing.popitem()
        if vars(kind).get("__getitem__") is stock:
            delattr(kind, "__getitem__")


def list_the_rest() -> None:
    """A kernel that has been called has been compiled."""
    for kind in list(_wrappers):
        _find(kind)
    for kernel in list(_found.values()):
        caches = getattr(_innermost(kernel), "device_caches", {})
        if any(compiled for compiled, *_ in list(caches.values())):
            _list(kernel)


def _find(kind: type) -> None:
    _found.update({id(it): it for it in gc.get_referrers(kind) if type(it) is kind})


def _list(kernel: Any) -> None:
    if id(kernel) not in _listed:
        _listed[id(kernel)] = kernel
        owner = next(kind for kind in type(kernel).__mro__ if "run" in vars(kind))
        wrapper = "this instance" if "run" in vars(kernel) else owner.__name__
        _native.leave_alone(_full_name(kernel), "passed_over", wrapper)


def _innermost(kernel: Any) -> Any:
    """A library's wrapper may keep its function anywhere, and then this is `None`."""
    with contextlib.suppress(Exception):
        return list(layers(kernel))[-1]
    return None


def _full_name(kernel: Any) -> str:
    return name_of(getattr(_innermost(kernel), "fn", type(kernel)))


def start_over() -> None:
    """A fork does not report its parent's kernels again."""
    _wrappers.clear()
    _found.clear()


os.register_at_fork(after_in_child=start_over)
