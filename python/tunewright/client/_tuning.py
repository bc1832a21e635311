"""A compiler that tunes itself: it runs its own command line once for each candidate."""

import json
import os
import sys
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tunewright import _native
from tunewright._report import TuningWarning
from tunewright._settings import Settings, count, seconds
from tunewright.client import _process

Word = str | os.PathLike[str]

# A JSON file, or several of which the first that exists counts, and a dotted key in it.
Reading = tuple[Word | Iterable[Word], str]


@dataclass(frozen=True)
class Tuned:
    """What a search found.

    `design` is each point with the id of its plan. It is the baseline's unless the verdict is an
    improvement. `trials` counts this process's, so there are none if the winner was stored.
    `failures` says why each design that failed did.
    """

    design: list[tuple[str, str | int]]
    verdict: Literal["improvement", "regression", "no_change"]
    improvement_percent: float
    trials: int
    failures: list[str]

    def save(self, path: Word) -> None:
        """Writes the design as JSON, for `TUNEWRIGHT_DESIGN`."""
        points, ids = [point for point, _ in self.design], [id for _, id in self.design]
        Path(path).write_text(json.dumps({"design": ids, "points": points}, indent=2) + "\n")


def result_of(found: _native.Found) -> Tuned:
    gain = found.improvement_percent
    return Tuned(found.design, found.verdict, gain, found.trials, found.failures)


def tune(
    name: str,
    *,
    estimate: Reading | None = None,
    run: Iterable[Word] | None = None,
    metric: Reading | None = None,
    check: Word | None = None,
    shortlist: int | None = None,
    command: Iterable[Word] | None = None,
    inputs: Iterable[Word] = (),
    outputs: Iterable[Word] = (),
    strategy: str = "auto",
    trials: int | None = None,
    time: float | None = None,
    timeout: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    retune: bool = False,
) -> Tuned | None:
    """Finds the winner, in the store or by a search, and has the points that follow take it.

    Call it before the first point. Candidates are runs of `command`, or of this process's own
    command line. They are judged by the `estimate` that they write, or by `run`: its wall time, or
    the `metric` that it writes. The file `check` must equal the baseline's. `{dir}` stands for the
    candidate's folder. The winner depends on `inputs`, and not on `outputs`.

    It gives `None` in a candidate, in a process that was given a design, where the mode forbids a
    search and no winner is used, and, with a warning, if the search fails.
    """
    if estimate is None and run is None and metric is None:
        raise ValueError("give the tuning an `estimate` or a `run`")
    if estimate is not None and metric is not None and run is None:
        raise ValueError("`estimate` and `metric` together need a `run`")
    if type(seed) is not int or not 0 <= seed < 2**64:
        raise ValueError(f"seed is {seed!r}; give a whole number, at least 0")
    search = Settings.checked(strategy=strategy, trials=trials, time=time)
    request = {
        "name": name,
        "command": _own_command() if command is None else _words(command),
        "inputs": [*_words(inputs), *(_own_script() if command is None else [])],
        "outputs": _words(outputs),
        "estimate": _reading("estimate", estimate),
        "shortlist": None if shortlist is None else count("shortlist", shortlist),
        "run": None if run is None else _words(run),
        "metric": _reading("metric", metric),
        "check": None if check is None else os.fspath(check),
        "timeout": None if timeout is None else seconds("timeout", timeout),
        "strategy": search.strategy,
        "trials": search.trials,
        "time": search.time,
        "seed": seed,
        "jobs": None if jobs is None else count("jobs", jobs),
        "retune": bool(retune),
        "mode": _native.current_mode(),
    }
    if _process.role() != "off":
        return None
    try:
        found = _native.tune_own_command(request)
    except RuntimeError as error:
        warnings.warn(f"{name} is not tuned: {error}", TuningWarning, stacklevel=2)
        return None
    if found is None:
        return None
    _process.follow(_native.Session.applying(found.design))
    return result_of(found)


def _words(words: Word | Iterable[Word]) -> list[str]:
    return [
        os.fspath(word) for word in ([words] if isinstance(words, str | os.PathLike) else words)
    ]


def _reading(name: str, reading: Reading | None) -> tuple[list[str], str] | None:
    match reading:
        case None:
            return None
        case (files, str(key)):
            return _words(files), key
    raise TypeError(f'{name} is a file and a key, as in ("{{dir}}/report.json", "cycles")')


def _own_command() -> list[str]:
    # A frozen program's executable is the program itself.
    arguments = sys.argv if getattr(sys, "frozen", False) else sys.orig_argv
    return [sys.executable, *arguments[1:]]


def _own_script() -> list[str]:
    path = getattr(sys.modules["__main__"], "__file__", None)
    return [path] if path and os.path.isfile(path) else []
