"""`best_config` is that of the calling thread's last call."""

import copy
import gc
import os
import threading
import time
import weakref

import pytest
import triton
from triton.runtime.autotuner import Autotuner

import tunewright
from standin.test_native_tuning import fill
from standin.test_patch import block, configs, undone  # noqa: F401


class Passing(Autotuner):
    def run(self, *args, **kwargs):
        return super().run(*args, **kwargs)


class OnItsOwn(Autotuner):
    def run(self, x, n, **kwargs):
        self.best_config = self.cache[n, str(x.dtype)]


@pytest.fixture(params=["ours", "stock", "excluded", Passing, OnItsOwn])
def kernel(request):
    """Its block is an eighth of `n`."""
    if request.param == "ours":
        kernel = tunewright.autotune(configs(), key=["n"])(fill)
    else:
        tunewright.patch(exclude=["fill"] if request.param == "excluded" else [])
        kind = Autotuner if isinstance(request.param, str) else request.param
        kernel = kind(fill, fill.arg_names, configs(), ["n"], None, None)
    kernel.cache.update({(8 * c.kwargs["BLOCK"], "torch.float32"): c for c in kernel.configs})
    return kernel


def in_a_thread(work):
    """Returns once the system's thread has ended, which `join` does not wait for."""
    results = []
    thread = threading.Thread(target=lambda: results.append(work()))
    thread.start()
    thread.join()
    while os.path.exists(f"/proc/self/task/{thread.native_id}"):
        time.sleep(0.001)
    return results[0]


def best(kernel):
    return kernel.best_config.kwargs["BLOCK"]


def test_another_threads_call_does_not_change_it(kernel):
    for _ in range(3):
        assert block(kernel, 4096) == 512
        assert in_a_thread(lambda: block(kernel, 512)) == 64
        assert best(kernel) == 512


def test_a_thread_that_has_made_no_call_sees_the_latest(kernel):
    assert not hasattr(kernel, "best_config")
    in_a_thread(lambda: block(kernel, 512))
    assert best(kernel) == 64
    block(kernel, 1024)
    assert in_a_thread(lambda: best(kernel)) == 128


def test_it_can_be_assigned_and_ended_threads_leave_nothing_behind(kernel):
    def assign():
        kernel.best_config = config = triton.Config({"BLOCK": 1})
        assert kernel.best_config is config
        return weakref.ref(config)

    block(kernel, 4096)
    assigned = [in_a_thread(assign) for _ in range(20)]
    gc.collect()
    assert ([config() for config in assigned[:-1]], best(kernel)) == ([None] * 19, 512)


def test_a_copy_has_its_own(kernel):
    block(kernel, 4096)
    twin = copy.copy(kernel)
    assert (block(twin, 512), best(kernel)) == (64, 512)


def test_it_outlasts_the_patch_and_follows_the_calls_between_two(kernel):
    block(kernel, 4096)
    tunewright.unpatch()
    assert not hasattr(Autotuner, "best_config")
    assert (best(kernel), block(kernel, 512)) == (512, 64)
    tunewright.patch()
    assert best(kernel) == 64


@pytest.mark.parametrize("kernel", ["ours"], indirect=True)
def test_its_origin_follows_the_thread_too(kernel):
    def with_tuning_off():
        with tunewright.mode("off"):
            block(kernel)
            block(kernel)
        return kernel._origin()

    block(kernel)
    block(kernel)
    assert (in_a_thread(with_tuning_off), kernel._origin()) == ("fixed", "memory")
