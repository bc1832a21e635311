"""A call whose key is not in memory: hands it to the engine, and takes the answer in."""

import threading
import time
from collections.abc import Hashable, Sequence
from typing import Any

from triton import Config, knobs

from tunewright import _native
from tunewright._report import logger
from tunewright._triton import keys, naming
from tunewright._triton.call import Call
from tunewright._triton.candidates import Candidates, Listed
from tunewright._triton.layers import layers
from tunewright._triton.request import Request
from tunewright._triton.session import Session
from tunewright._triton.state import Bucket, Key, State

# A tuning that lacked memory is tried again once this much more is free.
_MORE_MEMORY = 128 << 20


class _Thread(threading.local):
    is_tuning = False


_thread = _Thread()


def choose(state: State, key: Key, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Config:
    mode, is_explicit = _native.current_mode(state.settings.is_opt_in)
    if mode == "tune" and not (state.settings.live or is_explicit):
        mode = "withheld"
    with state.lock:
        state.follow_configs()
        table, state.source = state.table_for(mode), "fixed"
        for known in [table] if mode == "off" else [state.kernel.cache, table]:
            if key in known:
                state.source = "memory" if known is state.kernel.cache else "fixed"
                return known[key]
        if mode == "tune" and key in state.short_of_memory:
            device, free, baseline = state.short_of_memory[key]
            if not device.is_capturing_by_now() and device.free_memory() < free + _MORE_MEMORY:
                return baseline
        try:
            return Search(state, key, Call(state.kernel.arg_names, args, kwargs)).choose(mode)
        finally:
            state.kernel.nargs = None


class Search:
    def __init__(self, state: State, key: Key, call: Call) -> None:
        self._state, self._kernel, self._key, self._call = state, state.kernel, key, call
        # What a winner is kept under for other values too, if there are buckets.
        self._bucket: Hashable = None
        self._left_by_pruning: Sequence[Config] = ()

    def baseline(self) -> Config:
        with self._state.lock:
            return self._baseline(self._candidates(self._pruned()))

    def choose(self, mode: str) -> Config:
        state, key, named = self._state, self._key, self._call.named()
        state.warn(keys.complaints(state))
        configs = self._pruned()
        if any(part is naming.UNKEYABLE for part in key):
            odd = [
                k for k in self._kernel.keys if naming.key_part(named.get(k)) is naming.UNKEYABLE
            ]
            state.warn([f"the value of `{odd[0]}` cannot be part of a key; the baseline is used"])
            return self._baseline(self._candidates(configs))
        if mode == "off":
            state.baselines[key] = self._baseline(self._candidates(configs))
            return state.baselines[key]
        try:
            keyed = self._place_in_bucket(configs)
        except Exception as error:
            return self._give_up(self._candidates(configs), [_failed(error)])
        if key in state.refused:
            state.buckets.pop(self._bucket, None)
        if self._bucket in state.buckets:
            bucket = state.buckets[self._bucket]
            self._kernel.cache[key], state.baselines[key] = bucket.among(self._left_by_pruning)
            state.source = "memory"
            return self._kernel.cache[key]

        candidates = self._candidates(configs)
        if len(configs) == 1 and candidates is not state.grid:
            state.baselines[key] = state.table_for(mode)[key] = configs[0]
            return configs[0]
        # A hook that launches another cold kernel must not start a search within this one.
        may_measure = mode == "tune" and not (_thread.is_tuning or self._call.kwargs["warmup"])
        try:
            session = Session(state, candidates, self._call)
            described = keys.code_texts(state, named) | keyed
            request = Request.of(state, session, described, may_measure)
        except Exception as error:
            return self._give_up(candidates, [_failed(error)])
        if key in state.refused:
            request.pass_over_the_store()
        return self._ask(session, candidates, request, mode)

    def _pruned(self) -> Sequence[Config]:
        kernel, call = self._kernel, self._call
        kernel.nargs = call.positional()
        left = kernel.prune_configs(dict(call.kwargs))
        kernel.nargs = None
        # Triton takes any iterable, such as what `filter` gives.
        configs: Sequence[Config] = left if left is kernel.configs else list(left)
        configs = configs or kernel.configs[:1]
        clashes = {name for config in configs for name in config.kwargs if name in call.kwargs}
        if clashes:
            raise ValueError(f"Conflicting meta-parameters: {', '.join(sorted(clashes))}.")
        return configs

    def _candidates(self, configs: Sequence[Config]) -> Candidates:
        grid = self._state.grid
        return grid if grid is not None and grid.is_still(configs) else Listed(configs)

    def _place_in_bucket(self, configs: Sequence[Config]) -> dict[str, str]:
        """Gives the key's values as the store sees them."""
        state, named = self._state, self._call.named()
        exact, keyed = keys.exact_texts(state, named), keys.bucketed_texts(state, named)
        if keyed == exact:
            return exact
        # Values that prune differently do not share a winner. Dtypes and device end the key.
        left = self._left_by_pruning = () if configs is self._kernel.configs else configs
        bucket = (tuple(keyed.items()), self._key[len(exact) :], tuple(map(str, left)))
        if bucket in state.buckets and not self._builds(state.buckets[bucket].among(left)[0]):
            return exact
        self._bucket = bucket
        return keyed

    def _builds(self, config: Config) -> bool:
        """A value that is compiled in may make a bucket's winner too large."""
        try:
            self._call.compiled(self._kernel.fn, config).load()
        except Exception:
            return False
        return True

    def _ask(self, session: Session, candidates: Candidates, request: Request, mode: str) -> Config:
        state, key = self._state, self._key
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
            return candidates.configs[0]
        if outcome.winner is None:
            if not outcome.may_retry:
                return self._give_up(candidates, outcome.warnings)
            baseline = self._baseline(candidates)
            state.short_of_memory[key] = (session.device, session.device.free_memory(), baseline)
            state.warn(outcome.warnings)
            return baseline

        winner, warnings = candidates.config(outcome.winner), outcome.warnings
        if outcome.source != "untuned":
            self._remember(winner, candidates, outcome)
            self._announce(session, candidates, outcome, seconds)
            if outcome.source == "search":
                warnings += keys.note_tuning(state, keys.exact_texts(state, self._call.named()))
        elif request.in_memory:
            _native.count("capture_misses")
            warnings.append(
                "no winner is in memory during CUDA graph capture, so the baseline is recorded; "
                "call the kernel or tunewright.preload() before capturing"
            )
        elif mode != "tune":
            state.baselines[key] = state.table_for(mode)[key] = winner
            if mode == "withheld":
                state.withheld.add(key)
            else:
                _native.count("frozen_misses")
        state.warn(warnings)
        return winner

    def _remember(self, winner: Config, candidates: Candidates, outcome: _native.Outcome) -> None:
        state, key = self._state, self._key
        self._kernel.cache[key] = winner
        state.source = "tuning" if outcome.source == "search" else "disk"
        state.short_of_memory.pop(key, None)
        state.refused.discard(key)
        if outcome.held_to is not None:
            state.qualified.add((outcome.held_to, winner))
        if outcome.baseline is not None:
            state.baselines[key] = candidates.config(outcome.baseline)
            if self._bucket is not None:
                state.buckets[self._bucket] = Bucket(
                    self._left_by_pruning, winner, state.baselines[key]
                )

    def _announce(
        self, session: Session, candidates: Candidates, outcome: _native.Outcome, seconds: float
    ) -> None:
        """Does what Triton does after tuning or a disk hit."""
        kernel, key, name = self._kernel, self._key, self._state.name
        winner, searched = kernel.cache[key], outcome.source == "search"
        timings = {candidates.config(path): quantiles for path, quantiles in outcome.timings}
        kernel.configs_timings = {**timings, **session.user_timings}
        for path, reason in outcome.failures:
            kernel.configs_timings[candidates.config(path)] = timings[candidates.config(path)]
            logger.info("%s: %s: %s", name, candidates.config(path), reason)
        how = f"tuned in {seconds:.2f} s" if searched else "read from the store"
        logger.info("%s: the winner for %s, %s, is %s", name, key, how, winner)
        if searched:
            kernel.bench_time = seconds
            kernel.nargs = self._call.positional()
            kernel.pre_hook({**self._call.named(), **winner.all_kwargs()}, reset_only=True)
        if searched and knobs.autotuning.print:
            print(f"tunewright tuned {name} for {key} in {seconds:.2f}s; best config: {winner}")
        listener = getattr(knobs.autotuning, "listener", None)
        if listener is not None:
            listener(
                fn=list(layers(kernel.fn))[-1],
                key=key,
                best_config=winner,
                configs_timings=kernel.configs_timings,
                duration=seconds if searched else None,
                cache_hit=not searched,
            )

    def _give_up(self, candidates: Candidates, warnings: list[str]) -> Config:
        """The fault may be in this one call, so the baseline is settled on only the second time."""
        state, baseline = self._state, self._baseline(candidates)
        if self._key in state.failed_once:
            state.baselines[self._key] = self._kernel.cache[self._key] = baseline
        else:
            state.failed_once.add(self._key)
            state.warn(warnings)
        return baseline

    def _baseline(self, candidates: Candidates) -> Config:
        session = Session(self._state, candidates, self._call)
        winner = _native.tune(session, candidates.space, Request(mode="off")).winner
        return candidates.configs[0] if winner is None else candidates.config(winner)


def _failed(error: Exception) -> str:
    return f"tuning failed ({error!r}); the baseline is used"
