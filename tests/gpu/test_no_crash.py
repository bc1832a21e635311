"""A bad candidate costs only itself."""

import ctypes
import functools
import json

import pytest
import torch
import triton
import triton.language as tl
from kernels.common import add_one, blocks, failures, finding, tuned
from triton.tools.tensor_descriptor import TensorDescriptor

from tunewright import TuningWarning

N = 4096
SPIN_NANOSECONDS = tl.constexpr(4_000_000_000)


@triton.jit
def copy(x, out, n, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if FAULT == "illegal":
        offsets = offsets.to(tl.int64) + (1 << 40)
    if FAULT == "assert":
        tl.device_assert(n < 0)
    if FAULT == "hang":
        began = tl.extra.cuda.globaltimer()
        while tl.extra.cuda.globaltimer() - began < SPIN_NANOSECONDS:
            pass
    tl.store(out + offsets, tl.load(x + offsets))


@triton.jit
def double_each(table, n, BLOCK: tl.constexpr, FACTOR: tl.constexpr):
    x = tl.load(table + tl.program_id(1)).to(tl.pointer_type(tl.float32))
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, FACTOR * tl.load(x + offsets))


@triton.jit
def copy_tiles(source, out, n, FAULT: tl.constexpr):
    tiles = tl.make_tensor_descriptor(out, [n // 32, 32], [32, 1], [8, 32])
    tiles.store([tl.program_id(0) * 8, 0], source.load([tl.program_id(0) * 8, 0]))
    if FAULT == "illegal":
        tl.store(out + (1 << 40), 0.0)


@triton.jit
def spilling(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, offsets < n, other=0)
    tl.store(out + offsets, tl.minimum(values, tl.max(values)), offsets < n)


def free_memory():
    # What torch holds unused, from earlier tests too, counts as free for a tuning.
    torch.cuda.empty_cache()
    torch.cuda.synchronize()
    return torch.cuda.mem_get_info()[0]


def test_an_illegal_access_an_assert_and_a_hang_each_cost_one_candidate(store):
    x = torch.rand(N, device="cuda")
    out = torch.empty_like(x)
    kernel = tuned(
        copy, {"FAULT": ["none", "illegal", "assert", "hang", "neither"], "BLOCK": [1024]}
    )
    with pytest.warns(TuningWarning, match="3 of 5 configs were rejected"):
        kernel[blocks](x, out, N, debug=True)
    assert failures(store) == [None, "crash", "crash", "timeout", None]
    assert finding(store)["notes"] == [
        "protection: every candidate first ran in a helper process, on copies"
    ]
    assert kernel.best_config.kwargs["FAULT"] == "neither"
    assert torch.equal(out, x)


def test_a_kernel_with_a_descriptor_and_scratch_memory_is_protected_and_native(store, counted):
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    x = torch.rand(N // 32, 32, device="cuda")
    kernel = tuned(copy_tiles, {"FAULT": ["none", "illegal", "neither"]})
    launch = functools.partial(kernel[(len(x) // 8,)], TensorDescriptor.from_tensor(x, [8, 32]))
    outs = [torch.empty_like(x) for _ in range(2)]
    with pytest.warns(TuningWarning, match="1 of 3 configs were rejected"):
        launch(outs[0], N)
    launch(outs[1], N)
    assert (failures(store), counted("native_launches")) == ([None, "crash", None], 1)
    assert all(torch.equal(out, x) for out in outs)


def test_the_stack_that_a_loser_needed_is_given_back():
    def stack_size():
        size = ctypes.c_size_t()
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetLimit(ctypes.byref(size), 0) == 0
        return size.value

    x = torch.rand(1 << 16, device="cuda")
    before = stack_size()
    kernel = tuned(spilling, {"BLOCK": [256, 32768], "num_warps": [1]}, do_bench=None)
    kernel[blocks](x, x.clone(), len(x))
    assert (kernel.best_config.kwargs, stack_size()) == ({"BLOCK": 256}, before)
    spilling[blocks](x, x.clone(), len(x), BLOCK=32768, num_warps=1)
    assert stack_size() > before


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_memory_behind_pointers_is_checked_and_restored(store, monkeypatch, backend):
    monkeypatch.setenv("TUNEWRIGHT_BACKEND", backend)
    group = [torch.ones(N, device="cuda") for _ in range(3)]
    table = torch.tensor([x.data_ptr() for x in group], device="cuda")
    kernel = tuned(double_each, {"BLOCK": [256, 512], "FACTOR": [2, 3]}, do_bench=None)
    with pytest.warns(TuningWarning, match="memory behind a pointer"):
        kernel[lambda meta: (*blocks(meta), 3)](table, N)
    assert torch.cat(group).unique().tolist() == [2]
    assert failures(store) == [None, "wrong_output"] * 2
    assert "first ran in the calling process" in finding(store)["notes"][0]


def test_without_a_helper_a_restart_skips_the_config_that_broke_the_context(script):
    start = script("""
        import torch
        from gpu.test_no_crash import N, blocks, copy, tuned

        x = torch.rand(N, device="cuda")
        kernel = tuned(copy, {"FAULT": ["none", "illegal", "neither"], "BLOCK": [1024]})
        kernel[blocks](x, torch.empty_like(x), N)
        print(x.sum().item() > 0, [t[0] == float("inf") for t in kernel.configs_timings.values()])
    """)
    runs = [start(TUNEWRIGHT_BACKEND="torch").communicate()[0] for _ in range(2)]
    assert runs == ["", "True [False, True, False]\n"]


def test_with_100_mib_free_the_baseline_runs_and_a_later_call_tunes(store):
    x = torch.zeros(N, device="cuda")
    add_one[blocks](x, x, N, BLOCK=32)
    kernel = tuned(add_one)
    hog = torch.empty(free_memory() - (100 << 20), dtype=torch.uint8, device="cuda")
    try:
        with pytest.warns(TuningWarning, match="too little free memory"):
            kernel[blocks](x, x, N)
    finally:
        del hog
        torch.cuda.empty_cache()
    assert (kernel.best_config.kwargs, list(store.rglob("*.json"))) == ({"BLOCK": 32}, [])
    kernel[blocks](x, x, N)
    assert (kernel.best_config.kwargs, x.unique().tolist()) == ({"BLOCK": 64}, [3])


def test_an_input_that_fills_the_device_is_not_copied(store):
    x = torch.empty(free_memory() * 3 // 4 // 4, device="cuda")
    try:
        x[:N] = 1
        out = torch.empty(N, device="cuda")
        tuned(add_one)[blocks](x, out, N)
    finally:
        del x
        torch.cuda.empty_cache()
    assert (failures(store), out.unique().tolist()) == ([None, None], [2])
    assert "no room" in finding(store)["notes"][0]


def test_eight_cold_processes_agree_on_one_winner(script):
    start = script("""
        import json, torch, tunewright
        from kernels.common import add_one, blocks, tuned

        x = torch.zeros(1 << 20, device="cuda")
        kernel = tuned(add_one, {"BLOCK": [64, 512, 1024, 2048]}, do_bench=None)
        kernel[blocks](x, x, len(x))
        print(json.dumps([kernel.best_config.kwargs["BLOCK"], tunewright.stats()["tunings"]]))
    """)
    results = [json.loads(p.communicate()[0]) for p in [start() for _ in range(8)]]
    assert len({block for block, _ in results}) == 1
    assert sum(tunings for _, tunings in results) == 1
