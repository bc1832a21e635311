"""Invented configs on a real device."""

import json

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tunewright


@triton.jit
def column_sums(x, out, rows, WIDTH: tl.constexpr):
    at, total = tl.program_id(0) * rows * WIDTH + tl.arange(0, WIDTH), tl.zeros([WIDTH], tl.float32)
    for row in range(rows):
        total += tl.load(x + at + row * WIDTH)
    tl.store(out + tl.program_id(0) * WIDTH + tl.arange(0, WIDTH), total)


@triton.jit
def running_sums(x, out, rows, WIDTH: tl.constexpr):
    at = tl.arange(0, WIDTH)
    for row in range(rows):
        tl.store(out + at + row * WIDTH, tl.load(x + at + row * WIDTH) + 1)


@triton.jit
def product(a, b, c, K, TILES: tl.constexpr, BLOCK: tl.constexpr):
    for tile in range(tl.program_id(0), TILES * TILES, tl.num_programs(0)):
        row, column = tile // TILES * BLOCK, tile % TILES * BLOCK
        total = tl.zeros([BLOCK, BLOCK], tl.float32)
        for k in range(0, K, 64):
            total = tl.dot(a.load([row, k]), b.load([column, k]).T, total)
        at = tl.arange(0, BLOCK)
        tl.store(c + (row + at)[:, None] * TILES * BLOCK + (column + at)[None, :], total)


def explored(store):
    records = [json.loads(path.read_text()) for path in store.rglob("*.json")]
    return [record["finding"] for record in records if "explored" in record["key"]["input"]]


@pytest.mark.parametrize("numerics", ["close", "exact"])
def test_a_plain_kernel_is_changed_keeps_its_bytes_and_is_captured(numerics, store, counted):
    x, out = torch.randn(64, 2048, 512, device="cuda"), torch.empty(64, 512, device="cuda")
    plain = column_sums[(64,)](x, out, 2048, 512, num_warps=4)
    expected = out.clone()
    with tunewright.patch(explore=True, numerics=numerics, time=10):
        winner = column_sums[(64,)](x, out, 2048, 512, num_warps=4)
        graph, trials = torch.cuda.CUDAGraph(), counted("trials")
        with torch.cuda.graph(graph):
            assert column_sums[(64,)](x, out.zero_(), 2048, 512, num_warps=4) is winner
    graph.replay()
    assert winner is not plain
    assert counted("trials") == trials
    assert torch.equal(out, expected)
    assert explored(store)[0]["first_runs"] == "in_helper"


def test_a_loop_that_reads_what_it_wrote_is_not_given_the_winner_of_one_that_does_not():
    x = torch.zeros(1025, 512, device="cuda")
    with tunewright.patch(explore=True, time=10):
        apart = running_sums[(1,)](x, torch.empty_like(x), 1024, 512)
        running_sums[(1,)](x[:-1], x[1:], 1024, 512)
    assert "cp.async" in apart.asm["ptx"]
    assert torch.equal(x[:, 0].cpu(), torch.arange(1025.0))


def test_a_persistent_product_is_tried_flattened(store):
    a, b = torch.randn(2, 4096, 512, device="cuda").bfloat16()
    c = a.new_empty(4096, 4096)
    operands = [TensorDescriptor.from_tensor(each, [128, 64]) for each in (a, b)]
    with tunewright.patch(explore=True, time=15):
        product[(128,)](*operands, c, 512, 32, 128)
    torch.testing.assert_close(c, a @ b.T, rtol=2e-2, atol=0.1)
    configs = [trial["choice"]["config"] for trial in explored(store)[0]["trials"]]
    tried = {name.split()[0] for config in configs for name in config if config[name] is True}
    assert tried == {"flatten"}
