"""What a key leaves open: the size of the work, its class, and which call is the first."""

import pytest
import torch
import triton

import tunewright
from standin.test_native_tuning import X, blocks, fill, record, tuned


def unkeyed(*sizes, **settings):
    configs = [triton.Config({"BLOCK": size}) for size in sizes]
    return tunewright.autotune(configs, **settings)(fill)


def fill_with(kernel, n):
    kernel[blocks](torch.zeros(n), n)
    return kernel.best_config.kwargs["BLOCK"]


def test_a_winner_serves_work_of_a_similar_size_only(counted):
    kernel = unkeyed(64, 512)
    tunings = []
    for n in (4096, 8192, 1024, 1 << 17, 1 << 16, 4096):
        fill_with(kernel, n)
        tunings.append(counted("tunings"))
    assert tunings == [1, 1, 1, 2, 2, 2]


def test_frozen_mode_takes_the_nearest_size(driver, counted):
    driver.set("refused_grid", 2)
    with pytest.warns(tunewright.TuningWarning):
        assert fill_with(unkeyed(64, 128, 512), 1024) == 128
    assert fill_with(unkeyed(64, 128, 512), 1 << 18) == 512
    with tunewright.mode("frozen"):
        assert [fill_with(unkeyed(64, 128, 512), n) for n in (16, 1 << 23)] == [128, 512]
    assert counted("frozen_misses") == 0


def test_a_call_with_no_work_stores_nothing(store, counted):
    kernel = unkeyed(64, 512)
    fill_with(kernel, 0)
    assert (counted("tunings"), list(store.rglob("*.json"))) == (0, [])
    assert fill_with(kernel, 4096) == 512


def test_a_new_class_is_checked_once_for_all_processes(driver, store):
    def launches(kernel, n):
        driver.take()
        fill_with(kernel, n)
        return len(driver.take())

    kernel = unkeyed(64, 512)
    fill_with(kernel, 4096)
    assert launches(kernel, 4608) == 1
    assert launches(kernel, 4112) > 1
    assert [launches(each, 4128) for each in (kernel, unkeyed(64, 512))] == [1, 1]
    assert all(record(store)["finding"]["verdicts"].values())


def test_a_first_config_that_cannot_be_launched_is_not_the_baseline(store):
    tuned(16, 64, 512)[lambda meta: (*blocks(meta), (1 << 21) // meta["BLOCK"])](X, 4096)
    finding = record(store)["finding"]
    assert [finding[role]["config"]["BLOCK"] for role in ("baseline", "winner")] == [64, 512]


def test_reset_to_zero_zeroes_on_the_first_call_of_every_process(counted):
    sums = []
    for _ in range(2):
        kernel = tuned(64, 512, reset_to_zero=["x"])
        for _ in range(2):
            x = torch.ones(4096)
            kernel[blocks](x, 4096)
            sums.append(int(x.sum()))
    assert (sums, counted("tunings")) == ([0, 4096] * 2, 1)
