"""What the engine asks of Triton while it tunes one call."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from triton import Config, knobs
from triton.runtime.autotuner import Heuristics
from triton.runtime.errors import OutOfResources

from tunewright import _native
from tunewright._triton import tensors
from tunewright._triton.candidates import Candidates
from tunewright._triton.devices import Device
from tunewright._triton.routing import layers
from tunewright._triton.torch_device import TorchDevice

if TYPE_CHECKING:
    from tunewright._triton.autotuner import Autotuner


@dataclass
class Call:
    """A call's arguments. Its keywords include `grid` and `warmup`."""

    names: Sequence[str]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def positional(self) -> dict[str, Any]:
        return dict(zip(self.names, self.args, strict=False))

    def named(self) -> dict[str, Any]:
        return {**self.positional(), **self.kwargs}

    def replacing(self, replace: Callable[[str, Any], Any]) -> "Call":
        args = [tensors.replaced(*named, replace) for named in self.positional().items()]
        kwargs = {k: tensors.replaced(k, v, replace) for k, v in self.kwargs.items()}
        return Call(self.names, (*args, *self.args[len(args) :]), kwargs)

    def run(self, kernel: Any, config: Config, *, warmup: bool) -> Any:
        return kernel.run(*self.args, **{**self.kwargs, "warmup": warmup}, **config.all_kwargs())


@dataclass
class Texts:
    ttir: str
    ttgir: str
    llir: str
    ptx: str
    fp_fusion: bool
    passed: str


@dataclass
class Compiled:
    config: Config
    # `None` under the interpreter.
    kernel: Any
    # The names that `triton.heuristics` sets below the autotuner.
    derived: list[str]

    def _passed(self) -> str:
        """What the kernel is given at run time that could differ from one config to another."""
        params = getattr(getattr(getattr(self.kernel, "src", None), "fn", None), "params", [])
        values = self.config.all_kwargs()
        described = {name: f"{name}={value!r}" for name, value in values.items()}
        described |= {name: f"{name} from a heuristic, given {values}" for name in self.derived}
        names = [param.name for param in params if not param.is_constexpr]
        return ", ".join(described[name] for name in names if name in described)

    def texts(self, names: Sequence[str] = ("ttir", "ttgir", "llir", "ptx")) -> Texts:
        asm = {k: v for k, v in getattr(self.kernel, "asm", {}).items() if k in names}
        fuses = getattr(getattr(self.kernel, "metadata", None), "enable_fp_fusion", True)
        ttir, ttgir, llir, ptx = (asm.get(k, "") for k in ("ttir", "ttgir", "llir", "ptx"))
        return Texts(ttir, ttgir, llir, ptx, bool(fuses), self._passed())


@dataclass
class Runnable:
    before: Callable[[], Any] | None
    through_triton: Callable[[], Any]
    after: Callable[[], Any] | None
    prepared: _native.Prepared | None
    cubin: bytes
    name: str


def build(kernel: Any, config: Config, call: Call) -> Compiled:
    """Compiles and loads `config` for `call`, and changes none of its arguments."""
    leaves = [leaf for named in call.named().items() for _, leaf in tensors.flattened(*named)]
    if config.pre_hook is not None and any(map(tensors.wraps_tensor, leaves)):
        call = _with_edited_descriptors(config, call)
    compiled = call.run(kernel, config, warmup=True)
    if hasattr(compiled, "result"):
        compiled = compiled.result()
    # Reading `run` loads it. If that failed before, `run` is a stub that raises the reason.
    if compiled is not None and isinstance(compiled.run, functools.partial):
        compiled.run()
    rules = [layer.values for layer in layers(kernel) if isinstance(layer, Heuristics)]
    return Compiled(config, compiled, [name for names in rules for name in names])


def _with_edited_descriptors(config: Config, call: Call) -> Call:
    """A hook may set a descriptor's block shape, so it gets to see tensors that hold no data."""
    real = {leaf.label: leaf.tensor for leaf in tensors.leaves(call.named())}
    hollow = call.replacing(lambda _, tensor: torch.empty_like(tensor, device="meta"))
    with contextlib.suppress(RuntimeError):
        config.pre_hook({**hollow.named(), **config.all_kwargs()})
    return hollow.replacing(lambda label, tensor: real.get(label, tensor))


