"""`tunewright cache export --by`."""

import json
import time

import numpy as np
import pytest

import tunewright
from functions.clock import spend
from tunewright import _native


def tuned(**settings):
    @tunewright.tunable(space={"BLOCK": [1, 2], "num_warps": [4]}, **settings)
    def experts(x, tokens, layer, *, BLOCK, num_warps):
        spend((2 if tokens > 8 else 1) != BLOCK)
        return tokens

    return lambda tokens, layer="up", width=16: experts(np.ones((tokens, width)), tokens, layer)


@pytest.fixture
def export(capfd):
    def run(*words):
        code = _native.main(["tunewright", "cache", "export", "experts", *map(str, words)])
        printed = capfd.readouterr()
        return printed.err if code else printed.out

    return run


def blocks(text):
    return [(size, config["BLOCK"]) for size, config in json.loads(text).items()]


def test_a_table_has_an_entry_for_each_size_in_order(export, tmp_path):
    experts, path = tuned(key=["x", "tokens"]), tmp_path / "E=8,N=16,device_name=A.json"
    experts(16), experts(2), experts(100)
    path.write_text('{"triton_version": "3.6.0", "1": {"BLOCK": 9}}')
    assert "wrote 3 configs" in export("--by", "tokens", "-o", path)
    assert path.read_text().startswith('{\n    "2": {\n        "BLOCK": 1,\n        "num_warps": 4')
    assert blocks(path.read_text()) == [("2", 1), ("16", 2), ("100", 2)]
    assert blocks(export("--by", "x")) == blocks(path.read_text())
    path.write_text('{"model": {"layers": 2}}')
    assert "holds something else" in export("--by", "tokens", "-o", path)


def test_winners_for_other_shapes_are_never_mixed_in(export):
    experts = tuned(key=["x", "tokens", "layer"])
    experts(2), experts(16), experts(32, "down", width=8)
    assert "also differ in `layer`" in export("--by", "tokens")
    assert "more than one size" in export("--by", "x")
    assert blocks(export("--by", "x", "--where", "layer=up")) == [("2", 1), ("16", 2)]
    assert "no winner has layer=side" in export("--by", "x", "--where", "layer=side")
    assert "`token` is not in the key" in export("--by", "token")


def test_a_bucket_is_entered_by_its_edge(export):
    experts = tuned(key=["tokens"], buckets={"tokens": [4, 32]})
    experts(3), experts(20), experts(50)
    assert blocks(export("--by", "tokens")) == [("4", 1), ("32", 2), ("33", 2)]


def test_winners_from_before_a_change_are_left_out(export):
    tuned(key=["tokens"])(2)
    time.sleep(1)
    tuned(key=["tokens"], rtol=0.1)(16)
    assert blocks(export("--by", "tokens")) == [("16", 2)]
