"""Decides whether a kernel can be launched natively, and what that decision rests on."""

import copy
import inspect
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch
import triton
import triton.language as tl
from triton import knobs
from triton.compiler import CompiledKernel
from triton.runtime import driver
from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction

from tunewright import _native
from tunewright._triton.naming import key_part

if TYPE_CHECKING:
    from tunewright._triton.autotuner import Autotuner

# The releases whose launcher the tests compare ours with, byte for byte.
TESTED_VERSIONS = ("3.6", "3.9")

# Above this Triton 3.9 adds a launch attribute.
_MOST_SHARED_MEMORY = 228 * 1024

_native.learn_torch(torch.Tensor, torch.nn.Parameter)


@dataclass
class Watched:
    """The state that is checked before each warm call."""

    entries: list[tuple[dict[Any, Any], Any]] = field(default_factory=list)
    wholes: list[dict[str, Any]] = field(default_factory=list)
    sizes: list[Any] = field(default_factory=list)
    values: list[tuple[Any, Any]] = field(default_factory=list)


@dataclass
class Tables:
    winners: Any
    frozen_misses: Any
    baselines: Any
    qualified: dict[Any, bool] | None


@dataclass
class NativeSpec:
    jit: Any
    heuristics: list[dict[str, Any]]
    constant_types: tuple[type, ...]
    describe: Callable[[Any], "Description | None"]
    get_stream: Callable[[int], int]
    follows_torch: bool


@dataclass
class RouteSpec:
    """See `Route` in the native module."""

    names: list[str]
    constexprs: list[int]
    defaults: dict[str, Any]
    keys: list[str]
    key_part: Callable[[Any], Any]
    only: Any
    tables: Tables
    inner: Any
    get_device: Callable[[], int]
    native: NativeSpec | None
    watched: Watched


@dataclass
class Description:
    function: int
    num_warps: int
    num_ctas: int
    shared: int
    programmatic: bool
    cooperative: bool
    types: list[str]


def layers(kernel: Any) -> Iterator[Any]:
    """`kernel` and what it wraps, down to the one that holds the plain function."""
    while not inspect.isfunction(kernel):
        yield kernel
        kernel = kernel.fn


def is_interpreted(kernel: Any) -> bool:
    return not any(isinstance(layer, JITFunction) for layer in layers(kernel))


def forces_torch() -> bool:
    backend = os.environ.get("TUNEWRIGHT_BACKEND", "").strip().lower() or "auto"
    if backend not in ("auto", "torch"):
        raise ValueError(f"TUNEWRIGHT_BACKEND is `{backend}`; use auto or torch")
    return backend == "torch"


def make_route(tuner: "Autotuner") -> _native.Route:
    # Reading the mode here makes the environment's known to the warm path.
    _native.current_mode()
    watched = Watched(sizes=[c for c in (tuner.keys, tuner.configs) if isinstance(c, list)])
    interpreted = is_interpreted(tuner.fn)
    native = None if interpreted else _native_spec(tuner.fn, watched)
    params = [] if native is None else native.jit.params
    exact = tuner._numerics == "exact"
    spec = RouteSpec(
        names=list(tuner.arg_names),
        constexprs=[param.num for param in params if param.is_constexpr],
        defaults={p.name: p.default for p in params if p.default is not inspect.Parameter.empty},
        keys=[key for key in tuner.keys if isinstance(key, str)],
        key_part=key_part,
        only=None if tuner._has_choice() else tuner.configs,
        tables=Tables(tuner.cache, tuner._frozen_misses, tuner._baselines, {} if exact else None),
        inner=tuner.fn,
        get_device=int if interpreted else driver.active.get_current_device,
        native=native,
        watched=watched,
    )
    return _native.Route(spec)


def _native_spec(kernel: Any, watched: Watched) -> NativeSpec | None:
    *wrappers, jit = layers(kernel)
    active = driver.active
    watched.entries.append((vars(driver), "_active"))
    if forces_torch() or not _is_tested(active) or not _is_stock(wrappers, jit):
        return None
    # Both are filled in on first use, which must not look like a change.
    device = active.get_current_device()
    _ = jit.cache_key, jit.device_caches[device]
    watched.entries.append((jit.device_caches, device))
    _watch(jit, watched)
    if _is_observed(jit):
        return None
    torch_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return NativeSpec(
        jit=jit,
        heuristics=[wrapper.values for wrapper in wrappers],
        constant_types=(tl.constexpr, JITFunction),
        describe=_describe,
        get_stream=active.get_current_stream,
        follows_torch=active.get_current_stream is torch_stream
        and active.get_current_device is torch.cuda.current_device,
    )


def _is_tested(active: Any) -> bool:
    if ".".join(triton.__version__.split(".")[:2]) not in TESTED_VERSIONS:
        return False
    launcher = getattr(active, "launcher_cls", None)
    return getattr(launcher, "__module__", "") == "triton.backends.nvidia.driver" and (
        _native.can_launch()
    )


def _is_stock(wrappers: list[Any], jit: Any) -> bool:
    def runs_as(kernel: Any, kind: Any) -> bool:
        run = getattr(kernel.run, "__func__", None)
        return run is kind.run and run.__code__.co_filename == inspect.getfile(kind)

    ordinary = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return (
        runs_as(jit, JITFunction)
        and all(runs_as(w, Heuristics) and type(w.values) is dict for w in wrappers)
        and all(parameter.kind is ordinary for parameter in jit.signature.parameters.values())
    )


def _launch_hooks() -> list[Any]:
    return [knobs.runtime.launch_enter_hook, knobs.runtime.launch_exit_hook]


def _is_observed(jit: Any) -> bool:
    """Whether something wants to see or change each launch, as a profiler does."""
    return bool(
        any(getattr(hook, "calls", hook is not None) for hook in _launch_hooks())
        or jit.pre_run_hooks
        or knobs.compilation.instrumentation_mode
        or knobs.runtime.add_stages_inspection_hook is not None
    )


def _watch(jit: Any, watched: Watched) -> None:
    watched.wholes += [vars(knobs.runtime), vars(knobs.compilation)]
    watched.sizes.append(jit.pre_run_hooks)
    watched.entries += [(vars(jit), name) for name in ("hash", "debug", "pre_run_hooks", "run")]
    for hook in _launch_hooks():
        if isinstance(getattr(hook, "calls", None), list):
            watched.entries.append((vars(hook), "calls"))
            watched.sizes.append(hook.calls)
    for (name, _), (_, scope) in jit.used_global_vals.items():
        watched.entries.append((scope, name))
        value = scope.get(name)
        if isinstance(value, list | dict | set):
            watched.values.append((value, copy.deepcopy(value)))


def flatten(types: Any) -> Iterator[str]:
    if isinstance(types, tuple):
        for item in types:
            yield from flatten(item)
    else:
        yield types


def _describe(kernel: Any) -> Description | None:
    if type(kernel) is not CompiledKernel or kernel.function is None:
        return None
    metadata = kernel.metadata
    num_warps, num_ctas, shared = kernel.packed_metadata
    if metadata.global_scratch_size or metadata.profile_scratch_size:
        return None
    if metadata.instrumentation_mode or shared > _MOST_SHARED_MEMORY:
        return None
    passed = [kernel.src.signature[p.name] for p in kernel.src.fn.params if not p.is_constexpr]
    return Description(
        function=kernel.function,
        num_warps=num_warps,
        num_ctas=num_ctas,
        shared=shared,
        programmatic=bool(metadata.launch_pdl),
        cooperative=bool(metadata.launch_cooperative_grid),
        types=list(flatten(tuple(passed))),
    )
