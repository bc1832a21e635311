"""One graph that Dynamo has traced, with the inputs that it was traced on."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch._guards import TracingContext
from torch.utils._pytree import tree_leaves

_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)

# Dynamo's notes on a graph, which `deepcopy` leaves out.
_NOTES = ("_param_name_to_source", "_source_to_user_stacks")


@dataclass
class Graph:
    module: Any
    inputs: list[Any]
    # The user's settings of Inductor.
    patches: dict[str, Any]
    by_roofline: bool

    @cached_property
    def name(self) -> str:
        traced = TracingContext.get_traced_code() or []
        for place, code in enumerate(traced):
            if "_dynamo" not in code.co_filename:
                name = str(getattr(code, "co_qualname", code.co_name))
                # A module of torch's own is entered through a wrapper, by any of its methods.
                return name.partition(".")[0] if place else name
        return "graph"

    @cached_property
    def values(self) -> list[Any]:
        """The inputs, with the number that each symbol stands for in this call."""
        return [x.node.hint if isinstance(x, _SYMBOLS) else x for x in self.inputs]

    def parts(self) -> Iterator[Any]:
        return (part for part in self.module.modules() if isinstance(part, torch.fx.GraphModule))

    def nodes(self) -> Iterator[Any]:
        return (node for part in self.parts() for node in part.graph.nodes)

    @cached_property
    def tensors(self) -> list[Any]:
        """A fake tensor for each value in the graph."""
        values = tree_leaves([node.meta.get("example_value") for node in self.nodes()])
        return [value for value in values if isinstance(value, torch.Tensor)]

    @cached_property
    def gpus(self) -> set[Any]:
        return {tensor.device for tensor in self.tensors if tensor.device.type != "cpu"}

    @property
    def device(self) -> Any:
        return next(iter(self.gpus), torch.device("cpu"))

    def obstacle(self) -> str | None:
        """Why it cannot be run over and over on copies of its inputs."""
        if len(self.gpus) > 1 or self.device.type not in ("cpu", "cuda"):
            return "only graphs on the CPU or on one GPU can be timed"
        if any("c10d" in str(node.target) for node in self.nodes() if node.op == "call_function"):
            return "it communicates, and the other ranks would not keep step"
        for value in self.values:
            is_plain = type(value) in (torch.Tensor, torch.nn.Parameter)
            if not (value.layout == torch.strided if is_plain else isinstance(value, int | float)):
                return f"its input of type {type(value).__name__} cannot be copied"
        return None

    def fresh_module(self) -> Any:
        """A copy for Inductor, which changes what it compiles."""
        fresh = copy.deepcopy(self.module)
        vars(fresh).update({note: vars(self.module)[note] for note in _NOTES})
        for new, old in zip(fresh.graph.nodes, self.module.graph.nodes, strict=True):
            if hasattr(old, "_dynamo_source"):
                new._dynamo_source = old._dynamo_source
        return fresh
