"""Tuning through the driver. The stand-in's clock charges for each block of the grid."""

import ctypes
import json
import linecache
import logging

import pytest
import torch
import triton
import triton.language as tl
from triton.compiler.errors import CompilationError

import tunewright

X = torch.zeros(4096)


@triton.jit
def limit(BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 2048, "too wide")


@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    limit(BLOCK)
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, offsets < n)


@triton.jit
def row_sums(x, out, n, ROWS: tl.constexpr):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    values = tl.load(x + rows[:, None] * n + tl.arange(0, 1024)[None, :])
    tl.store(out + rows, tl.sum(values, 1))


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def tuned(*sizes, **settings):
    configs = [triton.Config({"BLOCK": size}) for size in sizes]
    return tunewright.autotune(configs, key=["n"], **settings)(fill)


def record(store):
    (path,) = store.rglob("*.json")
    return json.loads(path.read_text())


def was_timed_warm(store):
    return any("a warm one" in note for note in record(store)["finding"]["notes"])


def test_the_fastest_config_wins_and_is_stored_under_the_full_key(driver, store, counted):
    kernel = tuned(64, 512, 128)
    kernel[blocks](X, 4096)
    assert driver.take()[-1]["grid"] == "8,1,1"
    assert kernel.cache == {(4096, "torch.float32"): kernel.configs[1]}
    assert kernel.configs_timings[kernel.configs[2]] == [32 / 1024] * 3
    assert (counted("tunings"), counted("trials"), kernel.nargs) == (1, 3, None)
    key = record(store)["key"]
    assert key["device"].keys() == {"kind", "model", "uuid", "pci_bus_id"}
    assert {"driver", "triton", "torch", "compiler", "runtime"} <= key["versions"].keys()
    assert (key["input"], key["numerics"]) == ({"n": "4096", "x.dtype": "float32"}, "close")


def test_times_are_exact_however_long_the_stand_in_device_has_run():
    kernel = tuned(64, 128)
    for _ in range(64):
        kernel.fn[(1 << 30,)](X, 4096, BLOCK=64)
    kernel[(9,)](X, 4096)
    assert list(kernel.configs_timings.values()) == [[9 / 1024] * 3] * 2


def test_a_samples_place_in_its_round_does_not_show_in_its_time():
    kernel = tuned(64, 128, 256, 512)
    kernel[(8,)](X, 4096)
    assert list(kernel.configs_timings.values()) == [[8 / 1024] * 3] * 4


@pytest.mark.parametrize(
    ("values", "grids", "winner", "is_timed_warm"),
    [
        pytest.param(512, (16, 17), 17, True, id="much gained warm for little lost cold"),
        pytest.param(512, (16, 19), 16, True, id="too much lost cold"),
        pytest.param(4096, (16, 17), 16, False, id="more than the cache holds"),
        pytest.param(512, (1600, 1700), 1600, False, id="a long kernel"),
    ],
)
def test_a_warm_launch_counts_for_a_quarter_where_the_cache_can_matter(
    driver, store, values, grids, winner, is_timed_warm
):
    driver.set("grid_twice_as_fast_warm", grids[1])
    kernel = tuned(64, 128)
    kernel[lambda meta: (grids[meta["BLOCK"] == 128],)](torch.zeros(values), values)
    assert driver.take()[-1]["grid"] == f"{winner},1,1"
    share = 3 / 4 + 1 / 8 if is_timed_warm else 1
    assert kernel.configs_timings[kernel.configs[1]] == [share * grids[1] / 1024] * 3
    assert was_timed_warm(store) == is_timed_warm


@pytest.mark.parametrize(
    ("is_in_place", "is_timed_warm"),
    [pytest.param(False, True, id="read"), pytest.param(True, False, id="restored whole")],
)
def test_what_must_fit_in_the_cache_is_what_a_sample_touches(
    copies, store, is_in_place, is_timed_warm
):
    view = torch.zeros(1 << 16)[:256]
    kernel = tunewright.autotune(space={"ROWS": [1, 2]}, key=["n"])(row_sums)
    kernel[(1,)](view, view if is_in_place else torch.zeros(2), 16)
    assert was_timed_warm(store) == is_timed_warm


def test_a_tensor_that_is_passed_twice_takes_its_room_in_the_cache_once(store):
    @triton.jit
    def add(x, y, out, BLOCK: tl.constexpr):
        at = tl.arange(0, BLOCK)
        tl.store(out + at, tl.load(x + at) + tl.load(y + at))

    x = torch.zeros(512)
    tunewright.autotune(space={"BLOCK": [32, 64]})(add)[(1,)](x, x, torch.zeros(64))
    assert was_timed_warm(store)


