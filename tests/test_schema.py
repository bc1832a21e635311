"""The JSON Schema of tune files says what the parser does."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from tunewright import _native

ROOT = Path(__file__).parents[1]
COMMAND = {"command": ["./bench", "{X}"], "timeout": "1s"}
SOURCE = {"file": "{dir}/m.json", "key": "ms", "maximize": True}
TOLERANT = {"numerics": "close", "format": "binary", "dtype": "float32", "rtol": 0.1, "atol": 0}
SETTINGS = {"neighbours": 2, "least_distance": 1, "plans": 2, "node_value": "mean"}
EDITS = {"remove": ["-g"], "replace": {"-O2": "-O3"}, "force": ["{X}"], "product": "{dir}/a"}
SURROUNDINGS = {"env": {"N": "1"}, "cwd": "."}
BASE = {"parameters": {"X": [1, 2.5, "a", True]}, "run": COMMAND}

# Together they use every key.
FILES = [
    {
        "name": "all",
        "inputs": ["build.log"],
        "constraints": ["X != 7"],
        **BASE,
        "prepare": {"command": ["./prepare"], "timeout": 1},
        "build": COMMAND,
        "estimate": {**SOURCE, "shortlist": 2},
        "metric": {**SOURCE, "exact": True},
        "check": {"file": "{dir}/out", **TOLERANT},
        "search": {
            "strategy": "mcts",
            "trials": 5,
            "time": 9,
            "seed": 1,
            "prior": True,
            **SETTINGS,
        },
    },
    {**BASE, "build": {"log": "build.log", "pattern": "cc.*", **EDITS}, "check": COMMAND},
    {
        "parameters": {
            "X": {"from": 1, "to": 4, "times": 2},
            "Y": {"from": 1, "to": 4, "step": 3},
            "Z": {"values": [[], ["-a", "-b"]], "when": "X > 1"},
            "F": {"any_of": ["-f"]},
        },
        "baseline": {"X": 2},
        "prepare": {"command": [["./a"], ["./b"]], **SURROUNDINGS},
        "build": {**COMMAND, **SURROUNDINGS},
        "estimate": {"file": "{dir}/e", "pattern": "(.*)"},
        "run": {
            "command": ["./bench", "{workload.n}"],
            "stdin": "build.log",
            "before": ["./reset"],
            "after": [["./clean"]],
            **SURROUNDINGS,
        },
        "metric": {"pattern": "(.*) ms"},
        "check": {"stdout": True, "ignore_lines": "^pid"},
        "limits": [
            {"size_of": "{dir}/a", "at_most": "110%"},
            {"measure": "peak_memory", "at_most": "1 GB"},
            {"file": "{dir}/m.json", "key": "score", "exact": True, "at_least": 0.5},
            {"pattern": "(.*) W", "at_most": 9},
        ],
        "workloads": [{"n": 1, "name": "small", "weight": 2}],
        "search": {"start": [{"X": 4}], "target": 1.5, "simplify": False},
    },
    {**BASE, "metric": {"measure": "cpu_time"}},
    {**BASE, "metric": {"size_of": "{dir}/a"}},
    {**BASE, "build": {"compile_commands": "commands.json", "source": "a.c"}},
    {
        **BASE,
        "machines": [
            {"name": "a", "connect": ["env"], "program": "t", "gpus": [0], "ignore_busy": True},
            {"name": "b", "ray": "auto", "builds": False},
        ],
        "search": {"baseline_gap_percent": 20},
        "retry": {"attempts": 2, "cooldown": 0, "timeout": "1s", "busy_wait": "1s"},
    },
]
STRANGERS = ["x", -1, 0, 1, 2.5, True, [], ["x"], [1], [[1]], {}]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)


@pytest.fixture
def schema(capfd):
    assert _native.main(["tunewright", "schema"]) == 0
    found = json.loads(capfd.readouterr().out)
    jsonschema.Draft7Validator.check_schema(found)
    return found


@pytest.fixture
def mistake(tmp_path, capfd):
    """Gives what the parser says against a file. No command of the file runs."""
    (tmp_path / "build.log").write_text("cc -O2 -c a.c\n")
    entry = {"directory": ".", "file": "a.c", "command": "cc -c a.c"}
    (tmp_path / "commands.json").write_text(json.dumps([entry]))

    def parse(file):
        path = tmp_path / "tune.toml"
        path.write_text("".join(f"{key} = {toml(value)}\n" for key, value in file.items()))
        code = _native.main(["tunewright", "cache", "list", str(path)])
        told = capfd.readouterr().err
        assert code in (0, 2), told
        return told if code else None

    return parse


def places(value, rule, path=()):
    """Each value in a file that the schema describes, with its rule."""
    if isinstance(value, dict):
        rule = next((it for it in rule.get("anyOf", []) if "properties" in it), rule)
    yield path, rule
    if isinstance(value, dict):
        for key, item in value.items():
            inner = rule.get("properties", {}).get(key, rule.get("additionalProperties"))
            if isinstance(inner, dict):
                yield from places(item, inner, (*path, key))
    elif "properties" in rule.get("items", {}):
        for place, item in enumerate(value):
            yield from places(item, rule["items"], (*path, place))


def edited(file, path, value):
    """With `None`, the value is removed."""
    file = holder = json.loads(json.dumps(file))
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    if value is None:
        del holder[path[-1]]
    return file


def test_both_know_the_same_keys_and_choices(schema, mistake):
    def offered(file):
        return set(re.search("use one of (.*)", mistake(file))[1].split(", "))

    described, used = set(), set()
    for file in FILES:
        assert mistake(file) is None
        jsonschema.validate(file, schema)
        for path, rule in places(file, schema):
            names = tuple(step for step in path if isinstance(step, str))
            # Any parameter may have a parameter's keys.
            names = names[:1] + names[2:] if names[:1] == ("parameters",) else names
            used.add(names)
            if "enum" in rule:
                assert offered(edited(file, path, "?" * 30)) == set(rule["enum"]), path
            if rule.get("additionalProperties") is False:
                assert offered(edited(file, (*path, "z" * 30), 1)) == set(rule["properties"]), path
            described |= {(*names, key) for key in rule.get("properties", ())}
    assert described <= used


def test_both_want_the_same_kinds_of_value(schema, mistake):
    is_valid = jsonschema.Draft7Validator(schema).is_valid
    seen = set()
    for file in FILES:
        for path in {path for path, _ in places(file, schema) if path} - seen:
            seen.add(path)
            for value in [None, *STRANGERS]:
                changed = edited(file, path, value)
                told = mistake(changed)
                if told is None:
                    assert is_valid(changed), (path, value)
                elif re.search("needs .* here, not", told):
                    assert not is_valid(changed), (path, value)


def test_the_examples_and_the_starter_are_valid(schema, tmp_path):
    tomllib = pytest.importorskip("tomllib")
    assert _native.main(["tunewright", "init", str(tmp_path)]) == 0
    for path in [
        tmp_path / "tune.toml",
        *ROOT.glob("examples/*/tune.toml"),
        *ROOT.glob("benchmarks/*/*.toml"),
    ]:
        jsonschema.validate(tomllib.loads(path.read_text()), schema)
