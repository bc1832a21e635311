"""First runs in the helper process, which gets the stand-in driver too."""

import ctypes
import json
import os
import signal
import sys
from pathlib import Path

import pytest
import triton

import tunewright
from standin.test_descriptors import allocations, tiled, with_scratch  # noqa: F401
from standin.test_native_tuning import X, fill, record

# Depths of the grid at which the stand-in acts out a bad kernel.
DEPTH_OF_BLOCK = {128: 13, 256: 17}


def helpers():
    tasks = Path("/proc/self/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return [c for c in children if b"_helper.py" in Path(f"/proc/{c}/cmdline").read_bytes()]


@pytest.fixture(autouse=True)
def room_for_a_helper(driver, copies, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["TRITON_LIBCUDA_PATH"], prepend=os.pathsep)
    driver.set("free_memory", 8 << 30, ctypes.c_size_t)
    yield
    for helper in helpers():
        os.kill(helper, signal.SIGKILL)


def tune(*sizes, n=4096):
    kernel = tunewright.autotune(space={"BLOCK": sizes}, key=["n"])(fill)
    kernel[lambda meta: (n // meta["BLOCK"], 1, DEPTH_OF_BLOCK.get(meta["BLOCK"], 1))](X, n)
    return kernel.best_config.kwargs["BLOCK"]


def test_a_fault_and_a_hang_each_cost_one_candidate_and_never_run_here(driver, store):
    with pytest.warns(tunewright.TuningWarning, match="2 of 4 configs were rejected"):
        assert tune(64, 128, 256, 512) == 512
    finding = record(store)["finding"]
    kinds = [trial.get("failure", {}).get("kind") for trial in finding["trials"]]
    assert kinds == [None, "crash", "timeout", None]
    assert "every candidate first ran in a helper" in finding["notes"][0]
    assert {launch["grid"] for launch in driver.take()} == {"64,1,1", "8,1,1"}


def test_only_the_winners_launch_gets_the_callers_memory(driver):
    tune(64, 512)
    address = X.data_ptr().to_bytes(8, "little").hex()
    given = [launch["parameters"].startswith(address) for launch in driver.take()]
    assert (sum(given), given[-1]) == (1, True)


def test_the_helper_is_reused_and_replaced_when_it_is_gone(store):
    tune(64, 512)
    (first,) = helpers()
    tune(64, 512, n=2048)
    assert helpers() == [first]
    os.kill(first, signal.SIGKILL)
    tune(64, 512, n=1024)
    (second,) = helpers()
    assert second != first


def test_a_helper_that_cannot_start_leaves_tuning_to_this_process(store, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    assert tune(64, 512) == 512
    assert "the helper could not start" in record(store)["finding"]["notes"][0]


def test_a_first_config_that_faults_in_the_helper_is_not_the_baseline(store):
    with pytest.warns(tunewright.TuningWarning, match="1 of 2 configs were rejected"):
        assert tune(128, 512) == 512
    assert record(store)["finding"]["baseline"]["config"]["BLOCK"] == 512


def test_if_every_config_faults_the_first_is_launched_with_a_warning(driver):
    kernel = tunewright.autotune(space={"BLOCK": [64, 512]})(fill)
    with pytest.warns(tunewright.TuningWarning, match="the baseline failed with crash"):
        kernel[(1, 1, DEPTH_OF_BLOCK[128])](X, 4096)
    assert kernel.best_config.kwargs == {"BLOCK": 64}
    assert len(driver.take()) == 1


def test_descriptors_scratch_memory_and_launch_hooks_keep_the_helper(store, allocations):  # noqa: F811
    options = [triton.Config({}, num_warps=warps) for warps in (4, 2)]
    tiled()
    tunewright.autotune(options, key=[])(with_scratch)[(1,)](X)
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.launch_exit_hook = lambda _: None
        tune(64, 512)
    notes = [json.loads(path.read_text())["finding"]["notes"] for path in store.rglob("*.json")]
    assert notes == [["protection: every candidate first ran in a helper process, on copies"]] * 3
