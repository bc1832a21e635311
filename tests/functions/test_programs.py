"""Tuned functions in programs of their own."""

import pytest


def output_of(process):
    output, _ = process.communicate(timeout=120)
    return output.split()


def test_it_needs_no_library_and_leaves_out_what_ended_the_process(script):
    start = script("""
        import os, sys
        from functions.clock import spend
        sys.modules.update(torch=None, triton=None, numpy=None)
        import tunewright

        @tunewright.tunable(space={"way": ["slow", "exit", "fatal", "right"]}, key=["n"])
        def squares(n, *, way):
            if way == "fatal":
                os._exit(3)
            if way == "exit":
                sys.exit(4)
            spend(way == "slow")
            return [i * i for i in range(n)]

        print(squares(200)[-1], squares.best_config["way"])
    """)
    assert start().wait(120) == 3
    assert output_of(start()) == ["39601", "right"]


def test_a_signal_ends_the_program_and_costs_no_candidate(script):
    start = script("""
        import os, signal, sys, tunewright
        from functions.clock import spend
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(5))

        @tunewright.tunable(space={"way": ["slow", "right"]})
        def function(*, way):
            if way == "right" and sys.argv[1:]:
                os.kill(os.getpid(), signal.SIGTERM)
            spend(way == "slow")

        function()
        print(function.best_config["way"])
    """)
    assert start("signal").wait(120) == 5
    assert output_of(start()) == ["right"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x + 1", "x + 2"),
        ("x * 3", "x * 4"),
        ("x - 5", "x - 6"),
        ("x // 7", "x // 8"),
        ("int a;", "int b;"),
        ("x ^ 1", "x ^ 2"),
        ("x | 3", "x | 4"),
        ("x & 5", "x & 6"),
        ("eps=7", "eps=8"),
        ("Kind.A", "Kind.B"),
    ],
)
def test_a_winner_depends_on_the_projects_code_that_the_function_reaches(
    script, tmp_path, old, new
):
    files = {
        "helpers.py": """
import enum, types
source = "int a;"
Kind = enum.Enum("Kind", "A B")
KIND = Kind.A
CONFIG = types.SimpleNamespace(eps=7, unused="% 9")
def registered(x): return x ^ 1
registry = {"one": registered}
class Part:
    def __matmul__(self, x): return x | 3
class Member:
    def forward(self, x): return x & 5
holder = types.SimpleNamespace(parts=[Part()])
def add(x): return x + 1
def unused(x): return x % 9
TABLE = {"times": lambda x: x * 3}
class Base:
    def less(self, x): return x - 5
""",
        "lazy.py": "def part(x): return x // 7",
    }
    start = script("""
        import helpers, tunewright

        class Thing(helpers.Base):
            @tunewright.tunable(space={"block": [1, 2]})
            def run(self, x, *, block):
                from lazy import part
                helpers.registry["one"](x), helpers.holder.parts[0] @ x, self.member.forward(x)
                helpers.KIND, helpers.CONFIG.eps
                return helpers.add(x), helpers.TABLE["times"](x), self.less(part(x)), helpers.source

        thing = Thing()
        thing.member = helpers.Member()
        thing.run(1)
        print(tunewright.stats()["tunings"])
    """)

    def tunings(old, new):
        for name, text in files.items():
            (tmp_path / name).write_text(text.replace(old, new))
        return output_of(start(PYTHONDONTWRITEBYTECODE="1"))

    assert [tunings("", ""), tunings("% 9", "% 10"), tunings(old, new)] == [["1"], ["0"], ["1"]]
