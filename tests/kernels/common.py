"""Small kernels, and a clock under which the last config is always the fastest."""

import itertools
import json

import triton
import triton.language as tl

import tunewright


@triton.jit
def add_one(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + offsets, tl.load(x + offsets, offsets < n) + 1, offsets < n)


@triton.jit
def total(x, out, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + offsets, offsets < n, other=0)))


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


def later_is_faster():
    times = itertools.count(1000, -1)

    def do_bench(call, quantiles):
        call()
        return [float(next(times))] * len(quantiles)

    return do_bench


def tuned(kernel, space=None, **settings):
    settings = {"key": ["n"], "do_bench": later_is_faster(), **settings}
    return tunewright.autotune(space=space or {"BLOCK": [32, 64]}, **settings)(kernel)


def finding(store):
    (path,) = store.rglob("*.json")
    return json.loads(path.read_text())["finding"]


def failures(store):
    return [trial.get("failure", {}).get("kind") for trial in finding(store)["trials"]]
