"""What the engine asks of Python while it tunes one call of a function."""

import functools
import importlib
import inspect
import math
import signal
import sys
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from tunewright import _native
from tunewright._function import arrays, outside_arrays, poison, thread_state, values, watching
from tunewright._function.arrays import Array, Memory
from tunewright._function.device import CallDevice
from tunewright._function.outside_arrays import UntunableError
from tunewright._function.random_state import RandomState
from tunewright._function.results import Results, state_of
from tunewright._function.snapshot import ArrayFacts, Call, Snapshot
from tunewright._function.state import FunctionState
from tunewright._progress import Progress

# An exception's message is cut to this many characters.
_REASON_CHARS = 300

# Bits of mantissa.
_TF32 = 10

_NOTING = "tunewright._triton.noting"

# A search would wait for good for a lock that the held caller has.
_OF_ONE_THREAD = (type(threading.RLock()), threading.Condition, threading.local)

# The modules that watch each library's kernels, and what they need.
_WATCHERS = {"triton_kernels": ("triton", "torch"), "cupy_kernels": ("cupy",)}


@dataclass
class FirstRun:
    """See `FirstRun` in the native module."""

    needs: tuple[str, Any] | None = None
    misfit: str | None = None
    results: list[tuple[str, str, int]] = field(default_factory=list)
    has_results: bool = False
    precision: int | None = None


def _watchers() -> list[str]:
    return [name for name, needs in _WATCHERS.items() if all(map(sys.modules.get, needs))]


def _hooks() -> list[watching.Hook]:
    hooks = []
    for name in _watchers():
        # They rest on the libraries' internals. Without them, kernels compile one at a time.
        with suppress(ImportError, AttributeError):
            hooks += importlib.import_module(f"{__package__}.{name}").HOOKS
    return hooks


