"""Does early, or beside a compile, what Triton would do before a kernel's first launch.

It imports Triton alone, and so can run in the middle of another package's import.
"""

import contextlib
import functools
import threading
from types import SimpleNamespace
from typing import Any

from triton import knobs
from triton.runtime import cache, driver


@functools.cache
def hash_triton() -> None:
    """Each cache key has a digest of Triton's own files, which takes half a second to make."""

    def make() -> None:
        # The first compile then raises it.
        with contextlib.suppress(Exception):
            cache.triton_key()

    if not knobs.runtime.interpret:
        with contextlib.suppress(RuntimeError):
            threading.Thread(target=make, name="tunewright-hash", daemon=True).start()


def build_launcher(source: Any) -> None:
    """Before Triton 3.7, each signature has a launcher in C. This leaves it in Triton's cache."""
    # That of a descriptor depends on the compiled kernel.
    if "tensordesc" not in str(source.signature):
        # Once it is built, Triton asks for what only a compiled kernel has.
        with contextlib.suppress(Exception):
            driver.active.launcher_cls(source, SimpleNamespace())
