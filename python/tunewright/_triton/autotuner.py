"""Triton's `Autotuner`, with our tuning and a native warm path."""

from collections.abc import Sequence
from typing import Any

import triton.runtime.autotuner
from triton import Config

from tunewright import _captures
from tunewright._settings import Settings
from tunewright._triton import candidates, head_start
from tunewright._triton.dispatcher import TritonDispatcher
from tunewright._triton.state import KernelState

# Assigning to one of these makes the warm path look at the kernel afresh. It compares `configs`
# itself, since an equal list changes nothing.
_ROUTED = frozenset({"fn", "arg_names", "keys", "cache", "run"})


class Autotuner(TritonDispatcher, triton.runtime.autotuner.Autotuner):  # type: ignore[misc]
    """`run`, `kernel[grid]`, `best_config` and `nargs` come from the native base."""

    def __init__(
        self,
        fn: Any,
        arg_names: Sequence[str],
        configs: Sequence[Config] | None,
        key: Sequence[str] | None,
        *args: Any,
        settings: Settings | None = None,
        **kwargs: Any,
    ) -> None:
        settings, key = settings or Settings(), () if key is None else key
        for name in settings.ignore:
            if name not in arg_names:
                raise ValueError(f"ignore names {name!r}, which is not one of {list(arg_names)}")
        for name in settings.buckets:
            if name not in key:
                raise ValueError(f"buckets names {name!r}, which is not in the key {list(key)}")
        # Triton 3.9 refuses a key that is not an argument.
        known = [name for name in key if name in arg_names]
        triton.runtime.autotuner.Autotuner.__init__(
            self, fn, arg_names, configs, known, *args, **kwargs
        )
        self.keys = key
        prunes = bool(self.early_config_prune or self.perf_model)
        listed, grid = configs_of(configs, settings, arg_names, prunes)
        if listed:
            self.configs = listed
        if grid is not None and not grid.is_listed:
            self.early_config_prune: Any = keep_all
        self._state = KernelState(self, self, settings, grid)
        head_start.hash_triton()
        _captures.watch()

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _ROUTED:
            self._reroute()

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._reroute()

    def __copy__(self) -> "Autotuner":
        twin: Autotuner = type(self).__new__(type(self))
        twin.__dict__.update(self.__dict__)
        twin._state = KernelState(twin, twin, self._state.settings, self._state.grid)
        twin._reroute()
        return twin

    def _reroute(self) -> None:
        self._forget(redirected="run" in vars(self) or type(self).run is not Autotuner.run)


def configs_of(
    configs: Sequence[Config] | None, settings: Settings, arg_names: Sequence[str], prunes: bool
) -> tuple[Sequence[Config] | None, candidates.Grid | None]:
    """What a kernel lists, given its `space` and `constraints`, and the grid if it has a space."""
    if settings.space is None:
        if settings.constraints:
            configs = candidates.keeping(configs or [Config({})], settings.constraints)
        return configs, None
    if configs:
        raise ValueError("give either configs or space, not both")
    grid = candidates.Grid(settings.space, settings.constraints, arg_names)
    if prunes and not grid.is_listed:
        raise ValueError("this space is too large to list for pruning; use constraints instead")
    return grid.configs, grid


def keep_all(configs: list[Config], named_args: Any, **kwargs: Any) -> list[Config]:
    """The pruning of a space that is too large to list.

    `torch.compile` works out grids for `configs` alone, so no other may run under it. It gives a
    kernel that prunes to a stock autotuner, which then has only the baseline.
    """
    return configs
