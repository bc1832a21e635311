"""What the analysis reads from the TTGIR of Gluon kernels."""

import gluon_kernels as kernels
import pytest
import torch
from toolchain import Hopper, analyse
from triton.backends.compiler import GPUTarget
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

FLOATS = torch.empty(1)

READ = {"read": True}
WRITTEN = {"written": True}
FACTOR = READ | {"read_precision": 23}
SUM = WRITTEN | {"working_precision": 23, "sum_precision": 23, "is_sum": True}


def effects(kernel, *arguments):
    ttgir = kernel.warmup(*arguments, grid=(1,)).asm["ttgir"]
    return analyse([{"ttgir": ttgir}])["effects_of_ttgir"][0]


def arrays(kernel, *arguments):
    found = effects(kernel, *arguments)
    assert (found["hidden"], found["indirect"], found["opaque"]) == ({}, False, False)
    return [usage for usage in found["arguments"] if usage is not None]


def test_a_table_of_pointers_is_indirect_and_understood():
    assert effects(kernels.count_behind, FLOATS.long()) == {
        "arguments": [READ | {"steers": True}],
        "hidden": READ | WRITTEN,
        "indirect": True,
        "opaque": False,
    }


def test_a_sum_in_chunks_is_a_sum():
    assert arrays(kernels.row_sum, FLOATS, FLOATS, 512) == [FACTOR, SUM]


def test_an_index_steers_by_way_of_shared_memory():
    found = arrays(kernels.staged_gather, FLOATS.int(), FLOATS, FLOATS)
    assert found == [READ | {"steers": True}, READ, WRITTEN]


@pytest.mark.parametrize(
    ("kernel", "capability"), [(kernels.hopper_product, 90), (kernels.blackwell_product, 100)]
)
def test_data_flows_through_tma_and_the_tensor_cores(kernel, capability, monkeypatch):
    monkeypatch.setattr(Hopper, "get_current_target", lambda _: GPUTarget("cuda", capability, 32))
    layout = gl.NVMMASharedLayout.get_default_for([128, 64], gl.bfloat16)
    tile = TensorDescriptor.from_tensor(torch.empty(128, 64).bfloat16(), [128, 64], layout)
    assert arrays(kernel, tile, tile, tile, 5) == [FACTOR, FACTOR, SUM]


def test_data_flows_from_one_partition_to_another():
    found = arrays(kernels.specialized, *[FLOATS] * 4)
    assert found == [READ, WRITTEN | {"quantized": True}, WRITTEN, {}]
