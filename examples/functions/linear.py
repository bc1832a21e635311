"""Chooses among torch, cuBLAS and a Triton kernel for a linear layer with a ReLU.

Without a GPU, set TRITON_INTERPRET=1.
"""

import torch
import triton
import triton.language as tl

import tunewright


@triton.jit
def linear_relu_kernel(
    x, weight, bias, out, m, n, k, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr
):
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(x + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0)
        right = tl.load(
            weight + columns * k + inner[:, None], (columns < n) & (inner[:, None] < k), 0
        )
        total = tl.dot(left, right, total)
    total += tl.load(bias + columns, columns < n)
    tl.store(out + rows * n + columns, tl.maximum(total, 0), (rows < m) & (columns < n))


TILES = [(16, 32, 256), (16, 64, 128), (64, 64, 64), (128, 128, 64)]


@tunewright.tunable(
    configs=[
        {"backend": "torch"},
        {"backend": "cublas"},
        *({"backend": "triton", "tile": tile} for tile in TILES),
    ],
    key=["x", "weight"],
    buckets={"x": "pow2"},
)
def linear_relu(x, weight, bias, *, backend, tile=None):
    if backend == "torch":
        return torch.relu(x @ weight.T + bias)
    if backend == "cublas":
        # One call of cuBLASLt, with the bias and the ReLU in its epilogue.
        return torch._addmm_activation(bias, x, weight.T)
    (m, k), n = x.shape, len(weight)
    out = x.new_empty(m, n)
    grid = (triton.cdiv(m, tile[0]), triton.cdiv(n, tile[1]))
    linear_relu_kernel[grid](x.contiguous(), weight.contiguous(), bias, out, m, n, k, *tile)
    return out


if __name__ == "__main__":
    device, width, batches = (
        ("cuda", 2048, [8, 2048]) if torch.cuda.is_available() else ("cpu", 40, [8])
    )
    torch.manual_seed(0)
    weight = torch.randn(width, width, dtype=torch.float16, device=device)
    bias = torch.randn(width, dtype=torch.float16, device=device)
    for batch in batches:
        linear_relu(torch.randn(batch, width, dtype=torch.float16, device=device), weight, bias)
        print(f"winner for {batch} rows:", linear_relu.best_config)
    print(tunewright.summary())
