"""One autotuned kernel and its settings. The state of its keys is in the native module."""

import functools
import os
import threading
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import triton.runtime.autotuner
from triton import Config

from tunewright import _mode, _native
from tunewright._report import TuningWarning
from tunewright._settings import Settings, patched
from tunewright._triton import noting
from tunewright._triton.candidates import Grid

Key = tuple[Hashable, ...]

states: "weakref.WeakSet[KernelState]" = weakref.WeakSet()


class KernelState:
    def __init__(
        self, kernel: Any, dispatcher: _native.Dispatcher, settings: Settings, grid: Grid | None
    ) -> None:
        self.kernel, self.dispatcher, self.settings, self.grid = kernel, dispatcher, settings, grid
        self.lock = threading.RLock()
        # For each name in the key, the values that have been tuned for.
        self.tuned_values: dict[str, set[str]] = defaultdict(set)
        self._warned: set[str] = set()
        states.add(self)
        noting.watch(kernel.fn, settings)

    @property
    def name(self) -> str:
        return str(self.kernel.base_fn.__name__)

    @property
    def module(self) -> str:
        # A script has this name in the processes that it spawns.
        return str(self.kernel.base_fn.__module__).replace("__mp_main__", "__main__")

    @property
    def full_name(self) -> str:
        return f"{self.module}.{self.kernel.base_fn.__qualname__}"

    @functools.cached_property
    def numerics(self) -> str:
        return self.settings.numerics_now()

    @property
    def is_user_timed(self) -> bool:
        return self.settings.uses_do_bench and self.kernel._do_bench is not None

    @property
    def explores(self) -> bool:
        return self.settings.explore or (self.settings.is_opt_in and patched["explore"])

    def has_choice(self) -> bool:
        return self.has_listed_choice() or self.explores

    def has_listed_choice(self) -> bool:
        grid, configs = self.grid, self.kernel.configs
        is_vast = grid is not None and not grid.is_listed and grid.is_still(configs)
        return is_vast or len(configs) > 1

    def has_own_pre_hook(self) -> bool:
        return not is_tritons(self.kernel.pre_hook)

    def hooks_while_tuning(
        self, config: Config
    ) -> tuple[list[Callable[..., Any]], Callable[..., Any] | None]:
        """Triton's own hooks are left out, since each run starts from fresh copies anyway."""
        kernel = self.kernel
        has_post_hook = not is_tritons(kernel.post_hook)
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


def is_tritons(function: Any) -> bool:
    """Whether Triton made it, because the library gave none."""
    return getattr(function, "__globals__", None) is vars(triton.runtime.autotuner)


def _release_withheld() -> None:
    for state in list(states):
        if not state.settings.live:
            state.dispatcher._keys.release_withheld(state.kernel.cache)


def _renew_locks() -> None:
    """The thread that held one at the fork does not exist in the child."""
    for state in states:
        state.lock = threading.RLock()


_mode.on_explicit_tuning.append(_release_withheld)
os.register_at_fork(after_in_child=_renew_locks)
