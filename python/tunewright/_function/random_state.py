"""Gives each trial the same random numbers, and leaves the program's as they were."""

import functools
import pickle
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tunewright._function.outside_arrays import UntunableError
from tunewright._triton.naming import is_a

_Saver = tuple[Callable[[], Any], Callable[[Any], Any]]


def _saver(generator: Any) -> _Saver | None:
    if isinstance(generator, random.Random) and not isinstance(generator, random.SystemRandom):
        return generator.getstate, generator.setstate
    if is_a(generator, "numpy.random", "RandomState") or is_a(generator, "torch", "Generator"):
        return generator.get_state, generator.set_state
    if is_a(generator, "numpy.random", "Generator"):
        bits = generator.bit_generator
        return lambda: bits.state, functools.partial(setattr, bits, "state")
    return None


class RandomState:
    """Of the libraries' own generators, and of `others` that the function names."""

    def __init__(self, others: Iterable[Any]) -> None:
        savers = [(random.getstate, random.setstate), *filter(None, map(_saver, others))]
        numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
        if numpy is not None:
            savers.append((numpy.random.get_state, numpy.random.set_state))
        if torch is not None:
            on_gpus = torch.cuda.default_generators if torch.cuda.is_initialized() else ()
            savers += filter(None, map(_saver, (torch.default_generator, *on_gpus)))
        self._savers = savers
        # The state that trials start from, for those that the function has drawn from. The rest are
        # left to the program's other threads.
        self.drawn: dict[_Saver, Any] = {}
        # CuPy's cannot be saved, so trials get others.
        self._cupys = getattr(sys.modules.get("cupy.random._generator"), "_random_states", {})
        # What puts the program's states back, during a run. Either thread may pop it.
        self._returns: list[Callable[[], None]] = []
        self._is_taken_back = False

    @contextmanager
    def lent(self, cupy_device: int | None, is_first_run: bool) -> Iterator[None]:
        """For one run. Only a first one looks for generators that have not been drawn from yet."""
        if self._is_taken_back:
            raise UntunableError("the program has gone on")
        savers = self._savers if is_first_run else list(self.drawn)
        states = [(saver, saver[0]()) for saver in savers]
        self._returns.append(functools.partial(self._put_back, states, dict(self._cupys)))
        for (_, restore), state in self.drawn.items():
            restore(state)
        self._cupys.clear()
        if cupy_device is not None:
            self._cupys[cupy_device] = _Seeded()
        try:
            yield
        finally:
            self._end_run()

    def take_back(self) -> None:
        """Now and for good, so that a late end of the run does not rewind the program's draws."""
        self._is_taken_back = True
        self._end_run()

    def _end_run(self) -> None:
        while self._returns:
            self._returns.pop()()

    def _put_back(self, states: list[tuple[_Saver, Any]], cupys: dict[int, Any]) -> None:
        for (save, restore), state in states:
            if (save, restore) in self.drawn or not _is_same(save(), state):
                self.drawn.setdefault((save, restore), state)
                restore(state)
        self._cupys.clear()
        self._cupys.update(cupys)


def _is_same(state: Any, other: Any) -> bool:
    if is_a(state, "torch", "Tensor"):
        return bool(state.equal(other))
    return pickle.dumps(state) == pickle.dumps(other)


class _Seeded:
    """Becomes a generator of CuPy's when it is first used, since making one takes long."""

    @functools.cached_property
    def _generator(self) -> Any:
        return sys.modules["cupy"].random.RandomState(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._generator, name)
