"""Watches the kernels that a function compiles and launches in a candidate's first run."""

import contextvars
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tunewright import _native
from tunewright._settings import Settings


class Stop(BaseException):
    """Ends a first run. It is no `Exception`, so that it passes the function's own handlers."""


@dataclass
class Watch:
    launches: _native.Launches
    settings: Settings
    # The Triton kernels that this candidate has launched, by their hashes.
    compiled: dict[str, Any]
    # The launches of this candidate that have been tried in the helper.
    tried: set[Any]
    # The keys of the compiles that workers have ended. `None` compiles everything right here.
    ended: Collection[str] | None
    # What the run stopped for: a key and a `CompileJob`.
    needs: tuple[str, Any] | None = None
    is_stopped: bool = False
    # What the libraries' hooks keep for the whole tuning.
    kept: dict[Any, Any] = field(default_factory=dict)

    def compile_elsewhere(self, key: str, job: Any) -> None:
        """Returns only if it is for this process to compile or load."""
        if self.ended is not None and key not in self.ended:
            self.needs = self.needs or (key, job)
            self.stop()

    def stop(self) -> None:
        self.is_stopped = True
        raise Stop


current: contextvars.ContextVar[Watch | None] = contextvars.ContextVar("watch", default=None)


class Hook:
    """Replaces a method of a library's class while any thread has a first run."""

    def __init__(self, owner: type, name: str, wrap: Callable[[Any], Any]) -> None:
        self._owner, self._name, self._wrap = owner, name, wrap
        self._lock, self._users = threading.Lock(), 0
        self._ours = self._before = None

    @contextmanager
    def installed(self) -> Iterator[None]:
        owner, name = self._owner, self._name
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._before, self._ours = vars(owner).get(name), self._wrap(getattr(owner, name))
                setattr(owner, name, self._ours)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                # One that has been replaced again stays where it is, and passes its calls on.
                if self._users == 0 and vars(owner).get(name) is self._ours:
                    delattr(owner, name)
                    if self._before is not None:
                        setattr(owner, name, self._before)
