"""The package as it is installed."""

import json
import subprocess
import sys
from pathlib import Path

import tunewright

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
