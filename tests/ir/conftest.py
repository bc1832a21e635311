"""Shares the benchmark's kernels and toolchain, and compiles for sm_90 with or without a GPU."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks" / "exact"))


@pytest.fixture(autouse=True)
def hopper(monkeypatch):
    from toolchain import Hopper
    from triton.runtime import driver

    monkeypatch.setattr(driver, "_active", Hopper())
