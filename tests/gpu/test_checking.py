"""Checks that need a real compiler and programs that run at once."""

import pytest
import torch
import triton
import triton.language as tl
from kernels.common import add_one, blocks, failures, finding, later_is_faster, tuned
from triton.language.extra.cuda import num_warps

import tunewright
from tunewright import TuningWarning


def autotuned(kernel, configs):
    return tunewright.autotune(configs, ["n"], do_bench=later_is_faster())(kernel)


@triton.jit
def wrong_with_one_warp(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + offsets, tl.load(x + offsets) + (num_warps() == 1))


def test_a_miscompiled_baseline_is_outvoted():
    x, out = torch.randn(2, 4096, device="cuda")
    configs = [triton.Config({"BLOCK": 64 * warps}, num_warps=warps) for warps in (1, 2, 4)]
    with pytest.warns(TuningWarning, match="outvoted"):
        autotuned(wrong_with_one_warp, configs)[blocks](x, out.copy_(x + 1), 4096)
    assert torch.equal(out, x)


@triton.jit
def split_sums(x, out, n, PARTS: tl.constexpr, LOST: tl.constexpr):
    part, terms = tl.program_id(1), tl.zeros([64], tl.float32)
    for start in range(64 * part, n, 64 * PARTS):
        terms += tl.load(x + tl.program_id(0) * n + start + tl.arange(0, 64))
    if PARTS == 1:
        tl.store(out + tl.program_id(0), tl.sum(terms))
    elif part != LOST:
        tl.atomic_add(out + tl.program_id(0), tl.sum(terms))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_split_k_passes_unless_it_loses_a_part(store, dtype):
    def config(parts, lost=-1):
        return triton.Config({"PARTS": parts, "LOST": lost}, pre_hook=lambda a: a["out"].zero_())

    x = torch.randn(256, 8192, device="cuda", dtype=dtype)
    kernel = autotuned(split_sums, [config(1), config(16), config(16, lost=3)])
    with pytest.warns(TuningWarning, match="1 of 3 configs"):
        kernel[lambda m: (256, m["PARTS"])](x, x.new_empty(256), 8192)
    assert failures(store) == [None, None, "wrong_output"]


@triton.jit
def route(experts, counts, queues, n, BLOCK: tl.constexpr):
    tokens = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    expert = tl.load(experts + tokens)
    tl.store(queues + expert * n + tl.atomic_add(counts + expert, 1), tokens)


def test_places_from_an_atomic_counter_may_come_in_any_order(store):
    n, ints = 65 * 128, {"dtype": torch.int32, "device": "cuda"}
    experts, queues = torch.randint(8, (n,), **ints), torch.full((8, n), -1, **ints)
    kernel = tuned(route, {"BLOCK": [64, 128, 256]}, reset_to_zero=["counts"])
    with pytest.warns(TuningWarning, match="1 of 3 configs"):
        kernel[lambda m: (n // m["BLOCK"],)](experts, torch.zeros(8, **ints), queues, n)
    assert failures(store) == [None, None, "wrong_output"]
    assert queues[queues >= 0].sort().values.tolist() == list(range(n))


def test_a_first_config_whose_grid_is_too_large_is_not_the_baseline(store):
    @triton.jit
    def along_y(x, n, BLOCK: tl.constexpr):
        tl.store(x + tl.program_id(1) * BLOCK + tl.arange(0, BLOCK), 1.0)

    x = torch.zeros(1 << 22, device="cuda")
    tuned(along_y, {"BLOCK": [32, 128, 256]})[lambda m: (1, *blocks(m))](x, len(x))
    assert finding(store)["baseline"]["config"]["BLOCK"] == 128
    assert x.all()


def test_memory_that_torch_holds_unused_counts_as_free(store):
    x, out = torch.randn(1 << 26, device="cuda"), torch.empty(1 << 26, device="cuda")
    hoard = torch.empty(
        torch.cuda.mem_get_info()[0] - (200 << 20), dtype=torch.uint8, device="cuda"
    )
    del hoard
    tuned(add_one, {"BLOCK": [512, 1024]})[blocks](x, out, len(x))
    torch.cuda.empty_cache()
    assert not any("could not be copied" in note for note in finding(store)["notes"])


@triton.jit
def look_up_largest(x, table, out, n, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    values = tl.load(x + tl.program_id(0) * n + columns, columns < n, other=-float("inf"))
    tl.store(out + tl.program_id(0), tl.load(table + tl.argmax(values, 0)))


@pytest.mark.parametrize("zeros", [[0.0, 0.0], [0.0, -0.0]], ids=str)
def test_zeros_that_steer_are_replaced_under_the_helper(store, zeros):
    x, table = torch.tensor(zeros, device="cuda").repeat(32, 48), torch.arange(96, device="cuda")
    with pytest.warns(TuningWarning, match="on a generated input"):
        tuned(look_up_largest, {"BLOCK": [128, 256, 64]})[(32,)](x, table, table[:32].clone(), 96)
    assert failures(store) == [None, None, "wrong_output"]
