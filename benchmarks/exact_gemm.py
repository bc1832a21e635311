"""Two bf16 GEMMs tuned in exact mode from 64x64x32 tiles, beside cuBLAS."""

import functools
import itertools

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor
from workloads import empty_store, gemm, interleaved, random, tile_corner, tiles

import tunewright

SIZE = 4096
SPACE = {
    "BM": [64, 128, 256],
    "BN": [64, 128, 256],
    "BK": [32, 64],
    "GROUP": [8, 16],
    "num_warps": [4, 8],
    "num_stages": [3, 4],
}
# Beside the baseline, only tiles that are large and whose sums fit in registers.
CONSTRAINTS = [
    "2048 * num_warps <= BM * BN <= 4096 * num_warps or BM == BN == 2 * BK == 16 * num_warps"
]


@triton.jit
def described_gemm(
    a,
    b,
    c,
    M,
    N,
    K,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr,
    PERSISTENT: tl.constexpr,
):
    count = tl.cdiv(M, BM) * tl.cdiv(N, BN)
    for tile in tl.range(tl.program_id(0), count, tl.num_programs(0), flatten=PERSISTENT):
        row, column = tile_corner(tile, M, N, BM, BN, GROUP)
        total = tl.zeros((BM, BN), tl.float32)
        for done in range(0, K, BK):
            total = tl.dot(a.load([row, done]), b.load([done, column]), total)
        c.store([row, column], total.to(tl.bfloat16))


def fit_descriptors(args):
    for name, sides in [("a", ("BM", "BK")), ("b", ("BK", "BN")), ("c", ("BM", "BN"))]:
        args[name].block_shape = [args[side] for side in sides]


def programs(meta):
    processors = torch.cuda.get_device_properties().multi_processor_count
    return (processors,) if meta["PERSISTENT"] else tiles(meta)


def described_configs():
    for *tile, warps, stages in itertools.product(*SPACE.values()):
        for persistent in (False, True):
            values = {**dict(zip(SPACE, tile, strict=False)), "PERSISTENT": persistent}
            yield triton.Config(values, warps, stages, pre_hook=fit_descriptors)


def main():
    store = empty_store()  # noqa: F841
    a, b, c = (random(SIZE, SIZE) for _ in range(3))
    tune = functools.partial(
        tunewright.autotune,
        constraints=CONSTRAINTS,
        key=["M"],
        numerics="exact",
        strategy="exhaustive",
    )
    descriptors = [TensorDescriptor.from_tensor(x, [1, 1]) for x in (a, b, c)]
    kernels = {
        "pointers": (tune(space=SPACE)(gemm), tiles, (a, b, c)),
        "descriptors": (tune(list(described_configs()))(described_gemm), programs, descriptors),
    }
    cases = {"cuBLAS": lambda: torch.matmul(a, b)}
    for name, (kernel, grid, tensors) in kernels.items():
        untuned = tunewright.autotune(kernel.configs[:1], key=[])(kernel.fn)
        outputs = []
        for label, each in [(f"{name}, baseline", untuned), (f"{name}, exact", kernel)]:
            cases[label] = functools.partial(each[grid], *tensors, SIZE, SIZE, SIZE)
            c.zero_()
            cases[label]()
            outputs.append(c.clone())
        assert torch.equal(*outputs), "the winner's bytes are not the baseline's"
        torch.testing.assert_close(c, a @ b, rtol=0.02, atol=0.5)
        admitted = sum(times[0] < float("inf") for times in kernel.configs_timings.values())
        print(f"{name}: {admitted} of {len(kernel.configs)} admitted in {kernel.bench_time:.1f} s")
        print(f"  winner: {kernel.best_config}")

    times = interleaved(cases)
    for name, time in times.items():
        print(f"{name:22}{time * 1e3:7.1f} us  {time / times['cuBLAS']:.3f} of cuBLAS's time")


if __name__ == "__main__":
    main()
