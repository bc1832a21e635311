"""The `torch.compile` back end: one search, or one look in the store, for each graph."""

import warnings
from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, Literal

import torch

from tunewright import _native
from tunewright._inductor import compiling, keys
from tunewright._inductor.graph import Graph
from tunewright._inductor.trials import Passing, Trials
from tunewright._report import TuningWarning
from tunewright._settings import Settings
from tunewright.client import Tuned, _process
from tunewright.client._tuning import result_of

# Each trial is a compile of some seconds.
_USUAL_TRIALS = 32


class Backend:
    """For `torch.compile(backend=...)`. It compiles each graph with Inductor and its winner.

    A graph with no stored winner is tuned as it is compiled, unless `search` is false or the mode
    forbids it. `default` says who decides where no design does, and so what the baseline is:
    Inductor or the roofline rule. The other arguments are those of `tunewright.autotune`.

    `results` has an entry for each graph that was tuned or found in the store.
    """

    __name__ = "tunewright"

    def __init__(
        self,
        *,
        search: bool = True,
        default: Literal["inductor", "roofline"] = "inductor",
        strategy: str = "auto",
        trials: int | None = None,
        time: float | None = None,
        numerics: str | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        retune: bool = False,
    ) -> None:
        if default not in ("inductor", "roofline"):
            raise ValueError(f'default is {default!r}; use "inductor" or "roofline"')
        if trials is None and time is None:
            trials = _USUAL_TRIALS
        self._settings = Settings.checked(
            strategy=strategy, trials=trials, time=time, numerics=numerics, rtol=rtol, atol=atol
        )
        self._search, self._retune = bool(search), bool(retune)
        self._by_roofline = default == "roofline"
        self._inductor: Any = None
        self.results: list[Tuned] = []

    def __call__(
        self,
        module: Any,
        inputs: list[Any],
        mode: str | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Callable[..., Any]:
        self._inductor = torch._TorchCompileInductorWrapper(mode, options, None)
        graph = Graph(module, inputs, self._inductor.config, self._by_roofline)
        if _process.role() != "off":
            return compiling.for_outer_search(graph)
        try:
            tuned = self._find(graph)
        except Passing as passing:
            raise passing.error from None
        if tuned is not None:
            self.results.append(tuned)
        design = tuned.design if tuned and tuned.verdict == "improvement" else []
        if design or self._by_roofline:
            try:
                return compiling.with_design(graph, design)
            except (*compiling.FOR_DYNAMO, TuningWarning):
                raise
            except Exception as error:
                _warn(f"{graph.name} is compiled with Inductor's own choices: {error}")
        return compiling.plainly(graph)

    def reset(self) -> None:
        """`torch.compiler.reset` calls it, to free CUDA graphs."""
        if self._inductor is not None:
            self._inductor.reset()

    def _find(self, graph: Graph) -> Tuned | None:
        mode = _native.current_mode()
        if mode == "off":
            return None
        # A candidate of another search starts none of its own.
        if not self._search or _process.candidate_dir() is not None:
            mode = "frozen"
        settings = self._settings
        numerics = settings.numerics_now()
        try:
            obstacle = graph.obstacle()
            if obstacle is not None:
                if mode == "frozen":
                    return None
                raise RuntimeError(obstacle)
            request = {
                "spec": settings.spec(numerics) | keys.of(graph),
                "numerics": keys.numerics(numerics, settings),
                "mode": mode,
                "retune": self._retune,
            }
            with closing(Trials(graph)) as trials:
                found, problem = _native.tune_in_process(trials, request)
        except Exception as error:
            found, problem = None, f"{graph.name} is not tuned: {error}"
        if problem is not None:
            _warn(problem)
        if found is None and mode == "frozen":
            _native.count_frozen_miss()
        return None if found is None else result_of(found)


def _warn(message: str) -> None:
    warnings.warn(message, TuningWarning, stacklevel=2)
