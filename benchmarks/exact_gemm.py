"""A bf16 GEMM tuned in exact mode from 64x64x32 tiles, beside cuBLAS."""

import torch
from workloads import empty_store, gemm, interleaved, random, tiles

import tunewright

SIZE = 4096
SPACE = {
    "BM": [64, 128, 256],
    "BN": [64, 128, 256],
    "BK": [32, 64, 128],
    "GROUP": [8, 4, 16],
    "num_warps": [4, 8],
    "num_stages": [3, 4, 5],
}
# Beside the baseline, only tiles that are large and whose sums fit in registers.
CONSTRAINTS = [
    "2048 * num_warps <= BM * BN <= 4096 * num_warps or BM == BN == 2 * BK == 16 * num_warps"
]


def main():
    store = empty_store()  # noqa: F841
    a, b, c, expected = (random(SIZE, SIZE) for _ in range(4))
    kernel = tunewright.autotune(
        space=SPACE, constraints=CONSTRAINTS, key=["M"], numerics="exact", strategy="exhaustive"
    )(gemm)
    arguments = (a, b, c, SIZE, SIZE, SIZE)
    kernel[tiles](*arguments)
    baseline = kernel.configs[0].all_kwargs()
    cases = {
        "baseline": lambda: gemm[tiles](a, b, expected, SIZE, SIZE, SIZE, **baseline),
        "exact": lambda: kernel[tiles](*arguments),
        "cuBLAS": lambda: torch.matmul(a, b),
    }
    times = interleaved(cases)
    assert torch.equal(c, expected), "the winner's bytes are not the baseline's"

    admitted = sum(times[0] < float("inf") for times in kernel.configs_timings.values())
    print(f"{admitted} of {len(kernel.configs)} configs admitted, in {kernel.bench_time:.1f} s")
    print(f"winner: {kernel.best_config}")
    for name, time in times.items():
        print(f"{name:10}{time * 1e3:7.1f} us  {time / times['cuBLAS']:.3f} of cuBLAS's time")


if __name__ == "__main__":
    main()
