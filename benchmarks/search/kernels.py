"""The kernels whose spaces `record.py` records. Each takes three inputs, an output and integers."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

import triton
import triton.language as tl
from triton import cdiv


@triton.jit
def attention(
    q, k, v, out, length, causal, ORDER, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr
):
    tiles = length // BM
    heads = tl.num_programs(0) // tiles
    program = tl.program_id(0)
    # Order 1 starts the longest rows of all heads first.
    head = tl.where(ORDER == 0, program // tiles, program % heads)
    first = tl.where(ORDER == 0, program % tiles, tiles - 1 - program // heads) * BM
    rows, columns, depth = first + tl.arange(0, BM), tl.arange(0, BN), tl.arange(0, D)
    own = (head * length + rows[:, None]) * D + depth[None, :]
    query = tl.load(q + own)
    top = tl.full((BM,), -1e30, tl.float32)
    weight = tl.zeros((BM,), tl.float32)
    total = tl.zeros((BM, D), tl.float32)
    last = tl.where(causal != 0, rows, length)
    for done in range(0, tl.where(causal != 0, first + BM, length), BN):
        at = (head * length + done + columns[:, None]) * D + depth[None, :]
        scores = tl.dot(query, tl.trans(tl.load(k + at))) * 0.125
        scores = tl.where(done + columns[None, :] <= last[:, None], scores, -1e30)
        new_top = tl.maximum(top, tl.max(scores, 1))
        shares, kept = tl.exp2(scores - new_top[:, None]), tl.exp2(top - new_top)
        weight = weight * kept + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), tl.load(v + at), total * kept[:, None])
        top = new_top
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


@triton.jit
def convolution(
    images, filters, _, out, side, C, N, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    """A 3x3 convolution of square images, with C channels in and N out, channels last."""
    pixels = tl.program_id(0) * BM + tl.arange(0, BM)
    columns, depth = tl.program_id(1) * BN + tl.arange(0, BN), tl.arange(0, BK)
    y, x = pixels // side % side, pixels % side
    total = tl.zeros((BM, BN), tl.float32)
    for step in range(9 * (C // BK)):
        tap, channels = step % 9, step // 9 * BK + depth
        dy, dx = tap // 3 - 1, tap % 3 - 1
        inside = (y + dy >= 0) & (y + dy < side) & (x + dx >= 0) & (x + dx < side)
        at = (pixels + dy * side + dx)[:, None] * C + channels[None, :]
        patch = tl.load(images + at, inside[:, None], other=0.0)
        weights = tl.load(filters + (tap * C + channels)[:, None] * N + columns[None, :])
        total = tl.dot(patch, weights, total)
    tl.store(out + pixels[:, None] * N + columns[None, :], total.to(tl.float16), columns < N)


@triton.jit
def linear(a, b, _, out, M, N, K, GROUP, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A GEMM whose second matrix is transposed."""
    per_group = GROUP * (N // BN)
    first = tl.program_id(0) // per_group * GROUP
    height, within = min(tl.cdiv(M, BM) - first, GROUP), tl.program_id(0) % per_group
    rows = (first + within % height) * BM + tl.arange(0, BM)
    columns, depth = within // height * BN + tl.arange(0, BN), tl.arange(0, BK)
    left = a + (rows % M)[:, None] * K + depth[None, :]
    right = b + columns[None, :] * K + depth[:, None]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        total = tl.dot(tl.load(left + done), tl.load(right + done), total)
    tl.store(out + rows[:, None] * N + columns[None, :], total.to(tl.float16), rows[:, None] < M)


@dataclass
class Kernel:
    name: str
    # A Triton kernel, or the name of a CUDA C++ file.
    source: object
    space: dict[str, tuple[int, ...]]
    constraint: str
    # Each shape gives a table, from the same binaries.
    shapes: list[tuple[int, ...]]
    # From a config and a shape: the grid, the block unless Triton sets it, and the integers.
    launch: Callable
    # The parameters that are passed at run time, after those integers.
    passed: dict[str, tuple[int, ...]] = field(default_factory=dict)
    constants: dict[str, int] = field(default_factory=dict)

    def configs(self) -> list[dict[str, int]]:
        constraint = compile(self.constraint, self.name, "eval")
        return [c for c in combinations(self.space) if eval(constraint, dict(self.constants), c)]


def combinations(space: dict[str, tuple[int, ...]]) -> list[dict[str, int]]:
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]


