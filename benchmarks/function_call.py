"""What `tunewright.tunable` adds to a warm call, in microseconds. It needs no GPU."""

import os
import tempfile
import timeit

import numpy as np
import torch

import tunewright

CALLS, ROUNDS = 20_000, 30


def three(x, w, top_k, *, block, backend):
    return 0


def eight(x, a, b, c, d, e, f, g, top_k, *, block, backend):
    return 0


def added(function, *args):
    space = {"block": [64, 16], "backend": ["a", "b"]}
    names = {"tuned": tunewright.tunable(space=space, key=["x", "top_k"])(function)}
    names |= {"plain": function, "args": args}
    names["tuned"](*args)
    timers = [
        timeit.Timer(statement, globals=names)
        for statement in ("tuned(*args)", "plain(*args, block=64, backend='a')")
    ]
    rounds = [[timer.timeit(CALLS) for timer in timers] for _ in range(ROUNDS)]
    tuned, plain = map(min, zip(*rounds, strict=True))
    return 1e6 * (tuned - plain) / CALLS


if __name__ == "__main__":
    arrays = {"NumPy": np.ones((8, 64)), "torch": torch.ones(8, 64)}
    if torch.cuda.is_available():
        arrays["torch on the GPU"] = torch.ones(8, 64, device="cuda")
    with tempfile.TemporaryDirectory() as os.environ["TUNEWRIGHT_CACHE_DIR"]:
        for name, x in arrays.items():
            few, many = added(three, x, x, 2), added(eight, *[x] * 8, 2)
            print(f"{name}: {few:.2f} with 2 arrays, {many:.2f} with 8")
