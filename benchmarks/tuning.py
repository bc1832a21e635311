"""The first call for a new key with 12 compiled configs, and how good its winner is."""

import functools
import itertools
import statistics
import time

import torch
import triton
from workloads import SILU_CONFIGS, blocks, empty_store, random, silu

import tunewright

SIZES = (1 << 12, 1 << 20, 1 << 24)
KEYS_PER_SIZE = 3
JUDGING_ROUNDS = 400
OTHER_BUFFERS = 20
HEAD_START_CYCLES = 6_000_000


def first_call(kernel, x, out, n):
    torch.cuda.synchronize()
    began = time.perf_counter()
    kernel[blocks](x, out, n)
    torch.cuda.synchronize()
    return time.perf_counter() - began


def judge(buffers, n, is_repeated=False):
    """Each config's time with a cold L2, by torch's events, over shuffled rounds.

    Triton's `do_bench` would time the host's launch as well, which for a small kernel is most of
    it. Here the device sleeps until the whole round is queued. If `is_repeated`, a config follows
    itself, as in `do_bench`, and not a random other one. Each round takes the next of `buffers`.
    """
    flush = torch.empty(256 << 20, dtype=torch.int8, device="cuda")
    events = {config: [] for config in SILU_CONFIGS}
    for x, out in itertools.islice(itertools.cycle(buffers), JUDGING_ROUNDS):
        torch.cuda._sleep(HEAD_START_CYCLES)
        for place in torch.randperm(len(SILU_CONFIGS)).tolist():
            config = SILU_CONFIGS[place]
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            launch = functools.partial(silu[blocks], x, out, n, **config.all_kwargs())
            if is_repeated:
                launch()
            flush.zero_()
            start.record()
            launch()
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
        truths = {
            "mixed": judge([(x, out)], size),
            "repeated": judge([(x, out)], size, is_repeated=True),
            "elsewhere": judge([(random(size), random(size)) for _ in range(OTHER_BUFFERS)], size),
        }
        print(f"n = {size}")
        for order, truth in truths.items():
            print(f"  {order:9}", *(f"{each * 1e3:.2f}" for each in truth.values()), "us")
        peer = None
        for name, kernel in kernels.items():
            times, winners = [], []
            for step in range(KEYS_PER_SIZE):
                times.append(first_call(kernel, x, out, size - 16 * step))
                winners.append(kernel.best_config)
            seconds = statistics.median(times)
            peer = peer or seconds
            print(f"  {name:18}{seconds * 1e3:6.0f} ms {peer / seconds:5.1f}x  behind best", end="")
            for order, truth in truths.items():
                lags = (f"{truth[winner] / min(truth.values()) - 1:.1%}" for winner in winners)
                print(f"; {order}:", *lags, end="")
            print()


if __name__ == "__main__":
    main()
