"""Tunes a list of shapes ahead of time, with a process for each GPU."""

import contextlib
import os
from collections.abc import Callable, Iterable
from typing import TypeVar

Shape = TypeVar("Shape")


def tune_ahead(
    call: Callable[[Shape], object],
    shapes: Iterable[Shape],
    *,
    ray: str | None = None,
    ignore_busy: bool = False,
) -> int:
    """Shares `shapes` out among all GPUs, and gathers the winners in this process's store.

    Each shape is tuned once for each model of GPU, and its winners serve every card of that model.

    Args:
        call: Makes tensors for one shape, and calls the kernels. It runs in other processes, so it
            must be a top-level function of a module or script, or a `functools.partial` of one.
        shapes: Anything that can be pickled.
        ray: `"auto"` or the address of a Ray cluster, whose GPUs are then used.
        ignore_busy: Also tune on a GPU that another process is using.

    Returns:
        How many new winners were stored.

    Raises:
        RuntimeError: Some shapes were not tuned. The winners of the others are stored.
    """
    # Every program that imports tunewright would otherwise pay for these.
    from tunewright._ahead.messages import IN_TUNER, Job
    from tunewright._ahead.schedule import Schedule
    from tunewright._ahead.tuner import local_tuners, ray_tuners

    if IN_TUNER in os.environ:
        raise RuntimeError('call tunewright.tune_ahead under `if __name__ == "__main__":`')
    listed = list(shapes)
    job = Job.of(call, listed, ignore_busy)
    if not listed:
        return 0
    with contextlib.ExitStack() as stack:
        tuners = local_tuners(job) if ray is None else ray_tuners(job, ray, stack)
        return Schedule([repr(shape) for shape in listed]).run(tuners)
