"""A kernel that follows addresses is tuned only if all that they lead to can be put back."""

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
