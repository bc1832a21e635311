"""The first call for a new key with 12 compiled configs, and how good its winner is."""

import statistics
import time

import torch
import triton
from workloads import SILU_CONFIGS, blocks, empty_store, random, silu

import tunewright

SIZES = (1 << 12, 1 << 20, 1 << 24)
KEYS_PER_SIZE = 3
JUDGING_ROUNDS = 400
HEAD_START_CYCLES = 4_000_000


def first_call(kernel, x, out, n):
    torch.cuda.synchronize()
    began = time.perf_counter()
    kernel[blocks](x, out, n)
    torch.cuda.synchronize()
    return time.perf_counter() - began


def judge(x, out, n):
    """Each config's time with a cold L2, by torch's events, over shuffled rounds.

    Triton's `do_bench` would time the host's launch as well, which for a small kernel is most of
    it. Here the device sleeps until the whole round is queued.
    """
    flush = torch.empty(256 << 20, dtype=torch.int8, device="cuda")
    events = {config: [] for config in SILU_CONFIGS}
    for _ in range(JUDGING_ROUNDS):
        torch.cuda._sleep(HEAD_START_CYCLES)
        for place in torch.randperm(len(SILU_CONFIGS)).tolist():
            config = SILU_CONFIGS[place]
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            flush.zero_()
            start.record()
            silu[blocks](x, out, n, **config.all_kwargs())
            stop.record()
            events[config].append((start, stop))
        torch.cuda.synchronize()
    # The clock ticks every 32 ns, so the mean of the middle half is finer than the median.
    middle = slice(JUDGING_ROUNDS // 4, -JUDGING_ROUNDS // 4)
    return {
        config: statistics.mean(sorted(start.elapsed_time(stop) for start, stop in pairs)[middle])
        for config, pairs in events.items()
    }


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
