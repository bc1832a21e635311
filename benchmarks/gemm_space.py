"""Tunes an fp16 GEMM of 6,000 configs with no budget and empty caches, against the best known."""

import argparse
import functools
import os
import tempfile
import time

import torch
import triton
from workloads import empty_store, gemm, interleaved, random, tiles

import tunewright

# No constraint keeps out the configs that spill, take minutes to compile, or do not fit.
SPACE = {
    "BM": [16, 32, 64, 128, 256],
    "BN": [16, 32, 64, 128, 256],
    "BK": [16, 32, 64, 128],
    "GROUP": [1, 4, 8],
    "num_warps": [1, 2, 4, 8],
    "num_stages": [1, 2, 3, 4, 5],
}
# The best of a recorded bf16 table of 4096 cubed on an H200, by the values of those parameters.
KNOWN = [
    (128, 256, 64, 8, 8, 3),
    (128, 256, 64, 1, 8, 3),
    (128, 256, 64, 8, 8, 4),
    (128, 256, 32, 8, 8, 5),
    (256, 128, 32, 8, 8, 5),
    (256, 128, 64, 8, 8, 4),
    (128, 128, 64, 8, 4, 3),
]


def values_of(config):
    return tuple(config.all_kwargs()[parameter] for parameter in SPACE)


def tuned(name, arguments, **settings):
    """Tunes a fresh copy of the kernel, with an empty store and Triton cache."""
    _store, cache = empty_store(), tempfile.TemporaryDirectory()
    os.environ["TRITON_CACHE_DIR"] = cache.name
    kernel = tunewright.autotune(space=SPACE, key=["M"], **settings)(triton.jit(gemm.fn))
    began = time.perf_counter()
    kernel[tiles](*arguments)
    torch.cuda.synchronize()
    seconds, winner = time.perf_counter() - began, values_of(kernel.best_config)
    seen = {values_of(config): times[0] for config, times in kernel.configs_timings.items()}
    print(f"{name}: {len(seen)} configs in {seconds:.1f} s")
    # These tell a search that missed the best from one that timed it as slower.
    for values in dict.fromkeys([winner, *KNOWN]):
        own = f"{seen[values] * 1e3:7.1f} us" if values in seen else "   untried"
        print(f"  {'winner' if values == winner else 'known':<16}{own}  {values}", flush=True)
    return winner


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=3, default=[4096] * 3, metavar=("M", "N", "K"))
    parser.add_argument("--runs", type=int, default=2, help="how many searches with no budget")
    args = parser.parse_args()
    m, n, k = args.shape
    arguments = (random(m, k).half(), random(k, n).half(), random(m, n).half(), m, n, k)
    searches = {f"no budget, run {run + 1}": {} for run in range(args.runs)}
    searches["time=20"] = {"time": 20}
    winners = {name: tuned(name, arguments, **settings) for name, settings in searches.items()}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRITON_CACHE_DIR"] = folder
        launches = {
            values: functools.partial(
                gemm[tiles], *arguments, **dict(zip(SPACE, values, strict=True))
            )
            for values in [*winners.values(), *KNOWN]
        }
        times = interleaved(launches, rounds=25, warmup=5, rep=20)
    best = min(times, key=times.get)
    print(f"{'':<44}{', '.join(SPACE)}")
    for name, values in {**winners, "best known": best}.items():
        behind = times[values] / times[best] - 1
        print(f"{name:<18}{times[values] * 1e3:7.1f} us {behind:6.1%} behind  {values}")


if __name__ == "__main__":
    main()
