"""Offers Triton the exported binaries as soon as it is imported.

Triton runs a C compiler when it first looks at the GPU, which may be before any kernel is made.
It is not imported for that, since programs set its variables first.
"""

import contextlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

from tunewright import _native


def offer_binaries() -> None:
    if not _native.ships_a_folder():
        return
    if sys.modules.get("triton") is None:
        sys.meta_path.insert(0, _Finder())
    else:
        _install()


def _install() -> None:
    # What is wrong with this Triton is said when a kernel needs it.
    with contextlib.suppress(ImportError, AttributeError):
        from tunewright._triton import shipped

        shipped.install()


class _Finder:
    _is_finding = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "triton" or self._is_finding:
            return None
        self._is_finding = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_finding = False
        execute = getattr(getattr(spec, "loader", None), "exec_module", None)
        if execute is not None:

            def execute_and_install(module: ModuleType) -> None:
                execute(module)
                _install()

            spec.loader.exec_module = execute_and_install
        return spec
