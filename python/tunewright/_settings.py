"""The arguments that `tunewright.autotune` and `tunewright.patch` have beyond Triton's."""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from tunewright import _native

# `"pow2"`, the rising upper edges of the buckets, or a function from a value to its bucket.
BucketRule = str | Sequence[int] | Callable[[Any], Any]


@dataclass(frozen=True)
class Settings:
    space: dict[str, list[Any]] | None = None
    constraints: tuple[str, ...] = ()
    buckets: dict[str, _native.Buckets | Callable[[Any], Any]] = field(default_factory=dict)
    explore: bool = False
    strategy: str = "auto"
    trials: int | None = None
    time: float | None = None
    resume: bool = False
    compile_timeout: float | None = None
    numerics: str | None = None
    rtol: float | None = None
    atol: float | None = None
    ignore: tuple[str, ...] = ()
    reference: Callable[[dict[str, Any]], Any] | None = None
    live: bool = True
    # How the kernel came to us, which decides where the user would change a setting.
    origin: Literal["decorator", "tunable", "patch", "run"] = "decorator"
    uses_do_bench: bool = True
    # With no mode set, the baseline runs.
    is_opt_in: bool = False
    # `False` where the key is in classes already, and the user has no `buckets` to give.
    advises_buckets: bool = True
    # A graph is launches in a row, so only for a kernel that reads nothing that it writes.
    timing: Literal["cold_and_warm", "cold", "in_graph"] = "cold_and_warm"

    @classmethod
    def checked(cls, **given: Any) -> "Settings":
        """From a user's arguments, of which those that are `None` keep their defaults."""
        values = {name: value for name, value in given.items() if value is not None}
        for name, value in values.items():
            if name in CHECKS:
                values[name] = CHECKS[name](name, value)
        return cls(**values)

    def spec(self, numerics: str) -> dict[str, object]:
        """Its part of `TuningSpec` in the native module."""
        names = ("rtol", "atol", "strategy", "trials", "time")
        return {"numerics": numerics, **{name: getattr(self, name) for name in names}}

    def numerics_now(self) -> str:
        if self.numerics is not None:
            return self.numerics
        try:
            return _native.check_numerics(os.environ.get("TUNEWRIGHT_NUMERICS") or "close")
        except ValueError as error:
            raise ValueError(f"TUNEWRIGHT_NUMERICS: {error}") from None


# What the patch in force says. Our own operators follow it.
patched = {"explore": False}


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def count(name: str, value: Any) -> Any:
    if type(value) is not int or not 1 <= value < 2**63:
        raise ValueError(f"{name} is {value!r}; give a whole number, at least 1")
    return value


def seconds(name: str, value: Any) -> Any:
    if not (is_number(value) and value > 0):
        raise ValueError(f"{name} is {value!r}; give a number of seconds above 0")
    return value


def _tolerance(name: str, value: Any) -> Any:
    if not (is_number(value) and 0 <= value < math.inf):
        raise ValueError(f"{name} is {value!r}; give a finite number, at least 0")
    return value


def texts(name: str, values: Any) -> tuple[str, ...]:
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    found = tuple(values) if is_list else (values,)
    if not all(isinstance(text, str) for text in found):
        raise TypeError(f"{name} must be a list of strings")
    return found


def function(name: str, value: Any) -> Any:
    if not callable(value):
        raise TypeError(f"{name} is {value!r}; give a function")
    return value


def _space(_: str, space: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(space, Mapping):
        raise TypeError('space must map names to values, as in {"BLOCK": [128, 256]}')
    for name, values in space.items():
        if isinstance(values, str | set | frozenset | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"space[{name!r}] must be a list of values, the baseline's first")
    return {name: list(values) for name, values in space.items()}


def _buckets(_: str, rules: Mapping[str, BucketRule]) -> dict[str, Any]:
    if not isinstance(rules, Mapping):
        raise TypeError('buckets must map names in the key to rules, as in {"M": "pow2"}')
    checked = {}
    for name, rule in rules.items():
        try:
            is_pow2 = isinstance(rule, str) and rule == "pow2"
            checked[name] = rule if callable(rule) else _native.Buckets(None if is_pow2 else rule)
        except (TypeError, ValueError, OverflowError):
            cure = 'give "pow2", a list of rising whole numbers, or a function'
            raise ValueError(f"buckets[{name!r}] is {rule!r}; {cure}") from None
    return checked


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "space": _space,
    "constraints": texts,
    "buckets": _buckets,
    "explore": lambda _, flag: bool(flag),
    "strategy": lambda _, name: _native.check_strategy(str(name)),
    "trials": count,
    "time": seconds,
    "resume": lambda _, flag: bool(flag),
    "compile_timeout": seconds,
    "numerics": lambda _, name: _native.check_numerics(str(name)),
    "rtol": _tolerance,
    "atol": _tolerance,
    "ignore": lambda name, names: tuple(sorted(texts(name, names))),
    "reference": function,
}
