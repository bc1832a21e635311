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
    # By name, the text of each module that the main program has imported from a file beside it.
    modules: dict[str, bytes]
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
            _modules_beside_main(),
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


def _modules_beside_main() -> dict[str, bytes]:
    """A package is left out, since a process may need more of it than was imported here."""
    main = getattr(sys.modules["__main__"], "__file__", None)
    if main is None:
        return {}
    folder, found = Path(main).resolve().parent, {}
    for path in folder.glob("*.py"):
        file = getattr(sys.modules.get(path.stem), "__file__", None)
        if file and path.stem != "__main__" and Path(file).resolve() == path.resolve():
            found[path.stem] = path.read_bytes()
    return found
