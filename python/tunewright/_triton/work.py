"""What a call's key leaves open: its shapes, its other constants, and its grid."""

import math
from numbers import Integral

import torch
from triton import Config

from tunewright._triton import naming, tensors
from tunewright._triton.call import Call
from tunewright._triton.candidates import OPTIONS
from tunewright._triton.layers import constexpr_names
from tunewright._triton.state import KernelState


def work_of(state: KernelState, call: Call, first: Config) -> dict[str, object]:
    """A `Call` of the kernel crate. Heuristics and the grid are those of the `first` config."""
    kernel, named = state.kernel, call.named()
    try:
        named = call.bound(kernel.fn, first)
        programs = math.prod(call.grid(named))
    except Exception:
        # The launch will say what is wrong with them.
        programs = None
    runtime = set(kernel.arg_names) - constexpr_names(kernel.fn)
    shapes, integers = [], []
    constants = [f"zeroed {name}" for name in sorted(kernel.reset_to_zero)]
    for name in sorted(named.keys() - {"grid", "warmup", *first.all_kwargs()}):
        for label, value in tensors.flattened(name, named[name]):
            if isinstance(value, torch.Tensor) or tensors.wraps_tensor(value):
                shapes.append([int(size) for size in value.shape])
            elif name not in runtime or isinstance(value, bool):
                constants.append(f"{label}={naming.plain(value)}")
            elif isinstance(value, Integral):
                integers.append(int(value))
            elif not isinstance(value, float) and not hasattr(value, "data_ptr"):
                constants.append(f"{label}={naming.plain(value)}")
    rules = [rule for name, rule in state.settings.buckets.items() if name in kernel.keys]
    is_any_size = not all(getattr(rule, "is_pow2", False) for rule in rules)
    work = {"shapes": shapes, "integers": integers, "constants": constants, "programs": programs}
    return {**work, "options": OPTIONS, "is_any_size": is_any_size}
