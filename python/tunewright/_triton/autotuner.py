"""Triton's `Autotuner`, with our tuning and a native warm path."""

import functools
import os
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import triton.runtime.autotuner
from triton import Config

from tunewright import _mode, _native
from tunewright._report import TuningWarning, logger
from tunewright._triton import candidates
from tunewright._triton.devices import Device
from tunewright._triton.routing import make_route
from tunewright._triton.search import Key, Search
from tunewright._triton.session import Call, build
from tunewright._triton.settings import Settings

# Assigning to one of these makes the warm path look at the kernel afresh.
_ROUTED = frozenset({"fn", "arg_names", "configs", "keys", "cache", "run"})

_tuners: "weakref.WeakSet[Autotuner]" = weakref.WeakSet()


class Autotuner(_native.Dispatcher, triton.runtime.autotuner.Autotuner):  # type: ignore[misc]
    """`run`, `kernel[grid]`, `best_config` and `nargs` come from the native base."""

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Sequence[Config] | None,
        *args: Any,
        settings: Settings | None = None,
        **kwargs: Any,
    ) -> None:
        self._settings = settings = settings or Settings()
        self._grid = None
        if settings.space is not None:
            if configs:
                raise ValueError("give either configs or space, not both")
            self._grid = candidates.Grid(settings.space, settings.constraints, arg_names)
            configs = self._grid.configs
        elif settings.constraints:
            configs = candidates.keeping(configs or [Config({})], settings.constraints)
        for name in settings.ignore:
            if name not in arg_names:
                raise ValueError(f"ignore names {name!r}, which is not one of {list(arg_names)}")
        triton.runtime.autotuner.Autotuner.__init__(self, fn, arg_names, configs, *args, **kwargs)
        if self._grid and not self._grid.is_listed and (self.early_config_prune or self.perf_model):
            raise ValueError("this space is too large to list for pruning; use constraints instead")
        self._given_hooks = (self.pre_hook, self.post_hook)

        self._lock = threading.RLock()
        self._baselines: dict[Key, Config] = {}
        self._frozen_misses: dict[Key, Config] = {}
        # Keys for which `cache` holds the baseline only because the kernel is not tuned live.
        self._withheld: set[Key] = set()
        self._failed_once: set[Key] = set()
        # The device, its free memory when tuning last lacked it, and the baseline.
        self._short_of_memory: dict[Key, tuple[Device, int, Config]] = {}
        # For the hashes of two compiled kernels: why the first's arithmetic is not the second's.
        self._departures: dict[tuple[str, str], str | None] = {}
        self._warned: set[str] = set()
        _tuners.add(self)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _ROUTED:
            self._reroute()
        if name == "configs" and hasattr(self, "_baselines"):
            self._baselines.clear()
            self._frozen_misses.clear()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._reroute()

    def __copy__(self) -> "Autotuner":
        twin: Autotuner = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._reroute()
        _tuners.add(twin)
        return twin

    def _reroute(self) -> None:
        self._forget(redirected="run" in vars(self) or type(self).run is not Autotuner.run)

    @functools.cached_property
    def _numerics(self) -> str:
        return self._settings.numerics_now()

    def _has_choice(self) -> bool:
        grid = self._grid
        is_vast = grid is not None and not grid.is_listed and grid.is_still(self.configs)
        return is_vast or len(self.configs) > 1

    def _table_for(self, mode: str) -> Any:
        return {"off": self._baselines, "frozen": self._frozen_misses}.get(mode, self.cache)

    def _has_own_pre_hook(self) -> bool:
        return bool(self.user_defined_pre_hook or self.pre_hook is not self._given_hooks[0])

    def _hooks_while_tuning(
        self, config: Config
    ) -> tuple[list[Callable[..., Any]], Callable[..., Any] | None]:
        """Triton's own hooks are left out, since each run starts from fresh copies anyway."""
        has_post_hook = self.user_defined_post_hook or self.post_hook is not self._given_hooks[1]
        before = [config.pre_hook] if config.pre_hook else []
        if self._has_own_pre_hook() or has_post_hook:
            before.append(self.pre_hook)
        return before, self.post_hook if has_post_hook else None

    def _warn(self, messages: Sequence[str]) -> None:
        new = [message for message in messages if message not in self._warned]
        self._warned.update(new)
        if new:
            text = f"{self.base_fn.__name__}: " + "\n".join(new)
            code = self.base_fn.__code__
            warnings.warn_explicit(text, TuningWarning, code.co_filename, code.co_firstlineno)

    # The native base calls the three below.

    def _route(self) -> _native.Route:
        return make_route(self)

    def _choose(self, key: Key, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Config:
        return Search(self, key, Call(self.arg_names, args, kwargs)).choose()

    def _qualify(
        self, key: Key, winner: Config, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Config:
        """`winner`, if it keeps the baseline's arithmetic as both are compiled for this call."""
        call = Call(self.arg_names, args, kwargs)
        baseline = self._baselines.get(key) or Search(self, key, call).baseline()
        if winner == baseline:
            return winner
        self._baselines[key] = baseline
        try:
            ours, theirs = (build(self.fn, config, call) for config in (winner, baseline))
            texts = (ours.texts(), theirs.texts())
            pair = (ours.kernel.hash + texts[0].passed, theirs.kernel.hash + texts[1].passed)
        except Exception:
            # If it is the baseline that does not build, its launch will say why.
            return baseline
        if pair not in self._departures:
            self._departures[pair] = reason = _native.keeps_order(*texts)
            if reason is not None:
                logger.info("%s: the baseline serves this call: %s", self.base_fn.__name__, reason)
        return winner if self._departures[pair] is None else baseline


def _release_withheld() -> None:
    for tuner in list(_tuners):
        while tuner._withheld:
            tuner.cache.pop(tuner._withheld.pop(), None)


def _renew_locks() -> None:
    """The thread that held one at the fork does not exist in the child."""
    for tuner in _tuners:
        tuner._lock = threading.RLock()


_mode.on_explicit_tuning.append(_release_withheld)
os.register_at_fork(after_in_child=_renew_locks)
