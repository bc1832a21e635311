"""What the engine is told of a call: its key in the store, and how to tune it."""

from typing import Any

from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction

from tunewright._triton import naming
from tunewright._triton.layers import layers
from tunewright._triton.session import TuningSession
from tunewright._triton.state import KernelState


class Request:
    """See `Request` in the native module."""

    def __init__(
        self, state: KernelState, session: TuningSession, keyed: dict[str, str], is_warm_up: bool
    ) -> None:
        kernel, device, settings = state.kernel, session.device, state.settings
        self.name, self.source = state.full_name, _source_of(kernel.fn)
        self.versions = device.versions()
        self.input = {**keyed, **{f"{leaf.label}.dtype": leaf.dtype for leaf in session.leaves}}
        self.gpu, self.torch_identity = device.gpu, device.torch_identity()
        self.is_capturing, self.is_warm_up = device.is_capturing(), is_warm_up
        self.numerics, self.rtol, self.atol = state.numerics, settings.rtol, settings.atol
        self.ignore, self.reset_to_zero = settings.ignore, tuple(kernel.reset_to_zero)
        reference = settings.reference
        self.reference = None if reference is None else str(naming.plain(reference))
        self.origin = settings.origin
        self.pattern = state.name if state.module == "__main__" else f"{state.module}.{state.name}"
        self.user_timed, self.timing = state.is_user_timed, settings.timing
        self.strategy, self.resume = settings.strategy, settings.resume
        self.trials, self.time = settings.trials, settings.time
        self.compile_timeout, self.interpreted = settings.compile_timeout, device.interpreted


def _source_of(kernel: Any) -> list[str]:
    source = []
    for layer in layers(kernel):
        if isinstance(layer, Heuristics):
            source += [f"{name}={naming.plain(rule)}" for name, rule in layer.values.items()]
        elif isinstance(layer, JITFunction):
            source += [layer.cache_key, *_beyond_the_body(layer)]
        else:
            source.append(naming.fingerprint(layer))
    return source


def _beyond_the_body(jit: Any) -> list[str]:
    """What `triton.jit` was given, and the parameters' defaults, which Triton's hash can miss."""
    given = ["debug"] if jit.debug else []
    for param in jit.params:
        flags = ("do_not_specialize", "do_not_specialize_on_alignment")
        given += [f"{flag} {param.name}" for flag in flags if getattr(param, flag, False)]
        if param.has_default:
            given.append(f"{param.name}={naming.plain(param.default)}")
    return given
