"""The package as it is installed."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

import tunewright

CHECKOUT = Path(__file__).parents[1]

TUNE_FILE = """
[parameters]
N = [3, 1, 2]

[run]
command = ["sh", "-c", "echo {N} > {dir}/metric"]

[metric]
file = "{dir}/metric"
exact = true
"""


def test_importing_needs_neither_torch_nor_triton(script):
    start = script("""
        import sys
        sys.modules.update(torch=None, triton=None)
        import tunewright
        del sys.modules["torch"]
        with tunewright.mode("frozen"):
            print(tunewright.stats()["tunings"])
        try:
            tunewright.autotune([], [])
        except ImportError as error:
            print(error)
    """)
    count, message = start().communicate()[0].splitlines()
    assert count == "0"
    assert "install torch and triton" in message


def test_the_command_is_installed_and_tunes(tmp_path):
    command = Path(sys.executable).with_name("tunewright")
    (tmp_path / "tune.toml").write_text(TUNE_FILE)

    def run(*args):
        return subprocess.run([command, *args], cwd=tmp_path, capture_output=True, text=True)

    assert tunewright.__version__ in run("--version").stdout
    assert json.loads(run("tune", "tune.toml", "--json").stdout)["best"] == {"N": 1}
    assert run("tune", "missing.toml").returncode == 2


def test_the_wheel_alone_tunes_the_example_outside_the_checkout(tmp_path):
    wheels = list(CHECKOUT.glob("target/wheels/*.whl"))
    if not wheels:
        pytest.skip("scripts/test builds the wheel")
    venv.create(tmp_path / "env")
    install = ["uv", "pip", "install", "--quiet", "--no-deps", "--python", tmp_path / "env"]
    subprocess.run([*install, *wheels], check=True)
    shutil.copytree(CHECKOUT / "examples/matmul", tmp_path / "matmul")
    bare = {name: os.environ[name] for name in ("PATH", "TUNEWRIGHT_CACHE_DIR")}

    def run(*words):
        command = [tmp_path / "env/bin/tunewright", *words]
        return subprocess.check_output(command, cwd=tmp_path, env=bare, text=True)

    tune = ["tune", "matmul/tune.toml", "--trials", "2", "--time", "2s", "--json"]
    first, second = (json.loads(run(*tune)) for _ in range(2))
    assert (first["source"], second["source"], second["trials"]) == ("search", "cache", 0)
    assert first["best"] == second["best"]
    (tmp_path / "hook.py").write_text("import sys; print(type(sys.meta_path[0]).__name__)")
    assert run("run", "hook.py") == "_AfterTriton\n"
    names = {Path(name).name for name in zipfile.ZipFile(wheels[0]).namelist()}
    assert names >= {"py.typed", "_native.pyi", "LICENSE-MIT", "LICENSE-APACHE"}
