"""Tunes the fused MoE of vLLM or SGLang for one model at every batch size, and writes its table.

python examples/moe/tune.py mixtral-8x7b --tp 2 -o tables
"""

import argparse
import ast
import functools
import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import torch
from layer import MODELS, batch, layer_of, weights
from servers import SERVERS

import tunewright

SIZES = [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096]

# What the winners in one table have in common.
KEY = ["server", "release", "table"]


def experts(server, x, weights, routings, release, table, **config):
    return server.run(x, weights, routings, config)


def down_projection(server, x, weights, routings, release, table, up, **config):
    return server.run(x, weights, routings, up, config)


def space_for(server, tokens):
    """Near sizes share configs, and so compiles."""
    layer = server.layer
    rows = tokens * layer.top_k / layer.experts
    heights = [h for h in (16, 32, 64, 128, 256) if min(rows / 2, 64) <= h <= max(16, 4 * rows)]
    first = min(heights, key=lambda height: abs(height - min(1.5 * rows, 128)))
    # With few rows the time goes into reading weights, and otherwise into multiplying.
    is_few = rows <= 32
    depths = [128, 64, 256] if is_few or layer.is_float8 else [64, 32, 128]
    if layer.block:
        # A step of the sum has one scale.
        depths = [layer.block[1], layer.block[1] // 2]
    return {
        "BLOCK_SIZE_M": [first, *(height for height in heights if height != first)],
        "BLOCK_SIZE_N": [128, 32, 64, 256] if is_few else [128, 64, 256],
        "BLOCK_SIZE_K": depths,
        "GROUP_SIZE_M": [1, 16] if is_few else [16, 1, 4, 8, 32, 64],
        "num_warps": [4, 8] if is_few else [8, 4],
        "num_stages": [3, 2, 4, 5, 6] if is_few else [3, 4, 5],
        **({"USE_TMA": [False, True]} if server.may_use_tma else {}),
    }


def constraints_for(layer):
    buffer = f"(BLOCK_SIZE_M + BLOCK_SIZE_N) * BLOCK_SIZE_K * {1 if layer.is_float8 else 2}"
    return [
        # Shared memory, on the cards that have the most. Narrow blocks need one buffer less.
        f"{buffer} * (num_stages - 1) <= 232448",
        f"BLOCK_SIZE_M < 64 or {buffer} * num_stages <= 232448",
        # The sums of each thread. More would spill, and take long to compile.
        "4 <= BLOCK_SIZE_M * BLOCK_SIZE_N // (32 * num_warps) <= 128",
    ]


def tune_size(server, budget, tokens):
    layer, (release, table) = server.layer, server.start()
    # A block size that just fits one routing may not fit the next, so configs are timed on several.
    x, routings = batch(layer, tokens, draws=1 if tokens <= 16 else 4 if tokens <= 1024 else 2)

    def winner(function, space, *more):
        tuned = tunewright.tunable(
            space=space, constraints=constraints_for(layer), key=["x", *KEY], **budget
        )(function)
        tuned(server, x, weights(layer), routings, release, *more)
        print(f"{function.__name__} for {tokens} tokens: {tuned.best_config}", flush=True)
        return tuned.best_config

    space = space_for(server, tokens)
    up = winner(experts, space, table)
    if server.has_down_table:
        # It starts from that winner, and must keep its height, to which the tokens are padded.
        space = {name: list(dict.fromkeys([up[name], *space[name]])) for name in space}
        space["BLOCK_SIZE_M"] = [up["BLOCK_SIZE_M"]]
        winner(down_projection, space, table.replace(".json", "_down.json"), up)


def cache(*words):
    command = [sys.executable, "-m", "tunewright", "cache", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_tables(server, sizes, folder):
    """For each model of GPU. Exits if a size was not tuned, since the server would not notice."""
    # The stored keys name the tables, as this machine may have neither a GPU nor the server.
    records = json.loads(cache("list", "--json"))["records"]
    keys = [record["key"] for record in sorted(records, key=lambda record: record["created"])]
    ours = [key for key in keys if key["input"].get("server") == repr(server)]
    latest = {(key["name"], key["device"]["model"]): key["input"] for key in ours}
    faults = [] if latest else ["no size was tuned"]
    for (name, device), values in latest.items():
        path = folder / ast.literal_eval(values["table"])
        path.parent.mkdir(parents=True, exist_ok=True)
        narrowed = [f"--where=device={device}", *(f"--where={it}={values[it]}" for it in KEY)]
        print(cache("export", name, "--by", "x", *narrowed, "-o", path), end="")
        if missing := [size for size in sizes if str(size) not in json.loads(path.read_text())]:
            faults.append(f"{path} has no entry for {missing}")
    if faults:
        sys.exit("\n".join(faults))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help=f"a model's folder or config.json, or: {', '.join(MODELS)}")
    parser.add_argument("--tp", type=int, default=1, help="the GPUs that share each expert")
    parser.add_argument("--float8", action="store_true", help="if the model's config does not say")
    parser.add_argument("--server", choices=SERVERS, help="by default, the one that is installed")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="batch sizes")
    parser.add_argument("--seconds", type=float, default=20, help="for each entry of a table")
    parser.add_argument("--trials", type=int, help="at most, for each entry")
    parser.add_argument("--ray", help='"auto" or the address of a cluster, whose GPUs are used')
    parser.add_argument("-o", "--out", type=Path, default=Path(), help="the table's folder")
    args = parser.parse_args()
    names = [args.server] if args.server else list(filter(importlib.util.find_spec, SERVERS))
    if len(names) != 1:
        parser.error(f"give --server; installed here: {' and '.join(names) or 'neither'}")
    try:
        server = SERVERS[names[0]](layer_of(args.model, args.tp, args.float8))
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"{args.model} is no known model, and no config that fits: {error!r}")

    tune = functools.partial(tune_size, server, {"time": args.seconds, "trials": args.trials})
    sizes = sorted(set(args.sizes))
    if args.ray or torch.cuda.device_count() > 1:
        # Each size of the second round starts from the winners on both sides of it.
        for share in (sizes[::2], sizes[1::2]):
            tunewright.tune_ahead(tune, share, ray=args.ray)
    else:
        for tokens in sizes:
            tune(tokens)
        print(tunewright.summary())
    write_tables(server, sizes, args.out)
    print(f"serve with {server.variable}={args.out.absolute()}")


if __name__ == "__main__":
    main()
