"""Tuning `torch.compile`, on Inductor's CPU back end. Each new kernel takes a second to compile."""

import copy
import importlib
import inspect
import itertools
import json
import time
from types import SimpleNamespace

import pytest
import torch
from torch._dynamo.utils import counters
from torch._inductor.utils import run_and_get_code

import tunewright
from tunewright import _native
from tunewright._inductor import compiling
from tunewright._inductor.running import Built, Runner
from tunewright.client import _process
from tunewright.inductor import Backend, tune

pytestmark = pytest.mark.usefixtures("inductor")

POINT = "forward: op0 with op1"


def both(x):
    return x.sum(-1), x.amax(-1)


@pytest.fixture
def x():
    return torch.randn(8, 32, generator=torch.Generator().manual_seed(0))


def is_fused(code):
    """Whether `both` makes one pass over its rows."""
    return {1: True, 2: False}[code.count("x0<static_cast<int64_t>(8L)")]


def fuses(x, **arguments):
    outputs, (code,) = run_and_get_code(torch.compile(both, **arguments), x)
    torch.testing.assert_close(outputs, both(x))
    return is_fused(code)


@pytest.fixture
def device_stub(monkeypatch):
    """Makes the baseline slow, and lets `spoil` at the inputs and outputs of its candidates."""

    def install(spoil=lambda inputs, outputs: None):
        real, built = compiling.candidate, []

        def candidate(graph, session):
            function, code = real(graph, session)
            is_baseline = not built
            built.append(code)

            def rigged(*inputs):
                outputs = function(*inputs)
                time.sleep(0.005) if is_baseline else spoil(inputs, outputs)
                return outputs

            return rigged, code

        monkeypatch.setattr(compiling, "candidate", candidate)
        return built

    return install


def test_a_winner_is_stored_and_applied_and_never_meets_other_code(x, device_stub, counted, script):
    built = device_stub()
    assert fuses(x)
    _, (result,) = tune(both, (x,))
    assert [is_fused(code) for code in built] == [True, False]
    assert (result.verdict, result.design, result.trials) == ("improvement", [(POINT, "apart")], 2)

    counters.clear()
    assert not fuses(x, backend=Backend())
    assert fuses(x)
    assert counters["inductor"]["fxgraph_cache_hit"] == 2
    with tunewright.mode("off"):
        assert fuses(x, backend=Backend())
    assert (counted("tunings"), counted("disk_hits"), len(built)) == (1, 1, 2)

    # Its first compile has a design, which must not stay with the thread.
    start = script(
        "import torch, tunewright.inductor\n"
        "from torch._inductor.utils import run_and_get_code\n"
        + "".join(map(inspect.getsource, (both, is_fused, fuses)))
        + "x = torch.randn(8, 32)\n"
        "print(fuses(x, backend=tunewright.inductor.Backend()), fuses(x))"
    )
    ended = start(TUNEWRIGHT_MODE="frozen", TORCHINDUCTOR_FX_GRAPH_CACHE="0")
    assert ended.communicate()[0] == "False True\n"


def test_nothing_is_measured_where_searching_is_forbidden(x, counted, store):
    with tunewright.mode("off"):
        assert fuses(x, backend=Backend())
    assert not store.exists()
    with tunewright.mode("frozen"):
        assert fuses(x, backend=Backend())
    assert fuses(x, backend=Backend(search=False))
    assert (counted("trials"), counted("frozen_misses")) == (0, 2)


def test_total_time_cuts_a_search_short_and_lets_no_other_begin(x, device_stub, counted):
    built = device_stub(lambda *_: _native.set_total_time(1e-9))
    try:
        for _ in range(2):
            torch.compiler.reset()
            assert tune(both, (x,))[1] == []
    finally:
        _native.set_total_time(None)
    assert (len(built), counted("tunings")) == (2, 0)


DIFFERS = "differs from the baseline's in"
# Each is within rounding, and no two runs in a row get the same.
DRIFT = itertools.cycle([2e-7, -2e-7, 0])


@pytest.mark.parametrize(
    ("spoil", "numerics", "reason"),
    [
        (lambda _, outputs: outputs[1][3].add_(0.01), "close", f"`output 1` {DIFFERS} 1 of 8"),
        (lambda inputs, _: inputs[0][0].zero_(), "close", f"`input 0` {DIFFERS} 32 of 256"),
        (lambda _, outputs: outputs[0].mul_(1 + 1e-6), "exact", f"`output 0` {DIFFERS} 8 of 8"),
        (lambda _, outputs: outputs[0].mul_(1 + next(DRIFT)), "close", "from run to run"),
        (lambda _, outputs: outputs[0].mul_(1 + 1e-6), "close", None),
        (lambda *_: 1 / 0, "unchecked", "ZeroDivisionError"),
    ],
)
def test_a_candidate_wins_only_with_the_baselines_results(x, device_stub, spoil, numerics, reason):
    device_stub(spoil)
    before = x.clone()
    _, (result,) = tune(both, (x,), numerics=numerics)
    assert torch.equal(x, before)
    assert (result.verdict == "improvement") == (reason is None)
    assert [reason in failure for failure in result.failures] == [True] * (reason is not None)


