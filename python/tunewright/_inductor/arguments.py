"""A graph as the bench sees a kernel: with arguments that it reads, and others that it writes."""

import math
from typing import Any

import torch

from tunewright._inductor.graph import Graph
from tunewright._inductor.running import Built, Runner
from tunewright._triton.tensors import TensorFacts, Use, bytes_of

# Bits of mantissa.
_TF32 = 10


class Arguments:
    """The allocations under the inputs, and then a buffer for each tensor among the `results`."""

    def __init__(self, graph: Graph, runner: Runner, results: dict[str, Any]) -> None:
        self._graph, self._runner = graph, runner
        self._forms = _forms(results)
        self.facts: list[TensorFacts] = []
        self.originals: list[Any] = []
        for place, memory in runner.memory():
            views = [x for x in graph.values if isinstance(x, torch.Tensor)]
            types = {x.dtype for x in views if x.untyped_storage().data_ptr() == memory.data_ptr()}
            self._add(f"input {place}", memory, types.pop() if len(types) == 1 else torch.uint8)
        self._inputs = len(self.facts)
        for name, value in _tensors(results).items():
            buffer = torch.zeros(value.nbytes, dtype=torch.uint8, device=graph.device)
            self._add(name, buffer, value.dtype)
        self._memory = self.originals

    def _add(self, name: str, memory: Any, dtype: Any) -> None:
        span, is_here = (memory.data_ptr(), len(memory)), memory.device == self._graph.device
        kind = str(dtype.to_real()).removeprefix("torch.")
        self.facts.append(TensorFacts(name, span, span, kind, movable=is_here, keeps_values=True))
        self.originals.append(memory)

    def misfit(self, results: dict[str, Any]) -> str | None:
        """How they differ from the baseline's in more than their tensors' values."""
        forms = _forms(results)
        for name in dict.fromkeys([*self._forms, *forms]):
            if forms.get(name) != self._forms.get(name):
                return f"{name} is {forms.get(name)}, not {self._forms.get(name)}"
        return None

    def uses(self, built: Built, written: list[bool]) -> list[Use]:
        """What flows where is not read from the graph, so what any value does counts for all."""
        precision, makes_integers = _precision(self._graph), _makes_integers(self._graph)
        uses = [Use(read=True, written=is_so, steers=makes_integers) for is_so in written]
        uses += [Use(written=True) for _ in self.facts[self._inputs :]]
        for use, facts in zip(uses, self.facts, strict=True):
            use.read_precision = use.working_precision = precision
            use.unordered = built.has_atomics
            use.sum_precision = precision if use.unordered else None
            use.selected = "float" not in facts.dtype
            use.quantized = use.selected and makes_integers
        return uses

    def move(self, copies: list[tuple[Any, int] | None]) -> None:
        self._memory = [
            original if copy is None else copy[0][copy[1] :][: len(original)]
            for original, copy in zip(self.originals, copies, strict=True)
        ]

    def launch(self, built: Built) -> None:
        with self._runner.results_on(built, self._memory[: self._inputs]) as results:
            for buffer, value in zip(
                self._memory[self._inputs :], _tensors(results).values(), strict=False
            ):
                buffer.copy_(_flat_bytes(value))


def _tensors(results: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in results.items() if isinstance(value, torch.Tensor)}


def _forms(results: dict[str, Any]) -> dict[str, str]:
    forms = {name: repr(value) for name, value in results.items() if not torch.is_tensor(value)}
    return forms | {k: f"{v.dtype} of shape {tuple(v.shape)}" for k, v in _tensors(results).items()}


def _flat_bytes(tensor: Any) -> Any:
    flat = tensor.new_empty(tensor.shape).copy_(tensor.detach())
    return bytes_of(flat.untyped_storage())


def _precision(graph: Graph) -> int | None:
    """A fused kernel skips the rounding of what it does not store, so each type counts."""
    floats = {x.dtype for x in graph.tensors if x.is_floating_point() and x.dtype.itemsize >= 2}
    bits = [round(-math.log2(torch.finfo(dtype).eps)) for dtype in floats]
    is_tf32 = graph.gpus and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return min([*bits, _TF32] if is_tf32 and torch.float32 in floats else bits, default=None)


def _makes_integers(graph: Graph) -> bool:
    """Whether floats are cast to integers, which may then be indices."""
    casts = ("to", "type", "type_as", "long", "int", "short", "char", "byte", "_to_copy", "copy_")
    for node in graph.nodes():
        values = [each.meta.get("example_value") for each in (node, *node.all_input_nodes)]
        result, *operands = [x.dtype if torch.is_tensor(x) else torch.bool for x in values]
        is_integer = not (result.is_floating_point or result.is_complex or result == torch.bool)
        name = getattr(node.target, "__name__", str(node.target)).partition(".")[0]
        if is_integer and name in casts and any(kind.is_floating_point for kind in operands):
            return True
    return False
