"""Runs a workload up to the launch of one kernel, and keeps that call."""

import contextlib
import copy
from dataclasses import dataclass, field
from unittest import mock

import torch
from triton import Config
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.interpreter import InterpretedFunction
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor


@dataclass
class Call:
    # What is below the autotuner, if there is one: the kernel, perhaps in `triton.heuristics`.
    kernel: object
    grid: object
    arguments: dict
    # The baseline first.
    configs: list
    reset_to_zero: list = field(default_factory=list)

    @property
    def jit(self):
        kernel = self.kernel
        while isinstance(kernel, Heuristics):
            kernel = kernel.fn
        return kernel

    def with_heuristics(self, jit):
        kernel = self.kernel
        while isinstance(kernel, Heuristics):
            jit, kernel = Heuristics(jit, jit.arg_names, kernel.values), kernel.fn
        return jit

    def tensors(self):
        held = {name: getattr(value, "base", value) for name, value in self.arguments.items()}
        return {name: value for name, value in held.items() if isinstance(value, torch.Tensor)}

    def arguments_with(self, tensors):
        arguments = dict(self.arguments)
        for name, tensor in tensors.items():
            if isinstance(arguments[name], TensorDescriptor):
                arguments[name] = copy.copy(arguments[name])
                arguments[name].base = tensor
            else:
                arguments[name] = tensor
        return arguments


class _Captured(Exception):
    pass


def capture(target, workload):
    """`target` is the name of a library's kernel, or a kernel of `tunewright.ops`."""
    calls = []

    def stop_at(call):
        calls.append(call)
        raise _Captured

    watch = _watching_library if isinstance(target, str) else _watching_operator
    try:
        with watch(target, stop_at), _empty_is_poisoned():
            workload()
    except Exception:
        # Autograd and the libraries may wrap `_Captured` in errors of their own.
        if not calls:
            raise
    if not calls:
        raise RuntimeError(f"the workload did not launch {target}")
    return calls[0]


@contextlib.contextmanager
def _empty_is_poisoned():
    """In this mode `torch.empty` gives NaN or the largest integer, so no old result hides there."""
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def _watching_operator(kernel, stop_at):
    class Launcher:
        def __getitem__(self, grid):
            def launch(*args):
                named = dict(zip(kernel.tuner.arg_names, args, strict=False))
                stop_at(
                    Call(kernel.tuner.fn, grid, named, kernel.configs(named, in_any_order=True))
                )

            return launch

    return mock.patch.object(kernel, "launch", Launcher())


@contextlib.contextmanager
def _watching_library(name, stop_at):
    def run_tuned(self, *args, grid, warmup, run=Autotuner.run, **kwargs):
        if self.base_fn.__name__ == name:
            self.nargs = dict(zip(self.arg_names, args, strict=False))
            configs = list(self.prune_configs(kwargs))
            stop_at(Call(self.fn, grid, self.nargs | kwargs, configs, self.reset_to_zero))
        self.configs = self.configs[:1]
        return run(self, *args, grid=grid, warmup=warmup, **kwargs)

    def watching(run):
        def run_plain(self, *args, grid, warmup, **kwargs):
            if self.fn.__name__ == name:
                options = {k: kwargs.pop(k) for k in ("num_warps", "num_stages") if k in kwargs}
                named = dict(zip(self.arg_names, args, strict=False)) | kwargs
                stop_at(Call(self, grid, named, [Config({}, **options)]))
            return run(self, *args, grid=grid, warmup=warmup, **kwargs)

        return run_plain

    with (
        mock.patch.object(Autotuner, "run", run_tuned),
        mock.patch.object(JITFunction, "run", watching(JITFunction.run)),
        mock.patch.object(InterpretedFunction, "run", watching(InterpretedFunction.run)),
    ):
        yield
