"""What joins a function that launches kernels to autograd and to `torch.compile`."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_compiling

from tunewright.ops._ids import forget_alarms

R = TypeVar("R")

# A subclass may hold no memory of its own, as a DTensor or the result of a pending collective does.
_PLAIN = frozenset({Tensor, torch.nn.Parameter, bool, int, float})

_current_device = getattr(torch._C, "_cuda_getDevice", None)


def launcher(name: str, fake: Callable[..., Any]) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Runs a function on the device of its first argument, and keeps `torch.compile` out of it.

    Inductor would pick among a kernel's configs by itself, and so change the bytes. A custom op is
    opaque to it, but costs more than a launch, so eager calls go around that, unless a tensor
    subclass needs torch's dispatch. `fake` gives empty outputs.
    """

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        def on_its_device(*args: Any) -> R:
            if is_compiling() or not _PLAIN.issuperset(map(type, args)):
                return opaque(*args)
            device = args[0].get_device()
            if device < 0 or _current_device is None or device == _current_device():
                return function(*args)
            with torch.cuda.device(device):
                return function(*args)

        def dispatched(*args: Any) -> R:
            with torch.cuda.device(args[0].get_device()):
                results = function(*args)
            forget_alarms()
            return results

        schema = torch.library.infer_schema(function, mutates_args=())
        custom = torch.library.custom_op(
            f"tunewright::{name}", dispatched, mutates_args=(), schema=schema
        )
        custom.register_fake(fake)
        opaque: Callable[..., R] = custom
        return on_its_device

    return decorate


def dense_like(tensor: Tensor, *_: Any) -> Tensor:
    return tensor.new_empty(tensor.shape)


def floats_like(tensor: Tensor, *_: Any) -> Tensor:
    return tensor.new_empty(tensor.shape, dtype=torch.float32)


def needs_grad(*tensors: Tensor) -> bool:
    for tensor in tensors:
        if tensor.requires_grad:
            return bool(torch.is_grad_enabled())
    return False


class ForwardOnly(torch.autograd.Function):
    """Takes a parameter as it is, and objects only if its gradient is asked for."""

    @staticmethod
    def forward(ctx: Any, name: str, function: Callable[..., Tensor], *args: Any) -> Tensor:
        ctx.op = name
        return function(*args)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> None:
        raise NotImplementedError(f"{ctx.op} has no backward pass; detach its inputs")
