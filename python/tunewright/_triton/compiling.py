"""Triton's side of compiling in a forked worker. The pool itself is in the native module."""

import contextlib
import functools
import gc
import hashlib
import inspect
import io
import operator
import os
import pickle
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import triton
from triton import knobs
from triton._C.libtriton import llvm
from triton.compiler.compiler import make_backend
from triton.runtime import cache, driver, jit
from triton.runtime.errors import OutOfResources, PTXASError

from tunewright._triton import edits
from tunewright._triton.layers import layers

# Kernels, functions and classes by their id, which a fork shares with its parent.
_sent: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()

# A compile that stops for lack of shared memory leaves the bytes that it needs in its cache folder.
_SHARED_NOTE = "tunewright.shared"
# One that ends leaves its time, so that a search judges slow compiles alike with a warm cache.
_SECONDS_NOTE = "tunewright.seconds"


def _noted(key: str, name: str) -> float | None:
    with contextlib.suppress(OSError, ValueError):
        if note := cache.get_cache_manager(key).get_file(name):
            return float(Path(note).read_bytes())
    return None


def _note(key: str, name: str, value: float) -> None:
    cache.get_cache_manager(key).put(str(value), name, binary=False)


def reason_of(error: BaseException) -> str:
    """The first cause, on one line."""
    while error.__cause__ is not None:
        error = error.__cause__
    lines = str(getattr(error, "error_message", None) or error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0] if lines else ''}".rstrip(": ")


@dataclass
class CompileError:
    """See `CompileError` in the native module."""

    reason: str
    # MLIR or the assembler refused the code. Any other error may come of being in a worker.
    is_rejection: bool


@dataclass
class Order:
    """The arguments of one `triton.compile`, and the key that its result is cached under."""

    key: str
    source: Any
    target: Any
    options: Any
    variables: dict[str, str]
    # The most bytes of shared memory that the device gives a block.
    max_shared: int = sys.maxsize

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.key.encode()).hexdigest()

    def is_cached(self) -> bool:
        return bool(cache.get_cache_manager(self.hash).get_group(f"{self.source.name[:150]}.json"))

    def check_shared_memory(self) -> None:
        """Raises what loading it would, if a compile has shown that it needs too much."""
        if (needed := _noted(self.hash, _SHARED_NOTE) or 0) > self.max_shared:
            raise OutOfResources(int(needed), self.max_shared, "shared memory")

    @contextlib.contextmanager
    def _stopping_early(self) -> Iterator[None]:
        """Shared memory is laid out before LLVM gets the kernel, which takes most of the time."""
        stock = llvm.to_module

        def to_module(module: Any, *args: Any) -> Any:
            needed = module.get_int_attr("ttg.shared") or 0
            if needed > self.max_shared:
                _note(self.hash, _SHARED_NOTE, needed)
                self.check_shared_memory()
            return stock(module, *args)

        llvm.to_module = to_module
        try:
            yield
        finally:
            llvm.to_module = stock

    def run(self) -> CompileError | bool:
        """Runs in a worker, which must not ask a device what it is."""
        driver.set_active(SimpleNamespace(get_current_target=lambda: self.target))
        if edits.are_in(self.options):
            edits.enable()
        try:
            with self._stopping_early():
                began, options = time.perf_counter(), vars(self.options)
                kernel = triton.compile(self.source, self.target, options, _env_vars=self.variables)
            _note(kernel.hash, _SECONDS_NOTE, time.perf_counter() - began)
        except OutOfResources:
            return False
        except Exception as error:
            is_rejection = isinstance(error, PTXASError) or "PassManager::run failed" in str(error)
            return CompileError(reason_of(error), is_rejection)
        finally:
            sys.stdout.flush()
        return True


class _Intercepted(BaseException):
    """It is no `Exception`, so that it passes through any wrapper's handlers."""


class _Interceptor:
    """Stands in for an `AsyncCompileMode`, which Triton hands each compile that it needs."""

    def submit(self, key: str, compile_it: Callable[[], Any], *_: Any) -> None:
        held = inspect.getclosurevars(compile_it).nonlocals
        raise _Intercepted(Order(key, *(held[k] for k in ("src", "target", "options", "env_vars"))))


