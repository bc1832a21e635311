"""Fills new arrays with NaN while a config is checked.

An allocator hands out what the last trial freed, so an element that a config leaves unwritten
would often hold the right answer.
"""

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

from tunewright import _native

_BYTE = 0xFF

# Functions do write -1. This is as near, since a config may take it for an index.
_INTEGER = -3

_EMPTY = {
    "empty",
    "empty_like",
    "empty_strided",
    "empty_permuted",
    "new_empty",
    "new_empty_strided",
}


_Pause = Callable[[], AbstractContextManager[Any]]


class _ThisThread(threading.local):
    # For each library, a block in which it allocates as before.
    pauses: Sequence[_Pause] = ()


_thread = _ThisThread()


@contextmanager
def in_new_arrays() -> Iterator[None]:
    """It holds for this thread alone."""
    with ExitStack() as stack:
        pauses: list[_Pause] = []
        if (api := _numpy_api()) is not None:
            before = stack.enter_context(_numpy_allocator(api, None))
            pauses.append(functools.partial(_numpy_allocator, api, before))
        if (cupy := sys.modules.get("cupy")) is not None:
            stock = cupy.cuda.get_allocator()
            stack.enter_context(cupy.cuda.using_allocator(functools.partial(_for_cupy, stock)))
            pauses.append(functools.partial(cupy.cuda.using_allocator, stock))
        if sys.modules.get("torch") is not None:
            mode = stack.enter_context(_torch_mode("torch._dynamo" in sys.modules)())
            pauses.append(functools.partial(_without_torch_mode, mode))
        stack.callback(setattr, _thread, "pauses", _thread.pauses)
        _thread.pauses = pauses
        yield


@contextmanager
def paused() -> Iterator[None]:
    """For a tuning within a trial, whose times would include the filling."""
    with ExitStack() as stack:
        stack.callback(setattr, _thread, "pauses", _thread.pauses)
        for pause in _thread.pauses:
            stack.enter_context(pause())
        _thread.pauses = ()
        yield


@contextmanager
def _numpy_allocator(api: object, allocator: object | None) -> Iterator[object]:
    before = _native.swap_numpy_allocator(api, allocator)
    try:
        yield before
    finally:
        _native.swap_numpy_allocator(api, before)


def _without_torch_mode(mode: Any) -> AbstractContextManager[Any]:
    modes = sys.modules["torch.utils._python_dispatch"]
    is_on_top = modes._get_current_dispatch_mode() is mode
    block: AbstractContextManager[Any] = (
        modes._pop_mode_temporarily() if is_on_top else nullcontext()
    )
    return block


def _numpy_api() -> object | None:
    for package in ("_core", "core"):
        module = sys.modules.get(f"numpy.{package}._multiarray_umath")
        # It came with the allocators.
        if hasattr(module, "get_handler_name"):
            return getattr(module, "_ARRAY_API", None)
    return None


def _for_cupy(allocate: Any, size: int) -> Any:
    memory = allocate(size)
    if size:
        memory.memset_async(_BYTE, size)
    return memory


@functools.cache
def _torch_mode(has_dynamo: bool) -> Any:
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    core: Any = torch._C
    below = core._dispatch_keyset_full_after(core.DispatchKey.Python)

    class Poisoning(TorchDispatchMode):  # type: ignore[misc]
        supports_higher_order_operators = True

        @classmethod
        def ignore_compile_internals(cls) -> bool:
            return True

        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            """To skip it, torch would import it, which takes seconds."""
            return has_dynamo

        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            kwargs = kwargs or {}
            tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]
            if types or not isinstance(op, torch._ops.OpOverload):
                return op(*args, **kwargs)
            if op.namespace not in ("aten", "prim") and tensors:
                # A custom operator allocates too, and torch would run it without this mode.
                keys = functools.reduce(lambda a, b: a | b, map(core._dispatch_keys, tensors))
                with self:
                    return op.redispatch(keys & below, *args, **kwargs)
            result = op(*args, **kwargs)
            is_new = op.namespace == "aten" and op.overloadpacket.__name__ in _EMPTY
            if is_new and "out" not in kwargs and result.layout == torch.strided:
                if result.dtype in (torch.int8, torch.int16, torch.int32, torch.int64):
                    result.fill_(_INTEGER)
                else:
                    result.untyped_storage().fill_(1 if result.dtype == torch.bool else _BYTE)
            return result

    return Poisoning
