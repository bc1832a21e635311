"""What the engine asks of Triton while it tunes one call."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import torch
from triton import Config, knobs
from triton.runtime.errors import OutOfResources

from tunewright import _native
from tunewright._progress import Progress
from tunewright._triton import compiling, detaching, interpreting, ir, pointers, tensors
from tunewright._triton.building import ConfigBuilder
from tunewright._triton.call import Call, CompiledConfig, Texts
from tunewright._triton.candidates import Candidates
from tunewright._triton.devices import CallDevice
from tunewright._triton.state import KernelState
from tunewright._triton.tensors import TensorFacts, Use
from tunewright._triton.torch_device import TorchDevice


@dataclass
class Inspection:
    """See `Inspection` in the native module."""

    ir: str
    # The tensor behind each of the kernel's pointers.
    owners: list[int | None]
    tensors: int
    # In place of the IR, under the interpreter.
    uses: list[Use] | None
    grid: tuple[int, ...] | None
    texts: Texts | None


@dataclass
class Runnable:
    before: Callable[[], Any] | None
    through_triton: Callable[[], Any]
    after: Callable[[], Any] | None
    prepared: _native.Prepared | None
    cubin: bytes
    name: str


class TuningSession(ConfigBuilder):
    def __init__(self, state: KernelState, candidates: Candidates, call: Call) -> None:
        self.leaves = tensors.leaves(call.named())
        device = CallDevice.of(state.kernel.fn, self.leaves)
        super().__init__(state.kernel, candidates, call, device)
        self._state = state
        # Until `move`, the caller's own arguments; then their copies.
        self._call = call
        self._ir = ""
        self._follows_addresses = self._is_detached = False
        self.progress = Progress(state.name)
        self.user_timings: dict[Config, Any] = {}

    @functools.cached_property
    def torch_device(self) -> TorchDevice:
        device = TorchDevice(self.device.place, timed_by_events=not self.device.interpreted)
        for leaf in self.leaves:
            device.register(leaf.tensor)
        return device

    def explain(self, error: Exception) -> tuple[str, str]:
        """What ran out, if anything did, and the cause on one line."""
        if isinstance(error, detaching.GridChangedError):
            return "program", str(error)
        reason = compiling.reason_of(error)
        if isinstance(error, OutOfResources):
            return "resources", reason
        return "memory" if "out of memory" in str(error) else "", reason

    def inspect(self, compiled: CompiledConfig, exact: bool) -> Inspection:
        if knobs.autotuning.print and not self._state.is_user_timed:
            print(f"Autotuning kernel {self._state.name} with config {compiled.config}")
        uses = None
        if self.device.interpreted:
            run = functools.partial(self._run_once, compiled.config)
            uses = interpreting.uses_in(self._given, self.leaves, run)
        else:
            self._ir = ir.text_of(compiled.kernel)
        places = {leaf.label: place for place, leaf in enumerate(self.leaves)}
        owners = [places.get(label) for label in ir.pointer_labels(compiled.kernel)]
        self._follows_addresses = "tt.int_to_ptr" in self._ir or None in owners
        texts = compiled.texts() if exact else None
        return Inspection(self._ir, owners, len(self.leaves), uses, compiled.grid, texts)

    def _run_once(self, config: Config, call: Call) -> None:
        runnable = self._runnable(config, call)
        for step in filter(None, (runnable.before, runnable.through_triton, runnable.after)):
            step()

    def tensors(self, reach: Literal["tensors", "pointers", "unknown"]) -> list[TensorFacts]:
        """`reach` is the memory that the baseline may use."""
        state, named, indirect = self._state, self._given.named(), reach != "tensors"
        if indirect and self._is_detached:
            raise RuntimeError("in the background, a kernel may use no memory but its arguments")
        found = []
        for leaf in self.leaves:
            facts = leaf.facts()
            facts.movable = leaf.is_plain and self._is_here(leaf.tensor) and not indirect
            facts.ignored = leaf.parameter in state.settings.ignore
            # To Triton's hook, the name of `*args` stands for the first of them.
            facts.zeroed = leaf.label.removesuffix("[0]") in self._kernel.reset_to_zero
            found.append(facts)
        if indirect:
            values = list(tensors.by_label(named).values())
            is_opaque = reach == "unknown"
            reached = pointers.behind_pointers(values, self._ir, is_opaque=is_opaque)
            is_on_request = state.numerics == "unchecked" and not state.settings.live
            if (self._follows_addresses or is_opaque) and not (reached.is_all or is_on_request):
                raise RuntimeError("the kernel uses memory that cannot be compared or restored")
            for facts in reached.allocations:
                found.append(facts)
                if self.device.gpu is None:
                    self.torch_device.register_span(*facts.span)
        return found

    def _is_here(self, tensor: Any) -> bool:
        is_host_memory = self.device.gpu is not None and tensor.is_cpu
        return bool(tensor.device == self.device.place and not is_host_memory)

    def detach(self, room: int) -> None:
        """Swaps the caller's tensors for copies. Raises `MemoryError` if those need more room."""

        def allocate(like: Any, length: int) -> Any:
            if self.device.gpu is not None and length and self._is_here(like):
                return self.adopt(self.device.gpu.allocate(length))
            return torch.empty(
                length, dtype=torch.uint8, device=like.device, pin_memory=like.is_pinned()
            )

        # A search must not see the caller's modes, such as that of inference.
        with torch.inference_mode(False):
            limit = None if self.device.interpreted else room
            views = detaching.copies_of(self.leaves, limit, allocate)
        call, first = self._given.replacing(views.get), self._candidates.configs[0]
        bound = call.bound(self._kernel.fn, first)
        # Blocks of one element show the sizes themselves.
        probes = [bound, bound | {k: 1 for k, v in first.kwargs.items() if type(v) is int}]
        copies = {id(leaf.tensor): views[leaf.label] for leaf in self.leaves}
        call.kwargs["grid"] = detaching.lasting_grid(call.kwargs["grid"], copies, probes)
        self._hold(call)
        self._is_detached = True

    def take_over(self) -> _native.Gpu | None:
        """The search goes on in this thread, and on its stream."""
        self._thread = threading.get_ident()
        self.device.make_current()
        self.device = CallDevice.of(self._kernel.fn, self.leaves)
        return self.device.gpu

    def abandon(self) -> None:
        """A kernel's trials borrow nothing of the program's, so those may go on beside it."""

    def let_go(self) -> None:
        """Frees all copies."""
        copies = {id(leaf.tensor) for leaf in tensors.leaves(self._call.named())}
        # Another thread's call may have put its own there.
        named = tensors.leaves(getattr(self._kernel, "nargs", None) or {})
        if any(id(leaf.tensor) in copies for leaf in named):
            self._kernel.nargs = None
        self._hold(Call((), (), {}))
        vars(self).pop("torch_device", None)

    def _hold(self, call: Call) -> None:
        self._call = self._given = call
        self.leaves = tensors.leaves(call.named())

    def adopt(self, arena: _native.Arena) -> Any:
        return torch.as_tensor(arena, device=self.device.place)

    def move(self, copies: list[tuple[Any, int] | None]) -> None:
        """From now on the kernel and the hooks get these copies of the tensors."""
        pairs = zip(self.leaves, copies, strict=False)
        views = {leaf.label: tensors.view_like(leaf.tensor, *to) for leaf, to in pairs if to}
        self._call = self._given.replacing(views.get)

    def write_reference(self) -> list[int]:
        """Puts what the user's function gives in the copies, and gives their places."""
        named, function = self._call.named(), self._state.settings.reference
        arguments = {name: named[name] for name in self._kernel.arg_names if name in named}
        with torch.no_grad():
            expected = function(dict(arguments)) if function else {}
            if not isinstance(expected, Mapping):
                raise TypeError("it must give a dict of tensors, by the name of their argument")
            copies = {leaf.label: leaf.tensor for leaf in tensors.leaves(named)}
            given = tensors.by_label(expected)
            if unknown := given.keys() - copies.keys():
                raise ValueError(f"it gave {min(unknown)!r}, which is not one of {list(copies)}")
            # One may be a view of another's argument.
            for label, value in {k: torch.as_tensor(v).clone() for k, v in given.items()}.items():
                copies[label].copy_(value)
        return [place for place, leaf in enumerate(self.leaves) if leaf.label in given]

    def runnable(self, compiled: CompiledConfig) -> Runnable:
        return self._runnable(compiled.config, self._call)

    def _runnable(self, config: Config, call: Call) -> Runnable:
        state, kernel = self._state, self._kernel
        # Each config gets descriptors of its own to edit.
        call = call.replacing(lambda _, tensor: tensor)
        before, after = state.hooks_while_tuning(config)
        nargs = {**call.for_hooks(), **config.all_kwargs()}

        def run_before() -> None:
            kernel.nargs = call.positional()
            for hook in before:
                hook(nargs)

        def through_triton() -> None:
            try:
                call.run(kernel.fn, config, warmup=False)
            except Exception as error:
                if after is not None:
                    after(nargs, exception=error)
                raise

        prepared = None
        if self.device.gpu is not None:
            hooked = call.as_hooked(config)
            kwargs = {k: v for k, v in hooked.kwargs.items() if k not in ("grid", "warmup")}
            prepared = state.dispatcher._prepare(config, hooked.args, call.kwargs["grid"], kwargs)
        return Runnable(
            before=run_before if before else None,
            through_triton=through_triton,
            after=after and functools.partial(after, nargs, exception=None),
            prepared=prepared,
            cubin=prepared.kernel.kernel if prepared else b"",
            name=prepared.kernel.name if prepared else "",
        )

    def bench(self, compiled: CompiledConfig) -> float:
        """The time that the user's own `do_bench` gives, taken just as Triton takes it."""
        call = self._call
        self._kernel.nargs = call.positional()
        timing = self._kernel._bench(*call.args, config=compiled.config, **call.kwargs)
        self.user_timings[compiled.config] = timing
        return float(timing[0] if isinstance(timing, Sequence) else timing)
