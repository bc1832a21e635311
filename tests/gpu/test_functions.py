"""`tunewright.tunable` on a real GPU, with torch's tensors and CuPy's arrays."""

import json
import re
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from functions.examples import FOLDER, run_example

import tunewright
from gpu.test_no_crash import N, copy
from tunewright import TuningWarning

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")

WAYS = {"way": ["slow", "right", "wrong"]}

SCALE = """
extern "C" __global__ void scale(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (FAULT) x += 1ll << 40;
    if (i < n - DROPPED) x[i] *= 3;
}
"""


def work(way):
    """A slow config takes the device longest, and a right one the host."""
    torch.cuda._sleep({"slow": 400_000, "right": 100_000}.get(way, 1))
    until = time.perf_counter() + 0.0005 * (way == "right")
    while time.perf_counter() < until:
        pass


def failures(store):
    (path,) = [path for path in store.rglob("*.json") if "finding" in path.read_text()]
    trials = json.loads(path.read_text())["finding"]["trials"]
    return [trial.get("failure", {}).get("kind") for trial in trials]


def test_results_and_changed_arguments_are_checked_and_timed_on_the_device():
    @tunewright.tunable(space=WAYS, key=["x"])
    def step(x, state, sizes, *, way):
        work(way)
        state["total"][1:] += x.sum(0) if way == "slow" else x.view(2, -1, 64).sum(1).sum(0)
        noise = torch.rand(8, device=x.device)
        return {"scaled": (x * sizes[0].item()).t(), "noise": noise}, 1 + (way == "wrong")

    x, total = torch.randn(512, 64, device="cuda"), torch.zeros(65, device="cuda")
    torch.manual_seed(0)
    with pytest.warns(TuningWarning, match="wrong"):
        result, _ = step(x, {"total": total}, torch.tensor([2]))
    torch.manual_seed(0)
    assert step.best_config == {"way": "right"}
    assert torch.equal(result["noise"], torch.rand(8, device="cuda"))
    torch.testing.assert_close(total[1:], x.sum(0), rtol=1e-4, atol=1e-3)


def test_a_wrong_tensor_loses_in_a_method_and_on_another_thread_and_stream():
    class Layer(torch.nn.Linear):
        @tunewright.tunable(space=WAYS, key=["x"])
        def forward(self, x, *, way):
            work(way)
            end = -16 if way == "wrong" else None
            return x[:, :end] @ self.weight[:, :end].t()

    def call():
        with torch.cuda.stream(torch.cuda.Stream()):
            layer(x).sum().backward()

    layer = Layer(256, 256, device="cuda", dtype=torch.bfloat16)
    x = torch.randn(64, 256, device="cuda", dtype=torch.bfloat16)
    torch.cuda.synchronize()
    with pytest.warns(TuningWarning, match="wrong"), ThreadPoolExecutor() as pool:
        pool.submit(call).result()
    assert Layer.forward.best_config == {"way": "right"}
    assert layer.weight.grad is not None


def test_a_skipped_write_is_seen_and_labels_stay_in_their_range():
    @tunewright.tunable(space=WAYS)
    def loss(p, labels, *, way):
        work(way)
        out, end = torch.empty_like(p), -1 if way == "wrong" else None
        out[:end] = torch.nn.functional.binary_cross_entropy(p, labels, reduction="none")[:end]
        return out.sum(0) if way == "slow" else out.view(2, -1).sum(1).sum()

    p = torch.rand(64, device="cuda") / 2 + 0.25
    with pytest.warns(TuningWarning, match="wrong"):
        loss(p, (p > 0.5).float())
    assert loss.best_config == {"way": "right"}


def test_it_is_tuned_in_the_background_in_the_callers_modes(in_background):
    @tunewright.tunable(space=WAYS)
    def step(x, count, *, way):
        work(way)
        count += 1 + (way == "wrong")
        return x @ x

    def call():
        calls.append(step(x, count).dtype)

    x, count, calls = torch.randn(64, 64, device="cuda"), torch.zeros((), device="cuda"), []
    with torch.inference_mode(), torch.autocast("cuda"), pytest.warns(TuningWarning, match="wrong"):
        in_background(lambda: calls and step.best_config["way"] != "slow", call)
    assert (step.best_config, count.item()) == ({"way": "right"}, len(calls))


