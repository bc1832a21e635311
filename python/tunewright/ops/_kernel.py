"""A Triton kernel with its fixed launch and the configs that tuning may put in its place."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from triton import Config

from tunewright._settings import Settings
from tunewright._triton.autotuner import Autotuner
from tunewright._triton.candidates import config_of

# A config's values, or a call's arguments, by name.
Values = Mapping[str, Any]

# A search of a larger space rarely gains after this many trials.
_MAX_TRIALS = 64


@dataclass(frozen=True)
class Launch:
    """How one kernel of an operator ran."""

    kernel: str
    config: dict[str, Any]
    # "tuning", "disk" or "memory" for a winner, by where the call found it, or else "fixed".
    source: Literal["tuning", "disk", "memory", "fixed"]


@dataclass(frozen=True)
class OpSpace:
    values: Mapping[str, Sequence[Any]]
    # For a call's arguments. Nothing that follows the batch may change the order of arithmetic.
    fixed: Callable[[Values], Values]
    # Whether a config is worth a trial for a call's arguments.
    suits: Callable[[Values, Values], bool] = lambda config, args: True
    # What of a config decides the order of arithmetic. `exact` refuses a config that differs from
    # the fixed launch in this, so knowing it only saves the compile.
    order: Callable[[Values, Values], object] = lambda config, args: None


class Kernel:
    def __init__(
        self,
        jit: Any,
        key: Sequence[str],
        space: OpSpace,
        *,
        name: str | None = None,
        is_exact: bool = True,
        reads_cold: bool = False,
        pre_hook: Callable[[Values], None] | None = None,
    ) -> None:
        """`reads_cold`: its time goes on reading weights or past tokens, which no cache holds."""
        self.name, self.space = name or jit.fn.__name__.lstrip("_"), space
        self._is_exact = is_exact
        every = itertools.product(*space.values.values())
        self._values = [dict(zip(space.values, each, strict=True)) for each in every]
        # Which products the compiler fuses into sums varies with the config and with the arguments'
        # alignment, so it fuses none and kernels ask for `tl.fma` themselves.
        configs = [config_of({**it, "enable_fp_fusion": False}, pre_hook) for it in self._values]
        self.tuner = Autotuner(
            jit,
            jit.arg_names,
            configs,
            key,
            None,
            None,
            prune_configs_by={"early_config_prune": self._prune},
            settings=Settings(
                numerics="exact" if is_exact else "close",
                trials=_MAX_TRIALS,
                is_opt_in=True,
                advises_buckets=False,
                timing="cold" if reads_cold else "in_graph",
            ),
        )
        # What call sites index with a grid. Benchmarks put other launchers here.
        self.launch = self.tuner

    def configs(self, args: Values, *, in_any_order: bool) -> list[Config]:
        """The fixed launch, and then its candidates."""
        space, fixed = self.space, self.space.fixed(args)
        first, order = self._values.index(dict(fixed)), space.order(fixed, args)
        candidates = [
            place
            for place, values in enumerate(self._values)
            if place != first
            and space.suits(values, args)
            and (in_any_order or space.order(values, args) == order)
        ]
        return [self.tuner.configs[place] for place in (first, *candidates)]

    def _prune(self, _: list[Config], args: Values, **keywords: Any) -> list[Config]:
        return self.configs({**args, **keywords}, in_any_order=not self._is_exact)

    def latest(self) -> Launch | None:
        origin = self.tuner._origin()
        if origin is None:
            return None
        values = self.tuner.best_config.all_kwargs()
        config = {name: values[name] for name in self.space.values}
        return Launch(self.name, config, origin)


def size_class(count: int) -> int:
    """Stands in a key for a size that follows the batch, so that near sizes share a winner."""
    return (count - 1).bit_length()


def cdiv(count: int, block: int) -> int:
    """Triton's own takes microseconds."""
    return (count + block - 1) // block


def next_power_of_2(count: int) -> int:
    """Likewise."""
    return 1 << size_class(count)
