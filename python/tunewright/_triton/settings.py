"""The arguments that `tunewright.autotune` has beyond Triton's."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tunewright import _native


@dataclass(frozen=True)
class Settings:
    space: dict[str, list[Any]] | None = None
    constraints: tuple[str, ...] = ()
    trials: int | None = None
    time: float | None = None
    numerics: str | None = None
    rtol: float | None = None
    atol: float | None = None
    ignore: tuple[str, ...] = ()
    live: bool = True
    strategy: str = "auto"

    @classmethod
    def checked(
        cls,
        space: Mapping[str, Iterable[Any]] | None,
        constraints: Iterable[str],
        trials: int | None,
        time: float | None,
        numerics: str | None,
        rtol: float | None,
        atol: float | None,
        ignore: Iterable[str],
        live: bool,
        strategy: str,
    ) -> "Settings":
        if trials is not None and (type(trials) is not int or not 1 <= trials < 2**63):
            raise ValueError(f"trials is {trials!r}; give a whole number, at least 1")
        if time is not None and not (_is_number(time) and time > 0):
            raise ValueError(f"time is {time!r}; give a number of seconds above 0")
        for name, value in (("rtol", rtol), ("atol", atol)):
            if value is not None and not (_is_number(value) and 0 <= value < math.inf):
                raise ValueError(f"{name} is {value!r}; give a finite number, at least 0")
        return cls(
            None if space is None else _space(space),
            _texts("constraints", constraints),
            trials,
            time,
            None if numerics is None else _native.check_numerics(str(numerics)),
            rtol,
            atol,
            tuple(sorted(_texts("ignore", ignore))),
            live,
            _native.check_strategy(str(strategy)),
        )

    def numerics_now(self) -> str:
        if self.numerics is not None:
            return self.numerics
        try:
            return _native.check_numerics(os.environ.get("TUNEWRIGHT_NUMERICS") or "close")
        except ValueError as error:
            raise ValueError(f"TUNEWRIGHT_NUMERICS: {error}") from None


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _texts(name: str, values: Iterable[str] | None) -> tuple[str, ...]:
    texts = (values,) if isinstance(values, str) else tuple(values or ())
    if not all(isinstance(text, str) for text in texts):
        raise TypeError(f"{name} must be a list of strings")
    return texts


def _space(space: Mapping[str, Iterable[Any]]) -> dict[str, list[Any]]:
    if not isinstance(space, Mapping):
        raise TypeError('space must map names to values, as in {"BLOCK": [128, 256]}')
    for name, values in space.items():
        if isinstance(values, str | set | frozenset) or not isinstance(values, Iterable):
            raise TypeError(f"space[{name!r}] must be a list of values, the baseline's first")
    return {name: list(values) for name, values in space.items()}
