"""What a search needs to outlast its call: copies of the tensors, and of the grid."""

import contextlib
from collections.abc import Callable, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any

from tunewright._triton import tensors
from tunewright._triton.tensors import Leaf

# A copy keeps its address modulo this, so that it is compiled for like the original.
_ALIGNMENT = 64


def copies_of(
    leaves: Sequence[Leaf], room: int | None, allocate: Callable[[Any, int], Any]
) -> dict[str, Any]:
    """Copies whole allocations, since kernels do reach outside their views. Tensors that share
    memory go on doing so. `allocate(like, length)` gives bytes."""
    groups: list[tuple[int, int, list[Leaf]]] = []
    for leaf in sorted(leaves, key=lambda leaf: leaf.facts().storage):
        if not leaf.is_plain:
            raise TypeError(f"`{leaf.label}` is a {type(leaf.tensor).__name__}")
        start, length = leaf.facts().storage
        if groups and start < groups[-1][1]:
            first, end, members = groups.pop()
            groups.append((first, max(end, start + length), [*members, leaf]))
        else:
            groups.append((start, start + length, [leaf]))
    if room is not None and sum(end - start for start, end, _ in groups) > room:
        raise MemoryError
    views = {}
    for start, end, members in groups:
        first = start - start % _ALIGNMENT
        memory = allocate(members[0].tensor, end - first)
        memory[: start - first] = 0
        for (address, length), tensor in {it.facts().storage: it.tensor for it in members}.items():
            whole = tensors.bytes_of(tensor.untyped_storage())
            memory[address - first : address - first + length] = whole
        for leaf in members:
            within = leaf.tensor.storage_offset() * leaf.tensor.element_size()
            offset = leaf.facts().storage[0] - first + within
            views[leaf.label] = tensors.view_like(leaf.tensor, memory, offset)
    return views


class GridChangedError(RuntimeError):
    """No candidate is to blame for it."""


def lasting_grid(grid: Any, copies: dict[int, Any], probes: Sequence[dict[str, Any]]) -> Any:
    """A grid function reads the program's variables, which move on. This one has their values as
    they are now, with `copies` of tensors by their ids. What it reads from within objects cannot be
    kept, so it raises once it gives another grid for one of the `probes`."""
    if not callable(grid):
        return tuple(grid)
    kept = _with_own_variables(grid, copies) if isinstance(grid, FunctionType) else grid

    def answers() -> list[Any]:
        found: list[Any] = []
        for arguments in probes:
            with contextlib.suppress(Exception):
                found.append(tuple(kept(dict(arguments))))
        return found

    first = answers()

    def checked(arguments: dict[str, Any]) -> Any:
        if answers() != first:
            raise GridChangedError("its grid function reads something that changes between calls")
        return kept(arguments)

    return checked


def _with_own_variables(function: FunctionType, copies: dict[int, Any]) -> FunctionType:
    def kept(value: Any) -> Any:
        return copies.get(id(value), value)

    def own(cell: CellType) -> CellType:
        try:
            return CellType(kept(cell.cell_contents))
        except ValueError:
            return CellType()

    scope, names = function.__globals__, {"__builtins__", *_names_in(function.__code__)}
    made = FunctionType(
        function.__code__,
        {name: kept(scope[name]) for name in names if name in scope},
        argdefs=tuple(map(kept, function.__defaults__ or ())),
        closure=tuple(map(own, function.__closure__ or ())),
    )
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def _names_in(code: CodeType) -> set[str]:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*map(_names_in, inner))
