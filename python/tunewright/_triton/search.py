"""A call whose key is not in memory: hands it to the engine, and takes the answer in."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from triton import Config, knobs
from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction

from tunewright import _native
from tunewright._report import logger
from tunewright._triton import naming
from tunewright._triton.candidates import Candidates, Listed
from tunewright._triton.routing import layers
from tunewright._triton.session import Call, Session

if TYPE_CHECKING:
    from tunewright._triton.autotuner import Autotuner

Key = tuple[Hashable, ...]

# A tuning that lacked memory is tried again once this much more is free.
_MORE_MEMORY = 128 << 20


class _Thread(threading.local):
    is_tuning = False


_thread = _Thread()


@dataclass
class Request:
    """See `Request` in the native module."""

    mode: str
    name: str = ""
    source: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    input: dict[str, str] = field(default_factory=dict)
    gpu: _native.Gpu | None = None
    torch_identity: tuple[str, str, str, str] | None = None
    in_memory: bool = False
    numerics: str = "close"
    rtol: float | None = None
    atol: float | None = None
    ignore: tuple[str, ...] = ()
    user_timed: bool = False
    strategy: str = "auto"
    trials: int | None = None
    time: float | None = None


class Search:
    def __init__(self, tuner: "Autotuner", key: Key, call: Call) -> None:
        self._tuner, self._key, self._call = tuner, key, call

    def choose(self) -> Config:
        tuner, key = self._tuner, self._key
        mode, is_explicit = _native.current_mode()
        if mode == "tune" and not (tuner._settings.live or is_explicit):
            mode = "withheld"
        with tuner._lock:
            table = tuner._table_for(mode)
            for known in [table] if mode == "off" else [tuner.cache, table]:
                if key in known:
                    return known[key]
            if mode == "tune" and key in tuner._short_of_memory:
                device, free, baseline = tuner._short_of_memory[key]
                if device.free_memory() < free + _MORE_MEMORY:
                    return baseline
            try:
                return self._choose(mode, table)
            finally:
                tuner.nargs = None

    def baseline(self) -> Config:
        return self._baseline(self._candidates()[0])

    def _choose(self, mode: str, table: Any) -> Config:
        tuner, key = self._tuner, self._key
        candidates, count = self._candidates()
        if any(part is naming.UNKEYABLE for part in key):
            named = self._call.named()
            odd = [k for k in tuner.keys if naming.key_part(named.get(k)) is naming.UNKEYABLE]
            tuner._warn([f"the value of `{odd[0]}` cannot be part of a key; the baseline is used"])
            return self._baseline(candidates)
        if count == 1:
            tuner._baselines[key] = table[key] = candidates.config([0])
            return table[key]
        if mode == "off":
            table[key] = self._baseline(candidates)
            return table[key]
        try:
            session = Session(tuner, candidates, self._call)
            request = self._request(session, mode)
        except Exception as error:
            return self._give_up(candidates, [f"tuning failed ({error!r}); the baseline is used"])
        return self._ask(session, candidates, request, mode)

    def _candidates(self) -> tuple[Candidates, int]:
        """What is left after pruning, and how many that is at least."""
        tuner, call = self._tuner, self._call
        tuner.nargs = call.positional()
        configs = tuner.prune_configs(dict(call.kwargs)) or tuner.configs[:1]
        tuner.nargs = None
        clashes = {name for config in configs for name in config.kwargs if name in call.kwargs}
        if clashes:
            raise ValueError(f"Conflicting meta-parameters: {', '.join(sorted(clashes))}.")
        if tuner._grid is not None and tuner._grid.is_still(configs):
            return tuner._grid, 2
        return Listed(configs), len(configs)

    def _request(self, session: Session, mode: str) -> Request:
        tuner, device, settings = self._tuner, session.device, self._tuner._settings
        named = self._call.named()
        keyed = {k: naming.key_text(naming.key_part(named[k])) for k in tuner.keys if k in named}
        is_capturing = device.is_capturing()
        # A hook that launches another cold kernel must not start a search within this one.
        may_measure = not (is_capturing or _thread.is_tuning or self._call.kwargs["warmup"])
        return Request(
            mode="tune" if mode == "tune" and may_measure else "frozen",
            name=f"{tuner.base_fn.__module__}.{tuner.base_fn.__qualname__}",
            source=_source_of(tuner.fn),
            versions=device.versions(),
            input={**keyed, **{f"{leaf.label}.dtype": leaf.dtype for leaf in session.leaves}},
            gpu=device.gpu,
            torch_identity=device.torch_identity(),
            in_memory=is_capturing,
            numerics=tuner._numerics,
            rtol=settings.rtol,
            atol=settings.atol,
            ignore=settings.ignore,
            user_timed=tuner._do_bench is not None,
            strategy=settings.strategy,
            trials=settings.trials,
            time=settings.time,
        )

    def _ask(self, session: Session, candidates: Candidates, request: Request, mode: str) -> Config:
        tuner, key = self._tuner, self._key
        began = time.perf_counter()
        was_tuning, _thread.is_tuning = _thread.is_tuning, True
        try:
            outcome = _native.tune(session, candidates.space, request)
        finally:
            _thread.is_tuning = was_tuning
        seconds = time.perf_counter() - began
        for note in outcome.notes:
            logger.info("%s: %s", request.name, note)

        if outcome.source == "unbuildable":
            # Launching it raises Triton's own error.
            return tuner.configs[0] if candidates is tuner._grid else candidates.config([0])
        if outcome.winner is None:
            if not outcome.may_retry:
                return self._give_up(candidates, outcome.warnings)
            baseline = self._baseline(candidates)
            tuner._short_of_memory[key] = (session.device, session.device.free_memory(), baseline)
            tuner._warn(outcome.warnings)
            return baseline

        winner, warnings = candidates.config(outcome.winner), outcome.warnings
        if outcome.source != "untuned":
            tuner.cache[key] = winner
            self._announce(session, candidates, outcome, seconds)
        elif request.in_memory:
            _native.count("capture_misses")
            warnings.append(
                "no winner is in memory during CUDA graph capture, so the baseline is recorded; "
                "call the kernel or tunewright.preload() before capturing"
            )
        elif mode != "tune":
            tuner._baselines[key] = tuner._table_for(mode)[key] = winner
            if mode == "withheld":
                tuner._withheld.add(key)
        tuner._warn(warnings)
        return winner

    def _announce(
        self, session: Session, candidates: Candidates, outcome: _native.Outcome, seconds: float
    ) -> None:
        """Does what Triton does after tuning or a disk hit."""
        tuner, key = self._tuner, self._key
        winner, searched = tuner.cache[key], outcome.source == "search"
        if outcome.baseline is not None:
            tuner._baselines[key] = candidates.config(outcome.baseline)
        tuner._short_of_memory.pop(key, None)
        timings = {candidates.config(path): quantiles for path, quantiles in outcome.timings}
        tuner.configs_timings = {**timings, **session.user_timings}
        for path, reason in outcome.failures:
            tuner.configs_timings[candidates.config(path)] = timings[candidates.config(path)]
            logger.info("%s: %s: %s", tuner.base_fn.__name__, candidates.config(path), reason)
        if searched:
            tuner.bench_time = seconds
            tuner.nargs = self._call.positional()
            tuner.pre_hook({**self._call.named(), **winner.all_kwargs()}, reset_only=True)
        if searched and knobs.autotuning.print:
            name = tuner.base_fn.__name__
            print(f"tunewright tuned {name} for {key} in {seconds:.2f}s; best config: {winner}")
        listener = getattr(knobs.autotuning, "listener", None)
        if listener is not None:
            listener(
                fn=list(layers(tuner.fn))[-1],
                key=key,
                best_config=winner,
                configs_timings=tuner.configs_timings,
                duration=seconds if searched else None,
                cache_hit=not searched,
            )

    def _give_up(self, candidates: Candidates, warnings: list[str]) -> Config:
        """The fault may be in this one call, so the baseline is settled on only the second time."""
        tuner, baseline = self._tuner, self._baseline(candidates)
        if self._key in tuner._failed_once:
            tuner._baselines[self._key] = tuner.cache[self._key] = baseline
        else:
            tuner._failed_once.add(self._key)
            tuner._warn(warnings)
        return baseline

    def _baseline(self, candidates: Candidates) -> Config:
        session = Session(self._tuner, candidates, self._call)
        winner = _native.tune(session, candidates.space, Request(mode="off")).winner
        if winner is None and candidates is self._tuner._grid:
            return self._tuner.configs[0]
        return candidates.config(winner or [0])


def _source_of(kernel: Any) -> list[str]:
    source = []
    for layer in layers(kernel):
        if isinstance(layer, Heuristics):
            source += [f"{name}={naming.plain(rule)}" for name, rule in layer.values.items()]
        elif isinstance(layer, JITFunction):
            source.append(layer.cache_key)
        else:
            source.append(naming.fingerprint(layer))
    return source
