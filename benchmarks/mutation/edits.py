"""The mutation operators: every small edit of a function's syntax tree that makes a known bug.

No edit lengthens a loop or touches the test of an `if`, and a function with a `while` is left
alone. So a mutant ends if its original does, unless it loads a loop's bounds from memory.
"""

import ast
import copy
from dataclasses import dataclass

TAIL, MASK, STORE, BARRIER, SCALE = KINDS = (
    "dropped tail",
    "off-by-one mask",
    "skipped store",
    "missing barrier",
    "wrong scale",
)

FACTORS = (2.0, 1.1, 1.02)

_LOOPS = {"range", "tl.range", "tl.static_range"}
_WRITES = {"tl.store", "tl.atomic_add", "tl.atomic_min", "tl.atomic_max"}
_ARITHMETIC = {"sum", "dot", "cumsum", "exp", "exp2", "log", "log2", "sqrt", "rsqrt", "sigmoid"}


@dataclass
class Edit:
    kind: str
    how: str
    # An expression or a statement, and what takes its place.
    node: ast.AST
    replacement: ast.AST


def edits_of(function, constants):
    """The edits of all code in `function` that the values of its `constants` leave in."""
    if any(isinstance(node, ast.While) for node in ast.walk(function)):
        return []
    operators = (_short_loops, _wrong_masks, _skipped_stores, _missing_barriers, _wrong_scales)
    nodes = [node for statement in function.body for node in _live(statement, constants)]
    return [edit for node in nodes for operator in operators for edit in operator(node)]


def _live(node, constants):
    if isinstance(node, ast.If | ast.IfExp):
        try:
            branches = [node.body if eval(ast.unparse(node.test), dict(constants)) else node.orelse]
        except Exception:
            branches = [node.body, node.orelse]
        children = [n for each in branches for n in (each if isinstance(each, list) else [each])]
    elif isinstance(node, ast.AnnAssign) and "constexpr" in ast.unparse(node.annotation):
        children = []
    else:
        yield node
        children = ast.iter_child_nodes(node)
    for child in children:
        yield from _live(child, constants)


def _expression(template, *parts):
    text = template.format(*(f"({ast.unparse(part)})" for part in parts))
    return ast.parse(text, mode="eval").body


def _callee(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _argument(call, place, name):
    named = (keyword.value for keyword in call.keywords if keyword.arg == name)
    return call.args[place] if place < len(call.args) else next(named, None)


def _short_loops(node):
    if isinstance(node, ast.For) and _callee(node.iter) in _LOOPS:
        given = node.iter.args
        stop, step = given[len(given) > 1], given[2] if len(given) > 2 else ast.Constant(1)
        yield Edit(TAIL, "the loop ends one step early", stop, _expression("{} - {}", stop, step))


def _wrong_masks(node):
    if not isinstance(node, ast.Compare) or len(node.ops) > 1:
        return
    sides = node.left, node.comparators[0]
    # A bound that is spelt out is a threshold on values, not the end of an axis.
    if isinstance(sides[1], ast.Constant):
        return
    if isinstance(node.ops[0], ast.Lt):
        for kind, how, template in [
            (MASK, "`< n` is `< n - 1`", "{0} < {1} - 1"),
            (MASK, "`< n` is `<= n`", "{0} <= {1}"),
            (TAIL, "`< n` is `< n - n // 10`", "{0} < {1} - {1} // 10"),
            (TAIL, "`< n` is `< n // 16 * 16`", "{0} < {1} // 16 * 16"),
        ]:
            yield Edit(kind, how, node, _expression(template, *sides))
    elif isinstance(node.ops[0], ast.GtE):
        yield Edit(MASK, "`>=` is `>`", node, _expression("{} > {}", *sides))


def _is_write(call):
    """Through pointers, or through a descriptor."""
    return _callee(call) in _WRITES or _callee(call).endswith(".store")


def _skipped_stores(node):
    if not (isinstance(node, ast.Expr) and _is_write(node.value)):
        return
    unless_last = ast.If(_expression("is_before_last_program()"), [copy.deepcopy(node)], [])
    yield Edit(STORE, "the last program skips the store", node, unless_last)
    if _callee(node.value) in _WRITES:
        call = copy.deepcopy(node.value)
        mask = _argument(call, 2, "mask")
        kept = _expression("all_but_one_element({})", _argument(call, 0, "pointer"))
        call.args = call.args[:2]
        call.keywords = [keyword for keyword in call.keywords if keyword.arg != "mask"]
        call.keywords += [ast.keyword("mask", _expression("{} & {}", mask, kept) if mask else kept)]
        yield Edit(STORE, "the store skips one element", node, ast.Expr(call))


def _missing_barriers(node):
    if isinstance(node, ast.Expr) and _callee(node.value) == "tl.debug_barrier":
        yield Edit(BARRIER, "the barrier is left out", node, ast.Pass())


def _wrong_scales(node):
    if _is_write(node):
        value, what = _argument(node, 1, "value"), "the stored value"
        while _callee(value).endswith(".to"):
            value = value.func.value
    elif (name := _callee(node).removeprefix("tl.")) in _ARITHMETIC:
        value, what = node, f"the result of `{name}`"
    else:
        return
    if value is not None and not isinstance(value, ast.Constant):
        for factor in FACTORS:
            scaled = _expression(f"{{}} * {factor}", value)
            yield Edit(SCALE, f"{what} is scaled by {factor}", value, scaled)
