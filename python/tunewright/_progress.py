"""Shows the progress of a tuning that lasts, on standard error."""

import os
import sys

# Where a line cannot be rewritten, a new one comes this many seconds after the last.
_LOG_INTERVAL = 10.0


class Progress:
    def __init__(self, name: str) -> None:
        self._name = name
        self._due = 0.0

    def __call__(self, status: str, seconds: float, is_last: bool, is_cut_short: bool) -> None:
        if os.environ.get("TUNEWRIGHT_PROGRESS", "").strip() == "0":
            return
        verb = ("stopped tuning" if is_cut_short else "tuned") if is_last else "tuning"
        line = f"tunewright: {verb} {self._name}, {seconds:.0f} s: {status}"
        if sys.stderr.isatty():
            # A line that wraps cannot be taken back.
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            sys.stderr.write(f"\r\x1b[K{line}\n" if is_last else f"\r\x1b[K{line[: width - 1]}")
        elif is_last or seconds >= self._due:
            self._due = seconds + _LOG_INTERVAL
            sys.stderr.write(f"{line}\n")
        sys.stderr.flush()
