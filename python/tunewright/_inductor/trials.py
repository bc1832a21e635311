"""Builds, checks and times one graph's candidates, as the loop in Rust asks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from tunewright import _native
from tunewright._inductor import compiling
from tunewright._inductor.checking import Checker
from tunewright._inductor.graph import Graph
from tunewright._inductor.running import Built, Runner
from tunewright._progress import Progress
from tunewright._settings import Settings


class Passing(BaseException):
    """Carries an exception through the loop, which would take it for a candidate's failure."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@contextmanager
def _blameless() -> Iterator[None]:
    try:
        yield
    except compiling.FOR_DYNAMO as error:
        raise Passing(error) from None
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from None


class Trials:
    def __init__(self, graph: Graph, numerics: str, settings: Settings) -> None:
        self._graph, self._numerics = graph, numerics
        self._checker = Checker(graph, numerics == "exact", settings)
        self._reference: dict[str, Any] = {}
        self._progress = Progress(graph.name)
        self._began, self._finished = time.monotonic(), 0

    def __enter__(self) -> "Trials":
        return self

    def __exit__(self, *_: object) -> None:
        if self._finished:
            self._show(is_last=True)

    @cached_property
    def _runner(self) -> Runner:
        """A stored winner needs no copies."""
        return Runner(self._graph)

    @_blameless()
    def build(self, session: _native.Session) -> tuple[Built, str]:
        function, code = compiling.candidate(self._graph, session)
        return Built(function), code

    @_blameless()
    def set_reference(self, baseline: Built) -> None:
        self._reference = self._runner.results(baseline)

    @_blameless()
    def difference(self, candidate: Built) -> str | None:
        results = self._runner.results(candidate)
        if self._numerics == "unchecked":
            return None
        for name, actual in results.items():
            known = name in self._reference
            expected = self._reference[name] if known else self._runner.original(name)
            if (how := self._checker.difference(actual, expected)) is not None:
                return f"{name} {how}"
        return None

    @_blameless()
    def sample(self, built: Built) -> float:
        return self._runner.milliseconds(built)

    def progress(self, finished: int | None) -> None:
        """Also called while the loop waits, so that Python sees Ctrl-C."""
        if finished is not None:
            self._finished = finished
            self._show(is_last=False)

    def _show(self, is_last: bool) -> None:
        status = f"{self._finished} trial{'s' * (self._finished != 1)}"
        self._progress(status, time.monotonic() - self._began, is_last)
