"""Where the native warm path turns for the calls that are not warm."""

import sys
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from triton import Config

from tunewright import _native
from tunewright._settings import Settings
from tunewright._triton.best_config import last_calls_of
from tunewright._triton.candidates import Grid
from tunewright._triton.choosing import choose
from tunewright._triton.qualifying import qualify
from tunewright._triton.refusals import reinstate, withdraw
from tunewright._triton.routing import make_route
from tunewright._triton.state import Key, State

T = TypeVar("T")


class Dispatcher(_native.Dispatcher):
    _state: State

    def _route(self) -> _native.Route:
        return _untraced(make_route)(self._state)

    def _choose(
        self, key: Key, question: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Config:
        return _untraced(choose)(self._state, key, question, args, kwargs)

    def _withdraw(self, key: Key, config: Config, error: Exception) -> bool:
        return _untraced(withdraw)(self._state, key, config, error)

    def _reinstate(self, key: Key) -> None:
        _untraced(reinstate)(self._state, key)

    def _qualify(
        self, key: Key, winner: Config, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Config:
        return _untraced(qualify)(self._state, key, winner, args, kwargs)


class Adapter(Dispatcher):
    """Runs a kernel of Triton's own class, or of a library's subclass, as ours are run."""

    def __new__(cls, kernel: Any, settings: Settings, grid: Grid | None) -> Any:
        return super().__new__(cls, last_calls=last_calls_of(kernel))

    def __init__(self, kernel: Any, settings: Settings, grid: Grid | None) -> None:
        self._state = State(kernel, self, settings, grid)


def _untraced(function: Callable[..., T]) -> Callable[..., T]:
    """After a graph break, `torch.compile` would go on to compile the tuner itself."""
    disable = getattr(sys.modules.get("torch._dynamo"), "disable", None)
    return function if disable is None else disable(function)
