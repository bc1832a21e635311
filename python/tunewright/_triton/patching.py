"""Replaces methods of Triton's own classes, so that every instance and subclass follows.

It imports Triton alone, and so can run in the middle of another package's import.
"""

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from triton import Config
from triton.runtime.autotuner import Autotuner, Heuristics
from triton.runtime.jit import JITFunction, KernelInterface

from tunewright import _captures, _native
from tunewright._overrides import Overrides
from tunewright._settings import Settings, patched
from tunewright._triton import best_config, head_start, left_alone, noting
from tunewright._triton.layers import layers

# The attribute of a kernel that holds its `_Service`.
_SERVICE = "_tunewright"

_TRITONS = (JITFunction, Heuristics, Autotuner)

# What `kernels=` can say of a kernel that has no autotuner.
_FOR_PLAIN = {"explore", "trials", "time", "numerics", "rtol", "atol", "ignore", "live"}


@dataclass(eq=False)
class Patch:
    settings: Settings
    overrides: Overrides
    exclude: tuple[str, ...]
    jit: bool
    total_time: float | None

    def __post_init__(self) -> None:
        explored = any(given.get("explore") for given in self.overrides.values())
        self.takes_plain = self.jit or self.settings.explore or explored
        # The kernels that have been passed over, by their ids.
        self.met = weakref.WeakValueDictionary[int, Any]()

    def excludes(self, kernel: Any) -> bool:
        return any(_matches(kernel, pattern) for pattern in self.exclude)

    def overrides_for(self, kernel: Any) -> Overrides:
        return {name: given for name, given in self.overrides.items() if _matches(kernel, name)}


def _matches(kernel: Any, pattern: str) -> bool:
    function = list(layers(kernel))[-1].fn
    # A script has another name in the processes that it spawns.
    modules = (function.__module__, str(function.__module__).replace("__mp_main__", "__main__"))
    names = (function.__name__, *(f"{module}.{function.__name__}" for module in modules))
    return any(fnmatchcase(name, pattern) for name in names)


