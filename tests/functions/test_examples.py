"""The examples that need no GPU. The others are in `tests/gpu`."""

import re

from functions.examples import run_example


def test_the_numpy_example():
    assert re.search("distances +0 of 8", run_example("distances.py"))


def test_the_choice_of_libraries():
    printed = run_example("linear.py", TRITON_INTERPRET="1", CUDA_VISIBLE_DEVICES="")
    assert re.search("linear_relu +0 of 6", printed)
