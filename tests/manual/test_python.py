"""The manual's Python runs."""

import os
import subprocess
import sys
import textwrap

from manual.examples import examples

TRITON = "import torch, triton, triton.language as tl, tunewright"

# A program for each example, which takes the place of the word EXAMPLE.
PROGRAMS = {
    "decision-points 1": """
        from types import SimpleNamespace
        orders = [SimpleNamespace(name=name) for name in ("ij", "ji")]
        EXAMPLE
        assert (unroll, order.name, width) == (1, "ij", 8)
    """,
    "decision-points 2": """
        from pathlib import Path
        from types import SimpleNamespace
        from tunewright import client
        args = SimpleNamespace(tune=True, output=Path("a.out"))
        EXAMPLE
        cycles = client.choose([9, 3, 5])
        output.write_text(str(cycles))
        output.with_name("report.json").write_text('{"cycles": %d}' % cycles)
        assert folder or (tuned.verdict, cycles) == ("improvement", 3)
    """,
    "functions 1": """
        EXAMPLE
        assert tunewright.stats()["trials"] == 4
    """,
    "inductor 1": """
        import torch
        model, x = torch.nn.ReLU(), torch.randn(8)
        EXAMPLE
        assert torch.equal(compiled(x), model(x))
    """,
    "libraries 1": f"""
        {TRITON}
        stock = triton.runtime.Autotuner.run
        EXAMPLE
        assert triton.runtime.Autotuner.run is not stock
    """,
    "libraries 2": f"""
        {TRITON}
        EXAMPLE
    """,
    "machines 1": """
        import os, types, tunewright
        torch = types.SimpleNamespace(randn=lambda rows, columns, device: rows)
        matmul = lambda a, b: os.mkdir(f"called-{a}-{b}")
        EXAMPLE
        assert __name__ != "__main__" or os.path.exists("called-512-64")
    """,
    "numerics 1": f"""
        {TRITON}
        EXAMPLE
        x, out = torch.randn(2, 64)
        exp[(1,)](x, out, 64)
        assert tunewright.stats()["tunings"] == 1
    """,
    "ops 1": f"""
        {TRITON}
        x, weight = torch.randn(3, 40), torch.randn(40)
        EXAMPLE
        torch.testing.assert_close(hidden, torch.nn.functional.rms_norm(x, [40], weight, 1e-6))
    """,
    "triton 1": f"""
        {TRITON}
        EXAMPLE
        kernel[(1,)](*torch.zeros(3, 8), 8, 8)
        assert tunewright.stats()["tunings"] == 1
    """,
    "triton 2": """
        import types, tunewright
        model, x = lambda x: types.SimpleNamespace(backward=lambda: None), None
        EXAMPLE
    """,
    "triton 3": f"""
        {TRITON}
        step, x = torch.t, torch.randn(2, 3)
        EXAMPLE
        assert torch.equal(compiled(x), x.T)
    """,
}

QUICK = {
    "TRITON_INTERPRET": "1",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "TORCHINDUCTOR_VEC_ISA_OK": "0",
    "PYTHONWARNINGS": "error::UserWarning",
}


def run(program):
    with open("example.py", "w") as file:
        file.write(program)
    return subprocess.run([sys.executable, "example.py"], env=os.environ | QUICK).returncode


@examples("python")
def test_it_runs(project, name, text):
    assert run(textwrap.dedent(PROGRAMS[name]).replace("EXAMPLE", text)) == 0


@examples("diff")
def test_the_one_line_change_tunes(project, name, text):
    changed = [line[1:] for line in text.splitlines() if not line.startswith("-")]
    before = [TRITON, 'configs = [triton.Config({"BLOCK": size}) for size in (8, 16)]']
    after = ["kernel[(1,)](*torch.zeros(2, 8), 8)", 'assert tunewright.stats()["trials"] == 2']
    assert run("\n".join([*before, *changed, *after])) == 0
