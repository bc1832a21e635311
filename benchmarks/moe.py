"""Tunes a server's fused MoE from empty caches, and times our table beside the one that it ships.

It needs vLLM or SGLang, and a GPU that it has a table for. Both tables are timed in turns in CUDA
graphs, on routings that the tuning did not see, and are held to a reference in float32.
"""

import argparse
import importlib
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

from layer import SKEW, batch, layer_of, weights  # noqa: E402
from servers import SERVERS  # noqa: E402
from tune import SIZES  # noqa: E402

DRAWS = 8
ROUNDS = 20


def tune(args, folder):
    """Gives the seconds that the one command took."""
    names = ("TUNEWRIGHT_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH")
    os.environ.update({name: str(folder / name.lower()) for name in names})
    command = [sys.executable, EXAMPLE / "tune.py", args.model, "--tp", args.tp, "-o", folder]
    command += ["--seconds", args.seconds, "--sizes", *args.sizes, "--server", args.server]
    command += ["--float8"] * args.float8
    began = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True)
    return time.perf_counter() - began


def matrix(layer, name, expert):
    """In float32."""
    values = weights(layer)[name][expert].float()
    if not layer.is_float8:
        return values
    scales = weights(layer)[f"{name}_scale"][expert]
    for axis, size in enumerate(layer.block):
        scales = scales.repeat_interleave(size, axis).narrow(axis, 0, values.shape[axis])
    return values * scales


def reference(layer, x, scores, ids):
    total = torch.zeros(x.shape, device=x.device)
    for expert in range(layer.experts):
        rows, places = (ids == expert).nonzero(as_tuple=True)
        gate, up = (x[rows].float() @ matrix(layer, "w1", expert).T).chunk(2, -1)
        part = (torch.nn.functional.silu(gate) * up) @ matrix(layer, "w2", expert).T
        total.index_add_(0, rows, scores[rows, places, None] * part)
    return total


def microseconds(server, x, routings, entries):
    """Of one layer, for each entry. That is a config, and the down projection's if it has one."""
    graphs, times = [torch.cuda.CUDAGraph() for _ in entries], [[] for _ in entries]
    layer = server.layer
    expected = reference(layer, x, *routings[0])
    # With float8 weights, the inputs of both products are rounded to float8 too.
    allowed = (0.08 if layer.is_float8 else 0.02) * expected.norm()
    for graph, configs in zip(graphs, entries, strict=True):
        [result] = server.run(x, weights(layer), routings[:1], *configs)
        assert (result - expected).norm() < allowed, f"{configs} is wrong"
        with torch.cuda.graph(graph):
            server.run(x, weights(layer), routings, *configs)
    for number in range(ROUNDS):
        for graph, samples in list(zip(graphs, times, strict=True))[:: 1 if number % 2 else -1]:
            began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            began.record()
            graph.replay()
            ended.record()
            ended.synchronize()
            samples.append(1e3 * began.elapsed_time(ended) / len(routings))
    return [statistics.median(samples) for samples in times]


def shipped_table(server, table):
    """Without one for this release of Triton, SGLang takes that for the latest."""
    root = Path(importlib.import_module(server.module).__file__).parent
    found = [path for path in root.rglob("*.json") if path.name == Path(table).name]
    found.sort(key=lambda path: (str(path).endswith(table), path.parent.name.split("_")))
    return found[-1] if found else None


def entry(paths, tokens):
    """The nearest size's, as the servers choose. Both products pad to the first one's height."""
    tables = [json.loads(path.read_text()) for path in paths if path]
    configs = [
        table[min(filter(str.isdigit, table), key=lambda size: abs(int(size) - tokens))]
        for table in tables
    ]
    return [config | {"BLOCK_SIZE_M": configs[0]["BLOCK_SIZE_M"]} for config in configs]


def compare(server, sizes, folder):
    _, name = server.start()
    names = [name, *[name.replace(".json", "_down.json")] * server.has_down_table]
    tables = [[shipped_table(server, name) for name in names], [folder / name for name in names]]
    if tables[0][0] is None:
        sys.exit(f"the server ships no {name}")
    speedups = {SKEW: [], 0: []}
    print(f"{name}\ntokens  shipped µs   ours µs  speed-up  with even routing  ours; shipped")
    for tokens in sizes:
        entries, times = [entry(paths, tokens) for paths in tables], {}
        for skew, found in speedups.items():
            inputs = batch(server.layer, tokens, DRAWS, 1, skew)
            times[skew] = microseconds(server, *inputs, entries)
            found.append(times[skew][0] / times[skew][1])
        values = "; ".join(
            ", ".join(" ".join(map(str, config.values())) for config in configs)
            for configs in entries[::-1]
        )
        row = f"{tokens:6} {times[SKEW][0]:11.1f} {times[SKEW][1]:9.1f} {speedups[SKEW][-1]:9.3f}"
        print(f"{row} {speedups[0][-1]:18.3f}  {values}", flush=True)
    for skew, found in speedups.items():
        routing, mean = "skewed" if skew else "even", statistics.geometric_mean(found)
        print(f"{routing} routing: geometric mean {mean:.3f}, the worst size {min(found):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="mixtral-8x7b")
    parser.add_argument("--tp", type=int, default=2)
    parser.add_argument("--float8", action="store_true")
    parser.add_argument("--server", choices=SERVERS, default="vllm")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--seconds", type=float, default=20, help="for each size")
    parser.add_argument("--folder", type=Path, help="for the table and caches; a new one if none")
    parser.add_argument("--compare-only", action="store_true", help="time the table in --folder")
    args = parser.parse_args()
    folder = (args.folder or Path(tempfile.mkdtemp(prefix="moe-"))).absolute()
    if not args.compare_only:
        if any(folder.glob("*")):
            parser.error(f"{folder} is not empty")
        print(f"tuning took {tune(args, folder):.0f} s", flush=True)
    compare(SERVERS[args.server](layer_of(args.model, args.tp, args.float8)), args.sizes, folder)


if __name__ == "__main__":
    main()
