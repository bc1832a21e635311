"""This process's way through its decision points."""

import os
import sys
import threading
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from tunewright import _native
from tunewright._report import TuningWarning
from tunewright.client import _forks

# A plan's id, description and roofline attributes.
Label = tuple[str | None, str | None, tuple[int, int, float, float] | None]

Role = Literal["off", "candidate", "enumerating", "applying"]

_session: _native.Session | None = None
_role: Role | None = None


class Misfit(NamedTuple):
    """Where a design stopped fitting: how many of its plans were taken before, and why."""

    depth: int
    reason: str


def follow(new: _native.Session) -> _native.Session:
    global _session, _role
    _session, _role = new, new.role
    return new


def session() -> _native.Session:
    return _session or follow(_native.Session.from_env())


def role() -> Role:
    """What this process is run for: `"off"`, `"candidate"`, `"enumerating"` or `"applying"`."""
    return _role or session().role


def misfit() -> Misfit | None:
    """Where the design stopped fitting, if it has. Defaults were taken from there."""
    found = session().misfit
    return None if found is None else Misfit(*found)


def candidate_dir() -> Path | None:
    """If tunewright started this process, its own folder, which is `{dir}` in other commands.

    All that it writes belongs in there, since other candidates run at the same time.
    """
    folder = os.environ.get("TUNEWRIGHT_DIR")
    return Path(folder) if folder else None


def decide(
    point: str, labels: Sequence[Label], default: int, roofline: tuple[int, bool] | None
) -> int:
    """The position of the plan to take."""
    current = session()
    before = current.misfit
    try:
        chosen = current.decide(point, labels, default, roofline)
    except (TypeError, OverflowError) as error:
        cure = "descriptions are strings, and bytes are whole numbers of 0 or more"
        raise TypeError(f"at `{point}`: {error}; {cure}") from None
    _warn_of_change(before)
    forked = _forks.branch(current) if _role == "enumerating" else None
    return chosen if forked is None else forked


def done() -> None:
    """Says that the last point has been met. A process that is only enumerating exits here."""
    current = session()
    before = current.misfit
    current.finish()
    _warn_of_change(before)
    if _role != "enumerating":
        return
    # What a fork would clean up is still its parent's, and `SystemExit` ends only its own thread.
    if _forks.is_fork() or threading.current_thread() is not threading.main_thread():
        _forks.flush()
        os._exit(0)
    sys.exit(0)


def _warn_of_change(before: tuple[int, str] | None) -> None:
    now = session().misfit
    if now is not None and before is None:
        warnings.warn(now[1], TuningWarning, stacklevel=4)