def test_a_stored_winner_is_launched_once_with_nothing_measured(driver, counted):
    tuned(64, 512)[blocks](X, 4096)
    driver.take()
    tuned(64, 512)[blocks](X, 4096)
    assert [launch["grid"] for launch in driver.take()] == ["8,1,1"]
    assert (counted("trials"), counted("disk_hits")) == (2, 1)


def test_a_miss_states_its_reason(caplog, monkeypatch):
    caplog.set_level(logging.INFO, "tunewright")
    tuned(64, 512)[blocks](X, 4096)
    tuned(64, 128)[blocks](X, 4096)
    assert "no stored winner applies: the candidates changed" in caplog.text
    tuned(64, 128, numerics="unchecked")[blocks](X, 4096)
    assert "numerics is unchecked, and was close" in caplog.text
    monkeypatch.setattr(triton, "__version__", "3.6.99")
    tuned(64, 128)[blocks](X, 4096)
    assert "triton is 3.6.99, and was" in caplog.text


def test_the_key_can_be_widened_to_the_model(store, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_DEVICE_KEY", "model")
    tuned(64, 512)[blocks](X, 4096)
    assert record(store)["key"]["device"] == {"kind": "gpu", "model": "Stand-in"}


def test_configs_that_do_not_build_are_data_and_never_the_baseline(store):
    configs = [
        triton.Config({"BLOCK": 2048}),
        triton.Config({"BLOCK": 64}),
        triton.Config({"BLOCK": 1000}),
        triton.Config({"BLOCK": 4096}, num_warps=64),
    ]
    kernel = tunewright.autotune(configs, key=["n"])(fill)
    kernel[blocks](X, 4096)
    assert kernel.best_config is configs[1]
    failures = [trial.get("failure", {}) for trial in record(store)["finding"]["trials"]]
    kinds = [failure.get("kind") for failure in failures]
    assert kinds == ["build_error", None, "build_error", "out_of_resources"]
    assert "too wide" in failures[0]["reason"]
    with tunewright.mode("off"):
        kernel[blocks](X, 4096)
    assert kernel.best_config is configs[1]


def test_when_nothing_builds_the_first_configs_error_is_raised(store):
    with pytest.raises(CompilationError, match="power of 2"):
        tuned(1000, 2048)[blocks](X, 4096)
    assert not list(store.rglob("*.json"))


@pytest.mark.filterwarnings("ignore:warmup, rep, and use_cuda_graph")
@pytest.mark.parametrize(
    ("given", "benchmarker", "passed"),
    [
        ({"warmup": 3, "rep": 7, "cache_results": False}, "do_bench", {"warmup": 3, "rep": 7}),
        ({"use_cuda_graph": True, "rep": 7}, "do_bench_cudagraph", {"rep": 7}),
    ],
)
def test_tritons_older_arguments_reach_its_benchmarker(
    monkeypatch, store, given, benchmarker, passed
):
    calls = []

    def slower_each_time(call, quantiles, **options):
        calls.append(options)
        return [float(len(calls))] * len(quantiles)

    monkeypatch.setattr(triton.testing, benchmarker, slower_each_time)
    tuned(64, 512, **given)[blocks](X, 4096)
    assert (calls, record(store)["finding"]["winner"]["config"]["BLOCK"]) == ([passed] * 2, 64)


def test_a_kernel_from_a_notebooks_cell_is_tuned(monkeypatch, tmp_path):
    cell = "def ones(x, n, BLOCK: tl.constexpr):\n    tl.store(x + tl.arange(0, BLOCK), 1.0)\n"
    name, scope = "<ipython-input-1>", {"__name__": "__main__", "tl": tl}
    monkeypatch.setitem(linecache.cache, name, (len(cell), None, cell.splitlines(True), name))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "compiled"))
    exec(compile(cell, name, "exec"), scope)
    kernel = tunewright.autotune(space={"BLOCK": [64, 512]}, key=["n"])(triton.jit(scope["ones"]))
    kernel[blocks](X, 4096)
    assert kernel.best_config.kwargs == {"BLOCK": 512}


def test_each_device_has_its_own_entry_in_memory(driver):
    kernel = tuned(64, 512)
    for driver.device in (1, 0, 1):
        kernel[blocks](X, 4096)
    assert list(kernel.cache) == [(4096, "torch.float32"), (4096, "torch.float32", ("device", 0))]


