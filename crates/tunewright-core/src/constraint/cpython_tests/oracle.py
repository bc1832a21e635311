"""Reads [expression, parameters] pairs as JSON and prints CPython's answer to each."""

import functools
import json
import operator
import struct
import sys
import warnings


def describe(value):
    kind = type(value).__name__
    if isinstance(value, float):
        bits = struct.unpack("<Q", struct.pack("<d", value))[0]
        return "float nan" if value != value else f"float {bits:x}"
    if isinstance(value, str):
        return f"str {list(value.encode())}"
    if isinstance(value, range):
        return f"range {list(value[:3])}"
    if isinstance(value, (tuple, list, set)):
        items = [describe(item) for item in value]
        return f"{kind} [{', '.join(sorted(items) if kind == 'set' else items)}]"
    return "None" if value is None else f"{kind} {int(value)}"


def plain_sum(items):
    # From 3.12 on, the built-in compensates for rounding; the answers must not vary by version.
    return functools.reduce(operator.add, items, 0)


def answer(expression, parameters):
    try:
        value = eval(expression, {"sum": plain_sum, **parameters})
    except SyntaxError:
        return "syntax error"
    except (ArithmeticError, ValueError):
        return "arithmetic error"
    except TypeError:
        return "type error"
    return f"{describe(value)} is {int(bool(value))}"


warnings.simplefilter("ignore")
for case in json.loads(sys.stdin.buffer.read()):
    print(answer(*case))
