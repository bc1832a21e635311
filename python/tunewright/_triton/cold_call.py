"""What the native module asks of Triton and of the user's code about a call that is not warm."""

import functools
from collections.abc import Hashable, Sequence

from triton import Config, knobs

from tunewright import _fallbacks
from tunewright._report import logger
from tunewright._triton import compiling, keys, naming, tensors
from tunewright._triton.call import Call, Texts
from tunewright._triton.candidates import Candidates, Listed
from tunewright._triton.devices import CallDevice
from tunewright._triton.exploring import Beyond
from tunewright._triton.layers import derived_names, layers
from tunewright._triton.request import Request
from tunewright._triton.session import TuningSession
from tunewright._triton.state import KernelState, Key
from tunewright._triton.work import work_of

# A config, its quantiles, and why it failed if it did.
Trial = tuple[Config, list[float], str | None]


class ColdCall:
    def __init__(self, state: KernelState, key: Key, call: Call) -> None:
        self._state, self._kernel, self._key, self._call = state, state.kernel, key, call
        self._lock, self._named, self.warn = state.lock, call.named(), state.warn
        self.name = state.full_name

    def begin(self, waits: bool = True) -> bool:
        return self._lock.acquire(waits)

    def end(self) -> None:
        self._kernel.nargs = None
        self._lock.release()

    def log(self, notes: Sequence[str]) -> None:
        for note in notes:
            logger.info("%s: %s", self._state.full_name, note)

    def report_unprotected(self, reason: str) -> None:
        _fallbacks.report([_fallbacks.HELPER], f"for `{self._state.name}` {reason}")

    def device(self) -> CallDevice:
        return CallDevice.of(self._kernel.fn, tensors.leaves(self._named))

    def free_memory(self) -> int | None:
        """A graph's capture must not be disturbed by asking."""
        device = self.device()
        return None if device.is_capturing() else device.free_memory()

    def reset_before_tuning(self) -> bool:
        """Says whether this call resets anything. A graph would do so at every replay."""
        has_own_hook = self._state.has_own_pre_hook()
        if self._call.kwargs["warmup"] or not (self._kernel.reset_to_zero or has_own_hook):
            return False
        # Triton neither resets nor prunes for a kernel that has one config.
        if self.device().is_capturing() or not self._state.has_listed_choice():
            return False
        if not has_own_hook:
            self._kernel.pre_hook(self._call.for_hooks(), reset_only=True)
        return True

    def reset_after_tuning(self, config: Config) -> None:
        if self._state.has_own_pre_hook():
            self._kernel.nargs = self._call.positional()
            arguments = {**self._call.for_hooks(), **config.all_kwargs()}
            self._kernel.pre_hook(arguments, reset_only=True)

    @functools.cached_property
    def _pruned(self) -> Sequence[Config]:
        kernel, call = self._kernel, self._call
        kernel.nargs, prunes = call.positional(), self._state.has_listed_choice()
        left = kernel.prune_configs(dict(call.kwargs)) if prunes else kernel.configs
        kernel.nargs = None
        # Triton takes any iterable, such as what `filter` gives.
        configs: Sequence[Config] = left if left is kernel.configs else list(left)
        configs = configs or kernel.configs[:1]
        clashes = {name for config in configs for name in config.kwargs if name in call.kwargs}
        if clashes:
            raise ValueError(f"Conflicting meta-parameters: {', '.join(sorted(clashes))}.")
        return configs

    def candidates(self) -> Candidates:
        grid, configs = self._state.grid, self._pruned
        return grid if grid is not None and grid.is_still(configs) else Listed(configs)

    def check_key(self) -> bool:
        """Warns of what is wrong with the key, and says whether it can be used."""
        if self._state.has_listed_choice():
            self.warn(keys.complaints(self._state))
        if not any(part is naming.UNKEYABLE for part in self._key):
            return True
        parts = ((name, naming.key_part(self._named.get(name))) for name in self._kernel.keys)
        odd = next(name for name, part in parts if part is naming.UNKEYABLE)
        self.warn([f"the value of `{odd}` cannot be part of a key; the baseline is used"])
        return False

    @functools.cached_property
    def _exact(self) -> dict[str, str]:
        return keys.exact_texts(self._state, self._named)

    @functools.cached_property
    def _bucketed(self) -> dict[str, str]:
        return keys.bucketed_texts(self._state, self._named)

    def bucket(self) -> Hashable:
        """What winners are kept under for other values too, if there are buckets."""
        if self._bucketed == self._exact:
            return None
        # Values that prune differently do not share a winner. Dtypes and device end the key.
        left = () if self._pruned is self._kernel.configs else self._pruned
        return tuple(self._bucketed.items()), self._key[len(self._exact) :], tuple(map(str, left))

    def work(self, first: Config) -> dict[str, object]:
        return work_of(self._state, self._call, first)

    def builds(self, config: Config) -> bool:
        try:
            self._call.compiled(self._kernel.fn, config).load()
        except Exception:
            return False
        return True

    def hash_of(self, baseline: Config) -> str | None:
        """That of its binary, unless heuristics could make another config's differ by more."""
        if derived_names(self._kernel.fn):
            return None
        found = compiling.intercept(lambda: self._call.warm_up(self._kernel.fn, baseline))
        return getattr(found, "hash", None)

    def texts(self, winner: Config, baseline: Config) -> tuple[Texts, Texts] | None:
        try:
            ours, theirs = (self._call.compiled(self._kernel.fn, c) for c in (winner, baseline))
            ours.load()
            return ours.texts(), theirs.texts()
        except Exception:
            return None

    def beyond(self, listed: Config) -> Beyond:
        return Beyond(self._state, self._call, listed)

    def session(self, candidates: Candidates) -> TuningSession:
        return TuningSession(self._state, candidates, self._call)

    def request(self, candidates: Candidates, is_bucketed: bool) -> tuple[TuningSession, Request]:
        session, keyed = self.session(candidates), self._bucketed if is_bucketed else self._exact
        described = keys.code_texts(self._state, self._named) | keyed
        return session, Request(self._state, session, described, self._call.kwargs["warmup"])

    def announce(
        self, session: TuningSession, winner: Config, trials: list[Trial], seconds: float | None
    ) -> list[str]:
        """Does what Triton does after a disk hit, or a tuning of `seconds`. Gives any advice."""
        kernel, key, name = self._kernel, self._key, self._state.name
        kernel.configs_timings = {config: times for config, times, _ in trials}
        kernel.configs_timings |= session.user_timings
        for config, times, failure in trials:
            if failure is not None:
                kernel.configs_timings[config] = times
                logger.info("%s: %s: %s", name, config, failure)
        how = "read from the store" if seconds is None else f"tuned in {seconds:.2f} s"
        logger.info("%s: the winner for %s, %s, is %s", name, key, how, winner)
        if seconds is not None:
            kernel.bench_time = seconds
            if knobs.autotuning.print:
                print(f"tunewright tuned {name} for {key} in {seconds:.2f}s; best config: {winner}")
        listener = getattr(knobs.autotuning, "listener", None)
        if listener is not None:
            listener(
                fn=list(layers(kernel.fn))[-1],
                key=key,
                best_config=winner,
                configs_timings=kernel.configs_timings,
                duration=seconds,
                cache_hit=seconds is None,
            )
        return [] if seconds is None else keys.note_tuning(self._state, self._exact)