def test_during_capture_exactly_one_launch_is_recorded_and_nothing_is_stored(
    driver, store, counted
):
    kernel = tuned(64, 512)
    driver.set("capturing", 1)
    with pytest.warns(tunewright.TuningWarning, match="graph capture"):
        kernel[blocks](X, 4096)
    assert [launch["grid"] for launch in driver.take()] == ["64,1,1"]
    assert (counted("capture_misses"), store.exists(), kernel.cache) == (1, False, {})

    driver.set("capturing", 0)
    kernel[blocks](X, 4096)
    assert tunewright.preload() == 1
    store.rename(store.with_name("gone"))
    driver.take()
    driver.set("capturing", 1)
    tuned(64, 512)[blocks](X, 4096)
    assert [launch["grid"] for launch in driver.take()] == ["8,1,1"]


def test_short_of_memory_the_baseline_runs_and_a_later_call_tunes(driver, store):
    kernel = tuned(64, 512)
    driver.set("free_memory", 100 << 20, ctypes.c_size_t)
    with pytest.warns(tunewright.TuningWarning, match="too little free memory"):
        kernel[blocks](X, 4096)
    kernel[blocks](X, 4096)
    assert [launch["grid"] for launch in driver.take()] == ["64,1,1"] * 2
    assert not list(store.rglob("*.json"))
    driver.set("free_memory", 1 << 30, ctypes.c_size_t)
    kernel[blocks](X, 4096)
    assert kernel.best_config.kwargs == {"BLOCK": 512}


def test_a_capture_after_a_lack_of_memory_is_still_a_miss(driver, counted):
    kernel = tuned(64, 256)
    driver.set("free_memory", 100 << 20, ctypes.c_size_t)
    with pytest.warns(tunewright.TuningWarning, match="too little free memory"):
        kernel[blocks](X, 4096)
    driver.set("capturing", 1)
    with pytest.warns(tunewright.TuningWarning, match="graph capture"):
        kernel[blocks](X, 4096)
    assert (counted("capture_misses"), len(driver.take())) == (1, 2)


def test_exact_refuses_another_order_of_summation_and_says_what_that_cost(store, copies):
    configs = [triton.Config({"ROWS": 1}, num_warps=4), triton.Config({"ROWS": 2}, num_warps=16)]
    kernel = tunewright.autotune(configs, key=["n"], numerics="exact")(row_sums)
    kernel[lambda meta: (4 // meta["ROWS"],)](X, torch.zeros(4), 1024)
    finding = record(store)["finding"]
    assert kernel.best_config is configs[0]
    assert finding["trials"][1]["failure"]["kind"] == "other_rounding"
    assert finding["forgone_percent"] == 50


def test_exact_takes_another_block_size_for_a_pointwise_kernel(counted, copies):
    kernel = tuned(64, 512, numerics="exact")
    for x in (X, X, X[1:], X[1:]):
        kernel[blocks](x, 2048)
        assert kernel.best_config.kwargs == {"BLOCK": 512}
    assert counted("native_launches") == 2


def test_exact_gives_the_baseline_a_class_of_call_that_the_winner_sums_differently(driver, copies):
    @triton.jit
    def short_sums(x, out, n, ROWS: tl.constexpr):
        rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
        tl.store(out + rows, tl.sum(tl.load(x + rows[:, None] * n + tl.arange(0, 128)), 1))

    def rows_for(kernel, x):
        kernel[lambda meta: (16 // meta["ROWS"],)](x, torch.zeros(16), 128)
        return 16 // int(driver.take()[-1]["grid"].split(",")[0])

    configs = [triton.Config({"ROWS": rows}, num_warps=rows) for rows in (1, 4)]
    for _ in ("tuned", "restarted"):
        kernel = tunewright.autotune(configs, key=["n"], numerics="exact")(short_sums)
        assert [rows_for(kernel, x) for x in (X, X, X[1:], X[1:], X)] == [4, 4, 1, 1, 4]


def test_exact_keeps_the_baseline_where_inputs_cannot_be_generated(store):
    kernel = tuned(64, 512, numerics="exact")
    kernel[blocks](X, 2048)
    assert kernel.best_config.kwargs == {"BLOCK": 64}
    assert "no generated values" in record(store)["finding"]["trials"][1]["failure"]["reason"]


def test_exact_refuses_other_run_time_arguments(store, copies):
    space = {"n": [2048, 4096], "BLOCK": [512]}
    tunewright.autotune(space=space, numerics="exact")(fill)[(8,)](X)
    assert "arguments (n=4096)" in record(store)["finding"]["trials"][1]["failure"]["reason"]
