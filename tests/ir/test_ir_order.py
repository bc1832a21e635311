"""Which configs of real kernels the analysis admits, and the reasons it gives for the others.

The benchmark in benchmarks/exact checks the same kernels against the bytes that a GPU gives.
"""

import dot_kernels
import memory_kernels
import pytest
import row_kernels
import subtle_kernels
import tile_kernels
import torch
import triton
from toolchain import analyse, texts

BF16 = torch.empty(1, dtype=torch.bfloat16)
FP32 = torch.empty(1)
FP8 = torch.empty(1, dtype=torch.float8_e4m3fn)
INT32 = torch.empty(1, dtype=torch.int32)

# After 3.6, vectorised instructions can carry a neighbour's source position, and the analysis then
# cannot match the fused additions of two configs. These kernels keep their spaces without fusion.
FUSION_IF_TRACEABLE = {"enable_fp_fusion": triton.__version__.startswith("3.6")}


def compare(kernel, arguments, baseline, *changes):
    configs = [baseline, *(baseline | change for change in changes)]
    return analyse([texts(kernel.warmup(*arguments, grid=(1,), **config)) for config in configs])


def refusals(kernel, arguments, baseline, *changes):
    """For each change to the baseline, the reason against it, or None."""
    return compare(kernel, arguments, baseline, *changes)["refusals"][0][1:]


def rows(kernel, baseline, *changes, data=FP32):
    return refusals(kernel, (data, data, FP32, 64, 4096), baseline, *changes)


def products(kernel, baseline, *changes, data=BF16):
    tiles = {"BM": 64, "BN": 32, "BK": 32, "num_stages": 1}
    return refusals(kernel, (data, data, FP32, 512, 512, 512), tiles | baseline, *changes)


def attention(kernel, baseline, *changes):
    tiles = {"D": 32, "BM": 64, "BN": 32, "num_stages": 1}
    return refusals(kernel, (BF16, BF16, BF16, FP32, 512), tiles | baseline, *changes)


def test_pointwise_blocks_and_warps_are_free_but_fusion_is_not():
    changes = {"BLOCK": 1024, "num_warps": 2}, {"enable_fp_fusion": False}
    block, fusion = rows(row_kernels.multiply_add, {"BLOCK": 128}, *changes)
    assert block is None
    assert "the addition at row_kernels.py:" in fusion


def test_rope_may_change_its_tile():
    change = {"ROWS": 8, "BLOCK": 64}
    assert rows(row_kernels.rope, {"ROWS": 1, "BLOCK": 32}, change, data=BF16) == [None]


def test_without_fusion_the_vectoriser_has_no_say():
    baseline = {"ROWS": 1, "BLOCK": 16, "num_warps": 1, "enable_fp_fusion": False}
    assert rows(row_kernels.rope, baseline, {"ROWS": 4, "BLOCK": 64}, data=BF16) == [None]


def test_rmsnorm_may_take_more_rows_but_not_more_warps():
    baseline = {"ROWS": 1, "BLOCK": 4096, "num_warps": 4} | FUSION_IF_TRACEABLE
    more_rows, warps = rows(row_kernels.rmsnorm, baseline, {"ROWS": 2}, {"num_warps": 8}, data=BF16)
    assert more_rows is None
    assert warps.startswith("the reduction at row_kernels.py:")
    assert "32 lanes x 8 warps" in warps
    assert "32 lanes x 4 warps" in warps


def test_a_scan_may_change_its_warps_but_not_the_share_of_a_thread():
    baseline = {"ROWS": 1, "BLOCK": 512, "num_warps": 4}
    fewer, more = rows(row_kernels.cumsum, baseline, {"num_warps": 2}, {"num_warps": 8})
    assert fewer is None
    assert "the scan at" in more


@pytest.mark.parametrize(
    "kernel", [row_kernels.sum_of_lanes, row_kernels.sum_of_chunks, row_kernels.logsumexp]
)
def test_a_sum_in_chunks_keeps_its_chunk(kernel):
    baseline = {"ROWS": 1, "BLOCK": 256, "num_warps": 1}
    more_rows, chunk = rows(kernel, baseline, {"ROWS": 2}, {"BLOCK": 512})
    assert more_rows is None
    assert "512" in chunk


