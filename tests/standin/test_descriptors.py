"""Tensor descriptors and scratch memory take the native launch, with Triton's bytes."""

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia import hopper
from triton.tools.tensor_descriptor import TensorDescriptor

import tunewright
from standin.test_same_bytes import Twins

X = torch.zeros(1 << 16)


@triton.jit
def move(source, n, target):
    target.store([n] * len(target.block_shape), source.load([0] * len(source.block_shape)))


@triton.jit
def move_tile(source, target, ROWS: tl.constexpr):
    tl.static_assert(source.block_shape[0] == ROWS)
    target.store([tl.program_id(0) * ROWS, 0], source.load([tl.program_id(0) * ROWS, 0]))


@gluon.jit
def ignore(source):
    pass


@triton.jit
def with_scratch(x):
    tiles = tl.make_tensor_descriptor(x, [64, 64], [64, 1], [8, 32])
    tiles.store([0, 0], tiles.load([8, 0]))


def described(tensor, block, **options):
    return TensorDescriptor.from_tensor(tensor, block, **options)


@pytest.fixture
def allocations():
    asked, memory = [], torch.zeros(1 << 16, dtype=torch.int8)
    triton.set_allocator(lambda *request: asked.append(request) or memory)
    yield asked
    triton.set_allocator(triton.runtime._allocation._NULL_ALLOCATOR)


@pytest.mark.parametrize("capability", [(9, 0), (8, 0)])
def test_descriptors(driver, capability):
    driver.capability, driver.device = capability, capability[0]
    twins = Twins(driver, move)
    cases = [
        (X.view(256, 256), [8, 32], {}),
        (X.view(256, 256)[4:99, 16:80], [8, 32], {"padding": "nan"}),
        (X.view(256, 256), [16, 32], {}),
        (X.view(torch.bfloat16).view(8, 64, 256), [2, 8, 64], {}),
    ]
    if hasattr(TensorDescriptor, "round_f32_to_tf32"):
        cases.append((X.view(256, 256), [8, 32], {"round_f32_to_tf32": True}))
    seen = set()
    for tensor, block, options in cases:
        source, target = described(tensor, block, **options), described(tensor[1:], block)
        seen.add(str(twins.launch((2,), source, 3, target)))
    assert len(seen) == len(cases)


def test_gluons_descriptors_count_by_their_layout(driver):
    twins = Twins(driver, ignore)
    functions = set()
    for swizzle in (64, 128):
        layout = gl.NVMMASharedLayout(swizzle, element_bitwidth=32, rank=2)
        source = hopper.TensorDescriptor.from_tensor(X.view(256, 256), [8, 32], layout)
        functions.add(twins.launch((1,), source)[0]["function"])
    assert len(functions) == 2


def test_scratch_memory_comes_from_the_programs_allocator(driver, allocations):
    twins = Twins(driver, with_scratch)
    for grid in [(3, 2), (5,)]:
        twins.launch(grid, X)
    assert allocations == [(6 * 128, 128, driver.stream)] * 3 + [(5 * 128, 128, driver.stream)] * 3
    triton.set_allocator(triton.runtime._allocation._NULL_ALLOCATOR)
    with pytest.raises(RuntimeError, match="no allocator was set"):
        twins.ours[(1,)](X)


def tiled():
    def fit(args):
        args["source"].block_shape = args["target"].block_shape = [args["ROWS"], 32]

    configs = [triton.Config({"ROWS": rows}, pre_hook=fit) for rows in (8, 32, 16)]
    kernel = tunewright.autotune(configs, key=[])(move_tile)
    source, target = (described(x.view(-1, 32), [1, 1]) for x in (X, X.clone()))
    kernel[lambda meta: (2048 // meta["ROWS"],)](source, target)
    return kernel, source, target


def test_a_kernel_whose_hook_edits_its_descriptors_is_tuned_stored_and_native(driver, counted):
    tiled()
    kernel, source, target = tiled()
    kernel[(1,)](source, target)
    assert kernel.best_config.kwargs == {"ROWS": 32}
    assert [counted(name) for name in ("tunings", "disk_hits", "native_launches")] == [1, 1, 1]


def test_a_warm_call_runs_the_hook_of_the_config_that_is_in_the_cache_now(driver):
    kernel, source, target = tiled()

    def rows_launched():
        source.block_shape = target.block_shape = [1, 1]
        kernel[(1,)](source, target)
        return source.block_shape[0], kernel.best_config.kwargs["ROWS"]

    assert [rows_launched() for _ in range(3)] == [(32, 32)] * 3
    kernel.cache.update(dict.fromkeys(kernel.cache, kernel.configs[2]))
    assert [rows_launched() for _ in range(3)] == [(16, 16)] * 3
    functions = [launch["function"] for launch in driver.take()[-6:]]
    assert functions[0] == functions[2] != functions[3] == functions[5]
