"""What `tune_ahead` sends to its processes."""

import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tunewright import _native

# Is set in those processes.
IN_PROCESS = "_TUNEWRIGHT_AHEAD"


@dataclass
class Script:
    """The caller's main program."""

    path: str
    text: bytes
    package: str | None


@dataclass
class AheadJob:
    # Pickled, since they can be read only once the script has run.
    work: bytes
    script: Script | None
    search_path: list[str]
    folder: Path
    winners: list[str]
    # By UUID, the contexts that the caller has on each GPU. `None` ignores all other users.
    callers_contexts: dict[str, int] | None

    @classmethod
    def of(
        cls, call: Callable[[Any], object], shapes: Sequence[Any], ignore_busy: bool
    ) -> "AheadJob":
        try:
            work = pickle.dumps((call, shapes))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            cure = "give a top-level function, and shapes that can be pickled"
            raise TypeError(
                f"tune_ahead cannot send its work to a process: {error}; {cure}"
            ) from None
        contexts = {uuid: count for _, uuid, count in _native.gpus()}
        return cls(
            work,
            _main_script() if b"__main__" in work else None,
            [str(Path(folder).absolute()) for folder in sys.path],
            Path.cwd(),
            _native.shared_winners(),
            None if ignore_busy else contexts,
        )


def _main_script() -> Script:
    main = sys.modules["__main__"]
    path = Path(getattr(main, "__file__", ""))
    if not path.is_file():
        raise TypeError("tune_ahead needs a function from a file; put it in a module and import it")
    return Script(str(path.absolute()), path.read_bytes(), main.__package__)