@pytest.mark.parametrize("kernel", [row_kernels.row_max, subtle_kernels.count_positive])
def test_maxima_and_integer_sums_are_free(kernel):
    change = {"ROWS": 4, "BLOCK": 256, "num_warps": 8}
    assert rows(kernel, {"ROWS": 1, "BLOCK": 64}, change) == [None]


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (subtle_kernels.softmax_by_tile_max, "an extent of 256"),
        (subtle_kernels.tile_sums, "an extent of 256"),
        (subtle_kernels.argmax_of_ties, "the reduction at"),
    ],
)
def test_what_depends_on_the_whole_tile_keeps_its_rows(kernel, reason):
    (refusal,) = rows(kernel, {"ROWS": 1, "BLOCK": 128, "num_warps": 1}, {"ROWS": 2})
    assert reason in refusal


@pytest.mark.parametrize(
    ("kernel", "reason"),
    [
        (subtle_kernels.chosen_formula, "takes the place of the divf"),
        (subtle_kernels.noise, "in its value"),
        (subtle_kernels.unrolled_sum, "the distance between the elements"),
        (subtle_kernels.directed_sum, "or their order"),
        (subtle_kernels.sum_in_memory, "or their order"),
        (subtle_kernels.two_halves, "or their order"),
    ],
)
def test_a_constant_that_changes_the_arithmetic_is_refused_and_a_block_size_is_not(kernel, reason):
    baseline = {"BLOCK": 128, "WAY": 0} | FUSION_IF_TRACEABLE
    block, way = rows(kernel, baseline, {"BLOCK": 256}, {"WAY": 1})
    assert block is None
    assert reason in way


@pytest.mark.parametrize(
    ("kernel", "way"), [(subtle_kernels.noise, 1), (subtle_kernels.directed_sum, 2)]
)
def test_a_result_that_follows_the_program_id_keeps_its_block(kernel, way):
    baseline = {"BLOCK": 128, "WAY": way, "enable_fp_fusion": False}
    assert rows(kernel, baseline, {"BLOCK": 256}) != [None]


def test_a_sum_divided_by_the_grid_is_admitted_only_on_the_same_grid():
    arguments, baseline = (FP32, FP32, FP32, 64, 512), {"ROWS": 1, "BLOCK": 512}
    answer = compare(subtle_kernels.strided_partial_sums, arguments, baseline, {"num_warps": 2})
    assert "depends on the size of the grid" in answer["refusals"][0][1]
    assert answer["refusals_on_same_grid"][0][1] is None


def test_gemm_tiles_are_free():
    big = {"BM": 128, "BN": 128, "BK": 64, "GROUP": 4, "num_warps": 8, "num_stages": 3}
    changes = big, {"BM": 16}, {"FORM": "added"}
    assert products(dot_kernels.gemm, {"BN": 64}, *changes) == [None] * 3


def test_a_persistent_gemm_on_descriptors_may_change_its_tiles():
    change = {"BN": 64, "BK": 64}
    assert products(subtle_kernels.gemm_variant, {"FORM": "descriptors"}, change) == [None]


@pytest.mark.parametrize(
    ("kernel", "form", "data"),
    [
        (dot_kernels.gemm, {"FORM": "scaled"}, BF16),
        (dot_kernels.gemm, {"PRECISION": "tf32x3"}, FP32),
        (subtle_kernels.gemm_variant, {"FORM": "promoted"}, FP8),
        (subtle_kernels.gemm_variant, {"FORM": "two dots"}, BF16),
    ],
)
def test_a_gemm_that_is_not_one_seamless_chain_keeps_its_depth(kernel, form, data):
    (refusal,) = products(kernel, form, {"BK": 64}, data=data)
    assert "has chunks of 64; the baseline has 32" in refusal


@pytest.mark.parametrize("form", ["rotated", "rotated by program"])
def test_a_gemm_whose_tiles_start_their_sums_apart_keeps_its_tiles(form):
    baseline = {"BM": 64, "BN": 32, "BK": 32, "num_stages": 1, "FORM": form}
    arguments = (BF16, BF16, FP32, 512, 512, 512)
    changes = {"BM": 128}, {"num_warps": 8}
    answer = compare(subtle_kernels.gemm_variant, arguments, baseline, *changes)
    tiles, warps = answer["refusals_on_same_grid"][0][1:]
    assert (tiles is None, warps) == (False, None)


@pytest.mark.parametrize(("by", "is_free"), [("nothing", True), ("turn", False), ("table", False)])
def test_a_sum_that_starts_where_its_program_says_keeps_its_rows(by, is_free):
    baseline = {"ROWS": 2, "BLOCK": 128, "BY": by}
    more_rows, warps = rows(subtle_kernels.staggered_sum, baseline, {"ROWS": 4}, {"num_warps": 2})
    assert (more_rows is None, warps) == (is_free, None)


