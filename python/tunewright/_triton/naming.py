"""Names for Python values that are the same in every process. It needs neither torch nor Triton."""

import functools
import hashlib
import inspect
import math
import sys
from types import CodeType
from typing import Any

Plain = None | bool | int | float | str

# Stands in a tuning key for a value that has no lasting name.
UNKEYABLE = object()


def is_a(value: Any, module: str, name: str) -> bool:
    """Whether it is an instance of a library's class. If that is not imported, nothing is."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_constexpr(value: Any) -> bool:
    return is_a(value, "triton.language", "constexpr")


def is_kernel(value: Any) -> bool:
    inner = value.value if _is_constexpr(value) else value
    return is_a(inner, "triton.runtime.jit", "KernelInterface")


def key_part(value: Any) -> Any:
    """What stands for `value` in a tuning key."""
    if is_a(value, "torch", "Tensor"):
        return f"tensor of shape {tuple(value.shape)} and strides {value.stride()}"
    if is_kernel(value):
        return value
    if isinstance(value, tuple):
        parts = tuple(key_part(item) for item in value)
        return UNKEYABLE if any(part is UNKEYABLE for part in parts) else parts
    try:
        hash(value)
        has_name = isinstance(value, str) or (value == value and " at 0x" not in repr(value))
    except Exception:
        return UNKEYABLE
    return value if has_name else UNKEYABLE


def key_text(part: Any) -> str:
    """The stored form of a key's part. 1, 1.0 and True are one key, as they are to Triton."""
    if isinstance(part, tuple):
        return f"({', '.join(map(key_text, part))})"
    if isinstance(part, int) or (isinstance(part, float) and part.is_integer()):
        return str(int(part))
    return repr(part) if isinstance(part, str) else str(plain(part))


def plain(value: Any) -> Plain:
    """`value` as constraints and records see it."""
    if _is_constexpr(value):
        return plain(value.value)
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if is_a(value, "triton.language", "dtype"):
        return str(value)
    if isinstance(value, tuple | list):
        return f"({', '.join(str(plain(item)) for item in value)})"
    function = _function_of(value)
    if function is not None:
        return f"{function.__qualname__}@{fingerprint(value)[:12]}"
    text = repr(value)
    return type(value).__qualname__ if " at 0x" in text else text


def fingerprint(root: Any) -> str:
    """A digest of a function's code, with the functions and constants that it names."""
    digest = hashlib.sha256()
    pending, seen = [_function_of(root)], set()
    add_bound(root, digest)
    while pending:
        function = pending.pop()
        if function is None or function in seen:
            continue
        seen.add(function)
        for name, value in named_by(function, digest):
            callee = _function_of(value)
            if callee is not None:
                # The libraries' versions stand for their own functions.
                if not str(callee.__module__).startswith(("triton.", "torch.")):
                    pending.append(callee)
                add_bound(value, digest)
            elif is_fixed(name, value):
                digest.update(f"{name}={plain(value)}".encode())
    return digest.hexdigest()


def is_fixed(name: str, value: Any) -> bool:
    """Whether what a function calls `name` is a constant, and no variable of the program's."""
    return _is_constexpr(value) or (name.isupper() and _is_constant(value))


def _is_constant(value: Any) -> bool:
    return all(map(_is_constant, value)) if isinstance(value, tuple) else isinstance(value, Plain)


def add_bound(value: Any, digest: Any) -> None:
    """Adds the constants that a partial gives its function."""
    if isinstance(value, functools.partial):
        bound = [*enumerate(value.args), *value.keywords.items()]
        digest.update(repr([(name, plain(v)) for name, v in bound if _is_constant(v)]).encode())


def _function_of(value: Any) -> Any:
    """The plain function in a kernel, a method, a partial or a cache."""
    for wrapped in ("fn", "__func__", "func", "__wrapped__"):
        if inspect.isfunction(value) or inspect.ismodule(value):
            break
        if inspect.getattr_static(value, wrapped, None) is not None:
            value = getattr(value, wrapped)
    return value if inspect.isfunction(value) else None


def named_by(function: Any, digest: Any) -> list[tuple[str, Any]]:
    """Adds `function`'s own code to `digest`, and gives what it refers to."""
    names: list[str] = []
    codes = [function.__code__]
    while codes:
        code = codes.pop()
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
        # A set's order differs between processes.
        constants = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in constants]
        digest.update(code.co_code + repr((constants, code.co_names)).encode())
        names += code.co_names
    found = [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    for _, module in [entry for entry in found if inspect.ismodule(entry[1])]:
        found += [(name, vars(module)[name]) for name in names if name in vars(module)]
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    found += [("DEFAULT", value) for value in defaults]
    for cell in function.__closure__ or ():
        try:
            found.append(("CAPTURED", cell.cell_contents))
        except ValueError:
            continue
    return found
