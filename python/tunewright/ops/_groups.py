"""GRPO's normalisation of rewards within groups."""

import triton
import triton.language as tl
from torch import Tensor

from tunewright.ops._autograd import ForwardOnly, floats_like, launcher, needs_grad
from tunewright.ops._inputs import FLOATS, check, check_width, dense, epsilon
from tunewright.ops._kernel import Kernel, size_class
from tunewright.ops._op import operator
from tunewright.ops._spaces import row_blocks, whole_rows
from tunewright.ops._tiles import load_float, whole_rows_at

# A program holds a whole group.
_MAX_VALUE = 65_536


@triton.jit(do_not_specialize=["rows", "size"])
def _group_normalize_forward(
    rewards: tl.tensor,
    out: tl.tensor,
    eps: tl.tensor,
    rows: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    at, inside = whole_rows_at(tl.program_id(0), rows, stride, ROWS, WIDTH)
    reward = load_float(rewards + at, inside)
    # The mean of equal rewards can round to another value, which `eps` would then magnify.
    best = tl.max(tl.where(inside, reward, -float("inf")), 1, keep_dims=True)
    behind = tl.where(inside, reward - best, 0.0)
    centred = tl.where(inside, behind - tl.sum(behind, 1, keep_dims=True) / WIDTH, 0.0)
    spread = tl.sqrt(tl.sum(centred * centred, 1, keep_dims=True) / max(WIDTH - 1, 1))
    tl.store(out + at, tl.where(centred == 0, 0.0, centred / (spread + eps)), inside)


FORWARD = Kernel(_group_normalize_forward, ["size", "WIDTH"], whole_rows("rewards"))


@launcher("group_normalize", floats_like)
def _normalize(rewards: Tensor, eps: float) -> Tensor:
    out, count = floats_like(rewards), rewards.numel()
    if count:
        width = rewards.shape[-1]
        rows = count // width
        FORWARD.launch[row_blocks](dense(rewards), out, eps, rows, size_class(rows), width, width)
    return out


@operator("group_normalize", FORWARD)
def group_normalize(rewards: Tensor, eps: float = 1e-6) -> Tensor:
    """`(rewards - mean) / (std + eps)` over the last dimension, in float32.

    `std` is the sample's, as in `torch.std`. A group of equal rewards, or of one, gives zeros.
    """
    check("group_normalize: rewards", rewards, FLOATS)
    check_width("group_normalize: rewards", rewards, _MAX_VALUE)
    eps = epsilon("group_normalize: eps", eps)
    if needs_grad(rewards):
        return ForwardOnly.apply("group_normalize", _normalize, rewards, eps)
    return _normalize(rewards, eps)
