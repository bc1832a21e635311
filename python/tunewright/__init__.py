"""Finds the fastest variant of a kernel that still gives the right answer, and remembers it.

torch and Triton are imported only when a kernel is decorated.
"""

from tunewright._ahead import tune_ahead
from tunewright._decorator import autotune
from tunewright._first_import import offer_binaries as _offer_binaries
from tunewright._function import tunable
from tunewright._mode import mode
from tunewright._native import __version__
from tunewright._patch import patch, pinned, unpatch
from tunewright._report import TuningWarning, preload, stats, summary

__all__ = [
    "TuningWarning",
    "__version__",
    "autotune",
    "mode",
    "patch",
    "pinned",
    "preload",
    "stats",
    "summary",
    "tunable",
    "tune_ahead",
    "unpatch",
]

_offer_binaries()