def intercept(warm_up: Callable[[], Any]) -> Any:
    """The `Order` that `warm_up` would compile, or else its result: a kernel that is in memory.

    Gives `None` on any error, since the compile itself will raise what is the kernel's fault.
    """
    try:
        from triton.runtime._async_compile import active_mode
    except ImportError:
        return None
    token = active_mode.set(_Interceptor())
    try:
        return warm_up()
    except _Intercepted as intercepted:
        return intercepted.args[0]
    except Exception:
        return None
    finally:
        active_mode.reset(token)


_Run = Callable[[], CompileError | bool]


@dataclass
class CompileJob:
    """See `CompileJob` in the native module."""

    run: _Run
    revive: Callable[[bytes], _Run | None]
    settle: Callable[[], None]
    message: bytes
    environment: str


def job_for(warm_up: Callable[[], Any]) -> CompileJob | None:
    """`None` if it is compiled already, or must be compiled in this process.

    Raises `OutOfResources` if it is known not to fit the device.
    """
    if knobs.compilation.always_compile or knobs.runtime.jit_cache_hook is not None:
        return None
    order = intercept(warm_up)
    if not isinstance(order, Order) or order.is_cached():
        return None
    order.max_shared = _max_shared(driver.active.get_current_device())
    order.check_shared_memory()
    groups = [vars(group) for group in vars(knobs).values() if isinstance(group, knobs.base_knobs)]
    return CompileJob(order.run, _revive, _settle, _message(order), repr((os.environ, groups)))


@functools.cache
def _max_shared(device: int) -> int:
    return int(driver.active.utils.get_device_properties(device)["max_shared_mem"])


@dataclass
class Footprint:
    """See `Footprint` in the native module."""

    # As a share of the most that a block may have.
    shared_memory: float
    threads: int
    binary: bytes
    compile_seconds: float | None


def footprint_of(kernel: Any) -> Footprint | None:
    """`None` for what is no binary, as under the interpreter."""
    if not isinstance(getattr(kernel, "kernel", None), bytes):
        return None
    facts, most = kernel.metadata, _max_shared(driver.active.get_current_device())
    threads, seconds = facts.num_warps * facts.target.warp_size, _noted(kernel.hash, _SECONDS_NOTE)
    return Footprint(facts.shared / most, threads, kernel.kernel, seconds)


class _Pickler(pickle.Pickler):
    """Names code without importing it, which would wait for a module that is being imported."""

    def persistent_id(self, value: Any) -> tuple[int, str, str] | None:
        code = value.fn if isinstance(value, jit.JITCallable) else value
        if not isinstance(code, type | FunctionType):
            return None
        _sent[id(value)] = value
        return id(value), code.__module__, code.__qualname__


class _Unpickler(pickle.Unpickler):
    """Finds only what the worker had when it was forked, and imports nothing."""

    def persistent_load(self, name: tuple[int, str, str]) -> Any:
        number, module, qualified = name
        if number in _sent:
            return _sent[number]
        found = self.find_class(module, qualified)
        return found if id(found) == number else next(k for k in layers(found) if id(k) == number)

    def find_class(self, module: str, name: str) -> Any:
        return operator.attrgetter(name)(sys.modules[module])


def _message(order: Order) -> bytes:
    buffer = io.BytesIO()
    try:
        _Pickler(buffer).dump(order)
    except Exception:
        return b""
    return buffer.getvalue()


def _revive(message: bytes) -> _Run | None:
    try:
        order: Order = _Unpickler(io.BytesIO(message)).load()
        backend = make_backend(order.target)
        # A kernel or a constant that has changed since the fork gives another key here.
        key = cache.get_cache_key(order.source, backend, order.options, order.variables)
    except Exception:
        return None
    return order.run if key == order.key else None


def _settle() -> None:
    # Collecting the program's garbage could free its tensors, through a driver that is not ours.
    gc.freeze()
    # The old streams are kept, since dropping one would write out what the parent has buffered.
    _inherited.extend([sys.stdout, sys.stderr])
    sys.stdout = sys.stderr = os.fdopen(1, "w", errors="replace", closefd=False)
    knobs.compilation.listener = None


_inherited: list[Any] = []
