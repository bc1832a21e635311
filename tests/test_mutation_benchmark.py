"""The mutation benchmark: its edits compile and differ, and it tells a bug from rounding."""

import importlib
import random
import re
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks" / "mutation")
    return importlib.import_module


@triton.jit
def total_of(x, n, BLOCK: tl.constexpr):
    total = 0.0
    for start in range(0, n, BLOCK):
        at = start + tl.arange(0, BLOCK)
        total += tl.sum(tl.load(x + at, at < n, 0.0))
    return total


@triton.jit
def spread(x, n, BLOCK: tl.constexpr):
    total = total_of(x, n, BLOCK)
    tl.debug_barrier()
    if BLOCK > 1024:
        tl.store(x, total)
    else:
        tl.store(x + tl.arange(0, BLOCK), total, mask=tl.arange(0, BLOCK) < n)


def compiled(kernel, **constants):
    """The TTIR, without the places in the source and the names that come from there."""
    constants["BLOCK"] = 64
    signature = {"x": "*fp32", "n": "i32"} | dict.fromkeys(constants, "constexpr")
    signature = {name: signature[name] for name in kernel.arg_names}
    binary = triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", 90, 32))
    text, names = re.sub(r"#loc.* = .*| ?loc\(.*\)", "", binary.asm["ttir"]), {}
    return re.sub(r"%\w+", lambda name: f"%{names.setdefault(name[0], len(names))}", text).strip()


@pytest.mark.skipif(triton.knobs.runtime.interpret, reason="the interpreter compiles nothing")
def test_each_kind_of_edit_gives_a_kernel_that_compiles_and_differs(load, tmp_path):
    mutants = load("mutants")
    source = mutants.Source(spread)
    sites = mutants.sample(source.sites({"BLOCK": 64}), 8, random.Random(0))
    assert {site.edit.kind for site in sites} == set(load("edits").KINDS)
    kernel = source.mutable(sites, tmp_path)
    texts = [compiled(kernel, MUTANT=number) for number in range(len(sites) + 1)]
    assert texts[0] == compiled(spread)
    assert len(set(texts)) == len(texts)


def test_an_effect_is_what_rounding_cannot_explain(load):
    effects, x = load("effects"), torch.linspace(1, 2, 100)
    memory = effects.Memory({"out": torch.full((100,), torch.nan)})

    def writing(values):
        return lambda tensors: tensors["out"].as_strided(values.shape, [1]).copy_(values)

    effect_of = effects.Reference(memory, writing(x), writing(x * (1 + 1e-5))).effect_of
    assert effect_of(writing(x * (1 - 2e-5))) is None
    assert "100 of 100 float32 move" in effect_of(writing(x * 1.001))
    assert "1 by being unwritten" in effect_of(writing(x[:-1]))
    assert effect_of(writing(torch.cat([x, x[:1]]))) == "writes outside its tensors"
