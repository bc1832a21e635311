"""Finds out whether a library's own code looks at a kernel's configs.

That has to be known before the first launch, so it is read from the source.
"""

import ast
import functools
import inspect
import sys
import traceback
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from triton import Config
from triton.runtime.jit import KernelInterface

from tunewright._triton.layers import layers


def reads_configs(kernel: Any) -> bool:
    """Looks at the kernel's own module, and at those of the callers that know it by name."""
    callers = {id(f.f_globals): f.f_globals for f, _ in traceback.walk_stack(None)}.values()
    home = sys.modules.get(kernel.base_fn.__module__)

    def knows(scope: dict[str, Any]) -> bool:
        return any(_is(it, kernel) or (home and it is home) for it in list(scope.values()))

    knowing = list(filter(knows, callers))
    return any(_reads(scope, kernel) for scope in [kernel.base_fn.__globals__, *knowing])


def _is(value: Any, kernel: Any) -> bool:
    return isinstance(value, KernelInterface) and any(it is kernel for it in layers(value))


def _reads(scope: dict[str, Any], kernel: Any) -> bool:
    nodes = _nodes_of(sys.modules.get(scope.get("__name__", "")))
    if nodes is None:
        return True
    own = set(map(id, kernel.configs))
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            owner = _value_of(node.value, scope)
            is_unknown = not isinstance(owner, KernelInterface)
            if node.attr in ("best_config", "configs", "cache") and _is(owner, kernel):
                return True
            if node.attr == "best_config" and is_unknown:
                return True
        if isinstance(node, ast.Constant) and node.value == "best_config":
            return True
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            value = _value_of(node, scope)
            listed = value if isinstance(value, list | tuple) else ()
            if any(isinstance(it, Config) and id(it) in own for it in listed):
                return True
    return False


def _value_of(node: ast.AST, scope: dict[str, Any]) -> Any:
    """Of a dotted name that leads through modules and kernels. None of the library's code runs."""
    if not isinstance(node, ast.Attribute):
        return scope.get(node.id) if isinstance(node, ast.Name) else None
    owner = _value_of(node.value, scope)
    return vars(owner).get(node.attr) if isinstance(owner, ModuleType | KernelInterface) else None


@functools.cache
def _nodes_of(module: ModuleType | None) -> list[ast.AST] | None:
    """Those that could read a config. A module of many kernels is walked once."""
    if module is None:
        return None
    try:
        nodes = _outside_decorators(ast.parse(inspect.getsource(module)))
    except (OSError, TypeError, SyntaxError):
        return None
    return [node for node in nodes if isinstance(node, ast.Name | ast.Attribute | ast.Constant)]


def _outside_decorators(node: ast.AST) -> Iterator[ast.AST]:
    """A list of configs that is only handed to Triton tells its library nothing."""
    yield node
    handed = getattr(node, "decorator_list", [])
    is_alias = isinstance(node, ast.Assign) and all(
        isinstance(side, ast.Name) for side in [*node.targets, node.value]
    )
    if is_alias or (isinstance(node, ast.Call) and ast.unparse(node.func).endswith("autotune")):
        return
    for child in ast.iter_child_nodes(node):
        if child not in handed:
            yield from _outside_decorators(child)
