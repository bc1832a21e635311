"""`process JOB RESULTS NUMBER...` tunes a batch of shapes on one GPU. See `BatchCommand`.

It has a store of its own, so that nothing noisy reaches the caller's.
"""

import json
import os
import pickle
import sys
import tempfile
import traceback
from collections.abc import Iterator, Sequence
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path

from tunewright import _native
from tunewright._ahead.job import AheadJob, Script

_BUSY_SECONDS = 60

# The driver may go on listing a helper for this long after it has ended.
_LINGERING_SECONDS = 2


def _has_text(path: str | None, text: bytes) -> bool:
    return path is not None and Path(path).is_file() and Path(path).read_bytes() == text


def _supply(modules: dict[str, bytes], folder: Path) -> None:
    """This node's own file is used if it is the same, since it may read others beside it."""
    folder.mkdir()
    for name, text in modules.items():
        spec = PathFinder.find_spec(name)
        if spec is None or not _has_text(spec.origin, text):
            (folder / f"{name}.py").write_bytes(text)
    sys.path.insert(0, str(folder))


def _run_script(script: Script, folder: Path) -> None:
    """As `multiprocessing` does, under a name that keeps it from doing its main work again."""
    path = Path(script.path)
    if not _has_text(script.path, script.text):
        path = folder / path.name
        path.write_bytes(script.text)
    loader = SourceFileLoader("__mp_main__", str(path))
    module = type(sys)(loader.name)
    module.__file__, module.__package__ = str(path), script.package
    sys.modules["__main__"] = sys.modules[loader.name] = module
    loader.exec_module(module)


def _results(job: AheadJob, numbers: Sequence[str], folder: Path) -> Iterator[dict[str, object]]:
    """They end with the first shape that is not done, since its context may be broken."""

    def other_use(seconds: int) -> str | None:
        known, gpus = job.callers_contexts, _native.gpus()
        if known is None or not gpus:
            return None
        return _native.other_use(gpus[0][1], known.get(gpus[0][1], 0), seconds)

    store, failure = folder / "store", "unfit"
    os.environ.update(TUNEWRIGHT_CACHE_DIR=str(store), TUNEWRIGHT_MODE="tune")
    try:
        for record in job.winners:
            _native.take_in(record)
        seen = set(store.glob("*/*.json"))
        sys.path[:] = dict.fromkeys([*job.search_path, *sys.path])
        os.chdir(job.folder if job.folder.is_dir() else folder)
        _supply(job.modules, folder / "modules")
        if job.script is not None:
            _run_script(job.script, folder)
        call, shapes = pickle.loads(job.work)
        failure = "failed"
        for number in numbers:
            if why := other_use(_BUSY_SECONDS):
                yield {"unfit": why}
                return
            call(shapes[int(number)])
            if why := other_use(_LINGERING_SECONDS):
                yield {"lost": why}
                return
            new = set(store.glob("*/*.json")) - seen
            seen |= new
            yield {"done": [path.read_text() for path in sorted(new)]}
    except Exception:
        yield {failure: traceback.format_exc()}


def main(job: str, results: str, *numbers: str) -> None:
    with tempfile.TemporaryDirectory(prefix="tunewright-") as folder:
        found = _results(pickle.loads(Path(job).read_bytes()), numbers, Path(folder))
        for result, number in zip(found, numbers, strict=False):
            Path(results, number).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
