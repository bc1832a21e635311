"""Faults that the caller's own input does not show."""

import pytest
import torch
import triton
import triton.language as tl

from kernels.common import blocks, failures, finding, tuned
from tunewright import TuningWarning

N = 512


@triton.jit
def convert(x, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets).to(tl.float32)
    if FAULT == "doubles":
        values *= 2
    tl.store(out + offsets, values.to(out.dtype.element_ty), (offsets != 5) | (FAULT != "skips"))


@pytest.mark.parametrize(
    "dtype",
    [
        torch.float64,
        torch.float32,
        torch.bfloat16,
        torch.float16,
        torch.float8_e4m3fn,
        torch.float8_e5m2,
    ],
)
def test_faults_that_all_zeros_would_hide_are_caught(device, store, dtype):
    x = torch.zeros(N, device=device).to(dtype)
    kernel = tuned(convert, {"BLOCK": [64, 128], "FAULT": ["none", "doubles", "skips"]})
    with pytest.warns(TuningWarning, match="on a generated input, `out` differs"):
        kernel[blocks](x, torch.zeros(N, device=device).to(dtype), N)
    assert failures(store) == [None, "wrong_output", "wrong_output"] * 2
    assert "in 1 of 512 elements" in finding(store)["trials"][2]["failure"]["reason"]
    assert not x.float().any()


@triton.jit
def root_of_zero(x, out, n, BLOCK: tl.constexpr, ROOT: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = -tl.abs(tl.load(x + offsets))
    tl.store(out + offsets, tl.sqrt(values) if ROOT else values)


@pytest.mark.filterwarnings("ignore:invalid value encountered")
def test_a_generated_input_that_gives_mostly_nan_is_dropped(device, store):
    x = torch.zeros(N, device=device)
    tuned(root_of_zero, {"BLOCK": [64], "ROOT": [True, False]})[blocks](x, torch.empty_like(x), N)
    assert failures(store) == [None, None]


def test_a_generated_input_on_which_the_baseline_fails_is_dropped(device, store):
    refused = []

    def only_zeros(args, reset_only=False):
        if args["x"].any():
            refused.append(args["BLOCK"])
            raise ValueError("not meant for this")

    x = torch.zeros(N, device=device)
    kernel = tuned(convert, {"BLOCK": [64, 128], "FAULT": ["none"]}, pre_hook=only_zeros)
    kernel[blocks](x, torch.empty_like(x), N)
    assert (failures(store), set(refused)) == ([None, None], {64})
