"""Faults of a config, and effects of trials, that one call's results do not show."""

import contextlib
import enum
import functools
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tunewright
from functions.test_skipped_writes import rows
from functions.test_tuning import RIGHT, WAYS, numbers, rejecting, work
from tunewright import TuningWarning

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")


def test_a_view_of_an_argument_does_not_pass_for_a_copy():
    @tunewright.tunable(space=WAYS)
    def head(x, *, way):
        work(way)
        return x[:8] if way == "wrong" else x[:8].copy()

    x = numbers()
    with pytest.warns(TuningWarning, match="shares memory"):
        assert not np.shares_memory(head(x), x)


def test_an_argument_that_is_transposed_in_place_is_changed():
    @tunewright.tunable(space=WAYS)
    def function(x, *, way):
        work(way)
        return len(x.t_() if way == "wrong" else x)

    with pytest.warns(TuningWarning, match="strides"):
        function(torch.from_numpy(numbers(8, 8)))


def test_each_float_of_a_report_is_held_to_its_own_size_and_type():
    @tunewright.tunable(space=WAYS)
    def report(n, *, way):
        work(way)
        roots = np.sqrt(np.arange(n, dtype=np.float32))
        total = roots.sum() if way == "slow" else roots[::-1].cumsum()[-1]
        return [total, *[1e6] * 12, 1e-3 * (1 + (way == "wrong"))]

    with rejecting():
        report(300)
    assert report.best_config == {"way": "right"}


class Mask(enum.Enum):
    NONE = 0
    CAUSAL = 1


def holder(**attributes):
    return types.SimpleNamespace(**attributes)


@pytest.mark.parametrize(
    ("first", "second", "matters"),
    [
        (1.0, 0.5, lambda it: it != 1),
        (0.0, 0.5, bool),
        (Mask.NONE, Mask.CAUSAL, lambda it: it.value),
        (torch.float32, torch.float64, lambda it: it.itemsize == 8),
        (np.sin, np.cos, lambda it: it(0) == 1),
        ({"causal": False}, {"causal": True}, lambda it: it["causal"]),
        (holder(bias=None), holder(bias=numbers()), lambda it: it.bias is not None),
        (holder(rows=numbers(48)), holder(rows=numbers(80)), lambda it: len(it.rows) % 12),
    ],
)
def test_a_winner_is_checked_again_when_an_option_changes(first, second, matters):
    @tunewright.tunable(space={"block": [1, 12]})
    def function(x, option, *, block):
        work("slow" if block == 1 else "")
        return x + bool(block == 1 and matters(option))

    x = numbers()
    function(x, first), function(x, first)
    assert function.best_config == {"block": 12}
    with pytest.warns(TuningWarning, match="block"):
        np.testing.assert_array_equal(function(x, second), x + 1)


@pytest.mark.parametrize("change", ["grad", "autocast", "training"])
def test_a_winner_is_checked_again_in_another_mode(change):
    class Layer(torch.nn.Linear):
        @tunewright.tunable(space={"way": ["slow", "by hand"]})
        def forward(self, x, *, way):
            work(way)
            if way == "slow":
                return x @ self.weight.t() + self.training
            return torch.from_numpy(x.numpy() @ self.weight.detach().numpy().T)

    layer, x = Layer(8, 8).eval(), torch.from_numpy(numbers(4, 8))
    with torch.no_grad():
        layer(x), layer(x)
        assert layer.forward.best_config == {"way": "by hand"}
        modes = {"grad": torch.enable_grad(), "autocast": torch.autocast("cpu")}
        with modes.get(change, contextlib.nullcontext()), rejecting():
            layer.train(change == "training")(x)
    assert layer.forward.best_config == {"way": "slow"}


def test_rounding_under_autocast_is_admitted():
    @tunewright.tunable(space=RIGHT)
    def product(a, b, *, way):
        work(way)
        parts = zip(a.chunk(2, 1), b.chunk(2), strict=True) if way == "right" else [(a, b)]
        return sum((left @ right).float() for left, right in parts)

    with torch.autocast("cpu"):
        product(*torch.from_numpy(numbers(2, 32, 32)))
    assert product.best_config == {"way": "right"}


class Counter:
    def __init__(self):
        self.total = np.zeros(4)

    def __call__(self, x, *, way):
        work(way)
        self.total += x
        return len(x)


@pytest.mark.parametrize(
    "bind",
    [lambda it: it, lambda it: it.__call__, functools.partial(functools.partial, Counter.__call__)],
)
def test_what_is_bound_to_the_function_is_copied_too(bind):
    counter = Counter()
    function = tunewright.tunable(space=RIGHT, key=["x"])(bind(counter))
    function(np.ones(4))
    assert (counter.total.tolist(), function.best_config) == ([1] * 4, {"way": "right"})


def test_a_tensor_in_an_attribute_of_a_tensor_is_copied_and_compared():
    @tunewright.tunable(space=WAYS)
    def accumulate(weight, *, way):
        work(way)
        weight.main_grad += 1 + (way == "wrong")

    weight = torch.ones(4)
    weight.main_grad = torch.zeros(4)
    with rejecting():
        accumulate(weight)
    assert weight.main_grad.tolist() == [1] * 4


@pytest.mark.parametrize("kind", ["array", "gradient", "buffer"])
def test_an_array_that_is_no_argument_sees_one_call(kind):
    total, norm = np.zeros(4), torch.nn.BatchNorm1d(4, momentum=0.5)

    @tunewright.tunable(space=RIGHT)
    def step(x, *, way):
        if kind == "array":
            np.add(total, 1, out=total)
        elif kind == "gradient":
            norm.weight.sum().backward()
        else:
            norm(x)
        return x + 1

    with pytest.warns(TuningWarning, match="is not among its arguments"):
        step(torch.full((2, 4), 2.0))
    changed = {"array": total, "gradient": norm.weight.grad, "buffer": norm.running_mean}
    assert changed[kind].tolist() == [1] * 4


def test_a_config_that_fails_leaves_the_grad_mode_as_it_was():
    @tunewright.tunable(space={"way": ["slow", "broken"]})
    def function(x, *, way):
        if way == "broken":
            torch.set_grad_enabled(False)
            raise RuntimeError
        return x * 2

    with torch.enable_grad():
        assert function(torch.ones(4, requires_grad=True)).requires_grad


def test_its_own_threads_may_call_it():
    @tunewright.tunable(space=RIGHT, key=["x"])
    def total(x, *, way):
        if len(x) < 64:
            return x.sum()
        work(way)
        return sum(pool.map(total, np.split(x, 2), timeout=10))

    pool = ThreadPoolExecutor(2)
    total(numbers())
    assert total.best_config == {"way": "right"}
    pool.shutdown()


def test_the_only_output_is_not_offered_for_ignoring():
    @tunewright.tunable(space=RIGHT)
    def square(x, *, way):
        work(way)
        x[:] = x @ (x.T if way == "slow" else x)

    with pytest.warns(TuningWarning, match="wrong output") as told:
        square(rows()[:64])
    assert "ignore" not in str(told[0].message)


def test_a_failure_says_when_its_input_was_generated():
    @tunewright.tunable(space=RIGHT)
    def function(x, *, way):
        assert way == "slow" or (x >= 0).all()
        x *= 2

    with pytest.warns(TuningWarning, match="on a generated input, AssertionError"):
        function(rows())
