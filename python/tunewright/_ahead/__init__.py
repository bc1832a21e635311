"""Tunes a list of shapes ahead of time, with a process for each GPU."""

import contextlib
import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from tunewright import _native
from tunewright._ahead.messages import IN_TUNER, Job
from tunewright._ahead.schedule import Schedule
from tunewright._ahead.tuner import Tuner
from tunewright._host import Host

Shape = TypeVar("Shape")

# An actor whose GPU others hold is given up after this long.
_ACTOR_SECONDS = 60.0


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
    if IN_TUNER in os.environ:
        raise RuntimeError('call tunewright.tune_ahead under `if __name__ == "__main__":`')
    listed = list(shapes)
    job = Job.of(call, listed, ignore_busy)
    if not listed:
        return 0
    with contextlib.ExitStack() as stack:
        tuners = _local_tuners(job) if ray is None else _ray_tuners(job, ray, stack)
        return Schedule([repr(shape) for shape in listed]).run(tuners)


def _local_tuners(job: Job) -> list[Tuner]:
    count, visible = len(_native.gpus()), os.environ.get("CUDA_VISIBLE_DEVICES")
    numbers = visible.split(",") if visible else [str(number) for number in range(count)]
    tuners = [
        Tuner(f"GPU {number}", Host(), {"CUDA_VISIBLE_DEVICES": number}, job)
        for number in numbers[:count]
    ]
    return tuners or [Tuner("this machine", Host(), {}, job)]


def _ray_tuners(job: Job, address: str, stack: contextlib.ExitStack) -> list[Tuner]:
    from tunewright._ray.cluster import connected

    ours = {name: value for name, value in os.environ.items() if name.startswith("TUNEWRIGHT_")}
    actors = stack.enter_context(connected(address, True, _ACTOR_SECONDS))
    return [
        Tuner(f"{actor.node_name}:{actor.gpu or 0}", actor, ours, job)
        for actor in actors
        if actor.measures
    ]
