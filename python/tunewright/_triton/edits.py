"""Has Triton edit a kernel's IR while it compiles.

The edits travel in the option `ir_override`, which is part of every cache key, and which Triton
passes over unless it ends like the name of an IR file.
"""

import functools
import tempfile
from typing import Any

import triton
from triton._C.libtriton import ir, passes
from triton.compiler.compiler import parse

from tunewright import _native, _releases

PREFIX = "tunewright:"

_HAS_CACHE_POLICY = _releases.is_at_least(triton.__version__, "3.9")


def are_in(options: Any) -> bool:
    return str(getattr(options, "ir_override", None)).startswith(PREFIX)


@functools.cache
def enable() -> None:
    """Compiles without edits stay as they were."""
    from triton.backends.nvidia.compiler import CUDABackend

    stock = CUDABackend.add_stages

    @functools.wraps(stock)
    def add_stages(self: Any, stages: dict[str, Any], options: Any, *args: Any) -> None:
        stock(self, stages, options, *args)
        if are_in(options):
            first, edits = stages["ttir"], options.ir_override.removeprefix(PREFIX)
            stages["ttir"] = lambda module, metadata: _edited(first(module, metadata), edits)

    CUDABackend.add_stages = add_stages


def _edited(module: Any, edits: str) -> Any:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".ttir") as file:
        file.write(_native.edited(str(module), edits, _HAS_CACHE_POLICY))
        file.flush()
        module = parse(file.name, "ttir", module.context)
    manager = ir.pass_manager(module.context)
    passes.ttir.add_loop_unroll(manager)
    manager.run(module, "unroll")
    return module
