"""The GEMM kernel and its space."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

from tunewright.ops._kernel import Kernel, OpSpace, Values, cdiv, next_power_of_2

# The most that a program has on Hopper. What a smaller device cannot load is a failed trial.
_SHARED_BYTES = 227 << 10

# The bytes of the largest tile of the output that registers hold.
_MAX_TILE = 64 << 10

# Tiles go down this many rows before they go across, so that neighbours share their inputs.
_GROUP = tl.constexpr(8)


@triton.jit
def _tile(
    descriptors: tl.tuple,
    tile: tl.tensor,
    down: tl.tensor,
    across: tl.tensor,
    K: tl.tensor,
    A_TURNED: tl.constexpr,
    B_TURNED: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    a, b, c = descriptors
    top, within = tile // (across * _GROUP) * _GROUP, tile % (across * _GROUP)
    height = min(down - top, _GROUP)
    row, column = (top + within % height) * BM, within // height * BN
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        left = a.load([done, row]).T if A_TURNED else a.load([row, done])
        right = b.load([column, done]).T if B_TURNED else b.load([done, column])
        total = tl.dot(left, right, total, input_precision="ieee")
    c.store([row, column], total.to(c.dtype))


@triton.jit(do_not_specialize=["M", "N", "K", "size"])
def _product(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor_descriptor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    size: tl.tensor,
    ITEMSIZE: tl.constexpr,
    A_TURNED: tl.constexpr,
    B_TURNED: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    PERSISTENT: tl.constexpr,
) -> None:
    down, across = tl.cdiv(M, BM), tl.cdiv(N, BN)
    if PERSISTENT:
        for tile in tl.range(tl.program_id(0), down * across, tl.num_programs(0), flatten=True):
            _tile((a, b, c), tile, down, across, K, A_TURNED, B_TURNED, BM, BN, BK)
    else:
        _tile((a, b, c), tl.program_id(0), down, across, K, A_TURNED, B_TURNED, BM, BN, BK)


def fit(descriptors: tuple[Any, Any, Any], config: Values, a_turned: bool, b_turned: bool) -> None:
    (a, b, c), m, n, k = descriptors, config["BM"], config["BN"], config["BK"]
    a.block_shape = [k, m] if a_turned else [m, k]
    b.block_shape = [n, k] if b_turned else [k, n]
    c.block_shape = [m, n]


def _fit_descriptors(args: Values) -> None:
    fit((args["a"], args["b"], args["c"]), args, args["A_TURNED"], args["B_TURNED"])


@functools.cache
def grid_on(device: int) -> Callable[[Values], tuple[int]]:
    """A negative `device` is the host, where the interpreter runs one program at a time."""
    processors = (
        torch.cuda.get_device_properties(device).multi_processor_count if device >= 0 else 1
    )

    def grid(meta: Values) -> tuple[int]:
        tiles = cdiv(meta["M"], meta["BM"]) * cdiv(meta["N"], meta["BN"])
        return (min(tiles, processors) if meta["PERSISTENT"] else tiles,)

    return grid


# By the size of an element. float32 does not use the tensor cores, which would round it.
FIXED = {
    2: {"BM": 128, "BN": 128, "BK": 64, "PERSISTENT": True, "num_warps": 4, "num_stages": 5},
    4: {"BM": 64, "BN": 64, "BK": 32, "PERSISTENT": False, "num_warps": 4, "num_stages": 3},
}


def _suits(config: Values, args: Values) -> bool:
    m, n, k = (max(next_power_of_2(args[side]), 32) for side in "MNK")
    bm, bn, bk, itemsize = config["BM"], config["BN"], config["BK"], args["ITEMSIZE"]
    tile, step = bm * bn * itemsize, (bm + bn) * bk * itemsize
    # A tile of about this many bytes gives each processor one.
    ideal = max(m * n * itemsize // 128, 1 << 10)
    if ideal >= _MAX_TILE:
        has_size = _MAX_TILE // 2 <= tile <= _MAX_TILE and max(bm, bn) <= 2 * min(bm, bn)
    else:
        has_size = ideal // 2 <= tile <= min(ideal * 4, _MAX_TILE) and not config["PERSISTENT"]
    return bool(
        has_size
        and (bm <= m and bn <= n and bk <= k)
        # A thread holds at most 128 sums, and at least 32 where there are more than four warps.
        and bm * bn <= 4096 * config["num_warps"]
        and (config["num_warps"] == 4 or bm * bn >= 8192)
        # Short steps wait for memory.
        and (step >= 24 << 10 or bk == min(k, 256))
        and config["num_stages"] * step + config["PERSISTENT"] * tile <= _SHARED_BYTES
    )


_SPACE = OpSpace(
    {
        "BM": [16, 32, 64, 128, 256],
        "BN": [32, 64, 128, 256],
        "BK": [32, 64, 128, 256],
        "PERSISTENT": [False, True],
        "num_warps": [4, 8],
        "num_stages": [3, 4, 5],
    },
    fixed=lambda args: FIXED[args["ITEMSIZE"]],
    suits=_suits,
)


def _kernel(name: str, *sides: str) -> Kernel:
    """`sides` are those that do not follow the batch. A descriptor's dtype is in no key."""
    key = ["size", *sides, "ITEMSIZE", "A_TURNED", "B_TURNED"]
    return Kernel(_product, key, _SPACE, name=name, reads_cold=True, pre_hook=_fit_descriptors)


FORWARD = _kernel("matmul_forward", "N", "K")
A_BACKWARD = _kernel("matmul_a_backward", "N", "K")
B_BACKWARD = _kernel("matmul_b_backward", "M", "N")