@dataclass
class _Service:
    """What takes a kernel's calls under one patch. `None` leaves them to Triton."""

    patch: Patch | None
    kernel: Any
    dispatcher: Any = None
    # What `kernels=` has changed on the kernel.
    override: Any = None
    # The `numerics` of the last patch that may have put winners in the kernel's own cache.
    numerics: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A kernel that is copied or pickled gets a new one."""
        return type(None), ()


_lock = threading.RLock()
_patch: Patch | None = None
# The methods that are replaced, by class and name: ours, and the one before.
_replaced: dict[tuple[type, str], tuple[Any, Any]] = {}
# The kernels that have an `override`, by their ids.
_overridden: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_BEST_CONFIG = best_config.BestConfig()


def swap(patch: Patch | None) -> Patch | None:
    """Makes `patch` the one in force, and gives the one before."""
    global _patch
    with _lock:
        before, _patch = _patch, patch
        patched["explore"] = patch is not None and patch.settings.explore
        _native.set_total_time(None if patch is None else patch.total_time)
        noting.watch_all(None if patch is None else patch.settings)
        while _overridden:
            _, kernel = _overridden.popitem()
            service = vars(kernel)[_SERVICE]
            service.override.undo(kernel)
            vars(kernel)[_SERVICE] = _Service(None, kernel, numerics=service.numerics)
        left_alone.end_bypasses()
        if patch is None:
            _restore()
        else:
            if "best_config" not in vars(Autotuner):
                best_config.forget()
                Autotuner.best_config = _BEST_CONFIG
            _replace(Autotuner, "__init__", _lenient)
            _replace(Autotuner, "run", _running)
            _replace(KernelInterface, "__getitem__", _indexing)
            if not patch.takes_plain:
                left_alone.bypass(JITFunction, _replaced[KernelInterface, "__getitem__"][1])
    return before


@dataclass
class Undo:
    before: Patch | None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        swap(self.before)


def _replace(owner: type, name: str, wrap: Callable[[Any], Any]) -> None:
    if (owner, name) not in _replaced:
        stock = vars(owner)[name]
        _replaced[owner, name] = (functools.wraps(stock)(wrap(stock)), stock)
        setattr(owner, name, _replaced[owner, name][0])


def _restore() -> None:
    """A method that a library has wrapped since stays where it is, and passes its calls on."""
    if vars(Autotuner).get("best_config") is _BEST_CONFIG:
        del Autotuner.best_config
    for (owner, name), (ours, stock) in list(_replaced.items()):
        if vars(owner)[name] is ours:
            setattr(owner, name, stock)
            del _replaced[owner, name]


def _lenient(stock: Any) -> Any:
    """Triton 3.9 refuses a key that is not an argument."""

    def init(
        self: Any, fn: Any, arg_names: Any, configs: Any, key: Any, *args: Any, **kwargs: Any
    ) -> None:
        known = key if _patch is None else [name for name in key or () if name in arg_names]
        stock(self, fn, arg_names, configs, known, *args, **kwargs)
        self.keys = key
        head_start.hash_triton()
        _captures.watch()

    return init


def _running(stock: Any) -> Any:
    def run(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        dispatcher = _dispatcher_of(self)
        if dispatcher is None or "grid" not in kwargs or "warmup" not in kwargs:
            return stock(self, *args, **kwargs)
        return dispatcher.run(*args, **kwargs)

    return run


def _indexing(stock: Any) -> Any:
    def index(self: Any, grid: Any) -> Any:
        if isinstance(self, Heuristics) and _is_traced():
            return stock(self, grid)
        # An autotuner whose `run` is another's must be entered through that.
        if isinstance(self, Autotuner):
            ours = _replaced.get((Autotuner, "run"), (None,))[0]
            if type(self).run is not ours or "run" in self.__dict__:
                _pass_over(self, stock)
                return stock(self, grid)
        dispatcher = _dispatcher_of(self)
        if dispatcher is not None:
            return dispatcher[grid]
        if not isinstance(self, _TRITONS):
            _pass_over(self, stock)
        return stock(self, grid)

    return index


def _pass_over(kernel: Any, stock: Any) -> None:
    patch = _patch
    if patch is None:
        return
    # Its `run` may read what `kernels=` changes, so each such kernel has to be met.
    must_be_met = isinstance(kernel, Autotuner) and bool(patch.overrides)
    if must_be_met:
        _dispatcher_of(kernel)
    if not (_is_traced() or patch.met.get(id(kernel)) is kernel):
        patch.met[id(kernel)] = kernel
        with _lock:
            left_alone.pass_over(kernel, None if must_be_met or _patch is not patch else stock)


def _dispatcher_of(kernel: Any) -> Any:
    patch, service = _patch, kernel.__dict__.get(_SERVICE)
    if service is not None and service.patch is patch and service.kernel is kernel:
        return service.dispatcher
    if patch is None or not (patch.takes_plain or isinstance(kernel, Autotuner)) or _is_traced():
        return None
    with _lock:
        # Another thread may have come first, or have ended the patch.
        if _patch is patch and kernel.__dict__.get(_SERVICE) is service:
            if isinstance(kernel, Autotuner):
                _serve_autotuner(kernel, patch, service)
            else:
                _serve_plain(kernel, patch)
    return _dispatcher_of(kernel)


def _is_traced() -> bool:
    """`torch.compile` reads through `kernel[grid]` of a `triton.heuristics`, and takes no lock."""
    torch = sys.modules.get("torch")
    return torch is not None and torch.compiler.is_dynamo_compiling()


def _serve_autotuner(kernel: Any, patch: Patch, before: _Service | None) -> None:
    from tunewright._triton import dispatcher, overriding

    service = _Service(patch, kernel, numerics=patch.settings.numerics)
    # A copy of a kernel comes with its original's changes.
    if before is not None and before.override is not None:
        before.override.undo(kernel)
    if patch.excludes(kernel):
        left_alone.excluded(kernel)
        vars(kernel)[_SERVICE] = _Service(patch, kernel, numerics=getattr(before, "numerics", None))
        return
    # What one way of comparing has admitted, another may not.
    if before is not None and before.numerics != service.numerics:
        kernel.cache.clear()
    matching, construct = patch.overrides_for(kernel), _replaced[Autotuner, "__init__"][1]
    override = overriding.Override(kernel, patch.settings, matching, construct)
    override.apply(kernel)
    service.dispatcher = dispatcher.Adapter(kernel, override.settings, override.grid)
    vars(kernel)[_SERVICE] = service
    if matching:
        service.override, _overridden[id(kernel)] = override, kernel
    service.dispatcher._state.warn(override.complaints)


def _serve_plain(kernel: Any, patch: Patch) -> None:
    from tunewright._triton import dispatcher, overriding

    service, inner = _Service(patch, kernel), kernel
    while isinstance(inner, Heuristics):
        inner = inner.fn
    if isinstance(inner, JITFunction) and patch.excludes(kernel):
        left_alone.excluded(kernel)
    elif isinstance(inner, JITFunction):
        # It sets nothing, so the call's own options and Triton's defaults hold.
        bare = Config({}, num_warps=None, num_stages=None, num_ctas=None)
        tuner, construct = object.__new__(Autotuner), _replaced[Autotuner, "__init__"][1]
        construct(tuner, kernel, kernel.arg_names, [bare], [], None, None)
        matching = {
            pattern: {name: given[name] for name in given.keys() & _FOR_PLAIN}
            for pattern, given in patch.overrides_for(kernel).items()
        }
        settings = overriding.Override(tuner, patch.settings, matching, construct).settings
        if patch.jit or settings.explore:
            service.dispatcher = dispatcher.PlainAdapter(tuner, settings, None)
    vars(kernel)[_SERVICE] = service
