"""How real kernels round and add up each output, and what may excuse a difference in it."""

import numeric_kernels as kernels
import pytest
import torch
import triton
import triton.language as tl
from toolchain import Hopper, analyse, texts
from triton.backends.compiler import GPUTarget
from triton.tools.tensor_descriptor import TensorDescriptor

FP32 = torch.empty(1)
FP16, BF16, FP8 = (FP32.to(dtype) for dtype in (torch.half, torch.bfloat16, torch.float8_e4m3fn))
INT32, INT8, BYTES = (FP32.to(dtype) for dtype in (torch.int32, torch.int8, torch.uint8))

SUM = {"working_precision": 23, "sum_precision": 23, "is_sum": True}
FROM_A_SUM = {"working_precision": 23, "sum_precision": 23}


def usages(kernel, *arguments, lowers_alike=True, **options):
    """What is known of each array, besides whether it is read, is written or steers."""
    # Not the cached kernel, which may be for another target.
    compiled = triton.jit(kernel.fn).warmup(*arguments, grid=(1,), **options)
    answer = analyse([texts(compiled)])
    assert answer["effects_of_ttgir"] == answer["effects"] or not lowers_alike
    assert answer["effects_of_ttgir"][0]["opaque"] == answer["effects"][0]["opaque"]
    return [
        {name: fact for name, fact in usage.items() if name not in ("read", "written", "steers")}
        for usage in answer["effects"][0]["arguments"]
        if usage is not None
    ]


def read_at(precision):
    return {"read_precision": precision}


@pytest.fixture(params=[80, 90, 100])
def capability(request, monkeypatch):
    target = GPUTarget("cuda", request.param, 32)
    monkeypatch.setattr(Hopper, "get_current_target", lambda _: target)
    return request.param


def test_the_last_rounding_of_a_product_does_not_count(capability):
    assert usages(kernels.product, BF16, BF16, BF16, 5) == [read_at(23), read_at(23), SUM]


@pytest.mark.parametrize(("way", "bits"), [("tf32", 10), ("tf32x3", 16), ("ieee", 23)])
def test_a_product_of_float32_is_as_precise_as_its_instruction(way, bits):
    a, _, out = usages(kernels.product, FP32, FP32, FP32, 5, way, lowers_alike=way != "tf32x3")
    assert (a, out) == (read_at(bits), SUM | {"working_precision": bits})


def test_narrow_accumulators_are_noted():
    half = usages(kernels.product, FP16, FP16, FP16, 5, TOTAL=tl.float16)[2]
    assert half == SUM | {"working_precision": 10, "sum_precision": 10}
    assert usages(kernels.product, FP8, FP8, FP32, 5)[2] == SUM | {"sum_precision": 10}


def test_a_product_of_integers_is_exact():
    assert usages(kernels.product, INT8, INT8, INT32, 5, TOTAL=tl.int32) == [{}, {}, {}]


@pytest.mark.skipif(triton.__version__.startswith("3.6"), reason="it does not compile there")
@pytest.mark.parametrize("capability", [100], indirect=True)
def test_the_scales_of_a_product_reach_it(capability):
    found = usages(kernels.scaled_product, FP8, FP8, BYTES, FP32)
    assert found == [*[read_at(23)] * 3, SUM | {"sum_precision": 10}]


def test_a_descriptor_adds_floats_in_any_order(capability):
    b = TensorDescriptor.from_tensor(torch.empty(64, 64, dtype=torch.bfloat16), [64, 64])
    found = usages(kernels.described_product, BF16, b, FP32, 64, capability == 100)
    assert found == [read_at(23), read_at(23), SUM | read_at(23) | {"unordered": True}]


def test_attention_rounds_its_weights_but_not_its_logsumexp(capability):
    *inputs, out, logsumexp = usages(kernels.attention, BF16, BF16, BF16, FP32, BF16, FP32, 5)
    assert inputs == [read_at(23)] * 4
    assert out == SUM | {"working_precision": 7}
    assert logsumexp == FROM_A_SUM


@pytest.mark.parametrize(
    ("what", "source", "target", "expected"),
    [
        ("copy", BF16, FP32, {}),
        ("round trip", FP32, FP32, {"working_precision": 7}),
        ("mean", BF16, BF16, SUM),
        ("one slot", FP32, FP32, SUM),
        ("narrow sum", BF16, BF16, SUM | {"working_precision": 7, "sum_precision": 7}),
        ("centred", FP32, FP32, FROM_A_SUM),
        ("sum and zeros", FP32, FP32, SUM),
        ("sum and squares", FP32, FP32, FROM_A_SUM),
        ("inverse", FP32, FP32, FROM_A_SUM),
        ("norm", FP32, FP32, FROM_A_SUM),
        ("cumsum", FP32, FP32, FROM_A_SUM),
        ("max", FP32, FP32, {}),
        ("argmax", FP32, INT32, {"selected": True}),
        ("branch", FP32, FP32, {"selected": True}),
        ("cast", FP32, INT8, {"working_precision": 23, "quantized": True}),
        ("rint", FP32, FP32, {"quantized": True}),
        ("bits", FP32, INT32, {"quantized": True}),
        ("assembly", FP32, INT32, {"quantized": True}),
        ("lookup", FP32, FP32, {}),
        ("atomic max", FP32, FP32, {}),
        ("red", FP32, FP32, {"unordered": True}),
    ],
)
def test_what_an_output_went_through(what, source, target, expected):
    assert usages(kernels.row, source, target, 5, what)[1] == expected


def test_an_atomic_add_sums_in_the_type_of_the_memory():
    narrow = read_at(7) | {"working_precision": 7, "sum_precision": 7}
    found = usages(kernels.row, FP32, BF16, 5, "atomic add")
    assert found == [read_at(7), SUM | narrow | {"unordered": True}]
    assert usages(kernels.row, INT32, INT32, 5, "atomic add") == [{}, {}]


def test_only_an_addition_that_a_loop_carries_is_a_sum():
    assert usages(kernels.looped, FP32, FP32, FP32, 5) == [read_at(23), SUM, {}]


def test_an_update_in_place_is_a_sum_only_if_it_comes_back_to_its_place():
    moving = usages(kernels.in_place, BF16, FP32, 5, 64)
    assert moving == [read_at(23) | {"working_precision": 23}, read_at(23)]
    narrow = read_at(7) | {"working_precision": 7, "sum_precision": 7}
    assert usages(kernels.in_place, BF16, FP32, 5, 0) == [SUM | narrow, read_at(7)]


def test_what_is_loaded_from_an_unordered_sum_is_unordered():
    _, _, arrivals, out = usages(kernels.last_one_finishes, FP32, FP32, INT32, FP32)
    assert arrivals == {}
    assert out == SUM | {"working_precision": 7, "unordered": True}


def test_what_is_updated_under_a_lock_is_unordered():
    _, _, total, copy = usages(kernels.locked, FP32, INT32, FP32, FP32)
    assert (total, copy) == (SUM | read_at(23) | {"unordered": True}, {})


def test_a_counter_hands_out_places_and_values():
    handed_out = {"from_counter": True}
    assert usages(kernels.route, *[INT32] * 4) == [{}, {}, handed_out, handed_out]


def test_a_tile_scheduler_disturbs_only_sums_across_tiles():
    _, counter, sums, partial = usages(kernels.scheduled, FP32, INT32, FP32, FP32, 5)
    assert (counter, sums, partial) == ({}, SUM, SUM | {"unordered": True})


def test_a_count_is_a_sum():
    assert usages(kernels.count_positive, FP32, INT32)[1] == {"is_sum": True, "selected": True}
