"""The kernel that `tunewright doctor` tries."""

import torch
import triton
import triton.language as tl

import tunewright

_SIZE = 1 << 16

# The first call tunes, and later ones are warm.
_CALLS = 3


# Triton reads the annotations of a kernel, and knows none for any pointer.
def _double(x, out, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + offsets, 2 * tl.load(x + offsets))


def computes_rightly(device: str) -> bool:
    kernel = tunewright.autotune(space={"BLOCK": [256, 1024]}, key=[])(triton.jit(_double))
    x = torch.arange(_SIZE, dtype=torch.float32, device=device)
    outs = [torch.zeros_like(x) for _ in range(_CALLS)]
    for out in outs:
        kernel[lambda meta: (_SIZE // meta["BLOCK"],)](x, out)
    return all(torch.equal(out, 2 * x) for out in outs)