def test_fp8_keeps_its_instruction():
    (refusal,) = products(dot_kernels.gemm, {}, {"BM": 32}, data=FP8)
    assert "has the instruction" in refusal


def test_split_k_may_change_its_tiles_but_not_its_split():
    baseline = {"FORM": "contiguous", "SPLIT": 2}
    changes = {"BK": 64}, {"SPLIT": 4}, {"FORM": "atomic"}
    depth, split, atomic = products(dot_kernels.split_gemm, baseline, *changes)
    assert depth is None
    assert split is not None
    assert "adds floats in whatever order programs run" in atomic


def test_interleaved_split_k_keeps_its_depth():
    (refusal,) = products(dot_kernels.split_gemm, {"FORM": "interleaved", "SPLIT": 2}, {"BK": 64})
    assert "in its bounds" in refusal


def test_causal_attention_may_take_more_queries_but_not_more_keys():
    changes = {"BM": 128, "num_warps": 8, "num_stages": 2}, {"BN": 64}
    queries, keys = attention(dot_kernels.attention, {"FORM": "causal"}, *changes)
    assert queries is None
    assert "has chunks of 64" in keys


@pytest.mark.parametrize("form", ["two loops", "renormalised"])
def test_attention_keeps_its_queries_unless_masked_blocks_provably_change_nothing(form):
    (refusal,) = attention(dot_kernels.attention, {"FORM": form}, {"BM": 128, "num_warps": 8})
    assert "in its bounds" in refusal


@pytest.mark.parametrize(
    "kernel", [dot_kernels.attention_values_gradient, subtle_kernels.windowed_attention]
)
def test_a_masked_chain_of_dots_may_change_both_its_blocks(kernel):
    assert attention(kernel, FUSION_IF_TRACEABLE, {"BM": 32, "BN": 64}) == [None]


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (memory_kernels.branches, [FP32] * 4),
        (memory_kernels.calls, [INT32, FP32, FP32]),
        (memory_kernels.bounded, [INT32, *[FP32] * 5]),
        (memory_kernels.swap_in_loops, [*[FP32] * 4, 5]),
        (memory_kernels.pure_assembly, [FP32, FP32]),
    ],
)
def test_branches_calls_loops_and_pure_assembly_are_understood(kernel, arguments):
    assert refusals(kernel, arguments, {}, {"num_warps": 2}) == [None]


def test_what_is_not_understood_is_refused_with_its_line():
    (refusal,) = refusals(memory_kernels.storing_assembly, [FP32, FP32], {}, {})
    assert refusal.startswith("tt.elementwise_inline_asm at memory_kernels.py:")


def test_a_reduction_without_line_information_is_refused(monkeypatch):
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    uncached = triton.jit(row_kernels.softmax.fn)
    (refusal,) = rows(uncached, {"ROWS": 1, "BLOCK": 32}, {})
    assert "without line information" in refusal


@pytest.mark.parametrize("seam", ["none", "in the address", "in the bounds", "between loops"])
def test_parts_that_meet_at_the_edge_of_a_block_keep_that_block(seam):
    baseline = {"BK": 16, "SEAM": seam, "num_stages": 1, "num_warps": 1}
    (refusal,) = refusals(tile_kernels.split_product, (BF16, BF16, FP32, 512), baseline, {"BK": 32})
    assert (refusal is None) == (seam == "none")


@pytest.mark.parametrize(
    ("by", "reason"),
    [
        ("each element", None),
        ("skipping small tiles", "an extent of 256"),
        ("a threshold", "the constant"),
        ("a branch on the program", "divided among programs"),
        ("the tile's first element", "divided among programs"),
    ],
)
def test_what_is_decided_for_a_whole_tile_keeps_that_tile(by, reason):
    baseline = {"BLOCK": 128, "BY": by}
    (refusal,) = refusals(tile_kernels.scale, (FP32, FP32, 512), baseline, {"BLOCK": 256})
    assert reason in refusal if reason else refusal is None


@pytest.mark.parametrize("what", ["magnitude", "maximum", "maximum by lanes", "count"])
def test_padding_that_can_change_a_maximum_or_a_count_keeps_the_chunk(what):
    baseline = {"BLOCK": 128, "WHAT": what}
    (refusal,) = refusals(tile_kernels.padded, (FP32, FP32, 512), baseline, {"BLOCK": 256})
    assert (refusal is None) == (what == "magnitude")
