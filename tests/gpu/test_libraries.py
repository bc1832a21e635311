"""Ops of fla-core against its own references, and patched kernels under torchrun and Inductor."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import triton
from kernels.common import add_one, blocks

import tunewright

STEP = Path(__file__).parents[2] / "benchmarks" / "fla_step.py"
OPS = [
    "chunk_simple_gla",
    "chunk_delta_rule",
    "chunk_kda",
    "chunk_hgrn",
    "chunk_rwkv6",
    "fused_recurrent_gla",
    "parallel_retention",
]


def test_ops_of_fla_match_their_references_with_no_warning():
    command = [sys.executable, "-m", "tunewright", "run", "--trials", "8", STEP]
    runs = {op: subprocess.Popen([*command, op], stdout=subprocess.PIPE) for op in OPS}
    outputs = {op: run.communicate()[0].splitlines() for op, run in runs.items()}
    results = {op: json.loads(lines[-1]) for op, lines in outputs.items() if lines}
    print(*({**result, "kernels_us": op} for op, result in results.items()), sep="\n")
    assert list(results) == OPS
    for op, result in results.items():
        assert (op, result["warnings"], result["fallback"]) == (op, [], 0)
        assert result["trials"] > 1
        assert result["error"] < 0.02


def test_lion_trains_as_it_does_without_triton(counted):
    from lion_pytorch import Lion

    start = torch.randn(3000, device="cuda")
    weights = [start.clone().requires_grad_() for _ in range(2)]
    with tunewright.patch():
        for each, use_triton in zip(weights, (True, False), strict=True):
            optimiser = Lion([each], lr=0.01, weight_decay=0.1, use_triton=use_triton)
            for _ in range(3):
                each.grad = each.detach().sin()
                optimiser.step()
    torch.testing.assert_close(*weights)
    assert (counted("tunings"), counted("native_launches")) == (1, 2)


@pytest.mark.parametrize(
    "launcher",
    [
        ["tunewright", "run", "-m", "torch.distributed.run", "--nproc-per-node", "2"],
        ["torch.distributed.run", "--nproc-per-node", "2", "-m", "tunewright", "run"],
    ],
)
def test_ranks_under_torchrun_tune_once_and_agree(script, launcher):
    start = script("""
        import json, os, torch, triton, triton.language as tl, tunewright

        @triton.autotune([triton.Config({"BLOCK": 32 << step}) for step in range(5)], key=["n"])
        @triton.jit
        def double(x, n, BLOCK: tl.constexpr):
            at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
            tl.store(x + at, 2 * tl.load(x + at))

        x = torch.ones(1 << 20, device="cuda")
        double[lambda meta: (len(x) // meta["BLOCK"],)](x, len(x))
        result = [tunewright.stats()["tunings"], double.best_config.kwargs, x.unique().tolist()]
        os.write(1, (json.dumps(result) + "\\n").encode())
    """)
    lines = start(through=["-m", *launcher]).communicate()[0].splitlines()
    first, second = sorted(map(json.loads, lines), key=lambda result: result[0])
    assert (first[0], second[0], first[2]) == (0, 1, [2])
    assert first[1:] == second[1:]


def test_inductor_is_handed_the_winner_of_a_patched_kernel():
    from torch._inductor.utils import run_and_get_code

    kernel = triton.autotune([triton.Config({"BLOCK": b}) for b in (32, 1024)], key=["n"])(add_one)

    def step(x):
        out = torch.empty_like(x)
        kernel[blocks](x, out, len(x))
        return out

    x = torch.randn(1 << 22, device="cuda")
    with tunewright.patch(jit=True):
        step(x)
        with tunewright.pinned():
            out, (code,) = run_and_get_code(torch.compile(step, fullgraph=True), x)
    assert torch.equal(out, x + 1)
    assert "'BLOCK': 1024" in code
    assert "'BLOCK': 32" not in code
