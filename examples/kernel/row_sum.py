"""Tunes a kernel that sums each row of a matrix. The kernel has a bug, which tuning finds."""

import torch
import triton
import triton.language as tl

import tunewright


@tunewright.autotune(space={"BLOCK": [32, 128, 256]}, key=["width"])
@triton.jit
def row_sum(x, out, width, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    total = tl.zeros([BLOCK], tl.float32)
    for step in range(width // BLOCK):
        columns = step * BLOCK + tl.arange(0, BLOCK)
        total += tl.load(x + row * width + columns, mask=columns < width, other=0.0)
    tl.store(out + row, tl.sum(total))


device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.ones(2, 384, device=device)
out = torch.empty(2, device=device)
row_sum[(2,)](x, out, 384)

stats = tunewright.stats()
print("sums:", out.tolist())
print("winner:", row_sum.best_config.kwargs)
print("trials:", stats["trials"], "read from the store:", stats["disk_hits"])
