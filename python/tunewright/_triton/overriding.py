"""Makes a library's kernel what it would be with other arguments in its decorator, and back."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import triton.runtime.autotuner
from triton import Config

from tunewright._overrides import Overrides
from tunewright._settings import Settings
from tunewright._triton import autotuner, candidates
from tunewright._triton.state import is_tritons

_HOOKS = {"reset_to_zero", "restore_value", "pre_hook", "post_hook"}
_TIMING = {"do_bench", "warmup", "rep", "use_cuda_graph"}
_OURS = {field.name for field in dataclasses.fields(Settings)}

# For some arguments, the attributes that Triton's constructor makes of them.
_HOOK_ATTRIBUTES = (*_HOOKS, "user_defined_pre_hook", "user_defined_post_hook")
_PRUNING_ATTRIBUTES = ("early_config_prune", "perf_model", "configs_top_k")
_TIMING_ATTRIBUTES = ("_do_bench", "num_warmups", "num_reps", "use_cuda_graph")

_ABSENT = object()


class Override:
    """What the patterns that match `kernel` come to. `construct` is Triton's `__init__`."""

    def __init__(
        self, kernel: Any, settings: Settings, matching: Overrides, construct: Callable[..., None]
    ) -> None:
        self.settings = settings
        self.grid: candidates.Grid | None = None
        self.complaints: list[str] = []
        self._construct = construct
        self._attributes: dict[str, Any] = {}
        self._own: dict[str, Any] = {}
        arguments = self._merged(kernel, matching)
        if arguments:
            # Winners that were found under other settings must not serve under these.
            self._attributes["cache"] = {}
            ours = {name: value for name, value in arguments.items() if name in _OURS}
            self.settings = dataclasses.replace(settings, **ours)
            self._take_tritons(kernel, arguments)
            self._take_configs(kernel, arguments)

    def apply(self, kernel: Any) -> None:
        self._own = {name: vars(kernel).get(name, _ABSENT) for name in self._attributes}
        for name, value in self._attributes.items():
            _put(kernel, name, value)

    def undo(self, kernel: Any) -> None:
        """What the library has assigned since stays, and outdates the kernel's own winners."""
        now = {name: vars(kernel).get(name, _ABSENT) for name in self._own}
        assigned = {name for name, value in now.items() if value is not self._attributes[name]}
        for name, value in self._own.items():
            if name == "do_bench" or name not in assigned:
                _put(kernel, name, value)
        if assigned - {"do_bench"}:
            kernel.cache = {}

    def _merged(self, kernel: Any, matching: Overrides) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for pattern, given in matching.items():
            for name, value in given.items():
                lacking = _lacking(kernel, name, value)
                if not any(wildcard in pattern for wildcard in "*?["):
                    self.complaints += [
                        f"{name} of kernels[{pattern!r}] names `{word}`, which is not an argument "
                        "and is passed over"
                        for word in lacking
                    ]
                if lacking and name in ("configs", "space"):
                    continue
                if lacking:
                    value = tuple(word for word in value if word not in lacking)
                    # It is meant for other kernels, and must not take this one's own list away.
                    if not value:
                        continue
                if name in ("configs", "space") and value is not None:
                    merged.pop("space" if name == "configs" else "configs", None)
                merged[name] = value
        return merged

    def _take_tritons(self, kernel: Any, arguments: dict[str, Any]) -> None:
        def take(names: tuple[str, ...], own: dict[str, Any]) -> None:
            given = {name: arguments.get(name, value) for name, value in own.items()}
            lists = {"reset_to_zero": None, "restore_value": None}
            model = object.__new__(triton.runtime.autotuner.Autotuner)
            self._construct(model, kernel.fn, kernel.arg_names, None, [], **lists | given)
            self._attributes |= {name: getattr(model, name) for name in names}

        if "key" in arguments:
            self._attributes["keys"] = list(arguments["key"] or ())
        if "cache_results" in arguments:
            take(("cache_results",), {"cache_results": False})
        if "prune_configs_by" in arguments:
            take(_PRUNING_ATTRIBUTES, {"prune_configs_by": None})
        if arguments.keys() & _HOOKS:
            take(_HOOK_ATTRIBUTES, {name: _as_given(getattr(kernel, name)) for name in _HOOKS})
        if arguments.keys() & _TIMING:
            own = {"warmup": kernel.num_warmups, "rep": kernel.num_reps}
            own |= {
                "use_cuda_graph": kernel.use_cuda_graph,
                "do_bench": _as_given(kernel._do_bench),
            }
            # Triton calls three of these deprecated, which must not raise within a launch.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", DeprecationWarning)
                # It also lets them beat a `do_bench`, and the library's must not beat the user's.
                take(_TIMING_ATTRIBUTES, dict.fromkeys(own) if arguments.get("do_bench") else own)
            # It is a cached property.
            self._attributes["do_bench"] = _ABSENT
            given = [arguments.get(name) for name in _TIMING]
            is_given = any(value is not None and value is not False for value in given)
            uses_do_bench = is_given or self.settings.uses_do_bench
            self.settings = dataclasses.replace(self.settings, uses_do_bench=uses_do_bench)

    def _take_configs(self, kernel: Any, arguments: dict[str, Any]) -> None:
        settings, configs = self.settings, kernel.configs
        if "configs" in arguments:
            configs = [_config(values) for values in arguments["configs"] or [{}]]
        if settings.space is not None:
            configs = None
        rules = [
            self._attributes.get(name, getattr(kernel, name))
            for name in ("early_config_prune", "perf_model")
        ]
        try:
            configs, grid = autotuner.configs_of(configs, settings, kernel.arg_names, any(rules))
        except (TypeError, ValueError) as error:
            self.settings = dataclasses.replace(settings, space=None, constraints=())
            self.complaints.append(
                f"its own configs are used, since those of `kernels` fail: {error}"
            )
            return
        self.grid = grid
        if configs is not kernel.configs:
            self._attributes["configs"] = configs
        if grid is not None and not grid.is_listed:
            self._attributes["early_config_prune"] = autotuner.keep_all


def _lacking(kernel: Any, name: str, value: Any) -> list[str]:
    """The names of arguments in `value` that the kernel does not have."""
    known, words = set(kernel.arg_names), value or ()
    if name == "configs":
        words = [word for values in words for word in _config(values).kwargs]
        # The compiler's options, such as `enable_fp_fusion`, are set in the same way.
        known |= {word for config in kernel.configs for word in config.kwargs}
        known |= _compiler_options()
    elif name == "space":
        known |= set(candidates.OPTIONS)
    elif name not in ("ignore", "key", "reset_to_zero", "restore_value"):
        return []
    return [word for word in dict.fromkeys(words) if word not in known]


def _compiler_options() -> set[str]:
    try:
        target = triton.runtime.driver.active.get_current_target()
        return set(vars(triton.compiler.make_backend(target).parse_options({})))
    except RuntimeError:
        # The interpreter needs no driver.
        return set()


def _config(values: Any) -> Config:
    return values if hasattr(values, "all_kwargs") else candidates.config_of(values)


def _as_given(value: Any) -> Any:
    return None if is_tritons(value) else value


def _put(kernel: Any, name: str, value: Any) -> None:
    if value is _ABSENT:
        vars(kernel).pop(name, None)
    else:
        vars(kernel)[name] = value
