"""`background` mode. The stand-in's clock charges for each block of the grid."""

import ctypes
import functools
import gc
import os
import threading
import time
import weakref

import pytest
import torch
import triton
import triton.language as tl

import tunewright
from standin.test_compiling import acting
from standin.test_native_tuning import X, blocks, record, tuned
from standin.test_sandbox import DEPTH_OF_BLOCK, room_for_a_helper  # noqa: F401
from tunewright import _native


def block(kernel):
    return kernel.best_config.kwargs["BLOCK"]


def slow_to_tune(**settings):
    """Its search takes many slices."""
    kernel = tuned(64, 128, 256, 512, 1024, **settings)
    for config in kernel.configs:
        config.pre_hook = lambda _: time.sleep(0.004)
    return kernel


def for_a_while(call, seconds=0.4):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        call()
        time.sleep(0.001)


def test_a_new_key_runs_its_baseline_and_the_winner_takes_over(in_background, store, counted):
    kernel = tuned(64, 512, 128)
    kernel[blocks](X, 4096)
    assert (block(kernel), counted("trials"), kernel.cache) == (64, 0, {})
    assert "still being tuned in the background" in tunewright.summary()
    in_background(lambda: block(kernel) == 512, lambda: kernel[blocks](X, 4096))
    assert (counted("tunings"), counted("trials")) == (1, 3)
    assert kernel.cache == {(4096, "torch.float32"): kernel.configs[1]}
    assert kernel.configs_timings[kernel.configs[2]] == [32 / 1024] * 3
    assert "every candidate first ran in a helper" in record(store)["finding"]["notes"][0]
    assert tunewright.summary().endswith("  tuned")

    restarted = tuned(64, 512, 128)
    restarted[blocks](X, 4096)
    assert (block(restarted), counted("disk_hits"), counted("trials")) == (512, 1, 3)


def test_each_call_launches_once_on_the_callers_memory_and_that_is_not_kept(in_background, driver):
    kernel, calls = tuned(64, 512), []

    def call():
        x = torch.zeros(4096)
        kernel[blocks](x, 4096)
        address = x.data_ptr().to_bytes(8, "little").hex()
        assert sum(launch["parameters"].startswith(address) for launch in driver.take()) == 1
        calls.append(weakref.ref(x))
        assert not any(earlier() is not None for earlier in calls[:-1])

    gc.disable()
    try:
        in_background(lambda: kernel.cache, call)
    finally:
        gc.enable()


def test_a_key_that_is_not_called_again_is_not_measured(in_background, counted, driver):
    once, often = tuned(64, 128), tuned(64, 512)
    once[blocks](X, 2048)
    in_background(lambda: often.cache, lambda: often[blocks](X, 4096))
    for_a_while(lambda: often[blocks](X, 4096))
    assert (counted("trials"), once.cache) == (2, {})


@pytest.mark.parametrize("obstacle", ["capturing", "is_busy_elsewhere", "another thread's capture"])
def test_nothing_runs_during_a_capture_or_beside_other_work(in_background, driver, obstacle):
    kernel = slow_to_tune()

    def call():
        kernel[(8,)](X, 4096)
        return len(driver.take())

    def obstruct(is_on):
        if obstacle in ("capturing", "is_busy_elsewhere"):
            driver.set(obstacle, is_on)
        else:
            (_native.begin_capture if is_on else _native.end_capture)()

    in_background(lambda: call() > 1, lambda: None)
    obstruct(True)
    try:
        launches = []
        for_a_while(lambda: launches.append(call()))
    finally:
        obstruct(False)
    assert (set(launches), kernel.cache) == ({1}, {})
    in_background(lambda: kernel.cache, call)


def test_the_key_with_the_most_device_time_goes_first(in_background):
    kernel = tuned(64, 512)

    def step():
        for n in (512, 4096, 1024, 1024, 1024, 1024, 1024):
            kernel[blocks](X, n)

    in_background(lambda: len(kernel.cache) == 3, step)
    assert [key[0] for key in kernel.cache] == [1024, 4096, 512]


