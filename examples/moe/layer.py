"""One fused MoE layer: its shape, and made-up weights and routing."""

import functools
import json
import math
from dataclasses import dataclass
from pathlib import Path

import torch

# Experts, experts for each token, hidden size and intermediate size.
MODELS = {
    "mixtral-8x7b": (8, 2, 4096, 14336),
    "mixtral-8x22b": (8, 2, 6144, 16384),
    "qwen3-30b-a3b": (128, 8, 2048, 768),
}

# How far experts' popularity varies, beside a spread of 1 among tokens. With 8 experts the busiest
# gets about twice the tokens of the idlest.
SKEW = 0.2


@dataclass(frozen=True)
class Layer:
    """Its shape on one GPU."""

    experts: int
    top_k: int
    hidden: int
    intermediate: int
    dtype: str = "bfloat16"
    is_float8: bool = False
    # The rows and columns of float8 weights that share a scale. With none, all of an expert's do.
    block: tuple[int, ...] = ()


def layer_of(model, tp, is_float8=False):
    """`model` is a name in `MODELS`, or a model's folder or `config.json`."""
    if model in MODELS:
        count, top_k, hidden, intermediate = MODELS[model]
        return Layer(count, top_k, hidden, intermediate // tp, is_float8=is_float8)
    path = Path(model, "config.json") if Path(model).is_dir() else Path(model)
    config = json.loads(path.read_bytes())
    config |= config.get("text_config", {})
    quantization = config.get("quantization_config") or {}
    method = quantization.get("quant_method")
    if method not in (None, "fp8"):
        raise ValueError(f"its weights are quantized by {method}, and only fp8 is covered")

    def size(*names):
        return config[next((name for name in names if name in config), names[0])]

    return Layer(
        size("num_local_experts", "num_experts", "n_routed_experts"),
        size("num_experts_per_tok"),
        size("hidden_size"),
        size("moe_intermediate_size", "intermediate_size") // tp,
        "float16" if config.get("dtype", config.get("torch_dtype")) == "float16" else "bfloat16",
        is_float8 or method == "fp8",
        tuple(quantization.get("weight_block_size") or ()),
    )


def _random(shape, seed):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.randn(shape, device=device, generator=torch.Generator(device).manual_seed(seed))


@functools.cache
def weights(layer):
    """Both matrices and, for float8, their scales, by the names that the servers give them."""
    shapes = {
        "w1": (2 * layer.intermediate, layer.hidden),
        "w2": (layer.hidden, layer.intermediate),
    }
    found = {}
    for seed, (name, shape) in enumerate(shapes.items()):
        values, spread = _random((layer.experts, *shape), seed), math.sqrt(shape[1])
        if not layer.is_float8:
            found[name] = values.div_(spread).to(getattr(torch, layer.dtype))
            continue
        found[name] = values.to(torch.float8_e4m3fn)
        blocks = [math.ceil(size / part) for size, part in zip(shape, layer.block, strict=False)]
        # They differ, so that a config which takes the wrong one is noticed.
        found[f"{name}_scale"] = 2 * _random((layer.experts, *blocks), seed).sigmoid() / spread
    return found


def batch(layer, tokens, draws, seed=0, skew=SKEW):
    """Hidden states, and for each of `draws` routings the weights and experts of each token."""
    x = _random((tokens, layer.hidden), 3 * seed + 2).to(getattr(torch, layer.dtype))
    scores = _random((draws, tokens, layer.experts), 3 * seed + 3)
    scores += skew * _random((draws, 1, layer.experts), 3 * seed + 4)
    best, experts = scores.topk(layer.top_k)
    # Each routing is a tensor of its own, aligned as a server's would be.
    return x, [(w.softmax(-1), ids.int()) for w, ids in zip(best, experts, strict=True)]
