"""The Python client, inside small compilers that run as processes."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from tunewright import client

# The unroll is a point only after a width. The cheapest design is w8, 2.
POINTS = """
    width = client.choose([None, 4, 8], "width", id="w{}".format, describe="{} wide".format)
    unroll = 1
    if width:
        with client.scope("unroll") as scope:
            for count in (1, 2):
                scope.add(count)
            unroll = scope.take()
"""


@pytest.fixture
def compiler(tmp_path):
    """Writes a compiler from its parts, and gives a function that runs it or a command on it."""

    def write(*parts):
        head = """
            import json, os, sys
            sys.modules.update(torch=None, triton=None)
            import tunewright
            from tunewright import client
            with open("starts", "a") as log:
                log.write(".")
        """
        (tmp_path / "cc.py").write_text("".join(map(textwrap.dedent, (head, *parts))))
        build = json.dumps([sys.executable, "cc.py"])
        estimate = 'file = "{dir}/report.json"\nkey = "cycles"'
        (tmp_path / "tune.toml").write_text(f"[build]\ncommand = {build}\n[estimate]\n{estimate}\n")

        def run(*args, design=None, code=0, **variables):
            if design is not None:
                (tmp_path / "design.json").write_text(json.dumps(design))
                variables["DESIGN"] = "design.json"
            (tmp_path / "starts").write_text("")
            ended = subprocess.run(
                [sys.executable, *(args or ["cc.py"])],
                cwd=tmp_path,
                env={**os.environ, **{f"TUNEWRIGHT_{k}": v for k, v in variables.items()}},
                capture_output=True,
                text=True,
            )
            assert ended.returncode == code, ended.stderr
            ended.starts = len((tmp_path / "starts").read_text())
            return ended

        return run

    return write


def listing(run):
    ended = run("-m", "tunewright", "space", "tune.toml", "--json")
    return json.loads(ended.stdout), ended.starts


def test_with_tuning_off_each_point_takes_its_default():
    assert client.role() == "off"
    assert client.choose(iter([None, 2])) is None
    with client.scope("point") as scope:
        scope.add("first", id="a")
        scope.add("second", id="b", default=True)
        assert scope.take() == "second"
    client.done()
    assert client.misfit() is None
    assert client.candidate_dir() is None


@pytest.mark.parametrize(("decides", "expected"), [(True, 64), (False, 16)])
def test_the_roofline_rule_can_pick_the_default(decides, expected):
    def attributes(tile):
        return client.Attributes(on_chip_bytes=tile * tile, memory_time=1 / tile)

    rule = client.Roofline(capacity=5000, decides=decides)
    assert client.choose([16, 64, 128], attributes=attributes, roofline=rule) == expected


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: client.choose([]), ValueError, "has no plans"),
        (lambda: client.choose(["a", None], "p", id=lambda x: x), ValueError, "`p` mixes ids"),
        (lambda: client.choose([1], id=lambda x: x), TypeError, "is not a string"),
        (lambda: client.choose("point", [1]), TypeError, "plans first"),
        (lambda: client.choose({1, 2}), TypeError, "same in every process"),
        (lambda: client.tune("cc"), ValueError, "`estimate` or a `run`"),
        (lambda: client.tune("cc", estimate="report.json"), TypeError, "a file and a key"),
        (lambda: client.tune("cc", run=["true"], jobs=0), ValueError, "jobs is 0"),
    ],
)
def test_a_mistake_is_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_a_scope_decides_once():
    scope = client.scope("point")
    scope.add(1)
    scope.take()
    with pytest.raises(RuntimeError, match="`point` is closed"):
        scope.take()


def test_a_candidate_follows_its_start_then_takes_defaults_and_reports(compiler, tmp_path):
    run = compiler(POINTS, "print(client.role(), width, unroll, client.choose('ab'.split()))")
    assert run(design=["w8"], TRACE="trace").stdout == "candidate 8 1 ab\n"
    lines = [json.loads(line) for line in (tmp_path / "trace").read_text().splitlines()]
    assert [(line["point"], line["plans"], line["chosen"]) for line in lines] == [
        ("width", ["wNone", "w4", "w8"], "w8"),
        ("unroll", [0, 1], 0),
        ("<module>", [0], 0),
    ]
    assert lines[0]["descriptions"][1] == "4 wide"


@pytest.mark.parametrize(
    ("design", "taken", "depth", "words"),
    [
        (["w16", 1], "None 1", 0, "has no plan w16"),
        (["w4"], "4 1", 1, "ends before `unroll`"),
        (["w4", 1, 0], "4 2", 2, "no further point"),
        ({"design": ["w4", 1], "points": ["width", "tile"]}, "4 1", 1, "made for `tile`"),
    ],
)
def test_a_design_that_does_not_fit_warns_with_its_depth(compiler, design, taken, depth, words):
    run = compiler(POINTS, "client.done()\nprint(client.role(), width, unroll, client.misfit()[0])")
    ended = run(design=design)
    assert ended.stdout == f"applying {taken} {depth}\n"
    assert ended.stderr.count("TuningWarning: ") == 1
    assert f"at depth {depth}" in ended.stderr
    assert words in ended.stderr


@pytest.mark.parametrize("ending", ["client.done()\nopen('compiled', 'w')", ""])
def test_forks_list_the_whole_tree_in_one_run(compiler, tmp_path, ending):
    tree, starts = listing(compiler(POINTS, ending))
    assert (tree["designs"], starts) == (5, 1)
    assert not (tmp_path / "compiled").exists()


@pytest.mark.parametrize(
    "hazard",
    [
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()",
        "source = open('cc.py')",
        "import mmap\nshared = mmap.mmap(-1, 4096)",
        "import subprocess\nchild = subprocess.Popen(['true'])",
    ],
)
def test_a_process_that_cannot_be_copied_is_run_again(compiler, hazard):
    tree, starts = listing(compiler(hazard + "\n", POINTS, "client.done()"))
    assert (tree["designs"], starts) == (5, 5)


def test_a_fork_leaves_its_parents_files_alone(compiler):
    run = compiler("""
        import tempfile
        with tempfile.TemporaryDirectory() as folder:
            first = client.choose([1, 2], "first")
            with open(f"{folder}/plans", "a") as file:
                file.write("." * first)
            client.choose(range(os.path.getsize(f"{folder}/plans")), "second")
    """)
    tree, _ = listing(run)
    assert tree["designs"] == 3
    assert "Error" not in json.dumps(tree)


def test_a_fork_has_its_parents_random_numbers_and_its_own_exit_code(compiler):
    body = """
        import random
        random.seed(0)
        first = client.choose([0, 1, 2], "first")
        client.choose([0, 1], f"second {random.random()}")
        sys.exit(3 if first == 2 else 0)
    """
    forked, fewer = listing(compiler(body))
    again, starts = listing(compiler("source = open('cc.py')\n", body))
    assert forked["tree"] == again["tree"]
    assert "exit code 3" in json.dumps(forked)
    assert fewer < starts


SELF_TUNING = """
    import contextlib
    with tunewright.mode(sys.argv[1]) if sys.argv[1:] else contextlib.nullcontext():
        tuned = client.tune("cc", estimate=("{dir}/report.json", "cycles"), strategy="exhaustive")
