"""The one command of `examples/moe`, on the packages in `fake_servers`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import triton
from standin import recorder

from functions.fake_servers.fake_moe import cost, is_right

HERE = Path(__file__).parent
SHAPE = {"num_experts": 8, "num_experts_per_tok": 2, "hidden_size": 128, "intermediate_size": 256}


@pytest.fixture
def tune(tmp_path):
    """Gives each call that the server saw: its process, its tokens and its configs."""

    def run(server, model, *words, **variables):
        (tmp_path / "config.json").write_text(json.dumps(model))
        for name in (server, "fake_moe.py"):
            (tmp_path / name).symlink_to(HERE / "fake_servers" / name)
        folders = [str(tmp_path), str(HERE.parent), os.environ.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        variables["FAKE_MOE_LOG"] = str(tmp_path / "log")
        command = [sys.executable, HERE.parents[1] / "examples" / "moe" / "tune.py", tmp_path]
        command += ["--tp", "2", "--trials", "10", "--seconds", "600", "-o", tmp_path, *words]
        subprocess.run(command, env=os.environ | variables, check=True)
        return [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]

    return run


def is_the_best(winner, tried):
    return winner in tried and cost(winner) == min(map(cost, filter(is_right, tried)))


def test_one_process_writes_both_of_sglangs_tables(tune, tmp_path):
    float8 = {"quantization_config": {"quant_method": "fp8", "weight_block_size": [64, 128]}}
    calls = tune("sglang", SHAPE | float8, "--sizes", "4", "1", CUDA_VISIBLE_DEVICES="")
    folder = tmp_path / "configs" / f"triton_{triton.__version__.replace('.', '_')}"
    names = [f"E=8,N=128,fp8_w8a8,[64, 128]{ending}.json" for ending in ("", "_down")]
    up, down = (json.loads((folder / name).read_text()) for name in names)
    assert list(up) == list(down) == ["1", "4"]
    for size in up:
        pairs = [configs for _, tokens, configs in calls if str(tokens) == size]
        assert is_the_best(up[size], [first for first, second in pairs if first == second])
        assert is_the_best(down[size], [second for first, second in pairs if first == up[size]])
    every = [config for _, _, configs in calls for config in configs]
    assert not all(map(is_right, every))
    assert {config["BLOCK_SIZE_K"] for config in every} == {64, 128}
    assert {config["USE_TMA"] for config in every} == {False, True}


@pytest.fixture
def two_gpus(tmp_path):
    """torch counts them through NVML, and can use neither."""
    recorder.load()
    source = """
        int nvmlInit(void) { return 0; }
        int nvmlDeviceGetCount_v2(int *count) { return *count = 2, 0; }
    """
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "libnvidia-ml.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    libraries = f"{os.environ['TRITON_LIBCUDA_PATH']}:{tmp_path}"
    return {"LD_LIBRARY_PATH": libraries, "CUDA_VISIBLE_DEVICES": "0,1"}


def test_two_workers_fill_vllms_table_and_learn_from_each_other(tune, two_gpus, tmp_path):
    calls = tune("vllm", SHAPE, "--sizes", "1", "2", "4", **two_gpus)
    table = json.loads((tmp_path / "E=8,N=128,None.json").read_text())
    tried = {size: [it for _, tokens, [it] in calls if str(tokens) == size] for size in table}
    assert list(table) == ["1", "2", "4"]
    assert all(is_the_best(table[size], tried[size]) for size in table)
    assert len({process for process, _, _ in calls}) == 3
    baseline = tried["2"][0]
    assert next(it for it in tried["2"] if it != baseline) in (table["1"], table["4"])
