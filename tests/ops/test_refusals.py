"""Bad input gets an error that names the cause."""

import copy
import pickle
import re

import pytest
import torch

from ops.samples import NAMES, sample
from tunewright import ops
from tunewright.ops import _ids


@pytest.mark.parametrize("name", NAMES)
def test_each_input_is_checked(name, device):
    op, inputs = ops.get_op(name), sample(name, torch.float16, device)
    for place, good in enumerate(inputs):
        for bad, error, cause in [
            (good.tolist(), TypeError, "is a list"),
            (good.double(), TypeError, "is torch.float64"),
            (good.to_sparse(), TypeError, "is sparse"),
            (good.to("meta"), ValueError, "move it to"),
        ]:
            with pytest.raises(error, match=rf"^{name}: \w+ .*{cause}"):
                op(*inputs[:place], bad, *inputs[place + 1 :])


@pytest.mark.parametrize(
    ("name", "shapes", "message"),
    [
        ("swiglu", [(2, 3), (3,)], "up has the shape [3]; give [2, 3]"),
        ("rope", [(1, 1, 2, 7), (2, 3), (2, 3)], "an even width"),
        ("rope", [(1, 1, 2, 8), (2, 8), (2, 8)], "cos has the shape [2, 8]; give [2, 4] or"),
        ("rope", [(1, 1, 2, 8), (2, 4), (1, 4)], "sin has the shape [1, 4]"),
        ("rms_norm", [(2, 3), (2,)], "weight has the shape [2]; give [3]"),
        ("rms_norm", [(70_000,), (70_000,)], "at most 65,536"),
        ("policy_terms", [(2,), (2,), (2,), (1,)], "mask has the shape [1]; give [2]"),
        ("group_normalize", [()], "a last dimension"),
        ("matmul", [(2, 3), (2, 3)], "b has the shape [2, 3]; give [3, N]"),
        ("attention", [(1, 3, 2, 8), (1, 2, 2, 8), (1, 2, 2, 8)], "a divisor of 3"),
        ("attention", [(1, 2, 3, 8), (1, 2, 2, 8), (1, 2, 2, 8)], "from q's 3 to"),
        ("attention", [(1, 2, 2, 8), (1, 2, 2, 8), (1, 2, 2, 4)], "v has the shape"),
        ("attention", [(1, 1, 1, 300)] * 3, "a width of 1 to 256"),
    ],
)
def test_shapes_that_do_not_fit(name, shapes, message, device):
    with pytest.raises(ValueError, match=re.escape(message)):
        ops.get_op(name)(*(torch.zeros(shape, device=device) for shape in shapes))


@pytest.mark.parametrize("wrong", [-1, 11, 2**32 + 1])
def test_an_id_out_of_range_is_named_and_harms_nothing(wrong, device):
    table, ids = torch.randn(11, 11, device=device), torch.arange(11, device=device)
    bad = torch.where(ids == 4, wrong, ids)
    with pytest.raises(IndexError, match=rf"embedding: ids\[4\] is {wrong}; give 0 to 10"):
        ops.embedding(bad, table)
    with pytest.raises(IndexError, match=rf"log_probs: tokens\[4\] is {wrong}; give 0 to 10"):
        ops.log_probs(table, bad)
    assert torch.equal(ops.embedding(ids.int(), table), table)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_token_that_a_graph_cannot_refuse_spoils_its_gradient_too(device, monkeypatch):
    monkeypatch.setattr(_ids, "_is_capturing", lambda _: True)
    logits = torch.randn(3, 4, device=device, requires_grad=True)
    ops.log_probs(logits, torch.tensor([1, 4, -100], device=device)).sum().backward()
    assert logits.grad.isnan().sum(1).tolist() == [0, 4, 0]


def test_a_gradient_that_does_not_exist_is_never_silently_zero(device):
    x, cos, sin = sample("rope", torch.float32, device)
    with pytest.raises(ValueError, match="cos and sin get no gradient"):
        ops.rope(x, cos.clone().requires_grad_(), sin)
    table = torch.randn(3, 4, device=device, requires_grad=True)
    for out in (ops.embedding(torch.tensor([1], device=device), table), ops.group_normalize(table)):
        with pytest.raises(NotImplementedError, match="has no backward pass"):
            out.sum().backward()
    (grad,) = torch.autograd.grad(ops.silu(table).square().sum(), table, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        grad.sum().backward()


@pytest.mark.parametrize(
    ("name", "backend", "message"),
    [
        ("gelu", "default", "there is no op 'gelu'; use one of attention, embedding"),
        ("matmul", "fast", "the backend 'fast' is unknown; matmul has default, cublas"),
        ("silu", "cublas", "the backend 'cublas' belongs to matmul; silu has default"),
    ],
)
def test_an_id_that_is_unknown_or_mismatched(name, backend, message):
    with pytest.raises(ValueError, match=message):
        ops.get_op(name, backend=backend)


@pytest.mark.parametrize(("name", "backend"), [("matmul", "cublas"), ("attention", "sdpa")])
def test_a_backend_that_is_unavailable(name, backend, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match=f"'{backend}' is unavailable: it needs a"):
        ops.get_op(name, backend=backend)


def test_only_the_default_backend_claims_invariance():
    default, split = ops.get_op("log_probs"), ops.get_op("log_probs", backend="split")
    assert default is ops.log_probs
    assert (default.backend, default.batch_invariant) == ("default", True)
    assert (split.backend, split.batch_invariant) == ("split", False)
    assert copy.deepcopy(split) is pickle.loads(pickle.dumps(split)) is split
