"""Kernels run on one of three devices, and a process can have only one.

- `standin`: Triton's real compiler and launcher, over a driver that records and runs nothing.
- `interpreter`: Triton's interpreter, on CPU tensors.
- `gpu`: a real NVIDIA GPU.
"""

import functools
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import tunewright
from tunewright import _fallbacks, _native

DEVICES_OF_FOLDER = {
    "standin": ["standin"],
    "ir": ["standin"],
    "machines": ["standin"],
    "kernels": ["interpreter", "gpu"],
    "ops": ["interpreter", "gpu"],
    "gpu": ["gpu"],
}


@functools.cache
def has_gpu():
    smi = shutil.which("nvidia-smi")
    return smi is not None and b"GPU" in subprocess.run([smi, "-L"], capture_output=True).stdout


def pytest_addoption(parser):
    default = "gpu" if has_gpu() else "standin"
    parser.addoption("--device", choices=["standin", "interpreter", "gpu"], default=default)


def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith("TUNEWRIGHT_")]:
        del os.environ[name]
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")
    device = config.getoption("device")
    os.environ["TRITON_INTERPRET"] = str(int(device == "interpreter"))
    if device == "standin":
        from standin import recorder

        recorder.load()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    device = config.getoption("device")
    items.sort(key=lambda item: not item.get_closest_marker("needs_idle_gpu"))
    for item in items:
        devices = DEVICES_OF_FOLDER.get(item.path.parent.name, [device])
        if item.get_closest_marker("gpu"):
            devices = ["gpu"]
        if devices == ["gpu"] or (device == "gpu" and device in devices):
            item.add_marker(pytest.mark.gpu)
            if not has_gpu():
                item.add_marker(pytest.mark.skip("GPU TESTS NOT RUN: no NVIDIA GPU was found"))
        if device not in devices:
            item.add_marker(pytest.mark.skip(f"needs --device {' or '.join(devices)}"))


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_CACHE_DIR", str(tmp_path / "store"))
    return tmp_path / "store"


@pytest.fixture(autouse=True)
def fallbacks(monkeypatch):
    """Each warns once in a process, so all count as told, until a test clears them."""
    told = dict.fromkeys([_fallbacks.LAUNCH, _fallbacks.HELPER, _fallbacks.WORKERS], "")
    monkeypatch.setattr(_fallbacks, "reasons", told)
    return told


@pytest.fixture(autouse=True)
def fresh_summary():
    """Only a process's first rejection warns, so each test starts as a new one does."""
    _native.clear_summary()
    if left_alone := sys.modules.get("tunewright._triton.left_alone"):
        left_alone.start_over()


@pytest.fixture
def device(request):
    return "cuda" if request.config.getoption("device") == "gpu" else "cpu"


@pytest.fixture
def counted():
    """Gives how much a counter has grown since the test began."""
    before = tunewright.stats()
    return lambda name: tunewright.stats()[name] - before[name]


@pytest.fixture
def in_background(monkeypatch):
    """Gives a function that repeats a call until a condition holds."""
    monkeypatch.setenv("TUNEWRIGHT_BACKGROUND_SHARE", "50%")

    def until(holds, call):
        deadline = time.monotonic() + 120
        while not holds():
            assert time.monotonic() < deadline
            call()
            time.sleep(0.001)

    with tunewright.mode("background"):
        yield until


@pytest.fixture
def script(tmp_path):
    """Writes a program, and gives a function that starts it."""

    def write(text):
        path = tmp_path / "program.py"
        path.write_text(textwrap.dedent(text))
        folders = [str(Path(__file__).parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        search_path = os.pathsep.join(filter(None, folders))

        def start(*args, through=(), **variables):
            return subprocess.Popen(
                [sys.executable, *through, path, *args],
                env={**os.environ, "PYTHONPATH": search_path, **variables},
                stdout=subprocess.PIPE,
                text=True,
            )

        return start

    return write
