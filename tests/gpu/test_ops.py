"""The operators under tuning, in CUDA graphs and under `torch.compile`."""

import functools
import math
from dataclasses import replace

import pytest
import torch
from launchers import launching, only, record
from ops.samples import NAMES, sample, trained
from presets import PRESETS, WORKLOADS, as_tuple, results, same_bytes

import tunewright
from tunewright import ops


@pytest.fixture(autouse=True)
def untuned(monkeypatch):
    for name in NAMES:
        for kernel in ops.get_op(name)._kernels:
            # Some shapes suit more configs than a search may try.
            state = kernel.tuner._state
            whole = replace(state.settings, strategy="exhaustive", trials=len(kernel.tuner.configs))
            monkeypatch.setattr(state, "settings", whole)
            kernel.tuner.cache.clear()
            kernel.tuner.configs_timings = {}


def admitted_candidates(call):
    timings = call.kernel.tuner.configs_timings
    candidates = call.configs(in_any_order=False)[1:]
    assert set(candidates) <= set(timings), "the search left some out"
    return [config for config in candidates if timings[config][0] < math.inf]


@pytest.mark.parametrize("inputs", [*PRESETS, "ragged float16", "ragged float32"])
@pytest.mark.parametrize("name", NAMES)
def test_every_admitted_candidate_gives_the_fixed_launchs_bytes(name, inputs):
    def fresh():
        if inputs in PRESETS:
            return WORKLOADS[name].inputs(inputs)
        return sample(name, getattr(torch, inputs.split()[1]), "cuda", batch=37)

    run = functools.partial(results, ops.get_op(name), trained=trained(name))
    with tunewright.mode("tune"):
        calls, _ = record(ops.get_op(name), lambda: run(fresh()))
    compared = 0
    for call in calls:
        admitted = admitted_candidates(call)
        assert admitted or len(call.configs(in_any_order=False)) == 1, call.kernel.name
        for config in admitted:
            given = fresh()
            with launching({call.kernel: only(call.kernel, config)}):
                candidate = run(given)
            assert same_bytes(candidate, run(given)), f"{call.kernel.name} with {config}"
            compared += 1
    print(f"{name}, {inputs}: compared {compared}")
    assert compared


@pytest.mark.parametrize("name", NAMES)
def test_a_cuda_graph_replays_on_new_inputs(name):
    op, graph = ops.get_op(name), torch.cuda.CUDAGraph()
    inputs, later = (sample(name, torch.bfloat16, "cuda") for _ in range(2))
    op(*inputs)
    with torch.cuda.graph(graph):
        outputs = as_tuple(op(*inputs))
    for tensor, values in zip(inputs, later, strict=True):
        tensor.copy_(values)
    graph.replay()
    assert same_bytes(outputs, as_tuple(op(*later)))


def test_an_id_out_of_range_in_a_cuda_graph_gives_nan():
    table, ids, graph = torch.randn(4, 4).cuda(), torch.arange(4).cuda(), torch.cuda.CUDAGraph()
    ops.embedding(ids, table), ops.log_probs(table, ids)
    with torch.cuda.graph(graph):
        rows, chosen = ops.embedding(ids, table), ops.log_probs(table, ids)
    ids[2] = 1 << 40
    graph.replay()
    assert rows.isnan().all(1).tolist() == chosen.isnan().tolist() == [False, False, True, False]


def test_more_values_than_32_bits_count():
    x = torch.randn(2**19 + 8, 4096, device="cuda", dtype=torch.bfloat16)
    weight, tokens = torch.randn_like(x[0]), torch.zeros(len(x), device="cuda", dtype=torch.int64)
    for op, *others in [(ops.silu,), (ops.rms_norm, weight)]:
        assert torch.equal(op(x, *others)[-8:], op(x[-8:], *others))
    assert torch.equal(ops.log_probs(x, tokens)[-8:], ops.log_probs(x[-8:], tokens[-8:]))
