"""In a first run, has CuPy's calls of NVRTC made by workers, which leave their result in a file."""

import functools
import gc
import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cupy.cuda import compiler

from tunewright._function import watching

# From this release on NVRTC keeps a cache through the driver, which a fork must not call.
_CACHES = (12, 9)


@dataclass
class Order:
    """One compile."""

    source: str
    name: str
    name_expressions: Any
    method: str
    options: tuple[str, ...]
    result: Path

    def run(self) -> bool:
        """Runs in a worker. What it cannot compile is tried again by the program."""
        watching.current.set(None)
        uncached = ("--no-cache",) if compiler._get_nvrtc_version() >= _CACHES else ()
        program = compiler._NVRTCProgram(
            self.source, self.name, name_expressions=self.name_expressions, method=self.method
        )
        try:
            self.result.write_bytes(pickle.dumps(program.compile(self.options + uncached)))
        except Exception:
            return False
        return True


@dataclass
class CompileJob:
    """See `CompileJob` in the native module."""

    run: Callable[[], bool]
    revive: Callable[[bytes], Callable[[], bool] | None]
    message: bytes
    environment: str
    # Collecting the program's garbage could free its arrays, through a driver that is not ours.
    settle: Callable[[], None] = gc.freeze


def _revive(message: bytes) -> Callable[[], bool]:
    order: Order = pickle.loads(message)
    return order.run


def _compiling(stock: Any) -> Any:
    @functools.wraps(stock)
    def compile_it(program: Any, options: Any = (), log_stream: Any = None) -> Any:
        watch = watching.current.get()
        if watch is None or watch.ended is None or log_stream is not None:
            return stock(program, options, log_stream)
        if "cupy" not in watch.kept:
            watch.kept["cupy"] = tempfile.TemporaryDirectory(prefix="tunewright-")
        # The folder in its name is a new one each time.
        name, expressions = os.path.basename(program.name), program.name_expressions
        parts = (program.src, name, expressions, program.method, tuple(options))
        key = hashlib.sha256(repr(parts).encode()).hexdigest()
        order = Order(*parts, Path(watch.kept["cupy"].name, key))
        environment = repr(("cupy", os.environ, os.getcwd()))
        watch.compile_elsewhere(
            key, CompileJob(order.run, _revive, pickle.dumps(order), environment)
        )
        try:
            return pickle.loads(order.result.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return stock(program, options, log_stream)

    return compile_it


HOOKS = [watching.Hook(compiler._NVRTCProgram, "compile", _compiling)]
