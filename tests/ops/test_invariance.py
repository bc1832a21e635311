"""A row's result does not depend on the batch that it is in, tuned or not."""

import pytest
import torch
from presets import as_tuple, same_bytes, with_grads

import tunewright
from ops.samples import NAMES, batched, sample, trained
from tunewright import ops


@pytest.fixture(params=["off", pytest.param("tune", marks=pytest.mark.gpu)], autouse=True)
def mode(request):
    with tunewright.mode(request.param):
        yield


def per_row(name, inputs):
    """The outputs, and the gradients that have a row for each of the batch."""
    places = [place for place in trained(name) if place in batched(name, inputs)]
    inputs = with_grads(inputs, places)
    outputs = as_tuple(ops.get_op(name)(*inputs))
    if not places:
        return outputs
    return *outputs, *torch.autograd.grad(outputs, [inputs[at] for at in places], outputs)


@pytest.mark.parametrize("width", [None, pytest.param(64, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", NAMES)
def test_a_row_alone(name, width, device):
    dtype, batch = (torch.bfloat16, 37) if device == "cuda" else (torch.float16, 2)
    inputs = sample(name, dtype, device, batch, width)
    together = per_row(name, inputs)
    for row in (slice(0, 1), slice(batch - 1, batch), slice(1, 17)):
        alone = [x[row] if at in batched(name, inputs) else x for at, x in enumerate(inputs)]
        assert same_bytes(per_row(name, alone), [result[row] for result in together])


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["rms_norm", "log_probs", "group_normalize"])
def test_a_row_at_another_alignment(name, device):
    first, *others = sample(name, torch.float32, device, batch=64, width=1024)
    shifted = first.new_empty(first.numel() + 1)[1:].view_as(first).copy_(first)
    assert same_bytes(per_row(name, [shifted, *others]), per_row(name, [first, *others]))


@pytest.mark.gpu
def test_decoding_gives_the_bytes_of_the_whole_sequence(device):
    q = torch.randn(2, 8, 300, 128, device=device).bfloat16()
    k, v = torch.randn(2, 2, 2, 300, 128, device=device).bfloat16()
    whole = ops.attention(q, k, v)
    for first, end in [(0, 1), (63, 64), (64, 65), (299, 300), (100, 237)]:
        part = ops.attention(q[:, :, first:end], k[:, :, :end], v[:, :, :end])
        assert same_bytes([part], [whole[:, :, first:end]])
