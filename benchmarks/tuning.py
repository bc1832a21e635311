"""The first call for a new key with 12 compiled configs, and how good its winner is."""

import functools
import statistics
import time

import torch
import triton
from workloads import SILU_CONFIGS, blocks, empty_store, interleaved, random, silu

import tunewright

SIZES = (1 << 12, 1 << 20, 1 << 24)
KEYS_PER_SIZE = 3
JUDGING_ROUNDS = 41


def first_call(kernel, x, out, n):
    torch.cuda.synchronize()
    began = time.perf_counter()
    kernel[blocks](x, out, n)
    torch.cuda.synchronize()
    return time.perf_counter() - began


def judge(x, out, n):
    """Each config's time by Triton's own benchmarker, over interleaved rounds."""
    launches = {
        config: functools.partial(silu[blocks], x, out, n, **config.all_kwargs())
        for config in SILU_CONFIGS
    }
    return interleaved(launches, JUDGING_ROUNDS, warmup=1, rep=5)


def main():
    store = empty_store()  # noqa: F841
    kernels = {
        "triton.autotune": triton.autotune(SILU_CONFIGS, key=["n"])(silu),
        "tunewright": tunewright.autotune(SILU_CONFIGS, key=["n"])(silu),
        "tunewright, exact": tunewright.autotune(SILU_CONFIGS, key=["n"], numerics="exact")(silu),
    }
    x = random(2048)
    first_call(kernels["triton.autotune"], x, x.clone(), 2048)
    seconds = first_call(kernels["tunewright"], x, x.clone(), 2048)
    print(f"a process's first tuning, which starts the helper: {seconds * 1e3:.0f} ms")
    for size in SIZES:
        x, out = random(size), random(size)
        truth = judge(x, out, size)
        best, peer = min(truth.values()), None
        print(f"n = {size}: configs take {best * 1e3:.2f} to {max(truth.values()) * 1e3:.2f} us")
        for name, kernel in kernels.items():
            times, lags = [], []
            for step in range(KEYS_PER_SIZE):
                times.append(first_call(kernel, x, out, size - 16 * step))
                lags.append(100 * (truth[kernel.best_config] / best - 1))
            seconds = statistics.median(times)
            peer = peer or seconds
            behind = ", ".join(f"{lag:.1f}%" for lag in lags)
            print(
                f"  {name:18}{seconds * 1e3:6.0f} ms {peer / seconds:5.1f}x  behind best: {behind}"
            )


if __name__ == "__main__":
    main()
