"""A tuned function. Its calls and `best_config` come from the native base."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from tunewright import _native
from tunewright._function.candidates import Candidates
from tunewright._function.cold_call import ColdCall
from tunewright._function.state import FunctionState
from tunewright._settings import Settings
from tunewright._triton import naming

_BY_KEYWORD = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


@dataclass
class Parameters:
    """See `Parameters` in the native module."""

    in_key: list[bool]
    names_in_key: list[int]
    are_all_names_in_key: bool
    is_method: bool


class Tunable(_native.Tunable):
    _state: FunctionState
    __signature__: inspect.Signature
    __qualname__: str

    @classmethod
    def of(
        cls,
        function: Callable[..., Any],
        candidates: Candidates,
        key: Sequence[str],
        settings: Settings,
    ) -> "Tunable":
        _check_kind(function)
        state = FunctionState(function, candidates, key, settings)
        _check_names(state)
        every = state.signature.parameters.values()
        parameters = Parameters(
            in_key=[p.name in key for p in every if p.kind <= Parameter.VAR_POSITIONAL],
            names_in_key=[hash(name) for name in key],
            are_all_names_in_key=any(p.kind == p.VAR_KEYWORD and p.name in key for p in every),
            is_method=[p.name for p in every][:1] == ["self"] and "self" not in key,
        )
        tuned: Tunable = cls.__new__(cls, function, parameters)
        functools.update_wrapper(tuned, function)
        left = [p for p in every if p.name not in candidates.names]
        tuned._state, tuned.__signature__ = state, state.signature.replace(parameters=left)
        return tuned

    def _cold_call(self, args: tuple[Any, ...], kwargs: dict[str, Any] | None) -> ColdCall:
        return ColdCall(self._state, args, kwargs or {})

    def __reduce__(self) -> str:
        """It is pickled and copied by name, as a function is."""
        return self.__qualname__

    def __repr__(self) -> str:
        return f"<tunable function {self._state.full_name}>"


def _check_kind(function: Any) -> None:
    if naming.is_kernel(function):
        raise TypeError("a Triton kernel takes tunewright.autotune; tunable is for its caller")
    if isinstance(function, staticmethod | classmethod) or not callable(function):
        raise TypeError("tunewright.tunable goes right above a function")
    lazy = (inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    if any(is_so(function) for is_so in lazy):
        raise TypeError("a generator or a coroutine cannot be tuned, since its call does no work")


def _check_names(state: FunctionState) -> None:
    parameters, tuned, settings = state.signature.parameters, state.candidates.names, state.settings
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    for name in tuned:
        if not (parameters[name].kind in _BY_KEYWORD if name in parameters else takes_any):
            raise ValueError(f"{name!r} is tuned, but {state.name} takes no such keyword")
    left = [name for name in parameters if name not in tuned]
    code = getattr(inspect.unwrap(state.function), "__code__", None)
    variables = (*code.co_names, *code.co_freevars) if code else ()
    for setting, names, others in (("key", state.key, ()), ("ignore", settings.ignore, variables)):
        for name in names:
            if name in tuned or not (name in left or name in others or takes_any):
                raise ValueError(f"{setting} names {name!r}, which is not one of {left}")
    for name in settings.buckets:
        if name not in state.key:
            raise ValueError(f"buckets names {name!r}, which is not in the key {list(state.key)}")
