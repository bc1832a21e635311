"""One fused MoE layer of an installed vLLM, with made-up weights and routing."""

import functools
import math
from dataclasses import dataclass

import torch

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

    def file_name(self, device):
        """As vLLM looks its table up."""
        name = (
            "NVIDIA_H200"
            if "H200" in device.split()
            else "_".join(device.replace("/", " ").split())
        )
        return f"E={self.experts},N={self.intermediate},device_name={name}.json"


def _random(shape, seed):
    return torch.randn(shape, device="cuda", generator=torch.Generator("cuda").manual_seed(seed))


@functools.cache
def weights(layer):
    shapes = [(2 * layer.intermediate, layer.hidden), (layer.hidden, layer.intermediate)]
    dtype = getattr(torch, layer.dtype)
    return [
        _random((layer.experts, *shape), seed).div_(math.sqrt(shape[1])).to(dtype)
        for seed, shape in enumerate(shapes)
    ]


def batch(layer, tokens, draws, seed=0, skew=SKEW):
    """Hidden states, and for each of `draws` routings the weights and experts of each token."""
    x = _random((tokens, layer.hidden), 3 * seed + 2).to(getattr(torch, layer.dtype))
    scores = _random((draws, tokens, layer.experts), 3 * seed + 3)
    scores += skew * _random((draws, 1, layer.experts), 3 * seed + 4)
    best, experts = scores.topk(layer.top_k)
    # Each routing is a tensor of its own, aligned as a server's would be.
    return x, [(w.softmax(-1), ids.int()) for w, ids in zip(best, experts, strict=True)]


def run_experts(x, w1, w2, routings, config):
    from vllm.model_executor.layers.fused_moe import fused_experts, override_config

    # vLLM's block is not ended by an exception, so it is kept from seeing one.
    override = override_config(config)
    override.__enter__()
    try:
        return [fused_experts(x, w1, w2, *routing) for routing in routings]
    finally:
        override.__exit__(None, None, None)
