"""The wrappers around a kernel's function."""

import inspect
from collections.abc import Iterator
from typing import Any

from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction


def layers(kernel: Any) -> Iterator[Any]:
    """`kernel` and what it wraps, down to the one that holds the plain function."""
    while not inspect.isfunction(kernel):
        yield kernel
        kernel = kernel.fn


def name_of(function: Any) -> str:
    """With its module's. A script has another name in the processes that it spawns."""
    module = str(function.__module__).replace("__mp_main__", "__main__")
    return f"{module}.{function.__qualname__}"


def is_interpreted(kernel: Any) -> bool:
    return not any(isinstance(layer, JITFunction) for layer in layers(kernel))


def constexpr_names(kernel: Any) -> set[str]:
    """The interpreter's kernels have no `params`, so this goes by the annotations, as those do."""
    annotations = list(layers(kernel))[-1].fn.__annotations__
    return {name for name, kind in annotations.items() if "constexpr" in str(kind)}


def parameters_of(kernel: Any) -> list[inspect.Parameter]:
    *_, jit = layers(kernel)
    return list((getattr(jit, "signature", None) or inspect.signature(jit.fn)).parameters.values())


def positional_parameters(kernel: Any) -> tuple[int, bool]:
    """How many parameters take one positional argument each, and whether `*args` follows them."""
    kinds = [parameter.kind for parameter in parameters_of(kernel)]
    variadic = inspect.Parameter.VAR_POSITIONAL
    return sum(kind < variadic for kind in kinds), variadic in kinds


def derived_names(kernel: Any) -> list[str]:
    """The arguments that `triton.heuristics` sets on the way in."""
    return [name for k in layers(kernel) if isinstance(k, Heuristics) for name in k.values]
