"""Copies a kernel, with the functions that it calls, and puts edits behind a constant `MUTANT`.

Each value from 1 up switches one edit on, and any other gives the original.
"""

import ast
import inspect
import itertools
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import triton
import triton.language as tl
from edits import BARRIER, KINDS, Edit, edits_of
from triton.runtime.jit import KernelInterface


@triton.jit
def is_before_last_program():
    left = tl.num_programs(0) - tl.program_id(0) + tl.num_programs(1) - tl.program_id(1)
    return left + tl.num_programs(2) - tl.program_id(2) > 3


@triton.jit
def all_but_one_element(pointers):
    """A mask that leaves out the first element of the first program."""
    kept = tl.program_id(0) + tl.program_id(1) + tl.program_id(2) > 0
    if len(pointers.shape) > 0:
        kept = kept | (tl.reshape(tl.arange(0, pointers.numel), pointers.shape) > 0)
    return kept


@dataclass
class Site:
    edit: Edit
    # The file and line, and the code there.
    place: str
    code: str


class Source:
    """The syntax trees of a `@triton.jit` kernel and of its own library's functions under it."""

    def __init__(self, kernel):
        self._kernel, self._trees = kernel, {}
        self._read(kernel.fn)

    def _read(self, function):
        lines, first = inspect.getsourcelines(function)
        (tree,) = ast.parse(textwrap.dedent("".join(lines))).body
        tree.decorator_list = []
        self._trees[function] = ast.increment_lineno(tree, first - 1)
        for _, callee in _calls(tree, function):
            if callee not in self._trees:
                self._read(callee)

    def sites(self, constants):
        found = []
        for function, tree in self._trees.items():
            # A callee's constants are taken to be the kernel's of the same name.
            names = [each.arg for each in tree.args.args if _is_constexpr(each)]
            for edit in edits_of(tree, {k: v for k, v in constants.items() if k in names}):
                place = f"{Path(function.__code__.co_filename).name}:{edit.node.lineno}"
                found.append(Site(edit, place, ast.unparse(edit.node)))
        return found

    def mutable(self, sites, folder):
        """The kernel in which `MUTANT=n` makes the edit of `sites[n - 1]`. It uses up the trees."""
        guards = _Guards([site.edit for site in sites])
        names = {function: f"{function.__name__}_{n}" for n, function in enumerate(self._trees)}
        scopes, made = [], {}
        for function, tree in self._trees.items():
            # Parsed anew, since an edit may have put one call in two places.
            (tree,) = ast.parse(ast.unparse(ast.fix_missing_locations(guards.visit(tree)))).body
            tree.args.args.append(ast.arg("MUTANT", ast.parse("tl.constexpr", mode="eval").body))
            tree.args.defaults.append(ast.Constant(0))
            for call, callee in _calls(tree, function):
                call.func.id = names[callee]
                call.keywords.append(ast.keyword("MUTANT", ast.Name("MUTANT")))
            # Triton reads a function's source from its file.
            path = Path(folder, f"{names[function]}.py")
            path.write_text(ast.unparse(tree) + "\n")
            scopes.append({**function.__globals__, "tl": tl})
            exec(compile(path.read_text(), path, "exec"), scopes[-1])
            options = self._options() if function is self._kernel.fn else {}
            made[names[function]] = triton.jit(scopes[-1][tree.name], **options)
        for scope in scopes:
            scope |= made
            scope |= {f.__name__: f for f in (is_before_last_program, all_but_one_element)}
        return made[names[self._kernel.fn]]

    def _options(self):
        names = ("do_not_specialize", "do_not_specialize_on_alignment")
        return {name: getattr(self._kernel, name, None) for name in names}


def sample(sites, count, random):
    """Every barrier, and `count` other sites. Kinds take turns, and so do the edits of a kind."""
    groups = {kind: defaultdict(list) for kind in KINDS}
    for site in random.sample(sites, len(sites)):
        groups[site.edit.kind][site.edit.how].append(site)
    barriers = _in_turns(groups.pop(BARRIER).values(), random)
    kinds = [_in_turns(group.values(), random) for group in groups.values()]
    return _in_turns(kinds, random)[:count] + barriers


def _in_turns(lists, random):
    rounds = itertools.zip_longest(*random.sample(list(lists), len(lists)))
    return [item for each in rounds for item in each if item is not None]


def _is_constexpr(parameter):
    return parameter.annotation is not None and "constexpr" in ast.unparse(parameter.annotation)


def _calls(tree, function):
    """The calls of other `@triton.jit` functions than Triton's own, each with its callee."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            callee = function.__globals__.get(node.func.id)
            if isinstance(callee, KernelInterface) and not callee.fn.__module__.startswith(
                "triton"
            ):
                yield node, callee.fn


class _Guards(ast.NodeTransformer):
    def __init__(self, edits):
        self._edits = edits

    def visit(self, node):
        guarded = self.generic_visit(node)
        for number, edit in enumerate(self._edits, 1):
            if edit.node is node:
                test = ast.Compare(ast.Name("MUTANT"), [ast.Eq()], [ast.Constant(number)])
                if isinstance(node, ast.stmt):
                    guarded = ast.If(test, [edit.replacement], [guarded])
                else:
                    guarded = ast.IfExp(test, edit.replacement, guarded)
        return guarded
