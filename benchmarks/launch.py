"""The host's cost of one warm call, beside `triton.autotune` and the bare driver call."""

import ctypes
import statistics
import subprocess
import time
import timeit
from pathlib import Path
from random import sample

import torch
import triton
from workloads import SILU_CONFIGS, blend, blocks, empty_store, random, silu

import tunewright

N = 4096
ROUNDS = 100
CALLS = 500


def floor(compiled, grid, values, folder):
    """A function that times `CALLS` launches of `compiled` from C."""
    library = Path(folder, "floor.so")
    source = Path(__file__).with_name("floor.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
    launch_many = ctypes.CDLL(library).launch_many
    launch_many.restype = ctypes.c_double
    slots = [ctypes.c_uint64(value) for value in [*values, 0, 0]]
    parameters = (ctypes.c_void_p * len(slots))(*map(ctypes.addressof, slots))
    arguments = (
        ctypes.CDLL("libcuda.so.1").cuLaunchKernel,
        ctypes.c_void_p(compiled.function),
        grid[0],
        32 * compiled.metadata.num_warps,
        ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
        parameters,
        CALLS,
    )

    def run(_keep_alive=slots):
        seconds = launch_many(*arguments)
        assert seconds > 0, "the driver refused the launch"
        return seconds

    return run


def looped(statement, **names):
    """A function that times `CALLS` runs of `statement`, with no call around each."""
    timer = timeit.Timer(statement, "import gc; gc.enable()", time.perf_counter, names)
    timer.timeit(3)
    return lambda: timer.timeit(CALLS)


def main():
    store = empty_store()
    x, out = random(N), random(N)
    many = (*(random(N) for _ in range(8)), N, *[0] * 7, 0.5, 0.25, 2.0, 4.0)
    names = {"x": x, "out": out, "n": N, "blocks": blocks, "many": many, "torch": torch}
    ours = tunewright.autotune(SILU_CONFIGS, key=["n"])
    theirs = triton.autotune(SILU_CONFIGS, key=["n"])
    tuned = ours(silu)
    compiled = tuned[blocks](x, out, N)
    grid = blocks({"n": N, **tuned.best_config.kwargs})
    # A tuple must suit every config, and the extra blocks do nothing.
    widest = (N // 256,)
    exact = tunewright.autotune(SILU_CONFIGS, key=["n"], numerics="exact")(silu)
    cases = {
        "bare driver call": floor(compiled, widest, [x.data_ptr(), out.data_ptr(), N], store.name),
        "torch pointwise op": looped("torch.sigmoid(x, out=out)", **names),
        "the grid lambda alone": looped(
            "blocks(meta)", meta={"n": N, "BLOCK": N // grid[0]}, **names
        ),
        "ours, tuple": looped("k[grid](x, out, n)", k=tuned, grid=widest, **names),
        "ours, tuple, exact": looped("k[grid](x, out, n)", k=exact, grid=widest, **names),
        "ours, lambda": looped("k[blocks](x, out, n)", k=tuned, **names),
        "triton, lambda": looped("k[blocks](x, out, n)", k=theirs(silu), **names),
        "ours, 20 arguments": looped("k[blocks](*many)", k=ours(blend), **names),
        "triton, 20 arguments": looped("k[blocks](*many)", k=theirs(blend), **names),
    }
    before = tunewright.stats()
    samples = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name in sample(list(cases), len(cases)):
            torch.cuda.synchronize()
            samples[name].append(cases[name]() / CALLS * 1e6)
    assert tunewright.stats()["fallback_launches"] == before["fallback_launches"]

    def ratio(name, other):
        """Round by round, since a shared host's speed can halve from one second to the next."""
        return statistics.median(a / b for a, b in zip(samples[name], samples[other], strict=True))

    for name, times in samples.items():
        print(
            f"{name:24}{statistics.median(times):7.2f} us  ({min(times):.2f} to {max(times):.2f})"
        )
    for case in ("lambda", "20 arguments"):
        print(f"{case}: {ratio(f'triton, {case}', f'ours, {case}'):.2f} times faster")
    for peer in ("bare driver call", "torch pointwise op", "ours, tuple, exact"):
        print(f"tuple: {ratio('ours, tuple', peer):.2f} times the time of {peer}")


if __name__ == "__main__":
    main()