"""
REPORT = """
    client.done()
    if folder := client.candidate_dir():
        assert tuned is None
        if (width, unroll) == (4, 2):
            sys.exit("no room")
        (folder / "report.json").write_text(json.dumps({"cycles": 64 / (width or 1) / unroll}))
    elif tuned:
        tuned.save("winner.json")
        print(tuned.verdict, tuned.trials, len(tuned.failures), tuned.design)
    print(width, unroll)
"""


def test_a_compiler_tunes_itself_and_carries_on_with_the_winner(compiler, tmp_path):
    run = compiler(SELF_TUNING, POINTS, REPORT)
    assert run("cc.py", "frozen").stdout == "None 1\n"
    found = "improvement {} 1 [('width', 'w8'), ('unroll', 1)]\n8 2\n"
    assert run().stdout == found.format(5)
    again = run(MODE="frozen")
    assert (again.stdout, again.starts) == (found.format(0), 1)
    assert run(MODE="off").stdout == "None 1\n"
    assert run(design=json.loads((tmp_path / "winner.json").read_text())).stdout == "8 2\n"


def test_a_compiler_whose_points_change_warns_and_takes_its_defaults(compiler):
    ended = compiler(SELF_TUNING, "client.choose([0, 1], str(os.getpid()))\n", POINTS, REPORT)()
    assert ended.stdout == "None 1\n"
    assert "change between identical runs" in ended.stderr
