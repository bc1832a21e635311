"""What the engine is told of a call: its key in the store, and how to tune it."""

from dataclasses import dataclass, field
from typing import Any

from triton.runtime.autotuner import Heuristics
from triton.runtime.jit import JITFunction

from tunewright import _native
from tunewright._triton import naming
from tunewright._triton.layers import layers
from tunewright._triton.session import Session
from tunewright._triton.state import State


@dataclass
class Request:
    """See `Request` in the native module."""

    mode: str
    name: str = ""
    source: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    input: dict[str, str] = field(default_factory=dict)
    gpu: _native.Gpu | None = None
    torch_identity: tuple[str, str, str, str] | None = None
    in_memory: bool = False
    numerics: str = "close"
    rtol: float | None = None
    atol: float | None = None
    ignore: tuple[str, ...] = ()
    reset_to_zero: tuple[str, ...] = ()
    reference: str | None = None
    origin: str = "decorator"
    pattern: str = ""
    user_timed: bool = False
    timing: str = "cold_and_warm"
    strategy: str = "auto"
    trials: int | None = None
    time: float | None = None
    resume: bool = False
    retune: bool = False
    compile_timeout: float | None = None
    interpreted: bool = False

    @classmethod
    def of(
        cls, state: State, session: Session, keyed: dict[str, str], may_measure: bool
    ) -> "Request":
        kernel, device, settings = state.kernel, session.device, state.settings
        # A script has this name in the processes that it spawns.
        module = kernel.base_fn.__module__.replace("__mp_main__", "__main__")
        is_capturing = device.is_capturing()
        return cls(
            mode="tune" if may_measure and not is_capturing else "frozen",
            name=f"{module}.{kernel.base_fn.__qualname__}",
            source=_source_of(kernel.fn),
            versions=device.versions(),
            input={**keyed, **{f"{leaf.label}.dtype": leaf.dtype for leaf in session.leaves}},
            gpu=device.gpu,
            torch_identity=device.torch_identity(),
            in_memory=is_capturing,
            numerics=state.numerics,
            rtol=settings.rtol,
            atol=settings.atol,
            ignore=settings.ignore,
            reset_to_zero=tuple(kernel.reset_to_zero),
            reference=None if settings.reference is None else str(naming.plain(settings.reference)),
            origin=settings.origin,
            pattern=kernel.base_fn.__name__ if module == "__main__" else f"{module}.{state.name}",
            user_timed=state.is_user_timed,
            timing=settings.timing,
            strategy=settings.strategy,
            trials=settings.trials,
            time=settings.time,
            resume=settings.resume,
            compile_timeout=settings.compile_timeout,
            interpreted=device.interpreted,
        )

    def pass_over_the_store(self) -> None:
        """Asks for a new winner where that may be measured, and otherwise for the baseline."""
        self.retune = self.mode == "tune"
        self.mode = "tune" if self.retune else "off"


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
