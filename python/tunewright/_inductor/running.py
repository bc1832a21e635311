"""Runs a compiled graph, and its backward pass if it has one, on copies of its inputs."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from tunewright._inductor.graph import Graph
from tunewright._triton.tensors import bytes_of
from tunewright._triton.torch_device import TorchDevice

# A GPU idles before a sample for twice the time that the host needs to queue it, at about 2 GHz.
_IDLE_CYCLES_PER_SECOND = 4e9
_MAX_IDLE_CYCLES = 400_000_000


@dataclass
class Built:
    function: Callable[..., Any]
    # Its code has atomics, whose order may change how its results round.
    has_atomics: bool
    # The least time that the host has needed for a call.
    host_seconds: float = float("inf")


class _Computed(torch.autograd.Function):  # type: ignore[misc]
    """Has a leaf's memory pass for the result of an operation, which a graph may write to."""

    @staticmethod
    def forward(context: Any, memory: Any, _leaf: Any) -> Any:
        context.mark_dirty(memory)
        return memory

    @staticmethod
    def backward(_context: Any, gradient: Any) -> tuple[None, Any]:
        return None, gradient


class Runner:
    def __init__(self, graph: Graph) -> None:
        self._device = graph.device
        self._gpus = [] if self._device.type == "cpu" else [self._device]
        self._clock = TorchDevice(self._device, timed_by_events=True)
        # For each allocation under an input: the caller's, and its copy.
        self._memory: dict[int, tuple[Any, Any]] = {}
        self._bases: dict[Any, Any] = {}
        self._originals = graph.values
        self._inputs = [self._copied(value) for value in graph.values]
        self._learners = [x for x in self._inputs if getattr(x, "requires_grad", False)]
        self._written: set[int] = set()
        self._gradients: list[Any] | None = None

    def _copied(self, value: Any) -> Any:
        """It keeps strides, alignment and aliasing."""
        if not isinstance(value, torch.Tensor):
            return value
        base = value._base
        if base is not None and base.dtype == value.dtype and not base.requires_grad:
            # A graph that writes to one of several views is compiled to take their base.
            if base not in self._bases:
                self._bases[base] = self._copied(base)
            view = self._bases[base].as_strided(value.shape, value.stride(), value.storage_offset())
            return view.requires_grad_(value.requires_grad)
        storage = value.untyped_storage()
        if storage.data_ptr() not in self._memory:
            self._memory[storage.data_ptr()] = (bytes_of(storage), bytes_of(storage.clone()))
        copy = self._memory[storage.data_ptr()][1].untyped_storage()
        view = torch.empty(0, dtype=value.dtype, device=value.device)
        view.set_(copy, value.storage_offset(), value.shape, value.stride())
        return view.requires_grad_(value.requires_grad)

    def memory(self) -> list[tuple[int, Any]]:
        """For each allocation under the inputs: the place of its first input, and its bytes."""
        places: dict[int, int] = {}
        for place, value in enumerate(self._originals):
            if isinstance(value, torch.Tensor):
                places.setdefault(value.untyped_storage().data_ptr(), place)
        return [(places[key], old) for key, (old, _) in self._memory.items()]

    def warm_up(self, built: Built) -> tuple[dict[str, Any], list[bool]]:
        """A call's results by name, and which allocations of `memory` it writes."""
        # The first call is not like the rest: in it Inductor times its kernels' block sizes.
        with self._as_new():
            results = self._named(built)
        self._clock.synchronize()
        self._written |= {k for k, (old, new) in self._memory.items() if not torch.equal(old, new)}
        return results, [key in self._written for key in self._memory]

    @contextmanager
    def results_on(self, built: Built, memory: Sequence[Any]) -> Iterator[dict[str, Any]]:
        """A call's results for these contents of the allocations, which get what it writes."""
        pairs = list(zip(self._memory.items(), memory, strict=True))
        try:
            with self._as_new():
                for (_, (_, own)), given in pairs:
                    own.copy_(given)
                results = self._named(built)
            yield results
            for (key, (_, own)), given in pairs:
                if key in self._written:
                    given.copy_(own)
        finally:
            for old, own in self._memory.values():
                own.copy_(old)

    def _named(self, built: Built) -> dict[str, Any]:
        outputs, gradients = self._call(built)
        named = {f"output {place}": value for place, value in enumerate(outputs)}
        return named | {f"gradient {place}": value for place, value in enumerate(gradients)}

    def milliseconds(self, built: Built) -> float:
        with self._as_new():
            if self._gpus:
                cycles = min(built.host_seconds * _IDLE_CYCLES_PER_SECOND, _MAX_IDLE_CYCLES)
                torch.cuda._sleep(int(cycles))
            self._clock.start()
            try:
                self._call(built)
            finally:
                self._clock.stop()
                taken = self._clock.elapsed()
        return taken

    @contextmanager
    def _as_new(self) -> Iterator[None]:
        """Each call finds the same inputs and random numbers, and leaves torch as it was."""
        for key in self._written:
            old, new = self._memory[key]
            new.copy_(old)
        with ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng(self._gpus, device_type="cuda"))
            stack.enter_context(torch.set_grad_enabled(torch.is_grad_enabled()))
            if self._gpus:
                stack.enter_context(torch.cuda.device(self._device))
            if torch._C._autograd._top_saved_tensors_default_hooks(True) is not None:
                # A checkpoint around the caller counts the tensors that are saved.
                hooks = torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda x: x)
                stack.enter_context(hooks)
            yield

    def _call(self, built: Built) -> tuple[list[Any], tuple[Any, ...]]:
        began = time.perf_counter()
        inputs = [
            new if getattr(old, "is_leaf", True) else _Computed.apply(new.detach(), new)
            for old, new in zip(self._originals, self._inputs, strict=True)
        ]
        outputs = tree_leaves(built.function(*inputs))
        ends = [value for value in outputs if getattr(value, "grad_fn", None) is not None]
        gradients = ()
        if ends and self._learners:
            if self._gradients is None:
                self._gradients = [_noise_like(end) for end in ends]
            gradients = torch.autograd.grad(
                ends, self._learners, self._gradients, allow_unused=True
            )
        built.host_seconds = min(built.host_seconds, time.perf_counter() - began)
        return outputs, gradients


def _noise_like(tensor: Any) -> Any:
    generator = torch.Generator(tensor.device).manual_seed(0)
    noise = torch.randn(tensor.shape, generator=generator, device=tensor.device)
    return torch.empty_like(tensor).copy_(noise)
