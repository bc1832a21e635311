"""Python processes that speak on standard input and output. Ray's actors are hosts too."""

import contextlib
import os
import subprocess
import sys
import uuid
from collections.abc import Mapping, Sequence

_CHUNK_BYTES = 1 << 20

# How long a process gets to end once its input has closed.
_EXIT_SECONDS = 5


class Host:
    """A failure is an `OSError`. Methods may be called from several threads."""

    def __init__(self) -> None:
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, arguments: Sequence[str], variables: Mapping[str, str], joined: bool) -> str:
        """Gives a name for the process. If `joined`, its errors are part of its output."""
        name = uuid.uuid4().hex
        self._processes[name] = subprocess.Popen(
            [sys.executable, *arguments],
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if joined else None,
            bufsize=0,
            start_new_session=True,
        )
        return name

    def write(self, name: str, data: bytes) -> None:
        process, rest = self._processes.get(name), memoryview(data)
        while rest:
            if process is None or process.stdin is None or process.stdin.closed:
                raise BrokenPipeError("the process has ended")
            rest = rest[process.stdin.write(rest) :]

    def read(self, name: str) -> bytes:
        """Waits for some output. It is empty at the end."""
        process = self._processes.get(name)
        return process.stdout.read(_CHUNK_BYTES) if process and process.stdout else b""

    def stop(self, name: str) -> None:
        process = self._processes.pop(name, None)
        if process is None or process.stdin is None:
            return
        process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        process.kill()
        process.wait()