class Session:
    def __init__(self, tuner: "Autotuner", candidates: Candidates, call: Call) -> None:
        self._tuner = tuner
        self._candidates = candidates
        # Until `move`, the caller's own arguments; then their copies.
        self._call = self._given = call
        self._ttir = ""
        self._follows_addresses = False
        self.leaves = tensors.leaves(call.named())
        self.device = Device.of(tuner.fn, self.leaves)
        self.user_timings: dict[Config, Any] = {}

    @functools.cached_property
    def torch_device(self) -> TorchDevice:
        device = TorchDevice(self.device.place, timed_by_events=not self.device.interpreted)
        for leaf in self.leaves:
            device.register(leaf.tensor)
        return device

    def explain(self, error: Exception) -> tuple[str, str]:
        """What ran out, if anything did, and the cause on one line."""
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        lines = str(getattr(cause, "error_message", None) or cause).strip().splitlines()
        reason = f"{type(cause).__name__}: {lines[0] if lines else ''}".rstrip(": ")
        if isinstance(error, OutOfResources):
            return "resources", reason
        return "memory" if "out of memory" in str(error) else "", reason

    def build(self, path: Sequence[int]) -> Compiled:
        return build(self._tuner.fn, self._candidates.config(path), self._given)

    def inspect(self, compiled: Compiled, exact: bool) -> tuple[Texts, list[int | None], int]:
        """The kernel's IR, the tensor behind each of its pointers, and the count of tensors."""
        if knobs.autotuning.print and self._tuner._do_bench is None:
            print(f"Autotuning kernel {self._tuner.base_fn.__name__} with config {compiled.config}")
        texts = compiled.texts() if exact else compiled.texts(["ttir"])
        self._ttir = texts.ttir
        places = {leaf.label: place for place, leaf in enumerate(self.leaves)}
        signature = getattr(getattr(compiled.kernel, "src", None), "signature", {})
        types = [leaf for named in signature.items() for leaf in tensors.flattened(*named)]
        pointers = [label for label, kind in types if kind.startswith(("*", "tensordesc"))]
        owners = [places.get(label) for label in pointers]
        loads_pointers = "tt.int_to_ptr" in texts.ttir and "tt.ptr_to_int" not in texts.ttir
        self._follows_addresses = loads_pointers or None in owners
        return texts, owners, len(self.leaves)

    def tensors(self, indirect: bool) -> list["tensors.TensorFacts"]:
        tuner, named = self._tuner, self._given.named()
        if not tuner._has_own_pre_hook():
            tuner.pre_hook(named, reset_only=True)
        found = []
        for leaf in self.leaves:
            facts = leaf.facts()
            is_plain = type(leaf.tensor) in (torch.Tensor, torch.nn.Parameter)
            is_host_memory = self.device.gpu is not None and leaf.tensor.is_cpu
            is_here = leaf.tensor.device == self.device.place and not is_host_memory
            facts.movable = is_plain and is_here and not indirect
            facts.ignored = leaf.parameter in tuner._settings.ignore
            facts.zeroed = leaf.parameter in tuner.reset_to_zero
            found.append(facts)
        if indirect:
            values = [value for each in named.items() for _, value in tensors.flattened(*each)]
            hidden = tensors.behind_pointers(values, self._ttir)
            if self._follows_addresses and not hidden and tuner._numerics != "unchecked":
                raise RuntimeError("the kernel uses memory that cannot be compared or restored")
            for facts in hidden:
                found.append(facts)
                if self.device.gpu is None:
                    self.torch_device.register_span(*facts.span)
        return found

    def adopt(self, arena: _native.Arena) -> Any:
        return torch.as_tensor(arena, device=self.device.place)

    def move(self, copies: list[tuple[Any, int] | None]) -> None:
        """From now on the kernel and the hooks get these copies of the tensors."""
        pairs = zip(self.leaves, copies, strict=False)
        views = {leaf.label: tensors.view_like(leaf.tensor, *to) for leaf, to in pairs if to}
        self._call = self._given.replacing(views.get)

    def runnable(self, compiled: Compiled) -> Runnable:
        tuner, config = self._tuner, compiled.config
        # Each config gets descriptors of its own to edit.
        call = self._call.replacing(lambda _, tensor: tensor)
        before, after = tuner._hooks_while_tuning(config)
        nargs = {**call.named(), **config.all_kwargs()}

        def run_before() -> None:
            tuner.nargs = call.positional()
            for hook in before:
                hook(nargs)

        def through_triton() -> None:
            try:
                call.run(tuner.fn, config, warmup=False)
            except Exception as error:
                if after is not None:
                    after(nargs, exception=error)
                raise

        kwargs = {k: v for k, v in call.kwargs.items() if k not in ("grid", "warmup")}
        prepared = None
        if self.device.gpu is not None:
            prepared = tuner._prepare(config, call.args, call.kwargs["grid"], kwargs)
        return Runnable(
            before=run_before if before else None,
            through_triton=through_triton,
            after=after and functools.partial(after, nargs, exception=None),
            prepared=prepared,
            cubin=prepared.kernel.kernel if prepared else b"",
            name=prepared.kernel.name if prepared else "",
        )

    def bench(self, compiled: Compiled) -> float:
        """The time that the user's own `do_bench` gives, taken just as Triton takes it."""
        call = self._call
        self._tuner.nargs = call.positional()
        timing = self._tuner._bench(*call.args, config=compiled.config, **call.kwargs)
        self.user_timings[compiled.config] = timing
        return float(timing[0] if isinstance(timing, Sequence) else timing)
