"""Decides whether a kernel can be launched natively, and what that decision rests on."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
import triton
import triton.language as tl
from triton import knobs
from triton.runtime import driver
from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction

from tunewright import _native
from tunewright._triton.devices import forces_torch
from tunewright._triton.layers import constexpr_names, is_interpreted, layers
from tunewright._triton.naming import key_part
from tunewright._triton.state import KernelState

# The releases whose launcher the tests compare ours with, byte for byte.
TESTED_VERSIONS = ("3.6", "3.9")

_native.learn_torch(torch.Tensor, torch.nn.Parameter, torch.Tensor(1))


@dataclass
class Watched:
    """The state that is checked before each warm call."""

    entries: list[tuple[dict[Any, Any], Any]] = field(default_factory=list)
    wholes: list[dict[str, Any]] = field(default_factory=list)
    sizes: list[Any] = field(default_factory=list)
    values: list[tuple[Any, Any]] = field(default_factory=list)


@dataclass
class Types:
    constants: tuple[type, ...]
    descriptors: list[type]
    reinterpreted: type


@dataclass
class NativeSpec:
    jit: Any
    heuristics: list[dict[str, Any]]
    types: Types
    allocator: Any
    is_hooked: bool
    describe: Callable[[Any], Any]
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
    configs: Any
    has_choice: bool
    is_live: bool
    is_exact: bool
    is_opt_in: bool
    mirror: dict[str, Any] | None
    cache: Any
    inner: Any
    get_device: Callable[[], int]
    native: NativeSpec | None
    watched: Watched


def describe_route(state: KernelState) -> RouteSpec:
    kernel = state.kernel
    watched = Watched(sizes=[c for c in (kernel.keys, kernel.configs) if isinstance(c, list)])
    # Our own class reports its changes, and keeps `best_config` itself.
    mirror = None if kernel is state.dispatcher else vars(kernel)
    if mirror is not None:
        watched.entries += [(mirror, name) for name in ("fn", "configs", "keys", "cache")]
    interpreted = is_interpreted(kernel.fn)
    native = None if interpreted else _native_spec(kernel.fn, watched)
    params = [] if native is None else native.jit.params
    constants = {p.name for p in params if p.is_constexpr} if params else constexpr_names(kernel.fn)
    return RouteSpec(
        names=list(kernel.arg_names),
        constexprs=[place for place, name in enumerate(kernel.arg_names) if name in constants],
        defaults={p.name: p.default for p in params if p.default is not inspect.Parameter.empty},
        keys=[key for key in kernel.keys or () if isinstance(key, str)],
        key_part=key_part,
        configs=kernel.configs,
        has_choice=state.has_choice(),
        is_live=state.settings.live,
        is_exact=state.numerics == "exact",
        is_opt_in=state.settings.is_opt_in,
        mirror=mirror,
        cache=kernel.cache,
        inner=kernel.fn,
        get_device=int if interpreted else driver.active.get_current_device,
        native=native,
        watched=watched,
    )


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
    if _is_altered(jit):
        return None
    # These are where they are expected only in the releases that have been tested.
    from triton.experimental.gluon.nvidia import hopper
    from triton.runtime import _allocation
    from triton.runtime.jit import TensorWrapper
    from triton.tools.tensor_descriptor import TensorDescriptor

    from tunewright._triton import layout

    descriptors = [TensorDescriptor, hopper.TensorDescriptor]
    torch_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
    return NativeSpec(
        jit=jit,
        heuristics=[wrapper.values for wrapper in wrappers],
        types=Types((tl.constexpr, JITFunction), descriptors, TensorWrapper),
        allocator=_allocation._allocator,
        is_hooked=any(getattr(hook, "calls", hook is not None) for hook in _launch_hooks()),
        describe=layout.describe,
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


def _is_altered(jit: Any) -> bool:
    """Whether something may change the arguments or the kernel on their way."""
    return bool(
        jit.pre_run_hooks
        or knobs.compilation.instrumentation_mode
        or knobs.runtime.add_stages_inspection_hook is not None
    )


def _watch(jit: Any, watched: Watched) -> None:
    watched.wholes += [vars(knobs.runtime), vars(knobs.compilation)]
    # An instance that is given a `run` of its own grows.
    watched.sizes += [jit.pre_run_hooks, vars(jit)]
    watched.entries += [(vars(jit), name) for name in ("hash", "debug", "pre_run_hooks")]
    for hook in _launch_hooks():
        if isinstance(getattr(hook, "calls", None), list):
            watched.entries.append((vars(hook), "calls"))
            watched.sizes.append(hook.calls)
    for (name, _), (_, scope) in jit.used_global_vals.items():
        watched.entries.append((scope, name))
        value = scope.get(name)
        if isinstance(value, list | dict | set):
            watched.values.append((value, copy.deepcopy(value)))
