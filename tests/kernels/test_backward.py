"""The mode of a forward pass governs its backward pass. The baseline is 32, and the winner 64."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import tunewright
from kernels.common import add_one, tuned


@pytest.fixture
def used():
    return []


@pytest.fixture(params=["in a function", "in a hook"])
def forward(request, block_of, device, used):
    """Gives a value whose backward pass calls a kernel."""
    kernel = tuned(add_one)

    def note(gradient):
        used.append(block_of(kernel))
        return gradient

    class Op(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.clone()

        @staticmethod
        def backward(ctx, gradient):
            return note(gradient)

    def hooked(x):
        y = x.clone()
        y.register_hook(note)
        return y

    op = Op.apply if request.param == "in a function" else hooked
    return lambda through=lambda op, x: op(x): through(
        op, torch.ones(1, device=device, requires_grad=True)
    )


only_functions = pytest.mark.parametrize("forward", ["in a function"], indirect=True)


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def test_whenever_it_runs(forward, used):
    with tunewright.mode("off"):
        untuned = [forward(), forward()]
    untuned[0].backward()
    plain = forward()
    with tunewright.mode("off"):
        plain.backward()
    untuned[1].backward()
    assert used == [32, 64, 32]


@only_functions
@pytest.mark.parametrize("reentrant", [False, True])
def test_through_a_checkpoint(forward, used, reentrant):
    def through(op, x):
        return checkpoint(op, x, use_reentrant=reentrant)

    with tunewright.mode("off"):
        untuned = forward(through)
    plain = forward(through)
    untuned.backward()
    with tunewright.mode("off"):
        plain.backward()
    assert used == [32, 64]


@only_functions
def test_on_another_thread(forward, used):
    def untuned():
        with tunewright.mode("off"):
            return forward()

    in_a_thread(untuned).backward()
    assert used == [32]


def test_a_thread_that_has_ended_has_no_say(forward, used):
    def early():
        with tunewright.mode("off"):
            return [forward() for _ in range(3)]

    in_a_thread(early)
    in_a_thread(lambda: forward().backward())
    assert used == [64]


def test_a_thread_that_waits_in_another_mode_has_no_say(forward, used):
    gate = threading.Barrier(2, timeout=60)

    def idle():
        with tunewright.mode("off"):
            gate.wait()
            gate.wait()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(idle)
        gate.wait()
        forward().backward()
        gate.wait()
    assert used == [64]
