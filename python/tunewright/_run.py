"""`tunewright run`: becomes the program, with every Python below it patched."""

import argparse
import json
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from tunewright import _native, _overrides
from tunewright._settings import Settings

_STARTUP = Path(__file__).with_name("_startup")


def _bucket(text: str) -> tuple[str, str | list[int]]:
    name, _, rule = text.partition("=")
    try:
        return name, rule if rule == "pow2" else [int(edge) for edge in rule.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"`{text}` is not like T=pow2 or T=512,4096") from None


def _seconds(text: str) -> float:
    try:
        return _native.seconds_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "tunewright run",
        usage="%(prog)s [OPTIONS] (SCRIPT | -m MODULE | COMMAND) [ARGS...]",
        description="Run a program with every triton.autotune kernel on tunewright",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-m", dest="module", nargs=argparse.REMAINDER, help="Run a module, as `python -m` does")
    sharing = "Share one tuning among near values of a key: pow2, or edges such as 512,4096"
    add(
        "--bucket", dest="buckets", action="append", type=_bucket, metavar="NAME=RULE", help=sharing
    )
    add("--explore", action="store_true", help="Go beyond listed configs; tune plain kernels too")
    add("--strategy", metavar="S", help="How to pick configs")
    add("--trials", type=int, metavar="N", help="Try at most this many configs for one key")
    add("--time", type=_seconds, metavar="T", help="Spend about this long on one key, such as 20s")
    add("--total-time", type=_seconds, metavar="T", help="Tune for this long in each process")
    add("--continue", dest="resume", action="store_true", help="Search on from stored results")
    add("--compile-timeout", type=_seconds, metavar="T", help="Give up a compile after this long")
    add("--numerics", metavar="MODE", help="exact, close or unchecked")
    add("--kernels", metavar="FILE", help="TOML: the decorator's arguments, by pattern of name")
    add("--exclude", action="append", metavar="PATTERN", help="Leave these kernels to Triton")
    add("--jit", action="store_true", help="Launch plain @triton.jit kernels natively too")
    add("--do-bench", action="store_true", help="Time kernels with their library's do_bench")
    add("--summary", action="store_true", help="At exit, print what happened to each kernel")
    add("program", nargs=argparse.REMAINDER, default=[], help=argparse.SUPPRESS)
    return parser


def _command(options: dict[str, Any]) -> list[str]:
    """Takes the program out of `options`."""
    words: list[str] = options.pop("program")
    if "module" in options:
        words = options.pop("module") + words
        if not words:
            raise ValueError("-m needs the name of a module")
        return [sys.executable, "-m", *words]
    words = words[1:] if words[:1] == ["--"] else words
    if not words:
        raise ValueError("give a script, -m and a module, or a command such as torchrun")
    found = None if words[0].endswith(".py") else shutil.which(words[0])
    if found is None and not os.path.exists(words[0]):
        raise ValueError(f"there is no script or command called `{words[0]}`")
    return [sys.executable, *words] if found is None else [found, *words[1:]]


def _kernels(path: str) -> Any:
    """Read here, once: the program and its children may run in other folders."""
    kernels = json.loads(_native.read_kernels(path, list(_overrides.ARGUMENTS)))
    try:
        _overrides.checked(kernels)
    except (TypeError, ValueError) as error:
        raise ValueError(f"error: {path}: {error}") from None
    return kernels


def main(arguments: Sequence[str]) -> NoReturn:
    parser = _parser()
    options = vars(parser.parse_args(arguments))
    options["buckets"] = dict(options.get("buckets", ()))
    try:
        command = _command(options)
        Settings.checked(**{k: v for k, v in options.items() if k in Settings.__annotations__})
    except ValueError as error:
        parser.error(str(error))
    if "kernels" in options:
        try:
            options["kernels"] = _kernels(options["kernels"])
        except ValueError as error:
            parser.exit(2, f"{error}\n")
    folders = filter(None, [str(_STARTUP), os.environ.get("PYTHONPATH")])
    # The program keeps this process's id.
    variables = {"_TUNEWRIGHT_SUMMARY": str(os.getpid())} if options.pop("summary", False) else {}
    variables |= {"PYTHONPATH": os.pathsep.join(folders), "_TUNEWRIGHT_PATCH": json.dumps(options)}
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execve(command[0], command, {**os.environ, **variables})
    except OSError as error:
        parser.exit(1, f"error: cannot run {command[0]}: {error.strerror}\n")
