"""Where a function's call runs."""

import sys

from tunewright import _native
from tunewright._function.arrays import HOST, Array


class CallDevice:
    """With no `gpu`, it is timed by the clock."""

    def __init__(self, anchor: Array | None) -> None:
        """`anchor` is an array that is not on the host. Its GPU must be the current one."""
        stream = None if anchor is None else anchor.stream()
        self.gpu = None if stream is None else _native.Gpu.on(stream, [])
        self.name = anchor.device if anchor and self.gpu else HOST

    def is_capturing(self) -> bool:
        if self.gpu is not None:
            return self.gpu.is_capturing()
        return _has_torch_a_gpu() and bool(sys.modules["torch"].cuda.is_current_stream_capturing())

    def synchronize(self) -> None:
        if _has_torch_a_gpu():
            sys.modules["torch"].cuda.synchronize()

    def free_memory(self) -> int:
        return self.gpu.free_memory() if self.gpu else _native.free_host_memory()


def _has_torch_a_gpu() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized())
