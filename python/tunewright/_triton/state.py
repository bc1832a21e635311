"""What tunewright knows of one autotuned kernel, be that ours or one of Triton's own class."""

import functools
import operator
import os
import threading
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import triton.runtime.autotuner
from triton import Config

from tunewright import _mode, _native
from tunewright._report import TuningWarning
from tunewright._settings import Settings
from tunewright._triton.candidates import Candidates, Grid
from tunewright._triton.devices import Device

Key = tuple[Hashable, ...]
Source = Literal["tuning", "disk", "memory", "fixed"]

states: "weakref.WeakSet[State]" = weakref.WeakSet()


# Past this many answers in `State.served`, all are worked out afresh.
_MAX_SERVED = 1 << 16


@dataclass
class Known:
    """What is behind a key's entry in `cache`, if tuning put that there."""

    entry: Config
    candidates: Candidates
    # The keys of a bucket share them.
    winners: _native.Winners


# A kernel of Triton's own class keeps its `cache` from one patch to the next, and so this too.
_known: "weakref.WeakKeyDictionary[Any, dict[Key, Known]]" = weakref.WeakKeyDictionary()


class State:
    def __init__(
        self,
        kernel: Any,
        dispatcher: _native.Dispatcher,
        settings: Settings,
        grid: Grid | None = None,
    ) -> None:
        self.kernel, self.dispatcher, self.settings, self.grid = kernel, dispatcher, settings, grid
        self.lock = threading.RLock()
        self.baselines: dict[Key, Config] = {}
        self.frozen_misses: dict[Key, Config] = {}
        self.buckets: dict[Hashable, _native.Winners] = {}
        self.known = {} if kernel is dispatcher else _known.setdefault(kernel, {})
        # See `Tables` in the native module.
        self.served: dict[Hashable, tuple[Config | None, Config]] = {}
        # The odd numbers that divide a block size in use. The warm path tells shapes apart by them.
        self.divisors: list[int] = []
        # Keys that have had their first call.
        self.started: set[Key] = set()
        # Keys for which `cache` holds the baseline only because the kernel is not tuned live.
        self.withheld: set[Key] = set()
        # Keys, or for a key that has a winner the calls of one shape, for which tuning has failed.
        self.failed_once: set[Hashable] = set()
        # Keys whose winner the driver would not launch, until a search replaces it.
        self.refused: set[Key] = set()
        # The device, its free memory when tuning last lacked it, and the baseline.
        self.short_of_memory: dict[Key, tuple[Device, int, Config]] = {}
        # For the hashes of two compiled kernels: why the first's arithmetic is not the second's.
        self.departures: dict[tuple[str, str], str | None] = {}
        # The hash of a baseline's binary, with a winner that a search held to its arithmetic.
        self.qualified: set[tuple[str, Config]] = set()
        # For each name in the key, the values that have been tuned for.
        self.tuned_values: dict[str, set[str]] = defaultdict(set)
        # Where the config came from in the latest call that was not warm.
        self.source: Source = "fixed"
        self._followed = list(kernel.configs)
        self._warned: set[str] = set()
        states.add(self)

    @property
    def name(self) -> str:
        return str(self.kernel.base_fn.__name__)

    @functools.cached_property
    def numerics(self) -> str:
        return self.settings.numerics_now()

    @property
    def is_user_timed(self) -> bool:
        return self.settings.uses_do_bench and self.kernel._do_bench is not None

    def follow_configs(self) -> None:
        """Forgets what rested on the configs, if they have been replaced."""
        now, before = self.kernel.configs, self._followed
        if len(now) != len(before) or not all(map(operator.is_, now, before)):
            self._followed = list(now)
            for table in (self.baselines, self.frozen_misses, self.buckets):
                table.clear()
            for question in [q for q, (entry, _) in self.served.items() if entry is None]:
                del self.served[question]

    def serve(self, question: Hashable, entry: Config | None, config: Config) -> Config:
        """Has `config` serve calls like this one, for as long as `cache` holds `entry` for them."""
        if len(self.served) >= _MAX_SERVED:
            self.served.clear()
        self.served[question] = (entry, config)
        return config

    def add_divisors(self, *configs: Config) -> bool:
        """Says whether the warm path already tells apart what their block sizes do."""
        values = [value for config in configs for value in config.kwargs.values()]
        odd = {size // (size & -size) for size in values if type(size) is int and 0 < size < 2**31}
        new = {one * other for one in odd for other in {1, *odd}} - {1, *self.divisors}
        if new:
            self.divisors += sorted(new)
            self.served.clear()
        return not new

    def has_choice(self) -> bool:
        grid, configs = self.grid, self.kernel.configs
        is_vast = grid is not None and not grid.is_listed and grid.is_still(configs)
        return is_vast or len(configs) > 1

    def table_for(self, mode: str) -> Any:
        return {"off": self.baselines, "frozen": self.frozen_misses}.get(mode, self.kernel.cache)

    def has_own_pre_hook(self) -> bool:
        return not _is_tritons(self.kernel.pre_hook)

    def hooks_while_tuning(
        self, config: Config
    ) -> tuple[list[Callable[..., Any]], Callable[..., Any] | None]:
        """Triton's own hooks are left out, since each run starts from fresh copies anyway."""
        kernel = self.kernel
        has_post_hook = not _is_tritons(kernel.post_hook)
        before = [config.pre_hook] if config.pre_hook else []
        if self.has_own_pre_hook() or has_post_hook:
            before.append(kernel.pre_hook)
        return before, kernel.post_hook if has_post_hook else None

    def warn(self, messages: Sequence[str]) -> None:
        new = [message for message in messages if message not in self._warned]
        self._warned.update(new)
        if new:
            text = f"{self.name}: " + "\n".join(new)
            code = self.kernel.base_fn.__code__
            warnings.warn_explicit(text, TuningWarning, code.co_filename, code.co_firstlineno)


def _is_tritons(hook: Any) -> bool:
    return getattr(hook, "__globals__", None) is vars(triton.runtime.autotuner)


def _release_withheld() -> None:
    for state in list(states):
        while state.withheld:
            state.kernel.cache.pop(state.withheld.pop(), None)


def _renew_locks() -> None:
    """The thread that held one at the fork does not exist in the child."""
    for state in states:
        state.lock = threading.RLock()


_mode.on_explicit_tuning.append(_release_withheld)
os.register_at_fork(after_in_child=_renew_locks)
