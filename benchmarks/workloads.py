"""The kernels that the benchmarks launch and tune."""

import os
import statistics
import tempfile
from random import sample

import torch
import triton
import triton.language as tl

SILU_CONFIGS = [
    triton.Config({"BLOCK": block}, num_warps=warps)
    for block in (256, 512, 1024, 2048)
    for warps in (2, 4, 8)
]


@triton.jit
def silu(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, offsets < n).to(tl.float32)
    tl.store(out + offsets, values * tl.sigmoid(values), offsets < n)


@triton.jit
def blend(
    a, b, c, d, e, f, g, out, n, sa, sb, sc, sd, se, sf, sg, wa, wb, wc, wd, BLOCK: tl.constexpr
):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    total = wa * tl.load(a + sa + at, inside) + wb * tl.load(b + sb + at, inside)
    total += wc * tl.load(c + sc + at, inside) + wd * tl.load(d + sd + at, inside)
    total += tl.load(e + se + at, inside) + tl.load(f + sf + at, inside)
    tl.store(out + at, total + tl.load(g + sg + at, inside), inside)


@triton.jit
def tile_corner(tile, M, N, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr):
    """Tiles go down `GROUP` rows before they go across, so that neighbours share their inputs."""
    per_group = GROUP * tl.cdiv(N, BN)
    first_row = tile // per_group * GROUP
    height = min(tl.cdiv(M, BM) - first_row, GROUP)
    within = tile % per_group
    return (first_row + within % height) * BM, within // height * BN


@triton.jit
def gemm(
    a,
    b,
    c,
    M,
    N,
    K: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr,
):
    row, column = tile_corner(tl.program_id(0), M, N, BM, BN, GROUP)
    rows, columns = row + tl.arange(0, BM), column + tl.arange(0, BN)
    depth = tl.arange(0, BK)
    left = a + (rows % M)[:, None] * K + depth[None, :]
    right = b + depth[:, None] * N + (columns % N)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for done in range(0, K, BK):
        if K % BK == 0:
            a_tile, b_tile = tl.load(left), tl.load(right)
        else:
            a_tile = tl.load(left, depth[None, :] < K - done, other=0.0)
            b_tile = tl.load(right, depth[:, None] < K - done, other=0.0)
        total = tl.dot(a_tile, b_tile, total)
        left += BK
        right += BK * N
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(c.dtype.element_ty), inside)


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def tiles(meta):
    return (triton.cdiv(meta["M"], meta["BM"]) * triton.cdiv(meta["N"], meta["BN"]),)


def interleaved(launches, rounds=9, **settings):
    """The median time of each of `launches`, in milliseconds, by Triton's own benchmarker."""
    samples = {name: [] for name in launches}
    for _ in range(rounds):
        # A card that is held to its power runs each launch at the clock that the last one left.
        for name, launch in sample(list(launches.items()), len(launches)):
            samples[name].append(triton.testing.do_bench(launch, return_mode="median", **settings))
    return {name: statistics.median(times) for name, times in samples.items()}


def random(*shape):
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16)


def empty_store():
    """Points tunewright at a new store, which lasts as long as the result."""
    folder = tempfile.TemporaryDirectory()
    os.environ["TUNEWRIGHT_CACHE_DIR"] = folder.name
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, Triton {triton.__version__}")
    return folder
