"""Small inputs for each operator, with sizes that no block divides."""

import pytest
import torch
from presets import WORKLOADS

NAMES = list(WORKLOADS)
DTYPES = [torch.bfloat16, torch.float16, torch.float32]


def trained(name):
    return (0, 1, 2) if name == "policy_terms" else WORKLOADS[name].trained


def sample(name, dtype, device, batch=3, width=None):
    """The first dimension of the inputs that `batched` names is `batch`."""

    def normal(*shape):
        return torch.randn(shape, dtype=dtype, device=device)

    def ids(count, *shape):
        return torch.randint(count, shape, device=device)

    return {
        "silu": lambda n=371: (normal(batch, n) * 4,),
        "swiglu": lambda n=371: (normal(batch, n) * 4, normal(batch, n)),
        "rope": lambda n=20: (normal(batch, 3, 7, n), *normal(2, batch, 7, n // 2)),
        "rms_norm": lambda n=171: (normal(batch, 5, n), normal(n)),
        "policy_terms": lambda n=371: (*normal(3, batch, n) / 4, normal(batch, n) > -0.5),
        "embedding": lambda n=75: (ids(11, batch, 5), normal(11, n)),
        "group_normalize": lambda n=7: (normal(batch, 5, n) + 3,),
        "matmul": lambda n=75: (normal(batch, 50, n), normal(n, 2 * n - 16)),
        "attention": lambda n=24: (normal(batch, 4, 35, n), *normal(2, batch, 2, 70, n)),
        "log_probs": lambda n=9001: (normal(batch, 2, n) * 4, ids(n, batch, 2)),
    }[name](*([width] if width else []))


def batched(name, inputs):
    """The places of the inputs that have a row for each of the batch."""
    return range(1 if name in ("rms_norm", "embedding", "matmul") else len(inputs))


def skip_what_is_not_interpreted(name, dtype, device):
    if device == "cpu" and dtype is torch.bfloat16 and name in ("matmul", "attention"):
        pytest.skip("Triton's interpreter cannot multiply bf16 matrices")
