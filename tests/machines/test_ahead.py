"""`tunewright.tune_ahead` on this machine, whose GPUs are the stand-in driver's."""

import atexit
import functools
import json
import os
import signal
import subprocess
import time

import pytest
from standin import recorder

import tunewright


@pytest.fixture
def two_gpus(tmp_path, monkeypatch):
    """Their processes get an NVML that finds a user while the file `busy-N` exists."""
    recorder.load()
    source = tmp_path / "nvml.c"
    source.write_text(f"""
        #include <unistd.h>
        int nvmlInit_v2(void) {{ return 0; }}
        int nvmlDeviceGetHandleByUUID(const char *uuid, long *gpu) {{ return *gpu = uuid[5], 0; }}
        int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, unsigned *count, void *list) {{
            char path[] = "{tmp_path}/busy-N";
            path[sizeof path - 2] = gpu - 7;
            unsigned room = *count;
            return (*count = !access(path, F_OK)) > room ? 7 : 0;
        }}
    """)
    library = tmp_path / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{os.environ['TRITON_LIBCUDA_PATH']}:{tmp_path}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")


def meet(folder, shape):
    """Waits until a second GPU has a shape too."""
    (folder / f"shape-{shape}").write_text(tunewright._native.gpus()[0][1][:2])
    deadline = time.monotonic() + 60
    while len(list(folder.glob("shape-*"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)


@pytest.mark.usefixtures("two_gpus")
def test_each_visible_gpu_takes_a_share(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    tunewright.tune_ahead(functools.partial(meet, tmp_path), range(5))
    cards = [path.read_text() for path in tmp_path.glob("shape-*")]
    assert (len(cards), set(cards)) == (5, {"0a", "0c"})


def misbehave(folder, shape):
    """Stores a record as a tuning would, and then does what `shape` says, the first time."""
    is_first = not (folder / shape).exists()
    with (folder / shape).open("a") as runs:
        runs.write("x")
    choice = {"design": [], "config": {}}
    finding = {"winner": choice, "baseline": choice, "trials": [], "seconds": int(is_first)}
    finding |= {"baseline_metric": 1, "best_metric": 1}
    key = dict.fromkeys(["name", "source", "candidates", "numerics", "phase"], shape)
    key |= {"device": {}, "versions": {"triton": "3"}, "input": {}}
    record = {"format": 1, "created": 0, "key": key, "finding": finding}
    (folder / f"{shape}-was-new").write_text(str(tunewright._native.take_in(json.dumps(record))))
    busy = folder / f"busy-{os.environ['CUDA_VISIBLE_DEVICES']}"
    if shape == "joined" and is_first:
        busy.touch()
        # The other user leaves when this process does.
        atexit.register(busy.unlink)
    if shape == "ends-its-worker":
        os.kill(os.getppid(), signal.SIGTERM)
        time.sleep(60)
    if shape == "raises":
        raise ValueError("no such shape")
    if shape.startswith("always-dies") or (shape == "dies" and is_first):
        os._exit(1)


def stored(store):
    records = [json.loads(path.read_text()) for path in store.rglob("*.json")]
    return {record["key"]["name"]: record["finding"]["seconds"] for record in records}


@pytest.mark.usefixtures("two_gpus")
def test_a_shape_is_tuned_again_if_its_process_died_or_another_used_the_gpu(tmp_path, store):
    call = functools.partial(misbehave, tmp_path)
    assert tunewright.tune_ahead(call, ["joined", "dies", "plain"]) == 3
    assert stored(store) == {"joined": 0, "dies": 0, "plain": 1}
    assert tunewright.tune_ahead(call, ["plain"]) == 0
    assert (tmp_path / "plain-was-new").read_text() == "False"


@pytest.mark.usefixtures("two_gpus")
def test_shapes_that_fail_are_named_and_cost_the_others_nothing(tmp_path, store):
    call = functools.partial(misbehave, tmp_path)
    with pytest.raises(RuntimeError, match="no such shape") as raised:
        tunewright.tune_ahead(call, ["raises", "always-dies", "plain"])
    assert "'always-dies': its process ended" in str(raised.value)
    assert stored(store) == {"plain": 1}
    assert [(tmp_path / shape).read_text() for shape in ["raises", "always-dies"]] == ["x", "xxx"]


@pytest.mark.usefixtures("two_gpus")
def test_shapes_that_die_in_a_row_do_not_retire_the_last_gpu(tmp_path, store, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    shapes = ["always-dies-1", "always-dies-2", "always-dies-3", "plain"]
    with pytest.raises(RuntimeError, match="'always-dies-3': its process ended"):
        tunewright.tune_ahead(functools.partial(misbehave, tmp_path), shapes)
    assert stored(store) == {"plain": 1}


@pytest.mark.usefixtures("two_gpus")
def test_a_lost_worker_costs_no_shape_that_came_before(tmp_path, store, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(RuntimeError, match="failed: during 'ends-its-worker', the"):
        tunewright.tune_ahead(functools.partial(misbehave, tmp_path), ["first", "ends-its-worker"])
    assert stored(store).keys() == {"first"}


def test_what_cannot_reach_another_process_is_refused():
    with pytest.raises(TypeError, match="top-level function"):
        tunewright.tune_ahead(lambda shape: None, [1])


def test_a_script_without_a_guard_is_told_so(script):
    start = script("""
        import tunewright
        def call(shape): pass
        try:
            tunewright.tune_ahead(call, [1])
        except RuntimeError as error:
            if __name__ != "__main__":
                raise
            print(error)
    """)
    assert 'under `if __name__ == "__main__":`' in start().communicate()[0]


def test_the_modules_beside_a_script_are_sent_along(script, tmp_path):
    (tmp_path / "missing.py").write_text("WORD = 'sent'")
    (tmp_path / "changed.py").write_text("WORD = 'as imported'")
    (tmp_path / "same.py").write_text("WORD = __file__")
    start = script("""
        from pathlib import Path
        import changed, missing, same, tunewright

        def call(path):
            path.write_text(", ".join([missing.WORD, changed.WORD, same.WORD]))

        if __name__ == "__main__":
            from tunewright import _native
            def on_another_node(*args, run=_native.tune_ahead):
                Path(missing.__file__).unlink(), Path(__file__).unlink()
                Path(changed.__file__).write_text("WORD = 'older'")
                return run(*args)
            _native.tune_ahead = on_another_node
            tunewright.tune_ahead(call, [Path(__file__).with_name("words")])
    """)
    assert start().wait() == 0
    assert (tmp_path / "words").read_text() == f"sent, as imported, {tmp_path / 'same.py'}"
