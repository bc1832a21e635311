"""What a function's winners depend on: the project's code that it reaches, and its libraries."""

import contextlib
import dataclasses
import dis
import enum
import functools
import hashlib
import importlib
import inspect
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from types import CodeType, SimpleNamespace
from typing import Any

from tunewright._function import values
from tunewright._triton import naming

# Where wrappers, kernels, methods and partials keep their function.
_WRAPPED = ("fn", "__func__", "func", "__wrapped__", "fget")

# A larger table is data, and not a choice among functions.
_MAX_TABLE = 256


class Source:
    def __init__(self, function: Any, given: Iterable[Any]) -> None:
        """`given` are the classes and functions among its arguments."""
        self.versions: dict[str, str] = {}
        self.kernels: list[Any] = []
        # The objects and tables that it names.
        self._data: list[tuple[str, Any]] = []
        self._digest = hashlib.sha256()
        self._own = own_package(function)
        # The attributes that are used anywhere, and the classes and modules that may have them.
        self._names: dict[str, None] = {}
        self._holders: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._visit("", function)
        for code in given:
            self._visit("", code)
        known = -1
        while known < (known := len(self._seen)):
            for holder in list(self._holders):
                members, is_object = _members(holder), not values.is_code(holder)
                operators = [name for name in members if _is_operator(name, holder)]
                for name in [*self._names, "forward", "backward", *operators]:
                    if name in members:
                        self._visit(name.upper() if is_object else name, members[name])
        self.digest = self._digest.hexdigest()

    def objects(self) -> list[tuple[str, Any]]:
        """All that it reaches besides its arguments, each with the name that leads there."""
        return [(name, value) for name, root in self._data for value in values.within(root)]

    def _visit(self, name: str, value: Any) -> None:
        if id(value) in self._seen:
            return
        # Source code in a string is a constant under any name.
        is_code = isinstance(value, str) and any(mark in value for mark in "\n;")
        if is_code or naming.is_fixed(name, value) or (name.isupper() and _is_symbol(value)):
            self._digest.update(f"{name}={naming.plain(value)}".encode(errors="backslashreplace"))
            return
        if isinstance(value, naming.Plain):
            return
        self._seen[id(value)] = value
        if not values.is_code(value):
            self._visit_data(name, value)
        if inspect.ismodule(value) or inspect.isclass(value):
            if not self._is_library(value):
                self._holders.append(value)
                for base in getattr(value, "__bases__", ()):
                    self._visit("", base)
        elif inspect.isfunction(value):
            self._visit_function(value)
        elif type(value) in (dict, list, tuple):
            self._visit_table(name, value)
        else:
            self._visit_object(value)

    def _visit_data(self, name: str, value: Any) -> None:
        self._data.append((name, value))
        is_table = isinstance(value, dict | list | tuple)
        for code in values.code_within(value):
            # The objects in a table may be a cache's, which is fuller in one run than in the next.
            if is_of_project(values.name_of(code), self._own) and not (
                is_table and inspect.isclass(code)
            ):
                self._visit("", code)
        is_constant = name.isupper() and name not in ("CAPTURED", "DEFAULT")
        if is_constant and (dataclasses.is_dataclass(value) or type(value) is SimpleNamespace):
            self._holders += [value] * hasattr(value, "__dict__")

    def _visit_function(self, function: Any) -> None:
        if not self._is_library(function.__globals__.get("__name__")):
            for code in _codes(function.__code__):
                self._names |= dict.fromkeys(code.co_names)
            found, known = naming.named_by(function, self._digest), len(self._data)
            for name, value in [*found, *_imported_by(function)]:
                self._visit(name, value)
            # `named_by` does not say what a captured value is called.
            names = _captured_names(function)
            self._data[known:] = [(names.get(id(it), name), it) for name, it in self._data[known:]]
        self._visit("", getattr(function, "__wrapped__", None))

    def _visit_table(self, name: str, table: Any) -> None:
        """One that is no constant may be a cache, which is fuller in one run than in the next."""
        items = list(table.values() if isinstance(table, dict) else table)
        if name.isupper() and len(items) <= _MAX_TABLE:
            for item in items:
                self._visit(name.lower() if name == "CAPTURED" else name, item)

    def _visit_object(self, value: Any) -> None:
        self._visit("", type(value))
        self.kernels += [value] * naming.is_kernel(value)
        if inspect.isbuiltin(value):
            self._is_library(value.__module__)
        naming.add_bound(value, self._digest)
        if naming.is_a(value, "cupy", "RawKernel") or naming.is_a(value, "cupy", "RawModule"):
            self._digest.update(repr((value.code, value.options)).encode())
        if naming.is_a(value, "triton.runtime.autotuner", "Heuristics"):
            self._visit_table("RULES", value.values)
        for name in _WRAPPED:
            if inspect.getattr_static(value, name, None) is not None:
                self._visit("", getattr(value, name, None))

    def _is_library(self, value: Any) -> bool:
        """Takes note of its version if it is. `value` may be the name of a module."""
        package = _package_of(value)
        is_library = not is_of_project(value, self._own)
        if is_library and not _is_stock(package):
            self.versions[package] = str(version_of(package))
        return is_library


