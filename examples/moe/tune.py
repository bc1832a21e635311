"""Tunes vLLM's fused MoE for one model at every batch size, and writes the table that vLLM loads.

python examples/moe/tune.py mixtral-8x7b --tp 2 -o tables
VLLM_TUNED_CONFIG_FOLDER=tables vllm serve ...
"""

import argparse
import functools
import json
import subprocess
import sys
from pathlib import Path

import torch
from layer import Layer, batch, run_experts, weights

import tunewright

SIZES = [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128, 256, 512, 1024, 1536, 2048, 3072, 4096]

# Experts, experts for each token, hidden size and intermediate size.
MODELS = {
    "mixtral-8x7b": (8, 2, 4096, 14336),
    "mixtral-8x22b": (8, 2, 6144, 16384),
    "qwen3-30b-a3b": (128, 8, 2048, 768),
}

CONSTRAINTS = [
    # Shared memory, on the cards that have the most. Narrow blocks need one buffer less.
    "(BLOCK_SIZE_M + BLOCK_SIZE_N) * BLOCK_SIZE_K * 2 * (num_stages - 1) <= 232448",
    "BLOCK_SIZE_M < 64 or (BLOCK_SIZE_M + BLOCK_SIZE_N) * BLOCK_SIZE_K * 2 * num_stages <= 232448",
    # The sums of each thread. More would spill, and take long to compile.
    "4 <= BLOCK_SIZE_M * BLOCK_SIZE_N // (32 * num_warps) <= 128",
]


def experts(x, w1, w2, routings, shape, **config):
    return run_experts(x, w1, w2, routings, config)


def space_for(rows):
    """For experts that get so many `rows` on average. Near sizes share configs, and so compiles."""
    heights = [h for h in (16, 32, 64, 128, 256) if min(rows / 2, 64) <= h <= max(16, 4 * rows)]
    first = min(heights, key=lambda height: abs(height - min(1.5 * rows, 128)))
    # With few rows the time goes into reading weights, and otherwise into multiplying.
    is_few = rows <= 32
    return {
        "BLOCK_SIZE_M": [first, *(height for height in heights if height != first)],
        "BLOCK_SIZE_N": [128, 32, 64, 256] if is_few else [128, 64, 256],
        "BLOCK_SIZE_K": [128, 64, 256] if is_few else [64, 32, 128],
        "GROUP_SIZE_M": [1, 16] if is_few else [16, 1, 4, 8, 32, 64],
        "num_warps": [4, 8] if is_few else [8, 4],
        "num_stages": [3, 2, 4, 5, 6] if is_few else [3, 4, 5],
    }


def tune_size(layer, seconds, tokens):
    space = space_for(tokens * layer.top_k / layer.experts)
    tuned = tunewright.tunable(
        space=space, constraints=CONSTRAINTS, key=["x", "shape"], time=seconds
    )(experts)
    # A block size that just fits one routing may not fit the next, so configs are timed on several.
    x, routings = batch(layer, tokens, draws=1 if tokens <= 16 else 4 if tokens <= 1024 else 2)
    tuned(x, *weights(layer), routings, name_of(layer))
    print(f"{tokens} tokens: {tuned.best_config}", flush=True)


def name_of(layer):
    return f"E{layer.experts}-top{layer.top_k}-K{layer.hidden}-N{layer.intermediate}-{layer.dtype}"


def layer_of(model, tp):
    if model in MODELS:
        count, top_k, hidden, intermediate = MODELS[model]
        return Layer(count, top_k, hidden, intermediate // tp)
    path = Path(model, "config.json") if Path(model).is_dir() else Path(model)
    config = json.loads(path.read_bytes())
    config |= config.get("text_config", {})

    def size(*names):
        return config[next((name for name in names if name in config), names[0])]

    return Layer(
        size("num_local_experts", "num_experts", "n_routed_experts"),
        size("num_experts_per_tok"),
        size("hidden_size"),
        size("moe_intermediate_size", "intermediate_size") // tp,
        "float16" if config.get("dtype", config.get("torch_dtype")) == "float16" else "bfloat16",
    )


def cache(*words):
    command = [sys.executable, "-m", "tunewright", "cache", *map(str, words)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_tables(layer, sizes, folder):
    """One for each model of GPU. Exits if a size was not tuned, since vLLM would not notice."""
    name, shape = "__main__.experts", name_of(layer)
    keys = [record["key"] for record in json.loads(cache("list", name, "--json"))["records"]]
    folder.mkdir(parents=True, exist_ok=True)
    for device in {key["device"]["model"] for key in keys if key["input"]["shape"] == repr(shape)}:
        path = folder / layer.file_name(device)
        narrowed = ["--where", f"shape={shape}", "--where", f"device={device}"]
        print(cache("export", name, "--by", "x", *narrowed, "-o", path), end="")
        if missing := [size for size in sizes if str(size) not in json.loads(path.read_text())]:
            sys.exit(f"{path} has no entry for {missing}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help=f"a model's folder or config.json, or: {', '.join(MODELS)}")
    parser.add_argument("--tp", type=int, default=1, help="the GPUs that share each expert")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="batch sizes")
    parser.add_argument("--seconds", type=float, default=23, help="for each size")
    parser.add_argument("--ray", help='"auto" or the address of a cluster, whose GPUs are used')
    parser.add_argument("-o", "--out", type=Path, default=Path(), help="the table's folder")
    args = parser.parse_args()
    try:
        layer = layer_of(args.model, args.tp)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"{args.model} is no known model, and no config of a MoE: {error!r}")
    tune = functools.partial(tune_size, layer, args.seconds)
    if args.ray or torch.cuda.device_count() > 1:
        tunewright.tune_ahead(tune, sorted(args.sizes), ray=args.ray)
    else:
        for tokens in sorted(args.sizes):
            tune(tokens)
        print(tunewright.summary())
    write_tables(layer, args.sizes, args.out)


if __name__ == "__main__":
    main()
