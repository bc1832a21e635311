"""Tells the store which of Triton's binaries the program uses, for `cache export --binaries`.

A kernel that was compiled only for a trial is left out.
"""

import functools
import sys
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from triton.compiler import CompiledKernel
from triton.runtime import cache
from triton.runtime.jit import JITFunction

from tunewright import _native
from tunewright._report import logger
from tunewright._settings import Settings
from tunewright._triton import shipped
from tunewright._triton.layers import layers, name_of

_is_paused = ContextVar("is_paused", default=False)

# The settings of the kernels that tunewright serves, by the id of their `JITFunction`.
_watched: dict[int, Settings] = {}
# Those of the patch in force, which hold for all other kernels.
_patched: Settings | None = None

# The hashes of the kernels that have been noted.
_noted: set[str] = set()
# By key, the C modules that wait for a kernel to be noted.
_modules: dict[str, ModuleType] = {}
# The keys of all that have ever waited.
_met: set[str] = set()


def watch(kernel: Any, settings: Settings) -> None:
    """Notes what is compiled for `kernel` from now on."""
    _install()
    for jit in layers(kernel):
        if isinstance(jit, JITFunction):
            if id(jit) not in _watched:
                weakref.finalize(jit, _watched.pop, id(jit), None)
            _watched[id(jit)] = settings


def watch_plain(kernels: Iterable[Any], settings: Settings) -> None:
    """The same for those of a tuned function's `kernels` that have no settings of their own."""
    _install()
    for kernel in kernels:
        if not any(id(layer) in _watched for layer in layers(kernel)):
            watch(kernel, settings)


def watch_all(settings: Settings | None) -> None:
    """Notes what is compiled for any `@triton.jit` kernel, or with `None` stops that."""
    global _patched
    _install()
    _patched = settings


@contextmanager
def paused() -> Iterator[None]:
    token = _is_paused.set(True)
    try:
        yield
    finally:
        _is_paused.reset(token)


def note(kernel: Any) -> None:
    """Takes what Triton gave for a call, and passes over all but a `CompiledKernel`."""
    if not isinstance(kernel, CompiledKernel) or (kernel.hash in _noted and not _modules):
        return
    settings = _watched.get(id(getattr(kernel.src, "fn", None)), _patched)
    if settings is None or not _native.may_store(settings.is_opt_in, settings.live):
        return
    with _never_failing():
        key, is_new = cache._base32(kernel.hash), kernel.hash not in _noted
        _noted.add(kernel.hash)
        if is_new and key not in shipped.served:
            _native.note_binary(key, name_of(kernel.src.fn.fn), kernel.metadata_group)
            if kernel.metadata.target.backend == "cuda":
                _note_ptxas(kernel.metadata.target.arch)
        _note_modules()


@contextmanager
def _never_failing() -> Iterator[None]:
    """The call does not need the note, and a search warns of a store that fails."""
    try:
        yield
    except Exception as error:
        logger.info("a binary could not be noted for export: %s", error)


@functools.cache
def _note_ptxas(capability: int) -> None:
    from triton.backends.nvidia.compiler import get_ptxas

    _native.note_ptxas(capability, get_ptxas(capability).path)


def _note_modules() -> None:
    for key in list(_modules):
        if (module := _modules.pop(key, None)) is not None:
            path = Path(str(module.__file__))
            _native.note_binary(key, "", {path.name: path})


def _meet_module(key: str, module: ModuleType) -> None:
    """Before Triton 3.7, a kernel's launcher is built when the kernel is loaded."""
    if key not in _met:
        _met.add(key)
        _modules[key] = module
    if _noted and _native.may_store(is_opt_in=False, is_live=True):
        with _never_failing():
            _note_modules()


def _meet_loaded_module() -> None:
    """Triton builds `cuda_utils` when it first looks at the GPU, which may have been long ago."""
    driver: Any = sys.modules.get(shipped.NVIDIA_DRIVER)
    utils: Any = getattr(getattr(driver, "CudaUtils", None), "instance", None)
    if hasattr(utils, "load_binary"):
        key = shipped.module_key("cuda_utils", Path(driver.dirname, "driver.c").read_bytes())
        if key not in shipped.served:
            _meet_module(key, utils.load_binary.__self__)


def _install() -> None:
    shipped.install()
    _hook()


@functools.cache
def _hook() -> None:
    shipped.on_own_module.append(_meet_module)
    with _never_failing():
        stock = JITFunction._do_compile

        @functools.wraps(stock)
        def do_compile(*args: Any, **kwargs: Any) -> Any:
            kernel = stock(*args, **kwargs)
            if not _is_paused.get():
                note(kernel)
            return kernel

        JITFunction._do_compile = do_compile
        _meet_loaded_module()
