"""A kernel that follows addresses is tuned only if all that they lead to can be put back."""

import ctypes

import pytest
import torch
import triton
import triton.language as tl

import tunewright
from tunewright._triton import pointers

LISTED, FOREIGN = torch.zeros(64), torch.zeros(64)


@pytest.fixture(autouse=True)
def allocator(monkeypatch):
    monkeypatch.setattr(pointers, "_allocations", lambda: [(LISTED.data_ptr(), LISTED.nbytes)])
    # Host memory may lie lower than a device's does.
    monkeypatch.setattr(pointers, "_ADDRESSES", range(1 << 16, 1 << 57))


@triton.jit
def count(address):
    tl.atomic_add(address.to(tl.pointer_type(tl.float32)), 1.0)


@triton.jit
def through_table(table, x):
    count(tl.load(table + tl.program_id(0)))


@triton.jit
def unless_its_own(table, x):
    if tl.load(table) != x.to(tl.int64):
        count(tl.load(table))


@triton.jit
def through_two_tables(table, x):
    count(tl.load(tl.load(table).to(tl.pointer_type(tl.int64))))


@triton.jit
def aligning(table, x):
    count(x.to(tl.int64) & -16)


def launch(kernel, targets, **settings):
    table = torch.tensor([target.data_ptr() for target in targets], dtype=torch.int64)
    tunewright.autotune(space={"num_warps": [4, 8]}, **settings)(kernel)[(2,)](table, torch.ones(4))


@pytest.mark.parametrize(
    ("kernel", "targets", "settings"),
    [
        (through_table, [FOREIGN], {}),
        (through_table, [LISTED, FOREIGN], {}),
        (through_table, [FOREIGN], {"numerics": "unchecked"}),
        (unless_its_own, [FOREIGN], {}),
        (through_two_tables, [LISTED], {}),
    ],
)
def test_one_that_may_reach_other_memory_is_launched_once(driver, kernel, targets, settings):
    with pytest.warns(tunewright.TuningWarning, match="cannot be compared or restored"):
        launch(kernel, targets, **settings)
    assert len(driver.take()) == 1


@pytest.mark.parametrize(
    ("kernel", "targets"), [(through_table, [LISTED, LISTED[8:]]), (aligning, [])]
)
def test_one_that_cannot_is_tuned(counted, kernel, targets):
    launch(kernel, targets)
    assert counted("trials") == 2


def test_a_program_can_ask_for_it_to_be_rerun_all_the_same(counted):
    with tunewright.mode("tune"):
        launch(through_table, [FOREIGN], numerics="unchecked", live=False)
    assert counted("trials") == 2


@pytest.fixture
def pool(driver, monkeypatch):
    """As with `cudaMallocAsync`. Tells the driver what kind of allocation `LISTED` is."""

    def snapshot():
        raise RuntimeError("Calling snapshot with backend:cudaMallocAsync is not meaningful")

    def describe(memory_type=2, device=0, pool=1):
        allocation[:] = [LISTED.data_ptr(), LISTED.nbytes, memory_type, device, pool]

    allocation = (ctypes.c_uint64 * 5).in_dll(driver.library, "allocation")
    monkeypatch.setattr(pointers, "_allocations", snapshot)
    yield describe
    allocation[:] = [0] * 5


def table_of(*targets):
    return torch.tensor([target.data_ptr() for target in targets])


def test_the_driver_finds_the_allocations_that_torch_cannot_list(pool, counted):
    pool()
    (found,) = pointers.behind_pointers([table_of(LISTED[8:], LISTED[16:]), -1], "").allocations
    assert found.span == (LISTED.data_ptr(), LISTED.nbytes)
    assert not pointers.behind_pointers([table_of(LISTED, FOREIGN)], "").is_all
    launch(through_table, [LISTED, LISTED[8:]])
    assert counted("trials") == 2


@pytest.mark.parametrize("kind", [{"memory_type": 1}, {"device": 1}, {"pool": 0}])
def test_only_a_pool_in_this_devices_memory_counts(pool, kind):
    pool(**kind)
    assert pointers.behind_pointers([table_of(LISTED)], "") == pointers.Reached([], False)


LONG = 1 << 19


@pytest.mark.parametrize(
    ("value", "is_all"),
    [
        (torch.arange(8), True),
        (torch.arange(LONG) % 1000, True),
        (torch.randint(256, (4099, 3), dtype=torch.uint8).T[1:], True),
        (torch.ones(64, dtype=torch.uint8), True),
        (torch.ones(0, dtype=torch.uint8), True),
        (triton.reinterpret(FOREIGN, tl.int32), True),
        (FOREIGN.data_ptr(), False),
        (table_of(FOREIGN), False),
        (table_of(LISTED).repeat(LONG), False),
        (table_of(LISTED, LISTED).view(torch.uint8)[3:], False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_opaque_kernel_stays_within_a_call_that_holds_no_address(value, is_all):
    assert pointers.behind_pointers([FOREIGN, 4096, value], "", is_opaque=True).is_all == is_all


@pytest.mark.parametrize(
    ("contents", "is_all"),
    [
        (torch.zeros(64), True),
        (torch.linspace(-1, 1, 63), True),
        (table_of(FOREIGN), False),
        (torch.tensor([-1, 7, LISTED.data_ptr()]), False),
    ],
)
def test_an_opaque_kernel_may_follow_a_table_behind_a_table(monkeypatch, contents, is_all):
    monkeypatch.setattr(pointers, "_bytes_at", lambda *_: contents.view(torch.uint8))
    reached = pointers.behind_pointers([table_of(LISTED)], "", is_opaque=True)
    assert (len(reached.allocations), reached.is_all) == (1, is_all)
