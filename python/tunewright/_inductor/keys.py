"""What a graph's winner is stored under."""

import hashlib
import json
from typing import Any

import torch
from torch._inductor import config

from tunewright import _native
from tunewright._inductor.graph import Graph
from tunewright._settings import Settings

# More inputs than this are a model's weights, and nobody reads those in a record.
_MAX_LISTED = 16


def of(graph: Graph) -> dict[str, Any]:
    """Its part of `TuningSpec` in the native module."""
    with config.patch(graph.patches):
        inductor = config.save_config_portable()
    described = [_described(value) for value in graph.values]
    situation = {
        "inputs": "; ".join(described) if len(described) <= _MAX_LISTED else _digest(described),
        "inductor_config": _digest(inductor),
        "default": "roofline" if graph.by_roofline else "inductor",
        "grad": torch.is_grad_enabled(),
        "deterministic": torch.are_deterministic_algorithms_enabled(),
    }
    kind = graph.device.type
    if torch.is_autocast_enabled(kind):
        situation["autocast"] = torch.get_autocast_dtype(kind)
    versions = {"torch": str(torch.__version__), "tunewright": _native.__version__}
    gpu = None
    if kind == "cpu":
        situation["threads"] = torch.get_num_threads()
    else:
        # It imports Triton, which a CPU does without.
        from tunewright._triton.devices import CallDevice

        device = CallDevice(graph.device, interpreted=False)
        versions |= device.versions()
        gpu = device.torch_identity()
        situation["fp32_precision"] = torch.backends.cuda.matmul.fp32_precision
    return {
        "name": graph.name,
        # The shapes show which sizes are symbols.
        "source": [
            *(part.code for part in graph.parts()),
            str([tensor.shape for tensor in graph.tensors]),
        ],
        "versions": versions,
        "input": {name: str(value) for name, value in situation.items()},
        "gpu": gpu,
    }


def numerics(name: str, settings: Settings) -> str:
    limits = {"rtol": settings.rtol, "atol": settings.atol} if name == "close" else {}
    return " ".join([name, *(f"{key}={size}" for key, size in limits.items() if size is not None)])


def _described(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return repr(value)
    dtype = str(value.dtype).removeprefix("torch.")
    grad = " with grad" * value.requires_grad
    return f"{dtype}{list(value.shape)} strides {list(value.stride())}{grad}"


def _digest(value: Any) -> str:
    def stable(odd: Any) -> Any:
        if isinstance(odd, set | frozenset):
            return sorted(map(str, odd))
        # A default `repr` has an address in it.
        text = repr(odd)
        return getattr(odd, "__qualname__", type(odd).__qualname__) if " at 0x" in text else text

    text = json.dumps(value, default=stable, skipkeys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
