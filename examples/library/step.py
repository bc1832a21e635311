"""Calls a Triton kernel of flash-linear-attention. It knows nothing of tunewright."""

import torch
from fla.ops.utils.cumsum import chunk_local_cumsum_scalar

device = "cuda" if torch.cuda.is_available() else "cpu"
gates = torch.ones(1, 64, 2, device=device)
sums = chunk_local_cumsum_scalar(gates, chunk_size=16)
print("total:", sums.sum().item())
