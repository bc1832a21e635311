"""What the native module asks about a function's call that is not warm."""

import enum
import functools
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from tunewright import _native
from tunewright._function import poison, thread_state, values
from tunewright._function.arrays import HOST, Array, array_of
from tunewright._function.candidates import Candidates
from tunewright._function.device import CallDevice
from tunewright._function.session import Session
from tunewright._function.snapshot import Call
from tunewright._function.source import installed_version, is_of_project, version_of
from tunewright._function.state import FunctionState
from tunewright._report import logger
from tunewright._triton import naming

# As in the native module's checksum: a longer text is data, and so is the rest of a longer list.
_MAX_OPTION_CHARS = 32
_MAX_ITEMS = 16
_MAX_DEPTH = 4
_MAX_ATTRIBUTES = 64


@dataclass
class Request:
    """See `Request` in the native module."""

    spec: dict[str, object]
    hint: dict[str, object]
    gpu: _native.Gpu | None
    is_capturing: bool
    is_warm_up: bool
    timing: str
    reference: None = None
    resume: bool = False
    compile_timeout: None = None
    interpreted: bool = False


class ColdCall:
    def __init__(self, state: FunctionState, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._state, self._blocks = state, ExitStack()
        self._has_begun = self._has_lock = False
        self.name, self.warn = state.full_name, state.warn
        tuned, signature = state.candidates.names, state.signature
        try:
            given = signature.bind_partial(*args, **kwargs).arguments
            if clashes := [name for name in tuned if name in given or name in kwargs]:
                raise TypeError(f"`{clashes[0]}` is tuned, so the caller must leave it out")
            bound = signature.bind(*args, **kwargs, **state.candidates.configs[0])
        except TypeError as error:
            raise TypeError(f"{state.name}(): {error}") from None
        owners = {f"bound[{place}]": value for place, value in enumerate(state.bound_args)}
        named = owners | state.bound_kwargs | _by_name(signature, given)
        self._call = Call((*state.bound_args, *args), state.bound_kwargs | kwargs, named)
        bound.apply_defaults()
        # What the key may name.
        self._values = {**_by_name(signature, bound.arguments), **given}

    def begin(self, waits: bool = True) -> bool:
        self._has_begun, self._has_lock = True, self._state.acquire(waits)
        self._blocks.enter_context(poison.paused())
        return self._has_lock

    def end(self) -> None:
        if self._has_lock:
            self._state.release()
        self._blocks.close()

    def builds(self, _config: object) -> bool:
        return True

    def device(self) -> CallDevice:
        with self._anchor.as_current() if self._anchor else nullcontext():
            return CallDevice(self._anchor)

    def log(self, notes: Sequence[str]) -> None:
        for note in notes:
            logger.info("%s: %s", self.name, note)

    def candidates(self) -> Candidates:
        return self._state.candidates

    @functools.cached_property
    def _arrays(self) -> dict[str, list[tuple[str, Array]]]:
        found: dict[str, list[tuple[str, Array]]] = {name: [] for name in self._call.named}
        for name, value in self._call.named.items():
            # What cannot be taken apart cannot be copied either, which the user is then told.
            with suppress(Exception):
                found[name] = values.arrays_in(name, value)
        return found

    @functools.cached_property
    def _anchor(self) -> Array | None:
        """The first array that is not on the host."""
        every = (array for found in self._arrays.values() for _, array in found)
        return next((array for array in every if array.device != HOST), None)

    @functools.cached_property
    def _code(self) -> tuple[Any, ...]:
        """The classes of the objects that it is given, such as `self`, and the project's classes
        and functions within those."""
        objects = [value for value in self._call.named.values() if array_of(value) is None]
        kinds = (value if isinstance(value, type) else type(value) for value in objects)
        own = [kind for kind in kinds if kind.__module__ not in ("builtins", "numpy")]
        held = (code for value in objects for code in values.code_within(value))
        ours = (code for code in held if is_of_project(values.name_of(code), self._state.package))
        return tuple(dict.fromkeys([*own, *ours]))

    def key(self, is_off: bool) -> str | None:
        """`None` if it has none, of which the user is warned."""
        if is_off or self._state.candidates.is_single:
            return None
        self._input: dict[str, str] = {}
        for name in [name for name in self._state.key if name in self._values]:
            text = _key_text(self._values[name], self._state.settings.buckets.get(name))
            if text is None:
                self.warn([f"the value of `{name}` cannot be part of a key; the baseline is used"])
                return None
            self._input[name] = text
        for name, value in self._call.named.items():
            if dtypes := {array.dtype for _, array in self._arrays[name]}:
                self._input[f"{name}.dtype"] = ", ".join(sorted(dtypes))
            # What it is given to call is as good as source.
            if (
                inspect.isfunction(value)
                or naming.is_kernel(value)
                or type(value) is functools.partial
            ):
                self._input[name] = str(naming.plain(value))
        if self._anchor is not None and not self._anchor.device.startswith("cuda"):
            self._input["device"] = self._anchor.device
        classes = [values.name_of(code) for code in self._code]
        place = [] if self._anchor is None else [self._anchor.device]
        parts = [f"{name}={text}" for name, text in sorted(self._input.items())]
        return f"({', '.join([*parts, *classes, *place])})"

    def work(self, _first: object) -> dict[str, object]:
        """A `Call` of the kernel crate."""
        shapes: list[Sequence[int]] = []
        integers: list[int] = []
        constants = thread_state.modes()
        torch = sys.modules.get("torch")
        for name, whole in sorted(self._call.named.items()):
            for label, array in self._arrays[name]:
                shapes.append(array.shape)
                constants += [f"{label} has gaps"] * (not array.is_contiguous())
                learns = array.requires_grad and torch is not None and torch.is_grad_enabled()
                constants += [f"{label} requires grad"] * learns
            constants += _options(name, whole, 0)
            is_short = isinstance(whole, tuple) and len(whole) <= _MAX_ITEMS
            for value in whole if is_short else [whole]:
                is_data = isinstance(value, str | bytes) and len(value) > _MAX_OPTION_CHARS
                if isinstance(value, Integral) and not isinstance(value, bool):
                    integers.append(max(-(2**64), min(int(value), 2**64)))
                elif is_data or (type(value) in (list, tuple, dict) and not self._arrays[name]):
                    shapes.append([max(len(value), 1)])
        rules = self._state.settings.buckets.values()
        is_any_size = not all(getattr(rule, "is_pow2", False) for rule in rules)
        work = {"shapes": shapes, "integers": integers, "constants": constants, "programs": None}
        return {**work, "options": [], "is_any_size": is_any_size}

    def request(self) -> tuple[Session, Request]:
        state, settings, anchor = self._state, self._state.settings, self._anchor
        # Without the lock nothing is measured.
        if anchor is not None and self._has_lock:
            self._blocks.enter_context(anchor.as_current())
        device = self.device()
        gpu, (digest, versions, kernels) = device.gpu, state.identity(self._code)
        if kernels or (gpu is not None and sys.modules.get("triton")):
            from tunewright._triton import noting

            noting.watch_plain(kernels, settings)
        libraries = {array.library for found in self._arrays.values() for _, array in found}
        versions = versions | {name: str(version_of(name)) for name in libraries}
        # torch and other libraries may launch Triton kernels where no source shows it.
        if gpu is not None and "torch" in versions and (triton := installed_version("triton")):
            versions.setdefault("triton", triton)
        spec = settings.spec(settings.numerics_now()) | {
            "name": self.name,
            "source": [digest],
            "versions": versions | {"python": "{}.{}".format(*sys.version_info)},
            "input": self._input,
            "gpu": None,
        }
        hint = {"origin": settings.origin, "pattern": self.name, "ignore": settings.ignore}
        request = Request(
            spec=spec,
            hint={**hint, "reset_to_zero": ()},
            gpu=gpu,
            is_capturing=device.is_capturing(),
            # A function that calls itself is not tuned again on the way.
            is_warm_up=state.depth > 1 or (self._has_begun and not self._has_lock),
            timing=settings.timing if gpu else "cold",
        )
        return Session(state, self._call, self._code, device), request


def _options(label: str, value: Any, depth: int) -> Iterator[str]:
    """What may select code in the function, or hide a step that a config leaves out."""
    is_text = isinstance(value, str | bytes) and len(value) <= _MAX_OPTION_CHARS
    symbols = [("torch", "dtype"), ("numpy", "dtype"), ("numpy", "ufunc")]
    is_symbol = isinstance(value, enum.Enum | type) or any(naming.is_a(value, *s) for s in symbols)
    if value is None or isinstance(value, bool) or is_text or is_symbol:
        yield f"{label}={naming.plain(value)!r}"
    elif type(value) in (int, float):
        yield from [f"{label}={int(value)}"] * (value in (0, 1))
    elif isinstance(value, tuple | dict):
        is_short = len(value) <= _MAX_ITEMS and depth < _MAX_DEPTH
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for name, item in items if is_short else ():
            yield from _options(f"{label}[{naming.plain(name)!r}]", item, depth + 1)
    elif not (values.is_code(value) or array_of(value)):
        for name, item in list(getattr(value, "__dict__", {}).items())[:_MAX_ATTRIBUTES]:
            if item is None or isinstance(item, bool):
                yield f"{label}.{name}={item}"


def _by_name(signature: inspect.Signature, arguments: dict[str, Any]) -> dict[str, Any]:
    """With each of `**kwargs` under its own name."""
    named: dict[str, Any] = {}
    for name, value in arguments.items():
        is_rest = signature.parameters[name].kind == inspect.Parameter.VAR_KEYWORD
        named |= value if is_rest else {name: value}
    return named


def _key_text(value: Any, rule: Any) -> str | None:
    if rule is not None and not isinstance(rule, _native.Buckets):
        text = _key_text(rule(value), None)
        return text and f"in {text}"
    array = array_of(value)
    if array is not None or isinstance(value, tuple | list):
        parts = [_key_text(item, rule) for item in (array.shape if array else value)]
        return None if None in parts else f"({', '.join(map(str, parts))})"
    if isinstance(value, dict):
        return _key_text(sorted(value.items(), key=lambda item: str(item[0])), None)
    if isinstance(value, Integral):
        number = int(value)
        return str(number if rule is None or abs(number) >> 64 else rule.name_of(number))
    part = naming.key_part(value)
    return None if part is naming.UNKEYABLE else naming.key_text(part)