def test_slices_keep_to_their_share_of_the_calls(in_background, monkeypatch, driver):
    monkeypatch.setenv("TUNEWRIGHT_BACKGROUND_SHARE", "0.01")
    kernel, launches = tuned(64, 128, 256, 512, 1024), []

    def call():
        kernel[blocks](X, 4096)
        launches.append(len(driver.take()))

    # A slice is followed by a pause of 99 times its length, and lasts for a millisecond at least.
    in_background(lambda: sum(count > 1 for count in launches) == 1, call)
    for_a_while(call, 0.05)
    assert sum(count > 1 for count in launches) == 1
    monkeypatch.setenv("TUNEWRIGHT_BACKGROUND_SHARE", "1")
    in_background(lambda: kernel.cache, call)


@pytest.mark.parametrize("share", ["5", "0", "nan", "half"])
def test_a_bad_share_is_named(in_background, monkeypatch, share):
    monkeypatch.setenv("TUNEWRIGHT_BACKGROUND_SHARE", share)
    with pytest.raises(ValueError, match=f"TUNEWRIGHT_BACKGROUND_SHARE is `{share}`; use"):
        tuned(64, 512)[blocks](X, 4096)


def test_a_fault_costs_one_candidate(in_background):
    kernel = tuned(64, 128, 512)

    def grid(meta):
        return 4096 // meta["BLOCK"], 1, DEPTH_OF_BLOCK.get(meta["BLOCK"], 1)

    with pytest.warns(tunewright.TuningWarning, match="1 of 3 configs"):
        in_background(lambda: kernel.cache, lambda: kernel[grid](X, 4096))
    assert block(kernel) == 512


def test_a_winner_serves_a_new_class_of_call_only_once_it_has_passed_there(in_background, counted):
    kernel = tuned(64, 512, buckets={"n": "pow2"})
    in_background(lambda: kernel.cache, lambda: kernel[blocks](X, 4096))
    kernel[blocks](X, 4000)
    assert block(kernel) == 64
    in_background(lambda: block(kernel) == 512, lambda: kernel[blocks](X, 4000))
    assert counted("tunings") == 1


def test_nothing_but_the_baseline_is_compiled_in_this_process(in_background, tmp_path):
    kernel = tunewright.autotune(space={"BLOCK": [64, 512]}, key=[])(acting)
    for n in (4096, 4001):
        call = functools.partial(kernel[blocks], X, n, (str(tmp_path),))
        call()
        in_background(lambda: block(kernel) == 512, call)
    rows = [line.split()[:2] for line in (tmp_path / "compiles").read_text().splitlines()]
    assert [size for size, process in rows if int(process) == os.getpid()] == ["64", "64"]


def test_calls_that_never_repeat_a_shape_share_their_buckets_search(in_background, counted):
    # There are more sizes than calls, however long the compiles take.
    kernel, sizes = tuned(64, 512, buckets={"n": "pow2"}), iter(range(2**18 + 1, 2**19, 2))
    x = torch.zeros(2**19)
    in_background(lambda: kernel.cache, lambda: kernel[blocks](x, next(sizes)))
    assert (block(kernel), counted("tunings")) == (512, 1)


def test_tune_mode_does_not_take_the_baseline_for_an_answer(in_background):
    kernel = tuned(64, 512)
    kernel[blocks](X, 4096)
    with tunewright.mode("tune"):
        kernel[blocks](X, 4096)
    assert block(kernel) == 512
    kernel[blocks](X, 4096)
    assert block(kernel) == 512


def test_tune_mode_takes_over_a_search_that_is_under_way(in_background, counted):
    kernel = slow_to_tune()
    in_background(lambda: counted("trials") > 1, lambda: kernel[blocks](X, 4096))
    with tunewright.mode("tune"):
        kernel[blocks](X, 4096)
    assert (block(kernel), counted("tunings"), counted("trials")) == (1024, 1, 5)
    assert "still being" not in tunewright.summary()


def test_a_search_starts_only_while_no_other_thread_tunes_its_kernel(in_background, counted):
    kernel, (is_held, is_done) = tuned(64, 512), (threading.Event(), threading.Event())
    kernel[blocks](X, 4096)

    def hold():
        with kernel._state.lock:
            is_held.set()
            is_done.wait()

    threading.Thread(target=hold, daemon=True).start()
    is_held.wait()
    for_a_while(lambda: kernel[blocks](X, 4096), 0.2)
    assert counted("trials") == 0
    is_done.set()
    in_background(lambda: kernel.cache, lambda: kernel[blocks](X, 4096))


