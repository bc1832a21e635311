"""`tunewright run` patches every Python below it, once that has imported Triton."""

import json
import os
import subprocess
import sys

import pytest

# Stands in for the real call, which other tests cover and which takes seconds to import.
PROGRAM = """
import json, sys, tunewright
seen = []
tunewright.patch = lambda **options: seen.append(options)
before = "triton" in sys.modules
import triton
print(json.dumps([__name__, sys.argv[1:], before, seen, getattr(sys, "customised", False)]))
sys.exit(7)
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "train.py").write_text(PROGRAM)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/triton.py").write_text("")
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.customised = True")
    folders = [str(tmp_path / "site"), *filter(None, [os.environ.get("PYTHONPATH")])]

    def run(*words):
        return subprocess.run(
            [sys.executable, "-m", "tunewright", "run", *words],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize(
    "program",
    [["train.py"], ["-m", "train"], ["--", "train.py"], ["env", sys.executable, "train.py"]],
)
def test_scripts_modules_and_launchers_get_their_arguments_and_the_options(run, program):
    options = ["--bucket", "T=pow2", "--bucket", "N=8,64", "--time", "1.5 min"]
    options += ["--continue", "--jit"]
    done = run(*options, *program, "--time", "a b", "--", "-m")
    expected = {"buckets": {"T": "pow2", "N": [8, 64]}, "time": 90, "resume": True, "jit": True}
    arguments = ["--time", "a b", "--", "-m"]
    assert json.loads(done.stdout) == ["__main__", arguments, False, [expected], True]
    assert done.returncode == 7


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give a script"),
        (["-m"], "needs the name of a module"),
        (["missing.py"], "no script or command called `missing.py`"),
        (["--bucket", "T", "train.py"], "is not like T=pow2"),
        (["--bucket", "T=9,3", "train.py"], "rising"),
        (["--numerics", "same", "train.py"], "exact"),
        (["--time", "soon", "train.py"], "a number with a unit"),
        (["--trials", "0", "train.py"], "at least 1"),
    ],
)
def test_bad_usage_names_its_cause_and_runs_nothing(run, words, message):
    done = run(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
