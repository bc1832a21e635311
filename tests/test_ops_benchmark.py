"""The operators' benchmark: its turns, and the rule by which a case is faster or slower."""

import subprocess
import sys

import pytest
import run
from summary import judged, verdict


@pytest.mark.parametrize(
    ("ours", "wanted"),
    [
        ([90, 91, 99], "faster"),
        ([80, 81, 100], "same"),
        ([99.5, 99.6, 99.7], "same"),
        ([100.3, 102, 103], "slower"),
    ],
)
def test_ranges_must_be_apart_and_medians_differ_by_a_percent(ours, wanted):
    assert verdict(ours, [100, 100.1, 100.2]) == wanted


def test_the_launchers_gain_is_told_from_that_of_tuning():
    found = judged({"stock": [30, 31], "fixed": [10, 11], "tuned": [10, 11]}, cost=0.5)
    assert (found["launcher_alone"], found["tuning_alone"]) == ("faster", "same")
    assert found["calls_to_break_even"] == 25_000


TWO_ROUNDS = """
import json, sys
store, log = sys.argv[1:]
for _ in range(2):
    print(flush=True)
    if not sys.stdin.readline() or store == "!":
        sys.exit(1)
    open(log, "a").write(store)
print(json.dumps({"of": store}), flush=True)
"""


@pytest.fixture
def log(monkeypatch, tmp_path):
    def start(role, cases, store, compiled):
        command = [sys.executable, "-c", TWO_ROUNDS, store, tmp_path / "log"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    monkeypatch.setattr(run, "start", start)
    monkeypatch.setattr(run, "refuse_an_occupied_gpu", lambda: None)
    return tmp_path / "log"


def test_processes_take_their_rounds_in_turns(log):
    assert run.in_turns("restarted", [], "abc", "") == [{"of": store} for store in "abc"]
    assert log.read_text() == "abcabc"


def test_a_process_that_fails_ends_the_others(log):
    with pytest.raises(SystemExit, match="a restarted process failed"):
        run.in_turns("restarted", [], "a!c", "")
    assert log.read_text() == "a"
