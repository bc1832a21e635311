"""A stored winner that compiles and loads, and that the driver then does not launch."""

import pytest

import tunewright
from standin.test_native_tuning import X, blocks, record, tuned
from tunewright import TuningWarning


def stored_block(store):
    return record(store)["finding"]["winner"]["config"]["BLOCK"]


@pytest.mark.parametrize("settings", [{}, {"buckets": {"n": "pow2"}}, {"numerics": "exact"}])
def test_it_is_replaced(driver, store, counted, copies, settings):
    tuned(64, 128, 512, **settings)[blocks](X, 4096)
    driver.set("refused_grid", 8)
    kernel = tuned(64, 128, 512, **settings)
    with pytest.warns(TuningWarning) as caught:
        kernel[blocks](X, 4096)
    assert "does not launch" in str(caught[0].message)
    assert (driver.take()[-1]["grid"], stored_block(store)) == ("32,1,1", 128)
    assert kernel.best_config.kwargs == {"BLOCK": 128}
    tuned(64, 128, 512, **settings)[blocks](X, 4096)
    assert (len(driver.take()), counted("tunings")) == (1, 2)


def test_frozen_mode_runs_the_baseline_and_a_later_call_replaces_it(driver, store):
    tuned(64, 128, 512)[blocks](X, 4096)
    driver.take()
    driver.set("refused_grid", 8)
    kernel = tuned(64, 128, 512)
    with tunewright.mode("frozen"):
        with pytest.warns(TuningWarning, match="does not launch"):
            kernel[blocks](X, 4096)
        kernel[blocks](X, 4096)
    assert [launch["grid"] for launch in driver.take()] == ["64,1,1"] * 2
    assert stored_block(store) == 512
    with pytest.warns(TuningWarning, match="1 of 3 configs were rejected"):
        kernel[blocks](X, 4096)
    assert stored_block(store) == 128


@pytest.mark.filterwarnings("ignore::tunewright.TuningWarning")
@pytest.mark.parametrize("mode", ["tune", "frozen"])
def test_a_call_that_is_refused_for_every_config_costs_no_winner(driver, counted, mode):
    tuned(64, 512)[blocks](X, 4096)
    driver.set("refused_grid", 7)
    kernel = tuned(64, 512)
    with tunewright.mode(mode):
        for _ in range(3):
            with pytest.raises(RuntimeError, match="Triton Error"):
                kernel[(7,)](X, 4096)
        kernel[blocks](X, 4096)
    assert (kernel.best_config.kwargs, counted("tunings")) == ({"BLOCK": 512}, 1)


def test_an_error_in_the_grid_costs_no_winner(counted):
    tuned(64, 512)[blocks](X, 4096)
    with pytest.raises(ZeroDivisionError):
        tuned(64, 512)[lambda _: 1 / 0](X, 4096)
    assert (counted("tunings"), counted("disk_hits")) == (1, 1)
