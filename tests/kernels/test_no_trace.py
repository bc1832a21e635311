"""A first call leaves memory as one launch of the winner would."""

import pytest
import torch
import triton
import triton.language as tl

import tunewright
from kernels.common import add_one, blocks, failures, total, tuned
from tunewright import TuningWarning

pytestmark = pytest.mark.parametrize("timing", [{}, {"do_bench": None}], ids=["do_bench", "ours"])


@triton.jit
def double(x, stride, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets * stride, 2 * tl.load(x + offsets * stride, offsets < n), offsets < n)


@triton.jit
def count_up(x, stride, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(x + offsets * stride, 1, offsets < n)


@triton.jit
def accumulate(pair, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(pair[1][0] + offsets, tl.load(pair[0] + offsets) + tl.load(pair[1][0] + offsets))


@triton.jit
def litter(out, n, BLOCK: tl.constexpr):
    tl.store(out + BLOCK, 1.0)


@triton.jit
def double_tile(tiles, n, BLOCK: tl.constexpr):
    tiles.store([tl.program_id(0) * BLOCK, 0], 2 * tiles.load([tl.program_id(0) * BLOCK, 0]))


def test_an_atomic_sum_is_added_once_also_by_keyword(device, timing):
    x, out = (
        torch.ones(128, dtype=torch.int32, device=device),
        torch.full((1,), 5, device=device).int(),
    )
    tuned(total, **timing)[blocks](x, n=128, out=out)
    assert out.item() == 133


def test_a_strided_offset_view_is_doubled_once(device, timing):
    whole = torch.arange(400.0, device=device)
    expected = whole.clone()
    expected[7:391:3] *= 2
    tuned(double, **timing)[blocks](whole[7:391:3], 3, 128)
    assert torch.equal(whole, expected)


def test_a_kernel_may_reach_beyond_the_view_that_it_is_given(device, timing):
    whole = torch.ones(128, device=device)
    tuned(double, **timing)[blocks](whole[:1], 1, 128)
    assert whole.tolist() == [2] * 128


class Uncopied(torch.Tensor):
    """Subclasses are used in place."""


@pytest.mark.parametrize("step", [1, -1])
def test_a_kernel_that_reaches_beyond_a_view_in_place_is_launched_once(device, timing, step):
    whole = torch.ones(256, device=device)
    expected = whole.clone()
    expected[128 + step * torch.arange(128)] = 2
    with pytest.warns(TuningWarning, match="wrote outside `x`"):
        tuned(double, **timing)[blocks](whole[128:129].as_subclass(Uncopied), step, 128)
    assert torch.equal(whole, expected)


def test_a_loser_leaves_nothing_beside_a_view_in_place(device, timing, store):
    whole = torch.zeros(128, device=device)
    kernel = tuned(litter, {"BLOCK": [1, 100]}, numerics="unchecked", **timing)
    with pytest.warns(TuningWarning, match="wrote outside `out`"):
        kernel[(1,)](whole[:64].as_subclass(Uncopied), 128)
    assert (whole.nonzero().flatten().tolist(), failures(store)) == ([1], [None, "crash"])


def test_views_of_one_allocation_are_tuned_in_place_side_by_side(device, timing, store):
    whole = torch.ones(5, 128, device=device)
    x, out = whole[3].as_subclass(Uncopied), whole[1].as_subclass(Uncopied)
    tuned(accumulate, **timing)[blocks]((x, (out,)), 128)
    assert (whole.mean(1).tolist(), failures(store)) == ([1, 2, 1, 1, 1], [None, None])


def test_a_view_in_place_of_a_vast_allocation_is_launched_once(device, timing):
    whole = torch.empty(70 << 20, device=device)
    whole[:128] = 1
    with pytest.warns(TuningWarning, match="`x` cannot be copied, and lies in an allocation too"):
        tuned(double, **timing)[blocks](whole[:1].as_subclass(Uncopied), 1, 128)
    assert whole[:128].tolist() == [2] * 128


def test_a_stride_of_zero(device, timing):
    cell = torch.zeros(1, dtype=torch.int32, device=device)
    tuned(count_up, **timing)[blocks](cell.expand(128), 0, 128)
    assert cell.item() == 128


def test_aliased_arguments_stay_aliased(device, timing, store):
    x = torch.zeros(128, device=device)
    tuned(add_one, **timing)[blocks](x, x.view(2, 64), 128)
    assert (x.tolist(), failures(store)) == ([1] * 128, [None, None])


def test_an_output_inside_tuples(device, timing):
    x, out = torch.ones(128, device=device), torch.ones(128, device=device)
    tuned(accumulate, **timing)[blocks]((x, (out,)), 128)
    assert out.tolist() == [2] * 128


def test_an_output_inside_a_descriptor_that_a_hook_edits(device, timing, store):
    from triton.tools.tensor_descriptor import TensorDescriptor

    def fit(args):
        args["tiles"].block_shape = [args["BLOCK"], 32]

    x = torch.ones(64, 32, device=device)
    configs = [triton.Config({"BLOCK": size}, pre_hook=fit) for size in (8, 16)]
    kernel = tunewright.autotune(configs, ["n"], do_bench=tuned(double, **timing)._do_bench)
    kernel(double_tile)[blocks](TensorDescriptor.from_tensor(x, [1, 32]), 64)
    assert (x.unique().tolist(), failures(store)) == ([2], [None, None])


def test_no_losers_byte_survives(device, timing):
    out = torch.zeros(128, device=device)
    kernel = tuned(litter, {"BLOCK": [1, 2, 3]}, numerics="unchecked", **timing)
    kernel[(1,)](out, 128)
    assert out.nonzero().flatten().tolist() == [kernel.best_config.kwargs["BLOCK"]]


def test_the_random_number_state_and_version_counters_are_untouched(device, timing):
    x = torch.rand(128, device=device)
    torch.manual_seed(0)
    expected = torch.rand(3, device=device), torch.rand(3)
    torch.manual_seed(0)
    version = x._version
    tuned(double, **timing)[blocks](x, 1, 128)
    assert all(map(torch.equal, expected, (torch.rand(3, device=device), torch.rand(3))))
    # The interpreter itself copies results back.
    assert device == "cpu" or x._version == version
