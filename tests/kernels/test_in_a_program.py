"""Modes, threads, restarts, and faults in the tuner itself."""

import json
import os
import threading

import pytest
import torch
import triton

import tunewright
from kernels.common import add_one, blocks, later_is_faster, tuned
from tunewright import TuningWarning
from tunewright._triton import session

PROGRAM = """
    import json, os, sys, torch, triton, triton.language as tl, tunewright
    from kernels.common import blocks, later_is_faster

    @triton.jit
    def helper(x):
        return x + {}

    def hook(args):
        if args["BLOCK"] == int(os.environ.get("FATAL_BLOCK", 0)):
            os._exit(9)

    configs = [triton.Config({{"BLOCK": size}}, pre_hook=hook) for size in (16, 32, 64)]

    @tunewright.autotune(configs, key=["n"], do_bench=later_is_faster())
    @triton.jit
    def kernel(x, n, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + offsets, helper(tl.load(x + offsets)))

    kernel[blocks](torch.zeros(64, device=sys.argv[1]), 64)
    print(json.dumps({{**tunewright.stats(), **kernel.best_config.kwargs}}))
"""


def result(process):
    return json.loads(process.communicate()[0])


def test_a_second_process_measures_nothing_until_a_helper_is_edited(script, device):
    start = script(PROGRAM.format(1))
    assert result(start(device))["trials"] == 3
    second = result(start(device))
    assert (second["trials"], second["disk_hits"], second["BLOCK"]) == (0, 1, 64)
    assert result(script(PROGRAM.format(2))(device))["trials"] == 3


def test_a_restart_skips_the_config_that_ended_the_process(script, device):
    start = script(PROGRAM.format(1))
    first = start(device, FATAL_BLOCK="64", TUNEWRIGHT_BACKEND="torch")
    assert (first.communicate()[0], first.returncode) == ("", 9)
    second = result(start(device, FATAL_BLOCK="64", TUNEWRIGHT_BACKEND="torch"))
    assert (second["BLOCK"], second["trials"]) == (32, 0)


def test_modes(block_of, store, counted):
    kernel = tuned(add_one)
    for name in ("frozen", "off"):
        with tunewright.mode(name):
            assert block_of(kernel) == 32
    assert (counted("trials"), store.exists()) == (0, False)
    assert block_of(kernel) == 64
    with tunewright.mode("off"):
        assert block_of(kernel) == 32
        with tunewright.mode("frozen"):
            assert block_of(kernel) == block_of(tuned(add_one)) == 64
        assert block_of(kernel) == 32


def test_the_mode_of_the_environment(block_of, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_MODE", "off")
    assert block_of(tuned(add_one)) == 32
    monkeypatch.setenv("TUNEWRIGHT_MODE", "fast")
    with pytest.raises(ValueError, match="TUNEWRIGHT_MODE is `fast`; use tune, background, "):
        block_of(tuned(add_one))


def test_a_kernel_that_is_not_live_is_tuned_only_on_request(block_of, counted):
    kernel = tuned(add_one, live=False)
    assert (block_of(kernel), block_of(kernel), counted("trials")) == (32, 32, 0)
    with tunewright.mode("tune"):
        assert block_of(kernel) == 64
    assert block_of(tuned(add_one, live=False)) == 64


@pytest.mark.gpu
def test_sixteen_threads_on_a_cold_kernel_cause_one_tuning(block_of, counted):
    kernel, gate, used = tuned(add_one), threading.Barrier(16), []

    def work():
        gate.wait()
        used.append(block_of(kernel))

    threads = [threading.Thread(target=work) for _ in range(16)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (used, counted("tunings")) == ([64] * 16, 1)


@pytest.mark.parametrize("value", [float("nan"), [1], object(), (1, [2])])
def test_a_value_that_cannot_be_keyed_runs_the_baseline_with_one_warning(device, store, value):
    class Wrapper(triton.runtime.autotuner.Heuristics):
        def run(self, x, out, n, odd, **kwargs):
            return self.fn.run(x, out, n, **kwargs)

    kernel = tuned(Wrapper(add_one, ["x", "out", "n", "odd", "BLOCK"], {}), key=["odd"])
    x = torch.zeros(64, device=device)
    with pytest.warns(TuningWarning, match="`odd` cannot be part of a key"):
        kernel[(2,)](x, x, 64, value)
    kernel[(2,)](x, x, 64, value)
    assert (x.tolist(), kernel.best_config.kwargs, any(store.rglob("*.json"))) == (
        [2] * 64,
        {"BLOCK": 32},
        False,
    )


def test_a_tensor_in_the_key_counts_by_its_shape(device, counted):
    kernel = tuned(add_one, key=["x"])
    for n in (64, 64, 128):
        kernel[blocks](torch.zeros(n, device=device), torch.zeros(n, device=device), n)
    assert counted("tunings") == 2


@pytest.mark.parametrize("step", ["tensors", "move", "inspect"])
def test_a_fault_in_the_tuner_runs_the_baseline_with_one_warning(
    block_of, monkeypatch, store, step
):
    monkeypatch.setattr(session.TuningSession, step, lambda *_: 1 / 0)
    kernel = tuned(add_one)
    with pytest.warns(TuningWarning, match="ZeroDivisionError"):
        assert block_of(kernel) == 32
    assert [block_of(kernel), block_of(kernel)] == [32, 32]
    assert not list(store.rglob("*.json"))


def test_a_store_that_cannot_be_used_warns_once_and_the_winner_lives_in_memory(
    block_of, store, counted
):
    store.mkdir()
    os.chmod(store, 0o777)
    kernel = tuned(add_one)
    with pytest.warns(TuningWarning, match="other users can write"):
        assert block_of(kernel) == 64
    assert (block_of(kernel), block_of(kernel, 129), counted("tunings")) == (64, 64, 2)


def test_ctrl_c_ends_the_call_and_the_next_one_resumes(block_of, counted):
    clock, calls = later_is_faster(), []

    def do_bench(call, quantiles):
        calls.append(call)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return clock(call, quantiles)

    kernel = tuned(add_one, {"BLOCK": [16, 32, 64]}, do_bench=do_bench)
    with pytest.raises(KeyboardInterrupt):
        block_of(kernel)
    assert (block_of(kernel), counted("trials")) == (64, 3)


def test_exiting_while_another_thread_tunes_does_not_abort(script, device, store):
    start = script(f"""
        import threading, time, torch
        from kernels.common import add_one, blocks, tuned

        is_tuning = threading.Event()

        def do_bench(call, quantiles):
            is_tuning.set()
            time.sleep(0.05)
            return [1.0] * len(quantiles)

        kernel = tuned(add_one, {{"BLOCK": [32], "num_stages": range(1, 200)}}, do_bench=do_bench)
        x = torch.zeros(32, device="{device}")
        threading.Thread(target=kernel[blocks], args=(x, x, 32), daemon=True).start()
        is_tuning.wait()
    """)
    assert start().wait() == 0
    assert not list(store.rglob("*.json"))
