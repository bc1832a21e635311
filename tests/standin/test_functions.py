"""Tuned functions that launch Triton kernels."""

import ctypes
import gc
import threading
import uuid
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from triton import knobs
from triton.runtime.jit import JITFunction

import tunewright
from standin.test_compiling import unbuildable
from standin.test_native_tuning import X, fill, record
from standin.test_sandbox import DEPTH_OF_BLOCK, room_for_a_helper  # noqa: F401
from tunewright._function import arrays


@triton.jit
def mark(x, BLOCK: tl.constexpr, NEW: tl.constexpr):
    tl.static_assert(BLOCK != 32)
    tl.store(x + tl.arange(0, BLOCK), 1.0)


@pytest.fixture
def on_the_gpu(monkeypatch, driver):
    """Has host tensors pass for the stand-in's."""

    def init(array, value, init=arrays.TorchArray.__init__):
        init(array, value)
        array.device = "cuda:0"

    monkeypatch.setattr(arrays.TorchArray, "__init__", init)
    monkeypatch.setattr(arrays.TorchArray, "stream", lambda _: driver.stream)


def filling(*sizes, depths=None):
    @tunewright.tunable(space={"block": sizes}, key=["x"])
    def filled(x, *, block):
        fill[(len(x) // block, 1, (depths or {}).get(block, 1))](x, len(x), BLOCK=block)
        return x

    return filled


def test_each_of_a_candidates_kernels_is_compiled_by_a_worker(store, monkeypatch):
    new, compiled_here, threads = uuid.uuid4().hex, [], set()

    def listen(src, cache_hit, **_):
        compiled_here.extend([] if cache_hit else [src.constants[(1,)]])

    @tunewright.tunable(space={"block": [16, 32, 64, 128]})
    def twice(x, *, block):
        threads.add(threading.get_ident())
        try:
            mark[(1,)](x, block, new)
        except BaseException as error:
            raise RuntimeError("the first kernel failed") from error
        mark[(1,)](x, block, new * 2)

    monkeypatch.setattr(knobs.compilation, "listener", listen)
    twice(X)
    kinds = [trial.get("failure", {}).get("kind") for trial in record(store)["finding"]["trials"]]
    assert (kinds, compiled_here) == ([None, "build_error", None, None], [16, 16])
    assert threads == {threading.get_ident()}
    assert "__getitem__" not in vars(JITFunction)


def test_a_kernel_that_the_compiler_rejects_prints_nothing(store, capfd, monkeypatch):
    @tunewright.tunable(space={"block": [64, 128]})
    def function(x, *, block):
        unbuildable[(1,)](x, len(x), block)
        return x

    monkeypatch.setenv("TUNEWRIGHT_PROGRESS", "0")
    function(X)
    assert capfd.readouterr() == ("", "")
    assert "nonsense" in record(store)["finding"]["trials"][1]["failure"]["log"]


def test_a_kernel_that_faults_or_hangs_never_runs_here(driver, store):
    with pytest.warns(tunewright.TuningWarning, match="2 of 4 configs were rejected"):
        filling(64, 128, 256, 512, depths=DEPTH_OF_BLOCK)(torch.zeros(4096))
    kinds = [trial.get("failure", {}).get("kind") for trial in record(store)["finding"]["trials"]]
    assert kinds == [None, "crash", "timeout", None]
    assert {launch["grid"] for launch in driver.take()} == {"64,1,1", "8,1,1"}


def test_gpu_work_is_timed_on_the_device_and_on_copies(on_the_gpu, driver, store):
    filled, x = filling(64, 512, 128), torch.zeros(4096)
    assert filled(x) is x
    assert filled.best_config == {"block": 512}
    assert record(store)["finding"]["best_metric"] == pytest.approx(8 / 1024)
    assert record(store)["key"]["device"]["model"] == "Stand-in"
    address = x.data_ptr().to_bytes(8, "little").hex()
    given = [launch["parameters"].startswith(address) for launch in driver.take()]
    assert (sum(given), given[-1]) == (1, True)


def test_the_copies_are_freed_when_the_tuning_ends(on_the_gpu):
    def allocations():
        return Path("/proc/self/maps").read_text().count("memfd:device")

    gc.collect()
    gc.disable()
    try:
        before = allocations()
        filling(64, 512, 2048)(torch.zeros(4096))
        assert allocations() == before
    finally:
        gc.enable()


def test_a_capture_gets_a_known_winner_or_the_baseline(on_the_gpu, driver, counted):
    filled = filling(64, 512)
    filled(torch.zeros(4096))
    driver.set("capturing", 1)
    driver.take()
    filled(torch.zeros(4096))
    with pytest.warns(tunewright.TuningWarning, match="graph capture"):
        filled(torch.zeros(2048))
    assert [launch["grid"] for launch in driver.take()] == ["8,1,1", "32,1,1"]
    driver.set("capturing", 0)
    filled(torch.zeros(2048))
    assert (filled.best_config, counted("capture_misses")) == ({"block": 512}, 1)


def test_without_memory_for_copies_the_baseline_runs(on_the_gpu, driver):
    driver.set("free_memory", 1 << 10, ctypes.c_size_t)
    filled = filling(64, 512)
    with pytest.warns(tunewright.TuningWarning, match="memory"):
        filled(torch.zeros(4096))
    assert len(driver.take()) == 1


def test_a_tuned_kernel_inside_it_is_tuned_first(counted):
    kernel = tunewright.autotune(space={"BLOCK": [64, 512]}, key=["n"])(fill)

    @tunewright.tunable(space={"parts": [1, 2]})
    def in_parts(x, *, parts):
        for part in x.chunk(parts):
            kernel[lambda meta: (len(x) // parts // meta["BLOCK"],)](part, len(part))
        return 0

    with tunewright.patch():
        in_parts(torch.zeros(4096))
    assert (kernel.best_config.kwargs, counted("tunings")) == ({"BLOCK": 512}, 3)


def test_it_is_tuned_in_the_background_on_copies(on_the_gpu, driver, in_background, counted):
    new, x = uuid.uuid4().hex, torch.zeros(4096)

    @tunewright.tunable(space={"block": [64, 512, 128]})
    def marked(x, *, block):
        mark[(len(x) // block,)](x, block, new)
        return x

    def call():
        marked(x)
        launches = driver.take()
        given = [launch["parameters"].startswith(address) for launch in launches]
        assert (sum(given), given[-1]) == (1, True)

    address = x.data_ptr().to_bytes(8, "little").hex()
    call()
    assert counted("trials") == 0
    in_background(lambda: marked.best_config == {"block": 512}, call)
    assert counted("tunings") == 1