TILES, WARPS, FLAG = (16, 32, 64, 128, 256), (2, 4, 8), (0, 1)

KERNELS = [
    *(
        Kernel(
            f"triton_attention_{depth}",
            attention,
            {"BM": TILES, "BN": TILES, "num_warps": WARPS, "num_stages": (1, 2, 3, 4)},
            "BM * (BN + D) <= 12288 * num_warps",
            shapes,
            lambda c, heads, length, causal: ((heads * length // c["BM"], 1), None, length, causal),
            passed={"ORDER": FLAG},
            constants={"D": depth},
        )
        for depth, shapes in [
            (64, [(16, 2048, 0), (96, 1024, 1)]),
            (128, [(32, 1024, 0), (12, 4096, 1)]),
        ]
    ),
    Kernel(
        "triton_convolution",
        convolution,
        {
            "BM": TILES[1:],
            "BN": TILES[1:],
            "BK": TILES[:4],
            "num_warps": WARPS,
            "num_stages": (2, 3, 4),
        },
        "BM * BN <= 8192 * num_warps",
        [(16, 64, 128, 128), (24, 16, 512, 512)],
        lambda c, batch, side, C, N: (
            (batch * side * side // c["BM"], cdiv(N, c["BN"])),
            None,
            side,
            C,
            N,
        ),
    ),
    Kernel(
        "triton_linear",
        linear,
        {
            "BM": TILES,
            "BN": TILES[1:],
            "BK": TILES[1:],
            "num_warps": WARPS,
            "num_stages": (2, 3, 5),
        },
        "BM * BN <= 8192 * num_warps",
        [(1024, 1024, 1024), (128, 8192, 4096), (8192, 3072, 768), (512, 2560, 8192)],
        lambda c, M, N, K: ((cdiv(M, c["BM"]) * (N // c["BN"]), 1), None, M, N, K),
        passed={"GROUP": (1, 8)},
    ),
    Kernel(
        "cuda_convolution",
        "convolution.cu",
        {
            "BLOCK_X": (16, 32, 48, 64, 80, 96, 112, 128, 192, 256),
            "BLOCK_Y": (1, 2, 4, 8, 16),
            "TILE_X": (1, 2, 3, 4),
            "TILE_Y": (1, 2, 3, 4),
            "READ_ONLY": FLAG,
            "SHARED": FLAG,
            "PAD": FLAG,
        },
        "BLOCK_X * BLOCK_Y <= 1024 and (not PAD or SHARED and BLOCK_X % 32)",
        [(4096, 4096), (1920, 1080)],
        lambda c, width, height: (
            (cdiv(width, c["BLOCK_X"] * c["TILE_X"]), cdiv(height, c["BLOCK_Y"] * c["TILE_Y"])),
            (c["BLOCK_X"], c["BLOCK_Y"]),
            width,
            height,
        ),
    ),
    Kernel(
        "cuda_gemm",
        "gemm.cu",
        {
            **dict.fromkeys(("BM", "BN"), TILES[:4]),
            "BK": (16, 32),
            **dict.fromkeys(("THREADS_M", "THREADS_N"), (8, 16, 32)),
            **dict.fromkeys(("VECTOR_M", "VECTOR_N"), (1, 2, 4)),
            **dict.fromkeys(("STRIDED_M", "STRIDED_N", "SHARED_A", "SHARED_B"), FLAG),
        },
        "BM % (THREADS_M * VECTOR_M) == 0 and BN % (THREADS_N * VECTOR_N) == 0",
        [(2048, 2048, 512), (512, 1024, 2048)],
        lambda c, M, N, K: (
            (M // c["BM"], N // c["BN"]),
            (c["THREADS_M"], c["THREADS_N"]),
            M,
            N,
            K,
        ),
    ),
]
