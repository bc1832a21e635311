"""`best_config` for each thread, on kernels of Triton's own class."""

import threading
import weakref
from typing import Any

from tunewright import _native

# The attribute of a kernel that holds its `_LastCalls`.
_LAST_CALLS = "_tunewright_last_calls"


class _LastCalls(_native.LastCalls):
    kernel: "weakref.ref[Any]"

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel that is copied or pickled gets new ones."""
        return type(None), ()


_lock = threading.RLock()
_all: "weakref.WeakSet[_LastCalls]" = weakref.WeakSet()


def last_calls_of(kernel: Any) -> _native.LastCalls:
    calls: _LastCalls | None = vars(kernel).get(_LAST_CALLS)
    if calls is not None and calls.kernel() is kernel:
        return calls
    with _lock:
        if vars(kernel).get(_LAST_CALLS) is calls:
            made = _LastCalls()
            made.kernel = weakref.ref(kernel)
            vars(kernel)[_LAST_CALLS] = made
            _all.add(made)
    return last_calls_of(kernel)


def forget() -> None:
    """Calls go unrecorded while the patch is off."""
    with _lock:
        for calls in list(_all):
            calls.clear()


class BestConfig:
    """The kernel's `__dict__` keeps the latest call's, which shows once this descriptor is gone."""

    def __get__(self, kernel: Any, owner: type | None = None) -> Any:
        if kernel is None:
            return self
        if "best_config" not in vars(kernel):
            raise AttributeError("best_config is set by the first call")
        return getattr(last_calls_of(kernel), "config", vars(kernel)["best_config"])

    def __set__(self, kernel: Any, config: Any) -> None:
        last_calls_of(kernel).config = vars(kernel)["best_config"] = config

    def __delete__(self, kernel: Any) -> None:
        self.__get__(kernel)
        del vars(kernel)["best_config"]
        last_calls_of(kernel).clear()
