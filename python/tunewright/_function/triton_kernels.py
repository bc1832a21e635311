"""In a first run, has Triton's kernels compiled by workers, and tried in the helper process.

Only `kernel[grid](...)` of a kernel without an autotuner is seen. An autotuner does both itself.
"""

import functools
from typing import Any

from triton import Config
from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction

from tunewright._function import watching
from tunewright._triton import compiling, ir, noting, tensors
from tunewright._triton.autotuner import Autotuner
from tunewright._triton.call import Call
from tunewright._triton.devices import CallDevice
from tunewright._triton.eligibility import native_if_eligible
from tunewright._triton.layers import layers, positional_parameters
from tunewright._triton.routing import RouteSpec, describe_route

# It sets nothing, so the call's own options and Triton's defaults hold.
_BARE = Config({}, num_warps=None, num_stages=None, num_ctas=None)


class _Launcher(Autotuner):
    """It only prepares launches, so the summary does not list it."""

    def _route(self) -> RouteSpec:
        return describe_route(self._state, native_if_eligible)


def _indexing(stock: Any) -> Any:
    def index(kernel: Any, grid: Any) -> Any:
        launch = stock(kernel, grid)
        is_plain = all(isinstance(layer, Heuristics | JITFunction) for layer in layers(kernel))
        return functools.partial(_launch, kernel, grid, launch) if is_plain else launch

    return index


def _launch(kernel: Any, grid: Any, launch: Any, /, *args: Any, **kwargs: Any) -> Any:
    watch = watching.current.get()
    if watch is not None:
        _look_at(watch, kernel, grid, args, kwargs)
    return launch(*args, **kwargs)


def _look_at(
    watch: watching.Watch, kernel: Any, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    warm_up = functools.partial(kernel.run, *args, grid=grid, warmup=True, **kwargs)
    job = compiling.job_for(warm_up) if watch.ended is not None else None
    if job is not None:
        watch.compile_elsewhere(job.run.__self__.key, job)  # type: ignore[attr-defined]
    compiled = warm_up()
    if not hasattr(compiled, "hash"):
        return
    noting.watch_plain([kernel], watch.settings)
    watch.compiled[compiled.hash] = compiled
    positional, is_variadic = positional_parameters(kernel)
    call = Call(kernel.arg_names, args, kwargs, positional if is_variadic else None)
    leaves = tensors.leaves(call.named())
    addresses = {leaf.label: leaf.tensor.data_ptr() for leaf in leaves}
    pointers = [addresses.get(label, 0) for label in ir.pointer_labels(compiled)]
    is_contained = watch.launches.note(ir.text_of(compiled), pointers)
    # A descriptor holds an address that cannot be moved to a copy.
    has_descriptor = any(map(tensors.wraps_tensor, tensors.by_label(call.named()).values()))
    if not is_contained or has_descriptor or compiled.hash in watch.tried:
        return
    watch.tried.add(compiled.hash)
    gpu = CallDevice.of(kernel, leaves).gpu
    if gpu is None:
        return
    # Reading it loads the kernel, or raises what the launch would.
    _ = compiled.run
    if id(kernel) not in watch.kept:
        watch.kept[id(kernel)] = _Launcher(kernel, kernel.arg_names, [_BARE], [], None, None)
    prepared = watch.kept[id(kernel)]._prepare(_BARE, args, grid, kwargs)
    if prepared is not None:
        storages = sorted({leaf.facts().storage for leaf in leaves})
        image = (prepared.kernel.kernel, prepared.kernel.name)
        if not watch.launches.try_in_helper(gpu, prepared, image, storages):
            watch.stop()


HOOKS = [watching.Hook(kind, "__getitem__", _indexing) for kind in (JITFunction, Heuristics)]
