"""Tunes vLLM's fused MoE from empty caches, and times our table beside the one that vLLM ships.

It needs vLLM and a GPU that it has a table for. Both tables are timed in turns in CUDA graphs, on
routings that the tuning did not see, and are held to a reference in float32.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch

EXAMPLE = Path(__file__).parents[1] / "examples" / "moe"
sys.path.insert(0, str(EXAMPLE))

from layer import SKEW, batch, run_experts, weights  # noqa: E402
from tune import SIZES, layer_of  # noqa: E402

DRAWS = 8
ROUNDS = 20


def tune(args, folder):
    """Gives the seconds that the one command took."""
    names = ("TUNEWRIGHT_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
    os.environ.update({name: str(folder / name.lower()) for name in names})
    command = [sys.executable, EXAMPLE / "tune.py", args.model, "--tp", args.tp, "-o", folder]
    command += ["--seconds", args.seconds, "--sizes", *args.sizes]
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True)
    return time.perf_counter() - began


def reference(x, w1, w2, scores, ids):
    total = torch.zeros(x.shape, device=x.device)
    for expert in range(len(w1)):
        rows, places = (ids == expert).nonzero(as_tuple=True)
        gate, up = (x[rows].float() @ w1[expert].float().T).chunk(2, -1)
        part = (torch.nn.functional.silu(gate) * up) @ w2[expert].float().T
        total.index_add_(0, rows, scores[rows, places, None] * part)
    return total


def microseconds(layer, x, routings, configs):
    """Of one layer, for each config."""
    graphs, times = [torch.cuda.CUDAGraph() for _ in configs], [[] for _ in configs]
    expected = reference(x, *weights(layer), *routings[0])
    for graph, config in zip(graphs, configs, strict=True):
        [result] = run_experts(x, *weights(layer), routings[:1], config)
        assert (result - expected).norm() < 0.02 * expected.norm(), f"{config} is wrong"
        with torch.cuda.graph(graph):
            run_experts(x, *weights(layer), routings, config)
    for number in range(ROUNDS):
        for graph, samples in list(zip(graphs, times, strict=True))[:: 1 if number % 2 else -1]:
            began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            began.record()
            graph.replay()
            ended.record()
            ended.synchronize()
            samples.append(1e3 * began.elapsed_time(ended) / len(routings))
    return [statistics.median(samples) for samples in times]


def compare(layer, sizes, folder):
    from vllm.model_executor.layers import fused_moe

    name = fused_moe.get_config_file_name(layer.experts, layer.intermediate, None)
    paths = [Path(fused_moe.__file__).with_name("configs") / name, folder / name]
    tables, speedups = [json.loads(path.read_text()) for path in paths], {SKEW: [], 0: []}
    print(f"{name}\ntokens  shipped µs   ours µs  speed-up  with even routing  ours; shipped")
    for tokens in sizes:
        configs, times = [table[str(tokens)] for table in tables], {}
        for skew, found in speedups.items():
            times[skew] = microseconds(layer, *batch(layer, tokens, DRAWS, 1, skew), configs)
            found.append(times[skew][0] / times[skew][1])
        values = "; ".join(" ".join(map(str, config.values())) for config in configs[::-1])
        row = f"{tokens:6} {times[SKEW][0]:11.1f} {times[SKEW][1]:9.1f} {speedups[SKEW][-1]:9.3f}"
        print(f"{row} {speedups[0][-1]:18.3f}  {values}", flush=True)
    for skew, found in speedups.items():
        routing, mean = "skewed" if skew else "even", statistics.geometric_mean(found)
        print(f"{routing} routing: geometric mean {mean:.3f}, the worst size {min(found):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="mixtral-8x7b")
    parser.add_argument("--tp", type=int, default=2)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--seconds", type=float, default=23, help="for each size")
    parser.add_argument("--folder", type=Path, help="for the table and caches; a new one if none")
    parser.add_argument("--compare-only", action="store_true", help="time the table in --folder")
    args = parser.parse_args()
    folder = (args.folder or Path(tempfile.mkdtemp(prefix="moe-"))).absolute()
    if not args.compare_only:
        if any(folder.glob("*")):
            parser.error(f"{folder} is not empty")
        print(f"tuning took {tune(args, folder):.0f} s", flush=True)
    compare(layer_of(args.model, args.tp), args.sizes, folder)


if __name__ == "__main__":
    main()
