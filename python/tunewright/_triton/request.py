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
        dtypes = {f"{leaf.label}.dtype": leaf.dtype for leaf in session.leaves}
        self.spec = settings.spec(state.numerics) | {
            "name": state.full_name,
            "source": _source_of(kernel.fn),
            "versions": device.versions(),
            "input": keyed | dtypes,
            "gpu": device.torch_identity(),
        }
        pattern = state.name if state.module == "__main__" else f"{state.module}.{state.name}"
        given = {"ignore": settings.ignore, "reset_to_zero": tuple(kernel.reset_to_zero)}
        self.hint = {"origin": settings.origin, "pattern": pattern, **given}
        self.timing = None if state.is_user_timed else settings.timing
        self.gpu, self.is_capturing, self.is_warm_up = device.gpu, device.is_capturing(), is_warm_up
        reference, self.resume = settings.reference, settings.resume
        self.reference = None if reference is None else str(naming.plain(reference))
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
