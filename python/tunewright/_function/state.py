"""One tuned function and its settings. The state of its keys is in the native module."""

import functools
import inspect
import os
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from tunewright._function import values
from tunewright._function.candidates import Candidates
from tunewright._function.source import Source, own_package
from tunewright._report import TuningWarning
from tunewright._settings import Settings

# A thread waits for another's tuning, but not for longer than this for one run of the function.
_MAX_RUN_SECONDS = 1.0
_POLL_SECONDS = 0.05

_states: "weakref.WeakSet[FunctionState]" = weakref.WeakSet()


class FunctionState:
    def __init__(
        self,
        function: Callable[..., Any],
        candidates: Candidates,
        key: Sequence[str],
        settings: Settings,
    ) -> None:
        self.candidates = candidates
        self.function, self.bound_args, self.bound_kwargs = _unbound(function)
        self._whole, self.package = function, own_package(function)
        self.key, self.settings = key, settings
        self.signature = inspect.signature(function)
        named = inspect.unwrap(getattr(function, "func", function))
        self._named = named if hasattr(named, "__qualname__") else type(named)
        self.name = str(self._named.__name__)
        # A script has another name in the processes that it spawns.
        module = str(self._named.__module__).replace("__mp_main__", "__main__")
        self.full_name = f"{module}.{self._named.__qualname__}"
        self.renew_lock()
        self._identities: dict[tuple[Any, ...], tuple[str, dict[str, str], list[Any]]] = {}
        self._warned: set[str] = set()
        # The ids of the arrays that it reached once a baseline had first run.
        self.first_arrays: set[int] | None = None
        _states.add(self)

    def renew_lock(self) -> None:
        self._lock = threading.RLock()
        # How many cold calls hold the lock. A function may call itself.
        self.depth = 0
        # Of the trial's run that is under way.
        self.run_began: float | None = None
        self._is_held_up = False

    def acquire(self, waits: bool) -> bool:
        """Fails if the thread that has the lock may be waiting for this one, in a trial that has
        given its work to a pool."""
        since, has_lock = time.monotonic(), self._lock.acquire(blocking=False)
        while waits and not (has_lock or self._is_held_up):
            has_lock, began = self._lock.acquire(timeout=_POLL_SECONDS), self.run_began
            if began is not None and time.monotonic() - max(began, since) > _MAX_RUN_SECONDS:
                self._is_held_up = True
        if has_lock:
            self.depth += 1
        return has_lock

    def release(self) -> None:
        self.depth -= 1
        self._is_held_up &= self.depth > 0
        self._lock.release()

    def source(self, given: Sequence[Any]) -> Source:
        """As it is now, for calls that are `given` these classes and functions."""
        return Source(self._whole, given)

    def identity(self, given: tuple[Any, ...]) -> tuple[str, dict[str, str], list[Any]]:
        """The digest, versions and kernels of its source, as those were at first."""
        if given not in self._identities:
            source = self.source(given)
            self._identities[given] = source.digest, source.versions, source.kernels
        return self._identities[given]

    def warn(self, messages: Sequence[str]) -> None:
        new = [message for message in messages if message not in self._warned]
        self._warned.update(new)
        if new:
            code = getattr(self._named, "__code__", None)
            place = (code.co_filename, code.co_firstlineno) if code else (self.full_name, 0)
            warnings.warn_explicit(f"{self.name}: " + "\n".join(new), TuningWarning, *place)


def _unbound(function: Any) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
    """Trials need copies of what a method, a partial or a callable object has bound."""
    if isinstance(function, functools.partial):
        inner, args, kwargs = _unbound(function.func)
        return inner, (*args, *function.args), kwargs | function.keywords
    if inspect.ismethod(function):
        return function.__func__, (function.__self__,), {}
    call = inspect.getattr_static(type(function), "__call__", None)
    is_wrapper = values.is_code(function) or hasattr(function, "__wrapped__")
    if inspect.isfunction(call) and not is_wrapper:
        return call, (function,), {}
    return function, (), {}


def _renew_locks() -> None:
    """The thread that held one at the fork does not exist in the child."""
    for state in _states:
        state.renew_lock()


os.register_at_fork(after_in_child=_renew_locks)
