"""Compares a candidate's results with the baseline's, on their device."""

import math
from typing import Any

import torch

from tunewright import _native
from tunewright._inductor.graph import Graph
from tunewright._settings import Settings
from tunewright._triton.torch_device import TorchDevice


class Checker:
    def __init__(self, graph: Graph, is_exact: bool, settings: Settings) -> None:
        self._is_exact, self._settings = is_exact, settings
        # A fused kernel skips the rounding of what it does not store, so each type counts.
        types = {tensor.dtype for tensor in graph.tensors if tensor.dtype.itemsize >= 2}
        if graph.gpus and torch.backends.cuda.matmul.fp32_precision == "tf32":
            types |= {torch.float16} if torch.float32 in types else set()
        self._least_rtol = max((_limits(dtype)[0] for dtype in types), default=0.0)

    def difference(self, actual: Any, expected: Any) -> str | None:
        """How the two differ, in words that follow the name of what they are."""
        if not (isinstance(actual, torch.Tensor) and isinstance(expected, torch.Tensor)):
            is_same = type(actual) is type(expected) and repr(actual) == repr(expected)
            return None if is_same else f"is {actual!r}, not {expected!r}"
        if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
            return "has another shape or type"
        actual, expected = _flat(actual), _flat(expected)
        if torch.equal(actual.view(torch.uint8), expected.view(torch.uint8)):
            return None
        rtol, sentinel = _limits(expected.dtype)
        rtol = max(rtol, self._least_rtol) if self._settings.rtol is None else self._settings.rtol
        atol = self._settings.atol
        if atol is None:
            *_, ordinary, squares = _compare(expected, expected, (sentinel, 0.0, 0.0))
            atol = rtol * math.sqrt(squares / max(ordinary, 1))
        differing, beyond, _, largest, *_ = _compare(actual, expected, (sentinel, rtol, atol))
        wrong = differing if self._is_exact else beyond
        if not wrong:
            return None
        return f"differs in {wrong} of {len(expected)} elements, by up to {largest:.3e}"


def _name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _limits(dtype: Any) -> tuple[float, float]:
    return _native.float_limits(_name(dtype)) or (0.0, 0.0)


def _flat(tensor: Any) -> Any:
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    flat = tensor.new_empty(tensor.numel())
    flat.view(tensor.shape).copy_(tensor)
    return flat.view(torch.uint8) if flat.dtype == torch.bool else flat


def _compare(actual: Any, expected: Any, limits: tuple[float, float, float]) -> tuple[Any, ...]:
    device = TorchDevice(actual.device, timed_by_events=False)
    device.register(actual)
    device.register(expected)
    addresses = actual.data_ptr(), expected.data_ptr()
    return device.compare(*addresses, actual.nbytes, _name(actual.dtype), limits)
