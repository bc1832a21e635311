"""A call that memory has no answer for: hands it to the engine, and takes the answer in."""

import threading
import time
from collections.abc import Hashable, Sequence

from triton import Config, knobs

from tunewright import _native
from tunewright._report import logger
from tunewright._triton import keys, naming
from tunewright._triton.call import Call
from tunewright._triton.candidates import Candidates, Listed
from tunewright._triton.layers import layers
from tunewright._triton.request import Request
from tunewright._triton.session import Session
from tunewright._triton.state import Key, Known, Source, State
from tunewright._triton.work import work_of


class _Thread(threading.local):
    is_tuning = False


_thread = _Thread()

_SOURCES: dict[str, Source] = {"search": "tuning", "store": "disk", "memory": "memory"}


class Search:
    def __init__(self, state: State, key: Key, question: Hashable, call: Call) -> None:
        """`question` stands for the calls that the warm path cannot tell from this one."""
        self._state, self._kernel, self._key, self._call = state, state.kernel, key, call
        self._question = question
        # What winners are kept under for other values too, if there are buckets.
        self._bucket: Hashable = None

    def recall(self, known: Known, mode: str) -> Config | None:
        """What serves this call by the winners in memory, if that needs no check and no search."""
        state, candidates = self._state, known.candidates
        work = work_of(state, self._call, candidates.configs[0])
        if work.is_empty:
            return self._serve_empty(known.entry, work) if self._builds(known.entry) else None
        paths = known.winners.serving(candidates.space, work, mode == "tune")
        if paths is None or not self._builds(config := candidates.config(paths[0])):
            return None
        self._kernel.cache[self._key], state.known[self._key] = known.entry, known
        state.baselines[self._key], state.source = candidates.config(paths[1]), "memory"
        return self._serve(config)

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
        candidates, known = self._candidates(configs), state.known.get(key)
        if len(configs) == 1 and candidates is not state.grid:
            if known is not None:
                return self._serve(configs[0])
            state.baselines[key] = state.table_for(mode)[key] = configs[0]
            return configs[0]
        winners = known.winners if known else state.buckets.get(self._bucket, _native.Winners())
        if known is None and (shared := winners.any(candidates.space)) is not None:
            entry = candidates.config(shared)
            if not self._builds(entry):
                # A value that is compiled in may make a bucket's winner too large.
                self._bucket, winners, keyed = (
                    None,
                    _native.Winners(),
                    keys.exact_texts(state, named),
                )
            elif config := self.recall(Known(entry, candidates, winners), mode):
                return config
        work = work_of(state, self._call, candidates.configs[0])
        if work.is_empty:
            return self._serve_empty(self._baseline(candidates), work)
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
        return self._ask(session, (candidates, work, winners), request, mode)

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
        left = () if configs is self._kernel.configs else configs
        self._bucket = (tuple(keyed.items()), self._key[len(exact) :], tuple(map(str, left)))
        return keyed

    def _builds(self, config: Config) -> bool:
        try:
            self._call.compiled(self._kernel.fn, config).load()
        except Exception:
            return False
        return True

    def _serve(self, config: Config) -> Config:
        """Has the warm path give `config` to later calls like this one."""
        state, known = self._state, self._state.known.get(self._key)
        entry = known.entry if known else None
        if state.add_divisors(config, entry or config):
            state.serve(self._question, entry, config)
        return config

    def _serve_empty(self, config: Config, work: _native.Work) -> Config:
        """The warm path sees a size of 0, but would take an empty grid for real work."""
        return self._serve(config) if work.has_zero else config

    def _ask(
        self,
        session: Session,
        subject: tuple[Candidates, _native.Work, _native.Winners],
        request: Request,
        mode: str,
    ) -> Config:
        state, key, (candidates, work, winners) = self._state, self._key, subject
        began = time.perf_counter()
        was_tuning, _thread.is_tuning = _thread.is_tuning, True
        try:
            outcome = _native.tune(session, candidates.space, request, work, winners)
        finally:
            _thread.is_tuning = was_tuning
        seconds = time.perf_counter() - began
        for note in outcome.notes:
            logger.info("%s: %s", request.name, note)

        if outcome.source == "unbuildable":
            # Launching it raises Triton's own error.
            return candidates.configs[0]
        if outcome.serving is None:
            if not outcome.may_retry:
                return self._give_up(candidates, outcome.warnings)
            baseline = self._baseline(candidates)
            state.short_of_memory[key] = (session.device, session.device.free_memory(), baseline)
            state.warn(outcome.warnings)
            return baseline

        config, warnings = candidates.config(outcome.serving), outcome.warnings
        if outcome.is_empty:
            self._serve_empty(config, work)
        elif outcome.source != "untuned":
            self._remember(candidates, winners, outcome)
            # What could not be checked now, as during a capture, is checked by a later call.
            if mode != "tune" or request.mode == "tune":
                self._serve(config)
            if outcome.source != "memory":
                self._announce(session, candidates, outcome, seconds)
            if outcome.source == "search":
                keyed = keys.exact_texts(state, self._call.named())
                warnings[:0] = keys.note_tuning(state, keyed)
        elif request.in_memory:
            _native.count("capture_misses")
            warnings.append(
                "no winner is in memory during CUDA graph capture, so the baseline is recorded; "
                "call the kernel or tunewright.preload() before capturing"
            )
        elif mode != "tune" and key in state.known:
            self._serve(config)
        elif mode != "tune":
            state.baselines[key] = state.table_for(mode)[key] = config
            if mode == "withheld":
                state.withheld.add(key)
            else:
                _native.count("frozen_misses")
        state.warn(warnings)
        return config

    def _remember(
        self, candidates: Candidates, winners: _native.Winners, outcome: _native.Outcome
    ) -> None:
        state, key = self._state, self._key
        winner, known = candidates.config(outcome.winner or []), state.known.get(key)
        # A new entry has every shape looked at again, so only a search replaces one.
        entry = known.entry if known and outcome.source != "search" else winner
        self._kernel.cache[key], state.known[key] = entry, Known(entry, candidates, winners)
        state.source = _SOURCES[outcome.source]
        state.add_divisors(winner)
        state.short_of_memory.pop(key, None)
        state.refused.discard(key)
        if outcome.held_to is not None:
            state.qualified.add((outcome.held_to, winner))
        if outcome.baseline is not None:
            state.baselines[key] = candidates.config(outcome.baseline)
        if self._bucket is not None:
            state.buckets.setdefault(self._bucket, winners)

    def _announce(
        self, session: Session, candidates: Candidates, outcome: _native.Outcome, seconds: float
    ) -> None:
        """Does what Triton does after tuning or a disk hit."""
        kernel, key, name = self._kernel, self._key, self._state.name
        winner, searched = candidates.config(outcome.winner or []), outcome.source == "search"
        timings = {candidates.config(path): quantiles for path, quantiles in outcome.timings}
        kernel.configs_timings = {**timings, **session.user_timings}
        for path, reason in outcome.failures:
            kernel.configs_timings[candidates.config(path)] = timings[candidates.config(path)]
            logger.info("%s: %s: %s", name, candidates.config(path), reason)
        how = f"tuned in {seconds:.2f} s" if searched else "read from the store"
        logger.info("%s: the winner for %s, %s, is %s", name, key, how, winner)
        if searched:
            kernel.bench_time = seconds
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
        is_known = self._key in state.known
        subject = self._question if is_known else self._key
        if subject not in state.failed_once:
            state.failed_once.add(subject)
            state.warn(warnings)
        elif is_known:
            self._serve(baseline)
        else:
            state.baselines[self._key] = self._kernel.cache[self._key] = baseline
        return baseline

    def _baseline(self, candidates: Candidates) -> Config:
        session, request = Session(self._state, candidates, self._call), Request(mode="off")
        work = _native.Work([], [], [], None, [], False)
        path = _native.tune(session, candidates.space, request, work, _native.Winners()).serving
        return candidates.configs[0] if path is None else candidates.config(path)


def _failed(error: Exception) -> str:
    return f"tuning failed ({error!r}); the baseline is used"
