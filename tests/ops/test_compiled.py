"""Under `torch.compile` the kernels stay as they are."""

import pytest
import torch
from presets import results, same_bytes

from ops.samples import NAMES, sample, trained
from tunewright import ops
from tunewright.ops import _ids


@pytest.mark.parametrize("name", NAMES)
def test_one_graph_gives_the_eager_bytes(name, device):
    op, inputs = ops.get_op(name), sample(name, torch.float16, device, batch=2, width=16)
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(lambda *inputs: op(*inputs), fullgraph=True, backend=backend)
    assert same_bytes(*(results(each, inputs, trained(name)) for each in (compiled, op)))


def test_a_compiled_call_keeps_no_memory_that_a_graphs_pool_would_object_to(device):
    ids, table = sample("embedding", torch.float16, device)
    torch.compiler.reset()
    torch.compile(lambda: ops.embedding(ids, table), fullgraph=True, backend="aot_eager")()
    assert not _ids._alarms.quiet


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["embedding", "log_probs"])
def test_the_ops_that_check_ids_run_in_inductors_cuda_graphs(name, device):
    op, inputs = ops.get_op(name), sample(name, torch.float16, device)
    torch.compiler.reset()
    compiled = torch.compile(lambda *inputs: op(*inputs), fullgraph=True, mode="reduce-overhead")
    # These warm up, record and replay.
    outputs = [compiled(*inputs).clone() for _ in range(3)]
    assert same_bytes(outputs, [op(*inputs)] * 3)
