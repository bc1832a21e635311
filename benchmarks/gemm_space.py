"""Thirty seconds of tuning a bf16 GEMM with empty caches, against the best of its whole space."""

import argparse
import functools
import os
import tempfile
import time

import torch
import triton
from workloads import empty_store, gemm, interleaved, random, tiles

import tunewright

SPACE = {
    "BM": [64, 16, 32, 128, 256],
    "BN": [64, 32, 128, 256],
    "BK": [32, 64, 128],
    "GROUP": [8, 1],
    "num_warps": [4, 2, 8],
    "num_stages": [3, 2, 4, 5],
}
# Larger sums than these do not fit in registers.
CONSTRAINTS = ["BM * BN <= 8192 * num_warps"]
BUDGET = 30
CANDIDATES = 12


def tuned(arguments, **settings):
    """Tunes a fresh copy of the kernel, with an empty store."""
    store = empty_store()  # noqa: F841
    tune = tunewright.autotune(space=SPACE, constraints=CONSTRAINTS, key=["M"], **settings)
    kernel = tune(triton.jit(gemm.fn))
    began = time.perf_counter()
    kernel[tiles](*arguments)
    torch.cuda.synchronize()
    print(f"{len(kernel.configs_timings)} configs tried in {time.perf_counter() - began:.1f} s")
    return kernel


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[4096] * 3, metavar=("M", "N", "K"))
    m, n, k = parser.parse_args().shape
    arguments = (random(m, k), random(k, n), random(m, n), m, n, k)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        winner = tuned(arguments, time=BUDGET).best_config
        timings = tuned(arguments, strategy="exhaustive", numerics="unchecked").configs_timings
        launches = {
            config: functools.partial(gemm[tiles], *arguments, **config.all_kwargs())
            for config in [winner, *sorted(timings, key=timings.get)[:CANDIDATES]]
        }
        times = interleaved(launches, rounds=7, warmup=5, rep=20)
    best = min(times, key=times.get)
    print(f"the winner has {times[best] / times[winner]:.1%} of the best config's speed")
    for label, config in [("winner", winner), ("best", best)]:
        print(f"  {label:7}{times[config] * 1e3:7.1f} us  {config}")


if __name__ == "__main__":
    main()