class Session:
    def __init__(
        self, state: FunctionState, call: Call, code: Sequence[Any], device: CallDevice
    ) -> None:
        """`code` are the classes and functions within the call's arguments."""
        self._state, self._call, self._code, self.device = state, call, code, device
        self._device = device.name
        self.progress, self.config = Progress(state.name), state.candidates.config
        self.compiles = bool(_watchers())
        self._copiers: dict[str, Callable[[], Call]] = {}
        self._tried: dict[tuple[int, ...], set[Any]] = defaultdict(set)
        self._compiled: dict[tuple[int, ...], dict[str, Any]] = defaultdict(dict)
        self._kept: dict[Any, Any] = {}
        # Only in the background: the caller's, and where the search's thread has entered it.
        self._thread_state: thread_state.ThreadState | None = None
        self._entered = ExitStack()
        self._handlers = list(map(signal.getsignal, signal.valid_signals()))
        # Of the baseline's results.
        self._form: dict[str, str] = {}
        self._labels: list[str] = []
        # The arguments of the next launch, and what the last one gave.
        self._next = call
        self._result: Any = None

    @functools.cached_property
    def _snapshot(self) -> Snapshot:
        return Snapshot(self._call, self._device)

    @functools.cached_property
    def _outside(self) -> list[tuple[str, Any]]:
        return self._outside_now()

    def _outside_now(self) -> list[tuple[str, Any]]:
        """What trials share with the program."""
        functions = filter(inspect.isfunction, self._call.named.values())
        return self._state.source([*self._code, *functions]).objects()

    @functools.cached_property
    def _random(self) -> RandomState:
        return RandomState(value for _, value in self._outside)

    @functools.cached_property
    def _unchanged(self) -> dict[str, Any]:
        return dict(state_of(self._copiers["first"](), self._state.settings.ignore))

    def explain(self, error: Exception) -> tuple[str, str]:
        """What ran out, if anything did, and the cause on one line."""
        if isinstance(error, UntunableError):
            return "program", str(error)
        kind = type(error).__name__
        reason = " ".join(f"{kind}: {error}".split()).removesuffix(":")[:_REASON_CHARS]
        is_memory = isinstance(error, MemoryError) or kind == "OutOfMemoryError"
        return "memory" if is_memory else "resources" if kind == "OutOfResources" else "", reason

    def release_unused_memory(self) -> None:
        arrays.release_unused_memory()

    def job(self, _path: Sequence[int]) -> None:
        """What a candidate compiles is known only once it runs."""

    def note_binaries(self, paths: Sequence[Sequence[int]]) -> None:
        for path in paths:
            for kernel in self._compiled[tuple(path)].values():
                sys.modules[_NOTING].note(kernel)

    def detach(self, room: int) -> None:
        """Swaps the caller's arguments for copies. Raises `MemoryError` if there is no room."""
        for name, value in self._outside:
            if isinstance(value, _OF_ONE_THREAD):
                raise UntunableError(f"`{name}` has a lock or a value that belongs to one thread")
        self._thread_state = thread_state.ThreadState()
        spans = [array.span() for array in self._snapshot.placed.values()]
        # First runs need as much again.
        memory = _native.copy_arrays(self.device.gpu, spans, room // 2)
        copy = self._snapshot.copier(memory)()
        self._call = self._next = Call(copy.args, copy.kwargs, copy.named)
        del self._snapshot

    def take_over(self) -> _native.Gpu | None:
        """The search goes on in this thread, and on its stream."""
        if self._thread_state is not None:
            self._thread_state.enter(self._entered)
        if self.device.gpu is None:
            # It gives this thread the context, whose work the clock then waits for.
            self.device.synchronize()
            return None
        every = (values.arrays_in(name, value) for name, value in self._call.named.items())
        anchor = next(it for found in every for _, it in found if it.device == self._device)
        self._entered.enter_context(anchor.as_current())
        self.device = CallDevice(anchor)
        return self.device.gpu

    def abandon(self) -> None:
        """The program goes on beside a trial that has not ended."""
        self._random.take_back()

    def let_go(self) -> None:
        """Frees all copies."""
        self._call = self._next = Call((), {}, {})
        self._result, self._copiers, self._kept = None, {}, {}
        for name in ("_snapshot", "_unchanged", "_outside"):
            vars(self).pop(name, None)
        self._entered.close()

    def arrays(self) -> list[ArrayFacts]:
        return self._snapshot.facts(self._state.settings.ignore)

    def move(self, use: Literal["first", "bench"], memory: Sequence[Memory]) -> int:
        """Takes the copies for first runs or for launches. Gives how many are of arguments."""
        self._copiers[use] = self._snapshot.copier(memory)
        if use == "bench":
            self.rewind()
        return len(self._snapshot.placed)

    def first_run(
        self,
        path: Sequence[int],
        kind: Literal["baseline", "ahead", "whole"],
        launches: _native.Launches,
        ended: Sequence[str],
    ) -> FirstRun:
        """Only a run that is `ahead` stops for a compile. A `baseline` sets the results' form."""
        call, settings, design = self._copiers["first"](), self._state.settings, tuple(path)
        stops_for = set(ended) if kind == "ahead" else None
        known = (self._compiled[design], self._tried[design])
        watch, result = watching.Watch(launches, settings, *known, stops_for, kept=self._kept), None
        try:
            with ExitStack() as stack, suppress(watching.Stop):
                for hook in _hooks():
                    stack.enter_context(hook.installed())
                _note_no_binaries(stack)
                if kind == "baseline":
                    shared = [each for each in self._outside if each[0] not in settings.ignore]
                    stack.enter_context(outside_arrays.unchanged(shared))
                else:
                    # It may keep what it allocates now. The baseline's is the program's as well.
                    stack.enter_context(poison.in_new_arrays())
                result = self._run(call, self.config(path), watch)
        except SystemExit as error:
            if _is_from_a_signal(error, self._handlers):
                raise
            raise RuntimeError(f"it called sys.exit({error.code!r})") from None
        except Exception:
            # It may have turned the stop into an error of its own.
            if not watch.is_stopped:
                raise
        if self._thread_state is not None and self._random.drawn and _has_other_threads():
            raise UntunableError("random numbers were drawn as it ran, and threads may share those")
        if watch.is_stopped:
            return FirstRun(watch.needs)
        results = self._results(call, result)
        buffers = results.buffers()
        if kind == "baseline":
            self._form, self._labels = results.form, [label for label, _, _ in buffers]
            if self._state.first_arrays is None:
                self._state.first_arrays = outside_arrays.ids(self._outside_now())
        misfit = results.misfit(self._form)
        precision = min([*results.precisions, *_allowed_precisions()], default=None)
        return FirstRun(None, misfit, buffers, not results.is_empty, precision)

    def _run(self, call: Call, config: dict[str, Any], watch: watching.Watch | None = None) -> Any:
        state, gpu = self._state, self.device.gpu and int(self._device.partition(":")[2])
        with self._random.lent(gpu, is_first_run=watch is not None), _apart_from_autograd():
            token, before = watching.current.set(watch), state.run_began
            state.run_began = time.monotonic()
            try:
                return state.function(*call.args, **call.kwargs | config)
            finally:
                state.run_began = before
                watching.current.reset(token)

    def _run_to_check(self, call: Call, config: dict[str, Any]) -> Any:
        with ExitStack() as stack, poison.in_new_arrays():
            _note_no_binaries(stack)
            return self._run(call, config)

    def has_kept_arrays(self) -> bool:
        """Those of an earlier key's trials count too, since this key's may use them."""
        return not outside_arrays.ids(self._outside_now()) <= (self._state.first_arrays or set())

    def repeat(self, path: Sequence[int]) -> list[tuple[int, int]]:
        """Runs the baseline as in its first run. Gives where its results lie until the next run."""
        call = self._copiers["first"]()
        results = self._result = self._results(call, self._run_to_check(call, self.config(path)))
        return results.spans(self._labels, self._device)

    def _results(self, call: Call, result: Any) -> Results:
        if self._state.settings.numerics_now() == "unchecked":
            return Results(None, {})
        state = state_of(call, self._state.settings.ignore)
        changes = {label: leaf for label, leaf in state if self._is_changed(label, leaf)}
        views = (arrays.array_of(view) for _, view in call.views.values())
        return Results(result, changes, list(filter(None, views)))

    def _is_changed(self, label: str, leaf: Any) -> bool:
        """An array that is not the bench's is always compared."""
        before: Any = self._unchanged.get(label)
        if isinstance(leaf, Array) or type(leaf) is not type(before):
            return True
        return leaf != before if isinstance(leaf, str) else bytes(leaf) != bytes(before)

    def launch(self, config: dict[str, Any], is_checked: bool) -> None:
        """It may be timed, so all else waits for `results` and `rewind`."""
        try:
            self._result = (self._run_to_check if is_checked else self._run)(self._next, config)
        except BaseException:
            self.rewind()
            raise

    def results(self) -> list[tuple[int, int]]:
        """Where the last launch's results lie until `rewind`, one for each buffer."""
        results = self._result = self._results(self._next, self._result)
        return results.spans(self._labels, self._device)

    def rewind(self) -> None:
        """Makes ready for the next launch, or for the program."""
        if thread_state.autocasts():
            # It would keep a cast of each trial's copies.
            sys.modules["torch"].clear_autocast_cache()
        self._result, self._next = None, self._copiers["bench"]()


@contextmanager
def _apart_from_autograd() -> Iterator[None]:
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    is_enabled = torch.is_grad_enabled()
    try:
        if torch._C._autograd._top_saved_tensors_default_hooks(True) is None:
            yield
            return
        # A checkpoint around the caller counts the tensors that are saved.
        with torch.autograd.graph.saved_tensors_hooks(torch.detach, lambda saved: saved):
            yield
    finally:
        torch._C._set_grad_enabled(is_enabled)


def _note_no_binaries(stack: ExitStack) -> None:
    """What is compiled only for a trial is not exported."""
    if _NOTING in sys.modules:
        stack.enter_context(sys.modules[_NOTING].paused())


def _has_other_threads() -> bool:
    """Than the caller's, and those that Python did not start, such as the search's."""
    return sum(type(each).__name__ != "_DummyThread" for each in threading.enumerate()) > 1


def _is_from_a_signal(error: BaseException, handlers: Sequence[Any]) -> bool:
    """Such an exit is the program's, and no fault of the candidate that it interrupts."""
    functions = [getattr(handler, "func", handler) for handler in handlers if callable(handler)]
    codes = [getattr(getattr(f, "__func__", f), "__code__", None) for f in functions]
    frames = traceback.walk_tb(error.__traceback__)
    return sys.exit in functions or any(frame.f_code in codes for frame, _ in frames)


def _allowed_precisions() -> list[int]:
    torch = sys.modules.get("torch")
    if torch is None:
        return []
    bits = [round(-math.log2(torch.finfo(it).eps)) for it in thread_state.autocasts().values()]
    matmul = torch.backends.cuda.matmul if torch.cuda.is_initialized() else None
    return bits + [_TF32] * (getattr(matmul, "fp32_precision", None) == "tf32")
