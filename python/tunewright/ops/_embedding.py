"""Embedding look-up."""

import triton
import triton.language as tl
from torch import Tensor

from tunewright.ops._autograd import ForwardOnly, launcher, needs_grad
from tunewright.ops._ids import alarm_for, raise_if_set
from tunewright.ops._inputs import FLOATS, IDS, check, misshapen
from tunewright.ops._kernel import Kernel, OpSpace, Values, cdiv, next_power_of_2, size_class
from tunewright.ops._op import operator
from tunewright.ops._spaces import MAX_PER_THREAD, WARP
from tunewright.ops._tiles import block_of


@triton.jit(do_not_specialize=["rows", "entries", "size"])
def _embedding_forward(
    ids: tl.tensor,
    table: tl.tensor,
    out: tl.tensor,
    alarm: tl.tensor,
    strides: tl.tuple,
    rows: tl.tensor,
    entries: tl.tensor,
    size: tl.tensor,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`strides` are the table's two, and that of the output's rows."""
    COLUMNS: tl.constexpr = min(BLOCK, triton.next_power_of_2(WIDTH))
    ACROSS: tl.constexpr = (WIDTH + COLUMNS - 1) // COLUMNS
    row = block_of(tl.program_id(0) // ACROSS, BLOCK // COLUMNS)[:, None]
    column = block_of(tl.program_id(0) % ACROSS, COLUMNS)[None, :]
    inside = (row < rows) & (column < WIDTH)
    entry = tl.load(ids + row, row < rows, 0).to(tl.int64)
    is_known = (entry >= 0) & (entry < entries)
    source = table + entry * strides[0] + column * strides[1]
    tl.store(
        out + row * strides[2] + column, tl.load(source, inside & is_known, float("nan")), inside
    )
    tl.store(alarm + 0 * row, 1, ~is_known)


def _tiles(meta: Values) -> tuple[int]:
    columns = min(meta["BLOCK"], next_power_of_2(meta["WIDTH"]))
    return (cdiv(meta["rows"], meta["BLOCK"] // columns) * cdiv(meta["WIDTH"], columns),)


FORWARD = Kernel(
    _embedding_forward,
    ["size", "WIDTH"],
    OpSpace(
        {"BLOCK": [256, 512, 1024, 2048, 4096, 8192, 16384], "num_warps": [1, 2, 4, 8, 16]},
        fixed=lambda _: {"BLOCK": 2048, "num_warps": 4},
        suits=lambda config, _: (
            4 <= config["BLOCK"] // (WARP * config["num_warps"]) <= MAX_PER_THREAD
        ),
    ),
)


def _output(ids: Tensor, table: Tensor) -> Tensor:
    return table.new_empty((*ids.shape, table.shape[1]))


@launcher("embedding", _output)
def _look_up(ids: Tensor, table: Tensor) -> Tensor:
    out, rows = _output(ids, table), ids.numel()
    entries, width = table.shape
    if rows and width:
        alarm = alarm_for(ids)
        FORWARD.launch[_tiles](
            ids.contiguous(),
            table,
            out,
            alarm,
            (*table.stride(), width),
            rows,
            entries,
            size_class(rows),
            width,
        )
        raise_if_set(alarm, "embedding: ids", ids, entries)
    return out


@operator("embedding", FORWARD)
def embedding(ids: Tensor, table: Tensor) -> Tensor:
    """`table[ids]`, for a `table` of [entries, width].

    Raises:
        IndexError: An id is out of range. In a CUDA graph its row is NaN instead.
    """
    check("embedding: table", table, FLOATS)
    check("embedding: ids", ids, IDS, table)
    if table.ndim != 2:
        raise misshapen("embedding: table", table, "[entries, width]")
    if needs_grad(table):
        return ForwardOnly.apply("embedding", _look_up, ids, table)
    return _look_up(ids, table)
