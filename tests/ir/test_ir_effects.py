"""What the analysis says that real kernels do with their arguments."""

import memory_kernels as kernels
import pytest
import torch
import triton
from toolchain import Hopper, analyse, texts
from triton.backends.compiler import GPUTarget
from triton.tools.tensor_descriptor import TensorDescriptor

FLOATS = torch.empty(1)
INTEGERS = torch.empty(1, dtype=torch.int32)
LONGS = torch.empty(1, dtype=torch.int64)

SCALAR = None
UNTOUCHED = set()
READ = {"read"}
WRITTEN = {"written"}
ATOMIC = {"read", "written"}
STEERS = {"read", "steers"}
ANYTHING = {"read", "written", "steers"}


def access(usage):
    return usage if usage is SCALAR else usage.keys() & ANYTHING


def effects(kernel, *arguments, **options):
    answer = analyse([texts(kernel.warmup(*arguments, grid=(1,), **options))])
    assert answer["effects_of_ttgir"] == answer["effects"]
    (found,) = answer["effects"]
    accesses = [access(usage) for usage in found["arguments"]]
    return found | {"arguments": accesses, "hidden": access(found["hidden"])}


def direct(*arguments):
    return {"arguments": list(arguments), "hidden": UNTOUCHED, "indirect": False, "opaque": False}


def indirect(*arguments, hidden, opaque=False):
    return {"arguments": list(arguments), "hidden": hidden, "indirect": True, "opaque": opaque}


def test_loads_and_stores_are_told_apart_and_a_select_of_data_does_not_steer():
    found = effects(kernels.scale, FLOATS, FLOATS, FLOATS, 5)
    assert found == direct(READ, WRITTEN, UNTOUCHED, SCALAR)


def test_atomics_read_and_write_and_a_loaded_index_steers():
    assert effects(kernels.count, INTEGERS, FLOATS, INTEGERS) == direct(STEERS, ATOMIC, ATOMIC)


def test_pointers_are_followed_through_select_bitcast_and_join():
    found = effects(kernels.either, FLOATS, FLOATS, FLOATS, 5)
    assert found == direct(WRITTEN, WRITTEN, READ, SCALAR)


def test_pointers_are_followed_through_loops():
    found = effects(kernels.swap_in_loops, *[FLOATS] * 4, 5)
    assert found == direct(WRITTEN, WRITTEN, READ, READ, SCALAR)


def test_bounds_masks_loop_conditions_and_asserts_steer():
    found = effects(kernels.bounded, INTEGERS, *[FLOATS] * 5, debug=True)
    assert found == direct(STEERS, STEERS, STEERS, STEERS, READ, WRITTEN)


def test_a_branch_steers_only_if_it_guards_memory():
    assert effects(kernels.branches, *[FLOATS] * 4) == direct(STEERS, STEERS, READ, WRITTEN)


def test_a_value_steers_by_way_of_a_scratch_buffer():
    found = effects(kernels.staged, FLOATS, INTEGERS, FLOATS)
    assert found == direct(STEERS, ANYTHING, WRITTEN)


def test_calls_that_are_not_inlined_are_followed():
    assert effects(kernels.calls, INTEGERS, FLOATS, FLOATS) == direct(STEERS, WRITTEN, WRITTEN)


@pytest.mark.skipif(not triton.__version__.startswith("3.6"), reason="block pointers are gone")
def test_block_pointers_are_followed():
    assert effects(kernels.blocks, FLOATS, FLOATS, 64) == direct(READ, WRITTEN, SCALAR)


def test_descriptors_made_on_the_device_are_followed():
    found = effects(kernels.device_descriptors, FLOATS, FLOATS, FLOATS, INTEGERS, 64)
    assert found == direct(READ, WRITTEN, ATOMIC, STEERS, SCALAR)


def test_a_host_descriptor_is_followed_by_its_shape_and_strides():
    descriptor = TensorDescriptor.from_tensor(torch.empty(64, 64), [16, 16])
    found = effects(kernels.host_descriptors, descriptor, descriptor)
    assert found == direct(READ, *[SCALAR] * 4, WRITTEN, *[SCALAR] * 4)


def test_a_descriptor_gathers_and_scatters(monkeypatch):
    monkeypatch.setattr(Hopper, "get_current_target", lambda _: GPUTarget("cuda", 100, 32))
    found = effects(kernels.gather_and_scatter, FLOATS, FLOATS, INTEGERS, 64)
    assert found == direct(READ, WRITTEN, STEERS, SCALAR)


def test_tuples_are_flattened_and_constants_left_out():
    assert effects(kernels.in_tuple, (FLOATS, FLOATS), 3, 1) == direct(READ, WRITTEN)


def test_a_pointer_is_followed_through_an_integer():
    assert effects(kernels.through_integer, FLOATS) == indirect(WRITTEN, hidden=WRITTEN)


def test_a_table_of_pointers_is_indirect():
    assert effects(kernels.through_table, LONGS) == indirect(STEERS, hidden=WRITTEN)


def test_pure_assembly_is_arithmetic():
    assert effects(kernels.pure_assembly, FLOATS, FLOATS) == direct(READ, WRITTEN)


def test_other_assembly_may_do_anything_with_the_pointers_it_is_given():
    found = effects(kernels.storing_assembly, FLOATS, FLOATS)
    assert found == indirect(ANYTHING, UNTOUCHED, hidden=ANYTHING, opaque=True)
