"""Builds, runs and times one graph's candidates, as the loop in Rust asks."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from tunewright import _native
from tunewright._inductor import compiling
from tunewright._inductor.arguments import Arguments
from tunewright._inductor.graph import Graph
from tunewright._inductor.running import Built, Runner
from tunewright._progress import Progress
from tunewright._triton.tensors import TensorFacts, Use
from tunewright._triton.torch_device import TorchDevice

# An exception's message is cut to this many characters.
_REASON_CHARS = 300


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


class Trials:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        # There once the baseline has run.
        self._arguments: Arguments
        self.torch_device = TorchDevice(graph.device, timed_by_events=False)
        self._progress = Progress(graph.name)
        self._began, self._finished = time.monotonic(), 0
        # The native module sets it.
        self.has_ended = False

    def close(self) -> None:
        if self._finished:
            self._show(is_last=True)

    @cached_property
    def _runner(self) -> Runner:
        """A stored winner needs no copies."""
        return Runner(self._graph)

    @_blameless()
    def build(self, session: _native.Session) -> tuple[Built, str]:
        function, code = compiling.candidate(self._graph, session)
        return Built(function, "atomic_" in code), code

    @_blameless()
    def inspect(self, built: Built) -> tuple[list[Use], str | None]:
        """What it does with each argument, and how its results are unlike the baseline's."""
        results, written = self._runner.warm_up(built)
        if not hasattr(self, "_arguments"):
            self._arguments = Arguments(self._graph, self._runner, results)
        return self._arguments.uses(built, written), self._arguments.misfit(results)

    def tensors(self) -> list[TensorFacts]:
        for memory in self._arguments.originals:
            self.torch_device.register(memory)
        return self._arguments.facts

    def move(self, copies: list[tuple[Any, int] | None]) -> None:
        self._arguments.move(copies)

    @_blameless()
    def launch(self, built: Built) -> None:
        self._arguments.launch(built)

    def explain(self, error: Exception) -> tuple[str, str]:
        """What ran out, if anything did, and the cause on one line."""
        reason = " ".join(f"{type(error).__name__}: {error}".split())[:_REASON_CHARS]
        return "memory" if isinstance(error, MemoryError | torch.OutOfMemoryError) else "", reason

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
        self._progress(status, time.monotonic() - self._began, is_last, not self.has_ended)
