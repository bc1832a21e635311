"""`tunewright doctor`, whose Python gets the stand-in driver."""

import json
import os
import subprocess
import sys
from pathlib import Path

PYTHON = """#!{executable}
import ctypes, sys
sys.path.insert(0, {tests!r})
import pytest
from standin import recorder
recorder.Recorder().set("free_memory", 8 << 30, ctypes.c_size_t)
from standin import conftest
conftest.copies.__wrapped__(pytest.MonkeyPatch())
from tunewright import _doctor
_doctor.find_device = lambda: "cpu"
_doctor.main(sys.argv[-1])
"""


def test_the_launch_and_the_sandbox_are_really_tried(tmp_path, monkeypatch, store):
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ["TRITON_LIBCUDA_PATH"], prepend=os.pathsep)
    python = tmp_path / "python"
    python.write_text(
        PYTHON.format(executable=sys.executable, tests=str(Path(__file__).parents[1]))
    )
    python.chmod(0o755)
    words = [sys.executable, "-m", "tunewright", "doctor", "--python", python, "--json"]
    ended = subprocess.run(words, stdout=subprocess.PIPE)
    checks = {check["topic"]: check for check in json.loads(ended.stdout)["checks"]}
    assert "0: Stand-in at 0:7" in checks["gpu"]["text"]
    # The stand-in runs no kernel.
    assert checks.pop("kernel")["text"] == "a small one gave a wrong result"
    assert checks.keys() >= {"driver", "torch", "triton", "native launch", "sandbox", "store"}
    assert [check["text"] for check in checks.values() if check["status"] != "ok"] == []
    assert (ended.returncode, store.exists()) == (1, False)
