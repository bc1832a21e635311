"""Tells `background` mode of graph captures.

The driver cannot be asked whether another thread is capturing, without breaking that capture.
"""

import contextlib
import functools
import sys
from typing import Any

from tunewright import _native


def watch() -> None:
    """Does nothing unless the mode in force is `background`, and torch is imported."""
    graph = getattr(sys.modules.get("torch.cuda.graphs"), "CUDAGraph", None)
    # A call says what is wrong with the mode.
    with contextlib.suppress(ValueError):
        if graph is not None and _native.current_mode() == "background":
            _wrap(graph)


@functools.cache
def _wrap(graph: Any) -> None:
    begin, end = graph.capture_begin, graph.capture_end

    @functools.wraps(begin)
    def capture_begin(*args: Any, **kwargs: Any) -> None:
        _native.begin_capture()
        try:
            begin(*args, **kwargs)
        except BaseException:
            _native.end_capture()
            raise

    @functools.wraps(end)
    def capture_end(*args: Any, **kwargs: Any) -> None:
        try:
            end(*args, **kwargs)
        finally:
            _native.end_capture()

    graph.capture_begin, graph.capture_end = capture_begin, capture_end
