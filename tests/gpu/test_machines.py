"""Workers and `tune_ahead` on a real card."""

import json
import os
import subprocess
import sys

import pytest

import tunewright

TUNE_FILE = """
[parameters]
X = [3, 1, 2]

[run]
command = ["sh", "-c", "echo $CUDA_VISIBLE_DEVICES >> '%s'; echo {X} > {dir}/cost"]

[metric]
file = "{dir}/cost"
exact = true

[retry]
attempts = 1
busy_wait = 0.5

[[machines]]
name = "here"
connect = ["env"]
program = %s
gpus = [0]
"""

# Holds a context until its input closes.
HOLDER = """
import ctypes, sys
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
print(cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), flush=True)
sys.stdin.read()
"""


def smi(*flags):
    return subprocess.run(["nvidia-smi", *flags], capture_output=True, text=True).stdout


def state():
    """For the message of a failure."""
    gpus = tunewright._native.gpus()
    use = [tunewright._native.other_use(uuid, 0, 0) for _, uuid, _ in gpus]
    processes = smi("--query-compute-apps=pid,used_memory", "--format=csv")
    memory = smi("--query-gpu=uuid,memory.used,memory.reserved", "--format=csv")
    return f"\nGPUs and own contexts: {gpus}\nother use: {use}\n{processes}{memory}"


def tune(folder, keys=""):
    program = json.dumps([sys.executable, "-m", "tunewright"])
    (folder / "tune.toml").write_text(TUNE_FILE % (folder / "runs", program) + keys)
    command = [sys.executable, "-m", "tunewright", "tune", folder / "tune.toml", "--json"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_a_workers_key_names_its_card(tmp_path, store):
    ended = tune(tmp_path, "ignore_busy = true")
    assert ended.returncode == 0, ended.stderr + state()
    (record,) = store.rglob("*.json")
    key = json.loads(record.read_text())["key"]
    cards = smi("--query-gpu=name,uuid", "--format=csv,noheader").splitlines()
    assert f"{key['device']['model']}, GPU-{key['device']['uuid']}" in cards, f"{key}{state()}"
    assert "CUDA" in key["versions"]["driver"]
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    assert set((tmp_path / "runs").read_text().split()) == {first}


def test_a_card_in_anothers_use_is_not_measured_on(tmp_path, store):
    holding = [sys.executable, "-c", HOLDER]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().split() == [b"0", b"0"]
        ended, meanwhile = tune(tmp_path), state()
    assert ended.returncode == 1, ended.stderr + meanwhile
    assert "using the GPU" in ended.stderr, ended.stderr + meanwhile
    assert not (tmp_path / "runs").exists()
    assert not list(store.rglob("*.json"))


@pytest.mark.needs_idle_gpu
def test_a_worker_does_not_make_its_own_card_busy(tmp_path):
    ended = tune(tmp_path)
    assert ended.returncode == 0, ended.stderr + state()
    assert "waiting" not in ended.stderr, ended.stderr + state()


@pytest.mark.needs_idle_gpu
def test_shapes_tuned_ahead_are_not_tuned_again(script):
    # Its process and that one's helper have a context each, and neither is another user.
    start = script("""
        import json, sys, torch, triton, triton.language as tl, tunewright

        @tunewright.autotune([triton.Config({"BLOCK": size}) for size in (64, 1024)], key=["n"])
        @triton.jit
        def double(x, out, n, BLOCK: tl.constexpr):
            offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(out + offsets, 2 * tl.load(x + offsets, offsets < n), offsets < n)

        def call(n):
            x = torch.randn(n, device="cuda")
            out = torch.empty_like(x)
            double[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](x, out, n)
            assert torch.equal(out, 2 * x)
            (_, uuid, own), *_ = tunewright._native.gpus()
            print(n, own, tunewright._native.other_use(uuid, 0, 0), file=sys.stderr)

        if __name__ == "__main__":
            shapes = [1 << 16, 1 << 22]
            stored = tunewright.tune_ahead(call, shapes)
            for shape in shapes:
                call(shape)
            print(json.dumps({"stored": stored, **tunewright.stats()}))
    """)
    output = start().communicate(timeout=120)[0]
    assert output, "the program failed" + state()
    found = json.loads(output.splitlines()[-1])
    assert (found["stored"], found["disk_hits"], found["trials"]) == (2, 2, 0), f"{found}{state()}"
