"""One GPU's process. It has a store of its own, so that nothing noisy reaches the caller's."""

import contextlib
import os
import pickle
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path

from tunewright import _native
from tunewright._ahead.messages import Answer, Job, Script, packed, unpacked

_BUSY_SECONDS = 60.0

# The driver may go on listing a helper for this long after it has ended.
_LINGERING_SECONDS = 2.0


def _run_script(script: Script, folder: Path) -> None:
    """As `multiprocessing` does, under a name that keeps it from doing its main work again."""
    path = Path(script.path)
    if not (path.is_file() and path.read_bytes() == script.text):
        path = folder / path.name
        path.write_bytes(script.text)
    loader = SourceFileLoader("__mp_main__", str(path))
    module = type(sys)(loader.name)
    module.__file__, module.__package__ = str(path), script.package
    sys.modules["__main__"] = sys.modules[loader.name] = module
    loader.exec_module(module)


class _Work:
    def __init__(self, job: Job, folder: Path) -> None:
        self._store, self._contexts = folder / "store", job.callers_contexts
        os.environ.update(TUNEWRIGHT_CACHE_DIR=str(self._store), TUNEWRIGHT_MODE="tune")
        for record in job.winners:
            _native.take_in(record)
        self._seen = set(self._store.glob("*/*.json"))
        sys.path[:] = dict.fromkeys([*job.search_path, *sys.path])
        if job.script is not None:
            _run_script(job.script, folder)
        self._call, self._shapes = pickle.loads(job.work)
        self.model, self._uuid, _ = next(iter(_native.gpus()), ("", "", 0))

    def use_after(self, seconds: float) -> str | None:
        """Who still uses the GPU after that long, if anyone does."""
        deadline = time.monotonic() + seconds
        while self._contexts is not None and self._uuid:
            why = _native.other_use(self._uuid, self._contexts.get(self._uuid, 0))
            if why is None or time.monotonic() >= deadline:
                return why
            time.sleep(0.05)
        return None

    def wait_for_gpu(self) -> Answer | None:
        if why := self.use_after(_LINGERING_SECONDS):
            print(f"tunewright: waiting for GPU {self._uuid}: {why}", file=sys.stderr)
            why = self.use_after(_BUSY_SECONDS)
        return Answer("busy", why) if why else None

    def tune(self, number: int) -> Answer:
        self._call(self._shapes[number])
        if why := self.use_after(_LINGERING_SECONDS):
            return Answer("spoilt", why)
        new = set(self._store.glob("*/*.json")) - self._seen
        self._seen |= new
        return Answer("done", records=[path.read_text() for path in sorted(new)])


def _answers(requests: int, folder: Path) -> Iterator[Answer]:
    def read() -> bytes:
        return os.read(requests, 1 << 20)

    job = unpacked(read)
    try:
        work = _Work(job, folder)
        yield work.wait_for_gpu() or Answer("done", work.model)
        while True:
            number = unpacked(read)
            yield work.wait_for_gpu() or work.tune(number)
    except Exception:
        yield Answer("failed", traceback.format_exc())


def main() -> None:
    # The user's code may print, or read.
    requests, output = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    with (
        contextlib.suppress(BrokenPipeError),
        tempfile.TemporaryDirectory(prefix="tunewright-") as folder,
        open(output, "wb") as answers,
    ):
        for answer in _answers(requests, Path(folder)):
            answers.write(packed(answer))
            answers.flush()


if __name__ == "__main__":
    main()
