"""What a function's results may depend on that belongs to its thread."""

import functools
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from tunewright._mode import mode


def autocasts() -> dict[str, Any]:
    """The dtype for each kind of device on which torch's autocast is on."""
    torch = sys.modules.get("torch")
    if torch is None or not torch._C._is_any_autocast_enabled():
        return {}
    kinds = filter(torch.is_autocast_enabled, ("cpu", "cuda", "xpu", "mps"))
    return {kind: torch.get_autocast_dtype(kind) for kind in kinds}


def modes() -> list[str]:
    """Those that are not as at a program's start."""
    torch = sys.modules.get("torch")
    found = [f"autocast to {dtype} on {kind}" for kind, dtype in autocasts().items()]
    return found + ["no grad"] * (torch is not None and not torch.is_grad_enabled())


class ThreadState:
    """This thread's, for the one that searches in the background. Context variables are not here,
    since that has a copy of them."""

    def __init__(self) -> None:
        # The tuned kernels that the function calls must not hold the search up.
        self._blocks: list[Callable[[], AbstractContextManager[Any]]] = []
        self._add(mode, "background")
        if (numpy := sys.modules.get("numpy")) is not None:
            self._add(numpy.errstate, **numpy.geterr())
        if (torch := sys.modules.get("torch")) is not None:
            self._add_torch(torch)

    def _add(self, block: Any, *args: Any, **kwargs: Any) -> None:
        self._blocks.append(functools.partial(block, *args, **kwargs))

    def _add_torch(self, torch: Any) -> None:
        others = torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active()
        for each in torch.overrides._get_current_function_mode_stack():
            if type(each).__name__ == "DeviceContext":
                self._add(torch.device, each.device)
            else:
                others = True
        if others:
            raise RuntimeError("it is called in a mode of torch's that no other thread can enter")
        self._add(torch.inference_mode, torch.is_inference_mode_enabled())
        self._add(torch.set_grad_enabled, torch.is_grad_enabled())
        for kind, dtype in autocasts().items():
            self._add(torch.autocast, kind, dtype, cache_enabled=torch.is_autocast_cache_enabled())
        if torch.cuda.is_initialized():
            self._add(torch.cuda.device, torch.cuda.current_device())

    def enter(self, stack: ExitStack) -> None:
        for block in self._blocks:
            stack.enter_context(block())
