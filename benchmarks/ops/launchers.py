"""Other ways to launch an operator's kernels, to put in the place of tunewright's own."""

import contextlib
import functools
from dataclasses import dataclass

from tunewright._triton.autotuner import Autotuner


class Stock:
    """One config through Triton's own launcher, with no more work than `kernel[grid]` does."""

    def __init__(self, kernel, config):
        self._run = functools.partial(kernel.tuner.fn.run, warmup=False, **config.all_kwargs())

    def __getitem__(self, grid):
        return functools.partial(self._run, grid=grid)


def only(kernel, config):
    """One config through the native launch."""
    jit = kernel.tuner.fn
    return Autotuner(jit, jit.arg_names, [config], [], None, None)


@contextlib.contextmanager
def launching(launchers):
    """`launchers` maps kernels to what launches them within the block."""
    for kernel, launcher in launchers.items():
        kernel.launch = launcher
    try:
        yield
    finally:
        for kernel in launchers:
            kernel.launch = kernel.tuner


@dataclass
class Recorded:
    kernel: object
    grid: object
    args: tuple

    def configs(self, *, in_any_order):
        """The fixed launch, and then its candidates."""
        named = dict(zip(self.kernel.tuner.arg_names, self.args, strict=False))
        return self.kernel.configs(named, in_any_order=in_any_order)


class Recorder:
    def __init__(self, kernel, calls):
        self._kernel, self._calls = kernel, calls

    def __getitem__(self, grid):
        def launch(*args):
            self._calls.append(Recorded(self._kernel, grid, args))
            self._kernel.tuner[grid](*args)

        return launch


def record(op, work):
    """Runs `work`, and gives its launches of the kernels of `op`, and its result."""
    calls = []
    with launching({kernel: Recorder(kernel, calls) for kernel in op._kernels}):
        return calls, work()
