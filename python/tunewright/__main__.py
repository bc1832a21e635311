"""The `tunewright` command."""

import os
import signal
import sys

from tunewright import _native, _run


def main() -> int:
    if sys.argv[1:2] == ["run"]:
        _run.main(sys.argv[2:])
    # The command handles Ctrl-C itself, and Python must not raise for it afterwards.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Ray is reached through this environment, whichever Python is on the PATH.
    os.environ["_TUNEWRIGHT_PYTHON"] = sys.executable
    words = sys.argv[1:]
    if words[:1] == ["doctor"] and sys.executable:
        # The process's own executable is the interpreter less its virtual environment.
        words[1:1] = ["--python", sys.executable]
    return _native.main(["tunewright", *words])


if __name__ == "__main__":
    sys.exit(main())
