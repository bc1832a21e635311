"""One call of a kernel, and a config compiled for it."""

import contextlib
import functools
import hashlib
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from triton import Config
from triton.runtime.autotuner import Heuristics
from triton.runtime.errors import OutOfResources

from tunewright._triton import noting, tensors
from tunewright._triton.layers import derived_names, layers, parameters_of

# The most programs that CUDA starts along each axis.
_MAX_GRID = (2**31 - 1, 65535, 65535)


@dataclass
class Call:
    """A call's arguments. Its keywords include `grid` and `warmup`."""

    names: Sequence[str]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    # The place of `*args` among the names.
    variadic: int | None = None

    def positional(self) -> dict[str, Any]:
        """As Triton's wrappers name them, which take no notice of `*args`."""
        return dict(zip(self.names, self.args, strict=False))

    def for_hooks(self) -> dict[str, Any]:
        """What Triton gives to hooks and heuristics."""
        return {**self.positional(), **self.kwargs}

    def named(self) -> dict[str, Any]:
        """As the kernel takes them, with `*args` as one tuple."""
        return {**dict(zip(self.names, self._packed(), strict=False)), **self.kwargs}

    def _packed(self) -> tuple[Any, ...]:
        if self.variadic is None or len(self.args) < self.variadic:
            return self.args
        return (*self.args[: self.variadic], self.args[self.variadic :])

    def replacing(self, replace: Callable[[str, Any], Any]) -> "Call":
        pairs = zip(self.names, self._packed(), strict=False)
        args = [tensors.replaced(name, value, replace) for name, value in pairs]
        if self.variadic is not None and len(args) > self.variadic:
            args += args.pop()
        kwargs = {k: tensors.replaced(k, v, replace) for k, v in self.kwargs.items()}
        return Call(self.names, (*args, *self.args[len(args) :]), kwargs, self.variadic)

    def as_hooked(self, config: Config) -> "Call":
        """With its descriptors as the config's hook leaves them. The hook sees no real data."""
        if config.pre_hook is None:
            return self
        if not any(map(tensors.wraps_tensor, tensors.by_label(self.named()).values())):
            return self
        real = {leaf.label: leaf.tensor for leaf in tensors.leaves(self.named())}
        hollow = self.replacing(lambda _, tensor: torch.empty_like(tensor, device="meta"))
        with contextlib.suppress(RuntimeError):
            config.pre_hook({**hollow.for_hooks(), **config.all_kwargs()})
        return hollow.replacing(lambda label, tensor: real.get(label, tensor))

    def bound(self, kernel: Any, config: Config) -> dict[str, Any]:
        """Every argument as it reaches the function, with `config` and the heuristics' values."""
        hooked, values = self.as_hooked(config), config.all_kwargs()
        for layer in layers(kernel):
            for name, rule in layer.values.items() if isinstance(layer, Heuristics) else ():
                values = {**values, name: rule({**hooked.for_hooks(), **values})}
        defaults = {p.name: p.default for p in parameters_of(kernel) if p.default is not p.empty}
        if self.variadic is not None:
            defaults[self.names[self.variadic]] = ()
        return {**defaults, **hooked.named(), **values}

    def grid(self, bound: dict[str, Any]) -> tuple[int, ...]:
        """Three sizes, for what `bound` gave."""
        grid = self.kwargs["grid"]
        sizes = grid({name: bound[name] for name in self.names}) if callable(grid) else grid
        return (*(max(operator.index(size), 0) for size in sizes), 1, 1)[:3]

    def run(self, kernel: Any, config: Config, *, warmup: bool) -> Any:
        values, given = config.all_kwargs(), {**self.kwargs, "warmup": warmup}
        if hasattr(config, "overrides_call"):
            return kernel.run(*self.args, **given | values)
        return kernel.run(*self.args, **given, **values)

    def warm_up(self, kernel: Any, config: Config) -> Any:
        """Has Triton compile `config` for these arguments, and changes none of them."""
        with noting.paused():
            return self.as_hooked(config).run(kernel, config, warmup=True)

    def compiled(self, kernel: Any, config: Config, is_trial: bool = False) -> "CompiledConfig":
        binary = self.warm_up(kernel, config)
        if hasattr(binary, "result"):
            binary = binary.result()
        if not is_trial:
            noting.note(binary)
        return CompiledConfig(config, binary, self, kernel)


@dataclass
class Texts:
    ttir: str
    ttgir: str
    ptx: str
    fp_fusion: bool
    passed: str
    for_grid: str
    hash: str


@dataclass
class CompiledConfig:
    config: Config
    # `None` under the interpreter.
    kernel: Any
    call: Call
    # What the autotuner wraps.
    function: Any

    @functools.cached_property
    def grid(self) -> tuple[int, ...] | None:
        try:
            return self.call.grid(self.call.bound(self.function, self.config))
        except Exception:
            # The launch will say what is wrong with it.
            return None

    def load(self) -> None:
        """Raises if it cannot be launched."""
        target = getattr(getattr(self.kernel, "metadata", None), "target", None)
        if getattr(target, "backend", None) == "cuda":
            for axis, size, limit in zip("xyz", self.grid or (), _MAX_GRID, strict=False):
                if size > limit:
                    raise OutOfResources(size, limit, f"programs along the grid's {axis} axis")
        # Reading `run` loads it. If that failed before, `run` is a stub that raises the reason.
        if self.kernel is not None and isinstance(self.kernel.run, functools.partial):
            self.kernel.run()

    def _passed(self) -> str:
        """What the kernel is given at run time that could differ from one config to another."""
        params = getattr(getattr(getattr(self.kernel, "src", None), "fn", None), "params", [])
        values = self.config.all_kwargs()
        described = {name: f"{name}={value!r}" for name, value in values.items()}
        derived = derived_names(self.function)
        described |= {name: f"{name} from a heuristic, given {values}" for name in derived}
        names = [param.name for param in params if not param.is_constexpr]
        return ", ".join(described[name] for name in names if name in described)

    def _for_grid(self) -> str:
        """A grid function sees only the kernel's parameters, but hooks and heuristics see all."""
        values = self.config.all_kwargs()
        sees_all = bool(derived_names(self.function) or self.config.pre_hook)
        return repr(sorted((k, v) for k, v in values.items() if sees_all or k in self.call.names))

    def digest(self) -> str:
        """The same for configs whose launches are the same."""
        launch = repr((self.grid, self.kernel.metadata.shared, self._passed())).encode()
        return hashlib.sha256(self.kernel.kernel + launch).hexdigest()

    def texts(self) -> Texts:
        asm = dict(getattr(self.kernel, "asm", {}))
        fuses = getattr(getattr(self.kernel, "metadata", None), "enable_fp_fusion", True)
        ttir, ttgir, ptx = (asm.get(k, "") for k in ("ttir", "ttgir", "ptx"))
        name = getattr(self.kernel, "hash", "")
        return Texts(ttir, ttgir, ptx, bool(fuses), self._passed(), self._for_grid(), name)
