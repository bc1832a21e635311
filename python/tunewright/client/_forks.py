"""Python's part in forking an enumerating process. Rust decides whether a copy can be made."""

import atexit
import contextlib
import os
import random
import sys
from typing import Any

from tunewright import _native

# Audit events by which a fork would change what it shares with its parent and its siblings.
_CHANGES = frozenset(
    f"os.{name}"
    for name in (
        *("chmod", "chown", "link", "mkdir", "remove", "rename", "rmdir", "symlink", "truncate"),
        *("utime", "exec", "posix_spawn", "system"),
    )
) | {"subprocess.Popen", "socket.connect", "sqlite3.connect"}

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT

_fork_pid: int | None = None


def is_fork() -> bool:
    return _fork_pid == os.getpid()


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def branch(session: _native.Session) -> int | None:
    """Forks for the other plans of the point just decided. In a fork, gives its plan."""
    global _fork_pid
    plan = session.branch(_fork)
    if plan is not None:
        if _fork_pid is None:
            sys.dont_write_bytecode = True
            sys.addaudithook(_quit_before_a_change)
            atexit.register(lambda: session.leave() if is_fork() else None)
        _fork_pid = os.getpid()
    return plan


def _fork() -> int:
    flush()
    # Python seeds a copy afresh, and it would then meet other points than a new run.
    state = random.getstate()
    pid = os.fork()
    random.setstate(state)
    return pid


def _quit_before_a_change(event: str, args: tuple[Any, ...]) -> None:
    """What the fork has not reported by then is found by a further run, in a folder of its own."""
    if event in _CHANGES or (event == "open" and args[2] & _WRITES and args[0] != os.devnull):
        os._exit(1)
