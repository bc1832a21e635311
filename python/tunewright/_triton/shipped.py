"""Has Triton take its kernels and C modules from the folder in `TUNEWRIGHT_WINNERS`.

It imports Triton alone, and so can run in the middle of another package's import.
"""

import functools
import hashlib
import sys
import sysconfig
import warnings
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import triton
from triton import knobs
from triton.runtime import build, cache

from tunewright import _native
from tunewright._report import TuningWarning

NVIDIA_DRIVER = "triton.backends.nvidia.driver"

_MODULE_ARGUMENTS = {"name", "library_dirs", "include_dirs", "libraries"}

# Each is told the key of a C module that did not come from the folder, and the module.
on_own_module: list[Callable[[str, ModuleType], None]] = []

# The keys of the kernels and modules that did.
served: set[str] = set()

_warned: set[str] = set()


def install() -> None:
    _wrap_builders()
    before = vars(knobs.cache).get("manager_class")
    if _native.ships_a_folder() and not isinstance(before, _Managers):
        knobs.cache.manager_class = _Managers(before)


def _warn(problem: str) -> None:
    if problem not in _warned:
        _warned.add(problem)
        warnings.warn(f"{problem}; it is compiled instead", TuningWarning, stacklevel=2)


def _files(key: str) -> dict[str, str] | None:
    try:
        found = _native.shipped_binary(key)
    except ValueError as error:
        _warn(str(error))
        return None
    return None if found is None else {name: str(path) for name, path in found.items()}


class _Managers:
    """Stands for the class of Triton's cache managers, and leaves other keys to the one before.

    Triton's key covers the source, the options, the architecture, `ptxas` and Triton's own files.
    """

    def __init__(self, before: Any) -> None:
        self._before = before

    def __call__(self, key: str, **purpose: bool) -> Any:
        files = None if purpose or knobs.compilation.always_compile else _files(key)
        if files is not None:
            served.add(key)
            return _Exported(files)
        named = self._before or vars(type(knobs.cache))["manager_class"].get()
        return (named or cache.FileCacheManager)(key, **purpose)


class _Exported:
    """The cache manager of one exported kernel. Triton's own would have to make a folder."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def get_file(self, filename: str) -> str | None:
        return self._files.get(filename)

    def get_group(self, filename: str) -> dict[str, str]:
        return dict(self._files)


def module_key(name: str, source: bytes) -> str:
    """Triton's own key has folders of this machine in it, from 3.8 on."""
    # The suffix names the Python ABI and the platform.
    parts = (name, triton.__version__, sysconfig.get_config_var("EXT_SUFFIX"))
    return hashlib.sha256(repr(parts).encode() + source).hexdigest()


@functools.cache
def _wrap_builders() -> None:
    driver = sys.modules.get(NVIDIA_DRIVER)
    for name in ("compile_module_from_src", "compile_module_from_file"):
        if hasattr(driver, name):
            setattr(driver, name, _wrapped(getattr(driver, name)))


def _wrapped(stock: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
    @functools.wraps(stock)
    def compile_module(*args: Any, **given: Any) -> ModuleType:
        # The key covers no more than the calls that Triton makes today.
        if args or given.keys() - {"src", "src_path"} != _MODULE_ARGUMENTS:
            return stock(*args, **given)
        source = given["src"].encode() if "src" in given else Path(given["src_path"]).read_bytes()
        key = module_key(given["name"], source)
        for path in (_files(key) or {}).values():
            try:
                exported: ModuleType = build._load_module_from_path(given["name"], path)
                served.add(key)
                return exported
            except (ImportError, RuntimeError) as error:
                _warn(f"an exported binary cannot be loaded here: {error}")
        module = stock(**given)
        for listener in on_own_module:
            listener(key, module)
        return module

    return compile_module
