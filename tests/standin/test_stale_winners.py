"""What changes the compiled code, though neither the kernel's body nor its key does."""

import functools

import pytest
import torch
import triton
import triton.language as tl
from triton import knobs

import tunewright

X = torch.zeros(64)
SIZES = (1, 2)


@triton.jit
def same(value):
    return value


@triton.jit
def twice(value):
    return value + value


def apply(x, n, BLOCK: tl.constexpr, HOW: tl.constexpr, STEP: tl.constexpr = 1):
    tl.store(x + n, HOW(tl.load(x + STEP)))


@functools.cache
def first_size():
    return SIZES[0]


def step(args, least=0):
    return max(least, first_size())


def launch(how=same, jit=triton.jit, rule=step, **options):
    kernel = triton.heuristics({"STEP": rule})(jit(apply))
    tunewright.autotune(space={"BLOCK": [1, 2]})(kernel)[(1,)](X, 16, HOW=how, **options)


def with_debugging(monkeypatch):
    monkeypatch.setattr(knobs.runtime, "debug", True)
    launch()


def with_other_sizes(monkeypatch):
    monkeypatch.setitem(globals(), "SIZES", (1, 4))
    launch()


@pytest.mark.parametrize(
    "change",
    [
        lambda _: launch(how=twice),
        lambda _: launch(enable_fp_fusion=False),
        lambda _: launch(jit=triton.jit(do_not_specialize=["n"])),
        lambda _: launch(rule=functools.partial(step, least=1)),
        with_debugging,
        with_other_sizes,
    ],
)
def test_it_is_a_miss(change, monkeypatch, counted):
    launch()
    launch()
    change(monkeypatch)
    assert (counted("disk_hits"), counted("tunings")) == (1, 2)
