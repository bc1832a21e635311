"""Every call gives the right answer while its key is tuned behind it."""

from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl

import tunewright
from kernels.common import blocks, failures, finding, total, tuned


@triton.jit
def doubled(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    factor = 3.0 if BLOCK == 128 else 2.0
    tl.store(out + offsets, tl.load(x + offsets, offsets < n) * factor, offsets < n)


@triton.jit
def summed(x, out, n, BLOCK: tl.constexpr):
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, n, BLOCK):
        sums += tl.load(x + start + tl.arange(0, BLOCK))
    tl.store(out, tl.sum(sums))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_a_wrong_config_never_serves_a_view_that_is_updated_in_place(
    in_background, device, store, mode
):
    kernel = tuned(doubled, {"BLOCK": [32, 64, 128]})

    def call():
        with mode():
            whole = torch.randn(300, device=device)
            expected = torch.cat([whole[:3], whole[3:259] * 2, whole[259:]])
            kernel[blocks](whole[3:], whole[3:], 256)
            assert torch.equal(whole, expected)
            # The search must not come to read this.
            whole.fill_(torch.nan)

    with pytest.warns(tunewright.TuningWarning, match="1 of 3 configs"):
        in_background(lambda: kernel.cache, call)
    call()
    assert (kernel.best_config.kwargs, failures(store)[2]) == ({"BLOCK": 64}, "wrong_output")


@triton.jit
def short(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + offsets, tl.load(x + offsets), offsets < (256 if BLOCK == 128 else n))


def calls_that_leave(sizes, kernel, device):
    """Each has a grid function of its own, whose size is changed after the call."""
    x, out = torch.randn(1024, device=device), torch.empty(1024, device=device)

    def call():
        n, holder = 1024, SimpleNamespace(n=1024)
        kernel[lambda meta: (triton.cdiv(min(n, holder.n), meta["BLOCK"]),)](x, out, 1024)
        n, holder.n = sizes

    return call


@pytest.mark.parametrize("later", [100, 256])
def test_a_grid_function_keeps_the_variables_of_its_call(in_background, device, store, later):
    kernel = tuned(short, {"BLOCK": [32, 64, 128]})
    with pytest.warns(tunewright.TuningWarning, match="1 of 3 configs"):
        in_background(lambda: kernel.cache, calls_that_leave((later, 1024), kernel, device))
    assert failures(store) == [None, None, "wrong_output"]


def test_a_grid_that_changes_all_the_same_blames_no_config(in_background, device, store):
    kernel = tuned(short, {"BLOCK": [32, 64, 128]})
    call = calls_that_leave((1024, 1020), kernel, device)
    with pytest.warns(tunewright.TuningWarning, match="reads something that changes"):
        in_background(lambda: "failed" in tunewright.summary(), call)
    assert (kernel.best_config.kwargs, list(store.rglob("*.json"))) == ({"BLOCK": 32}, [])


def test_a_sum_into_the_callers_memory_is_added_once_in_each_call(in_background, device):
    kernel, calls = tuned(total), []
    x, out = torch.ones(256, device=device), torch.zeros(1, device=device)
    in_background(lambda: kernel.cache, lambda: calls.append(kernel[blocks](x, out, 256)))
    assert (out.item(), kernel.best_config.kwargs) == (256 * len(calls), {"BLOCK": 64})


def test_with_exact_numerics_the_switch_changes_no_byte(in_background, device, store):
    space = {"BLOCK": [32, 256], "num_stages": [1, 2]}
    kernel, sums = tuned(summed, space, numerics="exact"), set()
    x = torch.randn(4096, generator=torch.Generator().manual_seed(0)).to(device)

    def call():
        out = torch.empty(1, device=device)
        kernel[(1,)](x, out, 4096)
        sums.add(out.item())

    in_background(lambda: kernel.cache, call)
    call()
    assert (len(sums), failures(store)[2:]) == (1, ["other_rounding"] * 2)
    assert finding(store)["winner"]["config"]["BLOCK"] == 32


def test_a_tensor_of_a_subclass_keeps_the_baseline(in_background, device):
    class Tagged(torch.Tensor):
        pass

    kernel, x = tuned(doubled), torch.ones(64, device=device).as_subclass(Tagged)
    with pytest.warns(tunewright.TuningWarning, match="in the background .`x` is a Tagged"):
        in_background(lambda: "failed" in tunewright.summary(), lambda: kernel[blocks](x, x, 64))
    assert kernel.best_config.kwargs == {"BLOCK": 32}
