"""Puts the kernels of libraries on tunewright, and hands their winners to `torch.compile`."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from tunewright import _overrides
from tunewright._settings import BucketRule, Settings, seconds, texts

# `tunewright run` sets this around its own call of `patch`.
origin: ContextVar[Literal["patch", "run"]] = ContextVar("origin", default="patch")


def patch(
    *,
    buckets: Mapping[str, BucketRule] | None = None,
    explore: bool = False,
    strategy: str = "auto",
    trials: int | None = None,
    time: float | None = None,
    resume: bool = False,
    compile_timeout: float | None = None,
    numerics: str | None = None,
    total_time: float | None = None,
    kernels: Mapping[str, Mapping[str, Any]] | None = None,
    exclude: Iterable[str] = (),
    jit: bool = False,
    do_bench: bool = False,
) -> AbstractContextManager[None]:
    """Puts every `triton.autotune` kernel of the process on tunewright, from now on.

    The arguments up to `numerics` are those of `tunewright.autotune`, and hold for each kernel.
    With `explore`, plain `@triton.jit` kernels are tuned too.
    Calling it again replaces them. As a `with` block, it is undone at the end.

    Args:
        total_time: The seconds that the whole process may spend tuning. After them, keys with no
            winner run their baseline, and the next run carries their searches on.
        kernels: Arguments of the decorator for some kernels, by shell patterns for `name` or
            `module.name`, as in `{"*_bwd": {"rtol": 1e-2}}`. They replace the library's, those
            above, and those of earlier patterns.
        exclude: Kernels to leave to Triton, as such patterns.
        jit: Gives plain `@triton.jit` kernels the native launch too.
        do_bench: Times a kernel with the `do_bench` that its library gave, if it gave one.
    """
    settings = Settings.checked(
        buckets=buckets,
        explore=explore,
        strategy=strategy,
        trials=trials,
        time=time,
        resume=resume,
        compile_timeout=compile_timeout,
        numerics=numerics,
        uses_do_bench=bool(do_bench),
        origin=origin.get(),
    )
    overrides, excluded = _overrides.checked(kernels), texts("exclude", exclude)
    total_time = None if total_time is None else seconds("total_time", total_time)
    try:
        from tunewright._triton import patching
    except ModuleNotFoundError as error:
        message = f"tunewright.patch needs {error.name}; install torch and triton"
        raise ModuleNotFoundError(message, name=error.name) from error
    made = patching.Patch(settings, overrides, excluded, jit, total_time)
    return patching.Undo(patching.swap(made))


def unpatch() -> None:
    """Gives the kernels back to Triton.

    They keep the winners that they have in memory, but for those found with `kernels=`.
    """
    patching = sys.modules.get("tunewright._triton.patching")
    if patching is not None:
        patching.swap(None)


@contextmanager
def pinned() -> Iterator[None]:
    """Within the block, each kernel's `configs` are only the winners that it has in memory.

    Inductor tunes among `configs` by itself. Run one step eagerly, which tunes or reads the store,
    and then make the first compiled call inside this block.
    """
    known = getattr(sys.modules.get("tunewright._triton.state"), "states", ())
    before = {state.kernel: state.kernel.configs for state in known if state.kernel.cache}
    try:
        for kernel in before:
            kernel.configs = list(dict.fromkeys(kernel.cache.values()))
        yield
    finally:
        for kernel, configs in before.items():
            kernel.configs = configs
