"""Under `torch.compile` the kernels stay as they are."""

import pytest
import torch
from presets import results, same_bytes

from ops.samples import NAMES, sample, trained
from tunewright import ops


@pytest.mark.parametrize("name", NAMES)
def test_one_graph_gives_the_eager_bytes(name, device):
    op, inputs = ops.get_op(name), sample(name, torch.float16, device, batch=2, width=16)
    torch.compiler.reset()
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = torch.compile(lambda *inputs: op(*inputs), fullgraph=True, backend=backend)
    assert same_bytes(*(results(each, inputs, trained(name)) for each in (compiled, op)))
