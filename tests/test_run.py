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


KERNELS = """\
"pkg.mod.kernel" = { ignore = ["dD"], rtol = 0.01 }

["*_bwd"]
time = "1 min"
atol = 1_0e-7
space = { BN = [64, 0x20], BM = [16] }
"pkg.pasted" = { live = false }
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_kernels_reaches_the_patch_in_its_order(run, tmp_path, encoding):
    (tmp_path / "kernels.toml").write_text(KERNELS, encoding, newline="\r\n")
    done = run("--kernels", "kernels.toml", "train.py")
    expected = {
        "pkg.mod.kernel": {"ignore": ["dD"], "rtol": 0.01},
        "*_bwd": {"time": 60, "atol": 1e-6, "space": {"BN": [64, 32], "BM": [16]}},
        "pkg.pasted": {"live": False},
    }
    assert repr(json.loads(done.stdout)[3][0]["kernels"]) == repr(expected)


@pytest.mark.parametrize(
    ("text", "messages"),
    [
        (None, ["cannot read kernels.toml"]),
        ("[fill]\nrtol = ", ["not valid TOML", "kernels.toml:2"]),
        ("[fill]\nrtoll = 1", ["`rtoll`, given for `fill`", "did you mean `rtol`"]),
        ("[fill]\nrtol = -1", ["kernels.toml: kernels['fill']: rtol is -1"]),
        ("[fill]\npre_hook = 'zero'", ["pre_hook is 'zero'; give a function"]),
        ("[pkg.mod.kernel]\nrtol = 1", ['needs quotes, as in ["pkg.mod.kernel"]']),
        ("rtol = 1", ['["*"] for all kernels']),
        ('"a.b" = {}\n[c]\n"a.b" = {}', ["`a.b` is given twice"]),
    ],
)
def test_a_bad_file_of_kernels_names_its_mistake_and_runs_nothing(run, tmp_path, text, messages):
    if text is not None:
        (tmp_path / "kernels.toml").write_text(text)
    done = run("--kernels", "kernels.toml", "train.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert all(message in done.stderr for message in messages), done.stderr
