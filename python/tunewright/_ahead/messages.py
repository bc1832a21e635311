"""What passes between `tune_ahead` and its processes, each as a length and a pickle."""

import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tunewright import _native

# Is set in those processes.
IN_TUNER = "_TUNEWRIGHT_AHEAD"

_LENGTH_BYTES = 8


@dataclass
class Script:
    """The caller's main program."""

    path: str
    text: bytes
    package: str | None


@dataclass
class Job:
    """It comes first. After it, a request is the number of a shape."""

    # Pickled, since they can be read only once the script has run.
    work: bytes
    script: Script | None
    search_path: list[str]
    winners: list[str]
    # By UUID, the contexts that the caller has on each GPU. `None` ignores all other users.
    callers_contexts: dict[str, int] | None

    @classmethod
    def of(cls, call: Callable[[Any], object], shapes: Sequence[Any], ignore_busy: bool) -> "Job":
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
            _native.shared_winners(),
            None if ignore_busy else contexts,
        )


@dataclass
class Answer:
    # `busy` is a GPU that others kept before the work, and `spoilt` one that they joined during it.
    kind: Literal["done", "failed", "busy", "spoilt"]
    # The reason, or for a job that is done, the GPU's model.
    text: str = ""
    records: list[str] = field(default_factory=list)


def _main_script() -> Script:
    main = sys.modules["__main__"]
    path = Path(getattr(main, "__file__", ""))
    if not path.is_file():
        raise TypeError("tune_ahead needs a function from a file; put it in a module and import it")
    return Script(str(path.absolute()), path.read_bytes(), main.__package__)


def packed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_LENGTH_BYTES, "little") + data


def unpacked(read: Callable[[], bytes]) -> Any:
    """Reads one message. Each is answered before the next is sent, so nothing comes after it."""
    data = bytearray()
    while len(data) < _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little"):
        if not (more := read()):
            raise BrokenPipeError("the process ended")
        data += more
    return pickle.loads(data[_LENGTH_BYTES:])