def test_a_triton_kernel_that_faults_or_hangs_costs_one_candidate(store):
    @tunewright.tunable(space={"fault": ["none", "illegal", "hang", "none again"]})
    def copied(x, *, fault):
        out = torch.empty_like(x)
        copy[(N // 128,)](x + 1, out, N, 128, fault)
        return out

    x = torch.randn(N, device="cuda")
    with pytest.warns(TuningWarning, match="2 of 4 configs were rejected"):
        assert torch.equal(copied(x), x + 1)
    assert failures(store) == [None, "crash", "timeout", None]


def test_a_graph_records_the_winner_and_never_a_tuning():
    @tunewright.tunable(space={"way": ["slow", "right"]}, key=["x"])
    def double(x, *, way):
        work(way)
        return 2 * x

    x, graph = torch.ones(64, device="cuda"), torch.cuda.CUDAGraph()
    double(x)
    with pytest.warns(TuningWarning, match="graph capture"), torch.cuda.graph(graph):
        calls = [(double(part), double.best_config["way"]) for part in (x, x[:32])]
    x += 1
    graph.replay()
    assert [(y.sum().item(), way) for y, way in calls] == [(256, "right"), (128, "slow")]


def test_cupys_kernels_are_compiled_by_workers_and_checked(store, monkeypatch):
    cupy = pytest.importorskip("cupy")
    from cupy.cuda import compiler

    source, compiled_here = f"// {uuid.uuid4()}{SCALE}", []

    def compile_it(program, options, log_stream=None, stock=compiler._NVRTCProgram.compile):
        compiled_here.extend([options] if program.src == source else [])
        return stock(program, options, log_stream)

    @tunewright.tunable(space={"dropped": ["0", "1", "what", "(1-1)"]}, key=["x"])
    def scale(x, *, dropped):
        kernel = cupy.RawKernel(source, "scale", ("-DFAULT=0", f"-DDROPPED={dropped}"))
        kernel((8,), (128,), (x, cupy.int32(x.size)))
        return x[::2], cupy.random.rand(4)

    monkeypatch.setattr(compiler._NVRTCProgram, "compile", compile_it)
    x = cupy.arange(1000, dtype=cupy.float32)
    cupy.random.seed(1)
    with pytest.warns(TuningWarning, match="dropped"):
        _, noise = scale(x)
    cupy.random.seed(1)
    assert (float(x[-1]), noise.tolist()) == (3 * 999, cupy.random.rand(4).tolist())
    assert failures(store) == [None, "wrong_output", "build_error", None]
    # The baseline, and the one whose error the function is to see.
    assert len(compiled_here) == 2


def test_a_cuda_kernel_that_breaks_the_context_is_left_out_after_a_restart(script):
    pytest.importorskip("cupy")
    start = script(f"""
        import cupy, tunewright

        @tunewright.tunable(space={{"fault": ["0", "1", "(1-1)"]}})
        def scale(x, *, fault):
            kernel = cupy.RawKernel({SCALE!r}, "scale", ("-DDROPPED=0", "-DFAULT=" + fault))
            kernel((1,), (128,), (x, cupy.int32(x.size)))

        x = cupy.ones(100, cupy.float32)
        scale(x)
        print(float(x.sum()), tunewright.stats()["tunings"])
    """)
    assert start().wait(120) != 0
    assert start().communicate(timeout=120)[0].split() == ["300.0", "1"]


def test_the_choice_of_libraries():
    assert len(re.findall("winner for", run_example("linear.py"))) == 2


def test_the_cuda_example():
    pytest.importorskip("cupy")
    assert re.search("winner: .*BLOCK_X", run_example("convolve.py"))


def test_the_moe_example_writes_a_table_that_vllm_finds(tmp_path):
    fused_moe = pytest.importorskip("vllm.model_executor.layers.fused_moe")
    sizes = {"num_experts": 8, "num_experts_per_tok": 2, "hidden_size": 512}
    (tmp_path / "config.json").write_text(json.dumps({**sizes, "intermediate_size": 1024}))
    command = [sys.executable, FOLDER.parent / "moe" / "tune.py", tmp_path, "-o", tmp_path]
    subprocess.run([*command, "--tp", "2", "--sizes", "16", "64", "--seconds", "8"], check=True)
    table = json.loads((tmp_path / fused_moe.get_config_file_name(8, 512, None)).read_text())
    assert (list(table), table["16"]["BLOCK_SIZE_M"]) == (["16", "64"], 16)
