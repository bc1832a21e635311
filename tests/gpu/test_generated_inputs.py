"""What only generated inputs, poison and repeated runs reveal."""

import pytest
import torch
import triton
import triton.language as tl
from kernels.common import blocks, failures, finding, total, tuned

from tunewright import TuningWarning

N = 1 << 16


@pytest.fixture(autouse=True, params=["auto", "torch"])
def backend(request, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_BACKEND", request.param)


@triton.jit
def gather(positions, x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    where = (tl.load(positions + offsets) * 1e9).to(tl.int64)
    tl.store(out + offsets, tl.load(x + where))


@triton.jit
def root(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets)
    tl.device_assert(values >= 0)
    tl.store(out + offsets, tl.sqrt(values))


@triton.jit
def racy(out, counter, n, BLOCK: tl.constexpr, RACE: tl.constexpr):
    noise = tl.extra.cuda.globaltimer() % 1021 if RACE else 0
    tl.store(out + tl.program_id(0), 1.0 + noise * 1e-7 * 0.25)


@triton.jit
def rms_norm(x, out, n, COLUMNS: tl.constexpr):
    at = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)
    row = tl.load(x + at).to(tl.float32)
    tl.store(out + at, row * tl.rsqrt(tl.sum(row * row) / COLUMNS + 1e-6))


def test_floats_that_reach_an_address_are_left_alone(store):
    x = torch.rand(N, device="cuda")
    out = torch.empty_like(x)
    tuned(gather)[blocks](torch.full_like(x, 1e-12), x, out, N)
    assert (failures(store), out.unique().tolist()) == ([None, None], [x[0].item()])


def test_zeros_whose_replacement_faults_are_left_alone_too(store):
    x = torch.rand(N, device="cuda")
    tuned(gather)[blocks](torch.zeros_like(x), x, torch.empty_like(x), N)
    assert failures(store) == [None, None]


def test_floats_that_reach_an_assert_are_left_alone(store):
    x = torch.rand(N, device="cuda")
    tuned(root)[blocks](x, torch.empty_like(x), N, debug=True)
    assert failures(store) == [None, None]


def test_a_candidate_must_repeat_itself(store):
    out = torch.zeros(4096, device="cuda")
    with pytest.warns(TuningWarning, match="changes from run to run, and the baseline's does not"):
        tuned(racy, {"RACE": [False, True], "BLOCK": [1]})[blocks](out, out, 4096)
    assert failures(store) == [None, "unrepeatable_output"]


@pytest.mark.parametrize("numerics", ["close", "exact"])
def test_a_baseline_that_does_not_repeat_itself(store, numerics, recwarn):
    x = torch.randn(1 << 22, device="cuda")
    kernel = tuned(total, numerics=numerics)
    kernel[blocks](x, torch.zeros(1, device="cuda"), len(x))
    assert kernel.best_config.kwargs == {"BLOCK": 64 if numerics == "close" else 32}
    assert any("does not repeat itself" in note for note in finding(store)["notes"])
    assert any("exact mode keeps it" in str(w.message) for w in recwarn) == (numerics == "exact")


def test_exact_refuses_rms_norm_with_other_warps_even_on_one_row(store):
    x = torch.randn(1, 4096, device="cuda").bfloat16()
    kernel = tuned(rms_norm, {"num_warps": [4, 8], "COLUMNS": [4096]}, numerics="exact")
    kernel[(1,)](x, torch.empty_like(x), 1)
    assert (kernel.best_config.num_warps, failures(store)) == (4, [None, "other_rounding"])
