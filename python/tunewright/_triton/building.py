"""Compiles the configs of one call, for the session that tunes it."""

import contextvars
import copy
import functools
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from triton import Config

from tunewright._triton import compiling, head_start, noting
from tunewright._triton.call import Call, CompiledConfig
from tunewright._triton.candidates import Candidates
from tunewright._triton.devices import CallDevice

T = TypeVar("T")

# The warps and stages of the variants that vote on a baseline, in the order that they are asked.
_VOTERS = ((4, 2), (8, 1), (2, 3), (4, 1), (8, 3), (2, 1))


class ConfigBuilder:
    def __init__(self, kernel: Any, candidates: Candidates, call: Call, device: CallDevice) -> None:
        self._kernel, self._candidates, self._given = kernel, candidates, call
        self._thread, self._context = threading.get_ident(), contextvars.copy_context()
        self.device = device
        # What Triton has compiled, by path.
        self._built: dict[tuple[int, ...], Any] = {}

    def job(self, path: Sequence[int]) -> compiling.CompileJob | None:
        """What a worker can do toward `build`."""
        if self.device.interpreted:
            return None
        return self._as_the_caller(compiling.job_for, self._warm_up(self._candidates.config(path)))

    def _warm_up(self, config: Config) -> Callable[[], Any]:
        return functools.partial(self._given.warm_up, self._kernel.fn, config)

    def build_launcher(self, path: Sequence[int]) -> None:
        """What this process can do toward `build` while a worker compiles."""
        order = compiling.intercept(self._warm_up(self._candidates.config(path)))
        if isinstance(order, compiling.Order):
            head_start.build_launcher(order.source)

    def relay(self, printed: str) -> None:
        """Passes on what a compiler printed in a worker, as `tl.static_print` makes it."""
        sys.stdout.write(printed)

    def build(self, path: Sequence[int]) -> CompiledConfig:
        config = self._candidates.config(path)
        build = functools.partial(self._given.compiled, self._kernel.fn, config, is_trial=True)
        compiled = self._as_the_caller(build)
        self._built[tuple(path)] = compiled.kernel
        return compiled

    def note_binaries(self, paths: Sequence[Sequence[int]]) -> None:
        for path in paths:
            noting.note(self._built.get(tuple(path)))

    def footprint(self, compiled: CompiledConfig) -> compiling.Footprint | None:
        return self._as_the_caller(compiling.footprint_of, compiled.kernel)

    def _as_the_caller(self, work: Callable[..., T], *args: Any) -> T:
        """Builds may have threads of their own, which start on device 0."""
        if threading.get_ident() == self._thread:
            return work(*args)
        self.device.make_current()
        return self._context.copy().run(work, *args)

    def job_for_variant(self, compiled: CompiledConfig, number: int) -> compiling.CompileJob | None:
        config = self._voter(compiled, number)
        return None if config is None else compiling.job_for(self._warm_up(config))

    def variant(self, compiled: CompiledConfig, number: int) -> CompiledConfig | None:
        config = self._voter(compiled, number)
        if config is None:
            return None
        return self._given.compiled(self._kernel.fn, config, is_trial=True)

    def _voter(self, compiled: CompiledConfig, number: int) -> Config | None:
        config = copy.copy(compiled.config)
        others = [(w, s) for w, s in _VOTERS if w != config.num_warps and s != config.num_stages]
        if number >= len(others) or self.device.interpreted:
            return None
        config.num_warps, config.num_stages = others[number]
        return config