def own_package(function: Any) -> str:
    return _package_of(inspect.unwrap(getattr(function, "func", function)))


def is_of_project(value: Any, own: str) -> bool:
    """Whether no version stands for it. `own` is the tuned function's package."""
    package = _package_of(value)
    path = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = package != own and any(
        folder in path for folder in ("/site-packages/", "/dist-packages/")
    )
    may_have_version = is_installed or package in _LIBRARIES
    return not (_is_stock(package) or (may_have_version and version_of(package) is not None))


def _members(holder: Any) -> Mapping[str, Any]:
    """What a dataclass holds beside its fields, such as a cached property, comes with its use."""
    if inspect.isclass(holder) or not dataclasses.is_dataclass(holder):
        return vars(holder)
    names = {field.name for field in dataclasses.fields(holder)}
    return {name: value for name, value in vars(holder).items() if name in names}


def _is_operator(name: str, holder: Any) -> bool:
    """Such a method is called without being named."""
    is_special = inspect.isclass(holder) and name.startswith("__") and name.endswith("__")
    return is_special and inspect.isfunction(vars(holder)[name])


def _is_symbol(value: Any) -> bool:
    dtypes = (naming.is_a(value, each, "dtype") for each in ("numpy", "torch", "triton.language"))
    return isinstance(value, enum.Enum) or any(dtypes) or naming.is_a(value, "numpy", "number")


def _captured_names(function: Any) -> dict[int, str]:
    names = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            names[id(cell.cell_contents)] = name
    return names


# Their functions are never followed, wherever they are installed.
_LIBRARIES = ("numpy", "torch", "triton", "cupy")


@functools.cache
def _is_stock(package: str) -> bool:
    path = getattr(sys.modules.get(package), "__file__", None)
    is_pythons = not path or path.startswith(sysconfig.get_path("stdlib"))
    return package == "tunewright" or (package in sys.stdlib_module_names and is_pythons)


def _package_of(value: Any) -> str:
    if inspect.ismodule(value):
        value = value.__name__
    name = value if isinstance(value, str) else getattr(value, "__module__", None)
    return str(name).partition(".")[0]


def version_of(package: str) -> str | None:
    version = vars(sys.modules[package]).get("__version__") if package in sys.modules else None
    return installed_version(package) if version is None else str(version)


@functools.cache
def installed_version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _imported_by(function: Any) -> Iterator[tuple[str, Any]]:
    """The modules that its body imports, whether or not that has run yet."""
    for code in _codes(function.__code__):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                try:
                    scope = function.__globals__
                    module = importlib.__import__(
                        step.argval, scope, None, names.argval or (), level.argval
                    )
                except Exception:
                    continue
                yield "", module