def test_a_hook_may_capture_a_graph_of_its_own(in_background):
    kernel = tuned(64, 512)
    kernel.configs[1].pre_hook = lambda _: (_native.begin_capture(), _native.end_capture())
    in_background(lambda: kernel.cache, lambda: kernel[blocks](X, 4096))
    assert block(kernel) == 512


def test_a_key_that_never_finds_the_device_idle_lets_others_go_first(in_background, driver):
    kernel = tuned(64, 512)

    def step():
        driver.set("is_busy_elsewhere", 1)
        kernel[blocks](X, 4096)
        driver.set("is_busy_elsewhere", 0)
        time.sleep(0.02)
        kernel[blocks](X, 512)

    in_background(lambda: kernel.cache, step)
    assert [key[0] for key in kernel.cache] == [512]


def test_a_keys_time_leaves_out_its_waits_for_a_slice(in_background, counted):
    with tunewright.mode("tune"):
        tuned(64, 128, 256, 512, 1024)[blocks](X, 2048)
    kernel = slow_to_tune(time=2.5)
    in_background(lambda: counted("trials") > 5, lambda: kernel[blocks](X, 4096))
    time.sleep(2.5)
    in_background(lambda: kernel.cache, lambda: kernel[blocks](X, 4096))
    assert counted("trials") == 10


def test_with_little_free_memory_it_waits(in_background, driver, counted):
    driver.set("free_memory", 64 << 10, ctypes.c_size_t)
    kernel = tuned(64, 512)
    in_background(lambda: "too little" in tunewright.summary(), lambda: kernel[blocks](X, 4096))
    assert (block(kernel), counted("trials")) == (64, 0)


@triton.jit
def through_a_table(table, BLOCK: tl.constexpr):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)) + tl.arange(0, BLOCK), 1.0)


def test_a_kernel_that_follows_pointers_keeps_its_baseline(in_background, driver):
    kernel = tunewright.autotune(space={"BLOCK": [64, 128]}, key=[])(through_a_table)
    table = torch.tensor([X.data_ptr()])

    def call():
        kernel[(1,)](table)
        assert len(driver.take()) == 1

    with pytest.warns(tunewright.TuningWarning, match="no memory but its arguments"):
        in_background(lambda: "failed" in tunewright.summary(), call)
    for_a_while(call, 0.1)
    assert block(kernel) == 64


def test_threads_share_a_search(in_background, counted):
    kernel, context = tuned(64, 512, 128), ctypes.c_void_p()
    driver = ctypes.CDLL("libcuda.so.1")
    driver.cuCtxGetCurrent(ctypes.byref(context))

    def work():
        driver.cuCtxSetCurrent(context)
        with tunewright.mode("background"):
            in_background(lambda: kernel.cache, lambda: kernel[blocks](X, 4096))

    threads = [threading.Thread(target=work) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    # Their lines in the log of launches are mixed up.
    driver.take_launches()
    assert (list(kernel.cache.values()), counted("tunings")) == ([kernel.configs[1]], 1)


def test_exploring_follows_the_listed_search(in_background):
    kernel = tuned(64, 128, explore=True, trials=6)
    call = lambda: kernel[blocks](X, 4096)  # noqa: E731
    in_background(lambda: "exploring gained" in tunewright.summary(), call)
    assert block(kernel) > 128


PROGRAM = """
    import os, sys
    from standin.recorder import Recorder

    Recorder()
    import tunewright
    from standin.test_background import X, blocks, slow_to_tune

    kernel = slow_to_tune()
    while not kernel.cache and tunewright.stats()["trials"] < int(sys.argv[1]):
        kernel[blocks](X, 4096)
    if not os.fork():
        # As a data loader's worker might, it leaves through the exit handlers.
        sys.exit()
    os.wait()
    print(tunewright.stats()["trials"], kernel.best_config.kwargs["BLOCK"])
"""


def test_an_exit_ends_a_search_and_the_next_run_goes_on_from_its_trials(script, store):
    def run(trials):
        variables = {"TUNEWRIGHT_MODE": "background", "TUNEWRIGHT_BACKGROUND_SHARE": "0.5"}
        with script(PROGRAM)(str(trials), **variables) as process:
            output = process.communicate(timeout=120)[0]
        assert process.returncode == 0
        return [int(word) for word in output.split()]

    first, served = run(3)
    assert (served, list(store.rglob("*.json"))) == (64, [])
    second, served = run(99)
    assert (served, len(record(store)["finding"]["trials"])) == (1024, 5)
    assert second <= 5 - first + 1
