"""The kernels, shapes and config spaces that the benchmark runs."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import dot_kernels
import row_kernels
import subtle_kernels
import torch
from triton import cdiv

BF16, FP16, FP32, FP8 = torch.bfloat16, torch.float16, torch.float32, torch.float8_e4m3fn
MAX_SPLITS = 4


@dataclass
class Case:
    """A kernel called as `kernel(*inputs, output, *scalars, **fixed, **config)`."""

    name: str
    kernel: object
    inputs: list[tuple[tuple[int, ...], torch.dtype]]
    output: tuple[int, ...]
    scalars: tuple[int, ...]
    grid: Callable[[dict], tuple[int, ...]]
    configs: list[dict]
    fixed: dict = field(default_factory=dict)


def space(**choices):
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def label(*parts):
    return " ".join(str(part).removeprefix("torch.") for part in parts)


def rows(kernel, dtype, n, configs, grid=None, m=64):
    grid = grid or (lambda c: (cdiv(m, c["ROWS"]),))
    name = label(kernel.__name__, dtype, f"{m}x{n}")
    return Case(name, kernel, [((m, n), dtype)] * 2, (m, n), (m, n), grid, configs)


def pointwise(kernel, dtype, n):
    configs = space(BLOCK=[64, 256, 1024, 4096], num_warps=[1, 4, 8])
    return rows(kernel, dtype, n, configs, lambda c: (cdiv(63 * n, c["BLOCK"]),), m=63)


def whole_rows(kernel, dtype, n, heights=(1, 2, 4, 8)):
    width = 1 << (n - 1).bit_length()
    return rows(kernel, dtype, n, space(ROWS=heights, BLOCK=[width], num_warps=[1, 2, 4, 8, 16]))


def chunked_rows(kernel, dtype, n):
    return rows(kernel, dtype, n, space(ROWS=[1, 4, 16], BLOCK=[64, 256, 512], num_warps=[1, 4, 8]))


def rope(dtype, n):
    configs = space(ROWS=[1, 4, 16], BLOCK=[16, 64], num_warps=[1, 4, 8])

    def grid(c):
        return cdiv(64, c["ROWS"]), cdiv(n // 2, c["BLOCK"])

    return rows(row_kernels.rope, dtype, n, configs, grid)


def column_sums(dtype, n):
    configs = space(ROWS=[1, 4, 32], BLOCK=[32, 128, 512], num_warps=[1, 4, 8])
    return rows(row_kernels.column_sums, dtype, n, configs, lambda c: (cdiv(n, c["BLOCK"]),))


def ways(kernel, count, programs=None):
    configs = space(BLOCK=[128, 512], WAY=range(count), num_warps=[1, 4])
    return rows(kernel, FP32, 1024, configs, lambda c: (programs or 1024 // c["BLOCK"],))


def staggered_sum(by):
    configs = space(ROWS=[1, 2, 4], BLOCK=[128], num_warps=[1, 4])
    case = rows(subtle_kernels.staggered_sum, FP32, 1024, configs)
    return replace(case, name=label(case.name, "by", by), fixed={"BY": by})


def gemm_variant(dtype, form):
    m, n, k = 256, 256, 512
    return Case(
        label("gemm_variant", dtype, f"k={k}", form),
        subtle_kernels.gemm_variant,
        [((m, k), dtype), ((n, k), dtype)],
        (m, n),
        (m, n, k),
        lambda c: (5,),
        space(BM=[32, 64, 128], BN=[64, 128], BK=[32, 64], num_warps=[4, 8]),
        {"FORM": form},
    )


def gemm(dtype, k, configs, right=None, **fixed):
    m = n = 256
    return Case(
        label("gemm", dtype, *([right] if right else []), f"k={k}", *fixed.values()),
        dot_kernels.gemm,
        [((m, k), dtype), ((k, n), right or dtype)],
        (m, n),
        (m, n, k),
        lambda c: (cdiv(m, c["BM"]) * cdiv(n, c["BN"]),),
        configs,
        fixed,
    )


def split_gemm(dtype, k, form):
    m = n = 128
    return Case(
        label("split_gemm", dtype, f"k={k}", form),
        dot_kernels.split_gemm,
        [((m, k), dtype), ((k, n), dtype)],
        (MAX_SPLITS, m, n),
        (m, n, k),
        lambda c: (m // c["BM"], n // c["BN"], c["SPLIT"]),
        space(BM=[32, 64], BN=[32, 64], BK=[32, 64], SPLIT=[1, 2, MAX_SPLITS]),
        {"FORM": form},
    )


def attention(kernel, dtype, depth, n=512, **fixed):
    return Case(
        label(kernel.__name__, dtype, f"{n}x{depth}", *fixed.values()),
        kernel,
        [((n, depth), dtype)] * 3,
        (n, depth),
        (n,),
        lambda c: (n // c["BM"],),
        space(BM=[32, 64, 128], BN=[32, 64], num_warps=[4, 8], num_stages=[1, 3]),
        {"D": depth, **fixed},
    )


WIDE_TILES = space(
    BM=[16, 64, 128], BN=[32, 64, 256], BK=[16, 32, 64], num_warps=[4, 8], num_stages=[3]
) + space(BM=[64, 128], BN=[128], BK=[64, 128], GROUP=[1, 4], num_stages=[1, 2])
TILES = space(BM=[32, 64], BN=[32, 64], BK=[32, 64], num_warps=[4, 8])

CASES = [
    pointwise(row_kernels.multiply_add, FP32, 1024),
    pointwise(row_kernels.multiply_add, BF16, 1024),
    pointwise(row_kernels.multiply_add, BF16, 1001),
    pointwise(row_kernels.swiglu_backward, BF16, 1024),
    rope(BF16, 128),
    rope(FP32, 100),
    whole_rows(row_kernels.rmsnorm, BF16, 4096, (1, 2, 4)),
    whole_rows(row_kernels.rmsnorm, BF16, 128, (1, 2, 4, 16, 64)),
    whole_rows(row_kernels.rmsnorm, FP32, 1000),
    whole_rows(row_kernels.rmsnorm, FP32, 32, (1, 2, 4, 16, 64)),
    whole_rows(row_kernels.layernorm, BF16, 1024),
    whole_rows(row_kernels.layernorm, FP32, 250),
    whole_rows(row_kernels.softmax, BF16, 1024),
    whole_rows(row_kernels.softmax, FP32, 200),
    whole_rows(row_kernels.cumsum, FP32, 1024),
    whole_rows(row_kernels.cumsum, FP32, 100),
    chunked_rows(row_kernels.sum_of_lanes, BF16, 2048),
    chunked_rows(row_kernels.sum_of_chunks, FP32, 2048),
    chunked_rows(row_kernels.logsumexp, BF16, 2000),
    chunked_rows(row_kernels.row_max, BF16, 2000),
    column_sums(FP32, 1024),
    gemm(BF16, 1040, WIDE_TILES),
    gemm(FP16, 333, TILES, FORM="added"),
    gemm(BF16, 512, TILES, FORM="scaled"),
    gemm(FP32, 512, TILES, PRECISION="tf32"),
    gemm(FP32, 512, TILES, PRECISION="tf32x3"),
    gemm(FP32, 512, space(BM=[16, 32], BN=[32], BK=[16, 32], num_warps=[2, 4]), PRECISION="ieee"),
    gemm(FP8, 512, TILES),
    gemm(FP16, 512, TILES, right=FP8),
    split_gemm(BF16, 1024, "contiguous"),
    split_gemm(BF16, 1024, "interleaved"),
    split_gemm(BF16, 1024, "atomic"),
    attention(dot_kernels.attention, BF16, 64, FORM="full"),
    attention(dot_kernels.attention, BF16, 64, FORM="causal"),
    attention(dot_kernels.attention, BF16, 64, FORM="two loops"),
    attention(dot_kernels.attention, BF16, 64, FORM="renormalised"),
    attention(dot_kernels.attention_values_gradient, BF16, 64),
    ways(subtle_kernels.chosen_formula, 4),
    ways(subtle_kernels.noise, 2),
    ways(subtle_kernels.unrolled_sum, 2),
    ways(subtle_kernels.directed_sum, 3),
    ways(subtle_kernels.sum_in_memory, 2),
    ways(subtle_kernels.invariant_products, 2),
    ways(subtle_kernels.two_halves, 2, programs=64),
    whole_rows(subtle_kernels.softmax_by_tile_max, FP32, 512),
    whole_rows(subtle_kernels.tile_sums, FP32, 256),
    whole_rows(subtle_kernels.argmax_of_ties, FP32, 512),
    whole_rows(subtle_kernels.welford, FP32, 512),
    whole_rows(subtle_kernels.linear_recurrence, FP32, 512),
    whole_rows(subtle_kernels.reversed_dot_scan, FP32, 1024),
    whole_rows(subtle_kernels.rmsnorm_backward, BF16, 2048),
    whole_rows(subtle_kernels.rmsnorm_backward, FP32, 77),
    whole_rows(subtle_kernels.strided_partial_sums, FP32, 512),
    chunked_rows(subtle_kernels.count_positive, FP32, 2000),
    chunked_rows(subtle_kernels.chunked_cumsum, FP32, 2000),
    chunked_rows(subtle_kernels.softmax_gradient, BF16, 2000),
    whole_rows(row_kernels.cumsum, BF16, 2048),
    whole_rows(row_kernels.layernorm, FP16, 64, (1, 2, 8, 32)),
    whole_rows(row_kernels.softmax, FP16, 3000, (1, 2, 4)),
    column_sums(BF16, 1000),
    gemm_variant(BF16, "epilogue"),
    gemm_variant(BF16, "descriptors"),
    gemm_variant(BF16, "rotated"),
    gemm_variant(BF16, "rotated by program"),
    *map(staggered_sum, ["nothing", "turn", "table"]),
    gemm_variant(BF16, "two dots"),
    gemm_variant(FP16, "half"),
    gemm_variant(FP8, "promoted"),
    attention(subtle_kernels.windowed_attention, BF16, 64),
    attention(dot_kernels.attention, FP16, 128, FORM="causal"),
]
