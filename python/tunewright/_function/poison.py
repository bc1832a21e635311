"""Fills new arrays with NaN while a config is checked.

An allocator hands out what the last trial freed, so an element that a config leaves unwritten
would often hold the right answer.
"""

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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


@contextmanager
def in_new_arrays() -> Iterator[None]:
    """It holds for this thread alone."""
    with ExitStack() as stack:
        if (api := _numpy_api()) is not None:
            before = _native.swap_numpy_allocator(api, None)
            stack.callback(_native.swap_numpy_allocator, api, before)
        if (cupy := sys.modules.get("cupy")) is not None:
            allocate = functools.partial(_for_cupy, cupy.cuda.get_allocator())
            stack.enter_context(cupy.cuda.using_allocator(allocate))
        if sys.modules.get("torch") is not None:
            stack.enter_context(_torch_mode("torch._dynamo" in sys.modules)())
        yield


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