def test_a_training_step_is_tuned_with_its_backward_pass_and_leaves_no_trace(x, device_stub):
    class Block(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = torch.nn.Parameter(torch.ones(32))
            self.shift = torch.nn.Parameter(torch.zeros(32))
            self.register_buffer("steps", torch.zeros(()))

        def forward(self, x):
            self.steps += 1
            return torch.nn.functional.dropout(x * self.scale + self.shift)

    def step(block, **arguments):
        torch.manual_seed(1)
        output = torch.compile(block, **arguments)(x)
        output.sum().backward()
        return output, block.scale.grad, block.shift.grad, block.steps, torch.rand(1)

    block, backend = Block(), Backend(strategy="exhaustive", trials=2)
    expected = step(copy.deepcopy(block))
    device_stub()
    torch.testing.assert_close(step(block, backend=backend), expected)
    (result,) = backend.results
    assert (result.verdict, result.failures) == ("improvement", [])
    assert result.design[-1][0].startswith("backward: ")
    assert copy.deepcopy(backend).results == [result]


def test_each_graph_is_tuned_with_its_symbols_and_floats(x):
    def broken(x, factor):
        y = x * factor
        torch._dynamo.graph_break()
        return y * factor

    compiled, results = tune(broken, (x,), {"factor": 0.5}, dynamic=True)
    torch.testing.assert_close(compiled(x[:5].clone(), factor=0.5), x[:5] / 4)
    assert [(result.trials, result.design) for result in results] == [(1, []), (1, [])]


def test_copies_of_inputs_alias_and_may_be_written_as_the_originals(x):
    def write(low, high, computed):
        assert low._base is high._base is not None
        low.fill_(3)
        return high[0] * computed.mul_(2)

    before, computed = x.clone(), torch.ones(32, requires_grad=True) * 1
    graph = SimpleNamespace(device=x.device, values=[x[:4], x[3:], computed])
    results, _ = Runner(graph).warm_up(Built(write, has_atomics=False))
    assert results["output 0"].tolist() == [6] * 32
    assert results["gradient 0"].any()
    assert torch.equal(x, before)
    assert computed.tolist() == [1] * 32


def test_the_roofline_rule_makes_a_fusion_that_inductor_refuses(x, counted):
    limit = {"max_fusion_size": 1}
    assert not fuses(x, backend=Backend(search=False), options=limit)
    assert fuses(x, backend=Backend(search=False, default="roofline"), options=limit)
    assert counted("trials") == 0


def test_under_another_search_the_points_are_that_searchs(x, tmp_path, monkeypatch, counted):
    (tmp_path / "design").write_text('["apart"]')
    monkeypatch.setenv("TUNEWRIGHT_DESIGN", str(tmp_path / "design"))
    monkeypatch.setenv("TUNEWRIGHT_TRACE", str(tmp_path / "trace"))
    monkeypatch.setattr(_process, "_session", _native.Session.from_env())
    monkeypatch.setattr(_process, "_role", "candidate")
    assert not fuses(x, backend=Backend())
    line = json.loads((tmp_path / "trace").read_text())
    assert (line["point"], line["order"], counted("trials")) == (POINT, ["fuse", "apart"], 0)


def test_a_design_that_does_not_fit_warns_and_takes_defaults(x):
    def backend(module, inputs):
        graph = compiling.Graph(module, inputs, {}, by_roofline=False)
        return compiling.with_design(graph, [("forward: op7 with op8", "apart")])

    with pytest.warns(tunewright.TuningWarning, match="does not fit at depth 0"):
        assert fuses(x, backend=backend)


def test_a_search_that_fails_leaves_the_default_compile(x, monkeypatch):
    monkeypatch.setattr(compiling, "candidate", lambda *_: 1 / 0)
    with pytest.warns(tunewright.TuningWarning, match="both is not tuned: .*ZeroDivisionError"):
        assert fuses(x, backend=Backend())


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: Backend(default="best"), "default is 'best'"),
        (lambda: Backend(trials=0), "trials is 0"),
        (lambda: tune(both, torch.ones(2)), "as a tuple"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises((TypeError, ValueError), match=words):
        mistake()


@pytest.mark.parametrize("version", ["2.10.0+cu128", "2.17.0.dev20270101", "3.0.0a0+git1234567"])
def test_an_unsupported_torch_is_refused_by_name(monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    with pytest.raises(ImportError, match="supports torch") as caught:
        importlib.reload(tunewright.inductor)
    assert f"this is torch {version};" in str(caught.value)
