"""The kernels for the log-probability of chosen tokens."""

import triton
import triton.language as tl

from tunewright.ops._kernel import Kernel, OpSpace, Values, cdiv
from tunewright.ops._spaces import WARP, pointwise
from tunewright.ops._tiles import LOG2_E, load_float

# The token that stands for no token, as in torch's cross entropy.
IGNORED = tl.constexpr(-100)

# A row's sum is at most its width, and has to fit in 63 bits with this many after the point.
_FRACTION = tl.constexpr(2.0**36)
WIDEST = 2**26

_LOWEST = tl.constexpr(-3.4028234663852886e38)


@triton.jit
def _row_of(logits: tl.tensor, row: tl.tensor, runs: tl.tuple, WIDTH: tl.constexpr) -> tl.tensor:
    """Rows lie in runs of `runs[0]`, which begin `runs[1]` rows apart."""
    return logits + ((row // runs[0]).to(tl.int64) * runs[1] + row % runs[0]) * WIDTH


@triton.jit
def _log_sum(
    row: tl.tensor, low: tl.tensor, high: tl.tensor, LANES: tl.constexpr, STAGES: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The largest of some logits, and the logarithm of the sum of their exponentials beside it.

    Each lane keeps a sum of its own, and these are added as integers. So no float sum crosses
    threads, and any number of warps gives the same bytes.
    """
    SPAN: tl.constexpr = 128 // row.dtype.element_ty.primitive_bitwidth
    within = tl.arange(0, LANES)[:, None] * SPAN + tl.arange(0, SPAN)[None, :]
    peaks, sums = tl.full((LANES,), _LOWEST, tl.float32), tl.zeros((LANES,), tl.float32)
    for start in tl.range(low, high, LANES * SPAN, num_stages=STAGES):
        values = tl.load(row + start + within, start + within < high, -float("inf")).to(tl.float32)
        higher = tl.maximum(peaks, tl.max(values, 1))
        added = tl.sum(tl.exp2((values - higher[:, None]) * LOG2_E), 1)
        peaks, sums = higher, tl.fma(sums, tl.exp2((peaks - higher) * LOG2_E), added)
    peak = tl.max(peaks)
    shares = sums * tl.exp2((peaks - peak) * LOG2_E)
    counts = tl.where(shares == shares, shares * _FRACTION, 0.0).to(tl.int64)
    total = tl.sum(counts).to(tl.float32) * (1 / _FRACTION)
    is_nan = tl.max((shares != shares).to(tl.int32)) != 0
    return peak, tl.where(is_nan, float("nan"), tl.log(total))


@triton.jit
def _finish(
    logits: tl.tensor,
    tokens: tl.tensor,
    out: tl.tensor,
    normalisers: tl.tensor,
    alarm: tl.tensor,
    peak: tl.tensor,
    log_sum: tl.tensor,
    WIDTH: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    token = tl.load(tokens + row)
    is_known = (token >= 0) & (token < WIDTH)
    chosen = tl.load(logits + token, is_known, float("nan")).to(tl.float32)
    tl.store(out + row, tl.where(token == IGNORED, 0.0, chosen - peak - log_sum))
    is_wrong = (token != IGNORED) & ~is_known
    tl.store(normalisers + row, tl.where(is_wrong, float("nan"), peak + log_sum))
    tl.store(alarm, 1, is_wrong)


@triton.jit(do_not_specialize=["size"])
def _log_probs_forward(
    logits: tl.tensor,
    tokens: tl.tensor,
    out: tl.tensor,
    normalisers: tl.tensor,
    alarm: tl.tensor,
    runs: tl.tuple,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    LANES: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    row = _row_of(logits, tl.program_id(0), runs, WIDTH)
    peak, log_sum = _log_sum(row, 0, WIDTH, LANES, STAGES)
    _finish(row, tokens, out, normalisers, alarm, peak, log_sum, WIDTH)


@triton.jit(do_not_specialize=["size"])
def _log_probs_parts(
    logits: tl.tensor,
    partial: tl.tensor,
    runs: tl.tuple,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    PARTS: tl.constexpr,
    LANES: tl.constexpr,
    STAGES: tl.constexpr,
) -> None:
    SHARE: tl.constexpr = (WIDTH + 16 * PARTS - 1) // (16 * PARTS) * 16
    row, low = _row_of(logits, tl.program_id(0), runs, WIDTH), tl.program_id(1) * SHARE
    peak, log_sum = _log_sum(row, low, tl.minimum(low + SHARE, WIDTH), LANES, STAGES)
    tl.store(partial + tl.program_id(0) * PARTS + tl.program_id(1), peak + log_sum)


@triton.jit
def _log_probs_of_parts(
    logits: tl.tensor,
    tokens: tl.tensor,
    out: tl.tensor,
    normalisers: tl.tensor,
    alarm: tl.tensor,
    runs: tl.tuple,
    partial: tl.tensor,
    WIDTH: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    parts = tl.load(partial + tl.program_id(0) * PARTS + tl.arange(0, PARTS))
    peak = tl.max(parts)
    log_sum = tl.log(tl.sum(tl.exp2((parts - peak) * LOG2_E)))
    row = _row_of(logits, tl.program_id(0), runs, WIDTH)
    _finish(row, tokens, out, normalisers, alarm, peak, log_sum, WIDTH)


@triton.jit(do_not_specialize=["rows", "size"])
def _log_probs_backward(
    grad: tl.tensor,
    logits: tl.tensor,
    tokens: tl.tensor,
    normalisers: tl.tensor,
    logits_grad: tl.tensor,
    runs: tl.tuple,
    rows: tl.tensor,
    size: tl.tensor,
    stride: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`stride` is `WIDTH`. As a constant, it would keep `exact` from a block of a whole row."""
    across = tl.cdiv(stride, BLOCK)
    row = tl.program_id(0) // across
    column = tl.program_id(0) % across * BLOCK + tl.arange(0, BLOCK)
    values = load_float(_row_of(logits, row, runs, WIDTH) + column, column < WIDTH)
    token, upstream = tl.load(tokens + row).to(tl.int32), tl.load(grad + row)
    chances = tl.exp2((values - tl.load(normalisers + row)) * LOG2_E)
    slopes = upstream * tl.where(column == token, 1 - chances, -chances)
    target = logits_grad + row.to(tl.int64) * stride + column
    tl.store(target, tl.where(token == IGNORED, 0.0, slopes), column < WIDTH)


def row_parts(meta: Values) -> tuple[int]:
    """The grid of the backward pass."""
    return (meta["rows"] * cdiv(meta["WIDTH"], meta["BLOCK"]),)


def _summing(lanes: int, warps: int) -> OpSpace:
    return OpSpace(
        {"LANES": [256, 512, 1024, 2048], "STAGES": [1, 2, 3, 4], "num_warps": [4, 8, 16, 32]},
        fixed=lambda _: {"LANES": lanes, "STAGES": 1, "num_warps": warps},
        suits=lambda config, _: 1 <= config["LANES"] // (WARP * config["num_warps"]) <= 8,
        order=lambda config, _: config["LANES"],
    )


_KEY = ["size", "WIDTH"]
FORWARD = Kernel(_log_probs_forward, _KEY, _summing(1024, 16))
BACKWARD = Kernel(_log_probs_backward, _KEY, pointwise(2048, 4))

# For the backend that splits rows.
WHOLE = Kernel(_log_probs_forward, _KEY, _summing(1024, 16), is_exact=False)
PARTS = Kernel(_log_probs_parts, [*_KEY, "PARTS"], _summing(512, 8), is_exact=False)
OF_PARTS = Kernel(_log_probs_of_parts, [], OpSpace({"num_warps": [1]}, lambda _: {"num_warps": 1}))
