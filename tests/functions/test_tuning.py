"""`tunewright.tunable` on the host."""

import copy
import functools
import pickle
import random
import threading
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
import torch

import tunewright
from functions.clock import spend
from tunewright import TuningWarning

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")

# The baseline is slow, and a wrong config would be the fastest.
WAYS = {"way": ["slow", "right", "wrong"]}
RIGHT = {"way": ["slow", "right"]}


def work(way):
    spend({"slow": 4, "right": 1}.get(way, 0))


def numbers(*shape):
    return np.random.default_rng(0).standard_normal(shape or (64,), dtype=np.float32)


def rejecting():
    return pytest.warns(TuningWarning, match="way")


@tunewright.tunable(space={"way": ["slow", "right"]}, key=["x"])
def double(x, *, way):
    """Doubles."""
    work(way)
    return 2 * x


def test_a_key_is_tuned_once_and_its_winner_is_stored(counted):
    def make():
        @tunewright.tunable(space={"way": ["slow", "right"]}, key=["x", "n"])
        def scale(x, n=3, *, way):
            work(way)
            return n * x

        return scale

    scale, x = make(), numbers()
    np.testing.assert_array_equal(scale(x), 3 * x)
    scale(x + 1, 3), scale(x=x, n=3)
    assert (scale.best_config, counted("tunings")) == ({"way": "right"}, 1)
    scale(x, 4), scale(x[:32]), scale(x.astype(np.float64))
    assert counted("tunings") == 4
    again = make()
    again(x)
    assert (again.best_config, counted("tunings"), counted("disk_hits")) == ({"way": "right"}, 4, 1)
    assert "scale" in tunewright.summary()


@dataclass
class Box:
    value: object


@pytest.mark.parametrize(
    "result",
    [
        lambda x, off: x + off,
        lambda x, off: torch.from_numpy(x).t() + off,
        lambda x, off: (x[::-2] + off).astype(np.complex64),
        lambda x, off: (x, {"loss": 1e-3 * (1 + off), "big": 1e9}),
        lambda x, off: [x, 3 + off],
        lambda x, off: {"name": "ab"[off]},
        lambda x, off: x[: 60 - off],
        lambda x, off: x.astype([np.float32, np.float64][off]),
        lambda x, off: x[x > 0] + off,
        lambda x, off: Box(x > off),
        lambda x, off: [*map(float, x), *map(float, x + off)],
        lambda x, off: {1, 2 + off},
    ],
)
def test_a_config_with_another_result_loses(result):
    @tunewright.tunable(space=WAYS)
    def function(x, *, way):
        work(way)
        return result(x, int(way == "wrong"))

    with rejecting():
        function(numbers())
    assert function.best_config == {"way": "right"}


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_rounding_is_admitted_and_a_dropped_term_is_not(convert):
    @tunewright.tunable(space=WAYS)
    def total(x, *, way):
        work(way)
        parts = x.reshape(8, 64, 64).sum(1) if way != "slow" else x
        sums = parts[:, 1:].sum(1) if way == "wrong" else parts.sum(1)
        return sums, float(sums[0])

    with rejecting():
        total(convert(numbers(8, 4096)))
    assert total.best_config == {"way": "right"}


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_the_caller_sees_the_effects_of_one_call(convert):
    @tunewright.tunable(space=WAYS)
    def step(state, alias, log, *, way):
        work(way)
        state["x"][1:] += 1 + (way == "wrong")
        log.append(float(alias[0]))

    whole, log = convert(np.arange(64, dtype=np.float32)), []
    with rejecting():
        step({"x": whole[:32]}, whole[1:], log)
    assert (whole[[0, 1, 31, 32]].tolist(), log) == ([0, 2, 32, 32], [2])
    assert step.best_config == {"way": "right"}


@pytest.mark.parametrize("harm", [lambda x, log: x.fill(0), lambda x, log: log.append(1)])
def test_a_config_that_changes_what_the_baseline_only_reads_loses(harm):
    @tunewright.tunable(space=WAYS)
    def function(x, log, *, way):
        work(way)
        result = x + 1
        if way == "wrong":
            harm(x, log)
        return result

    x, log = numbers(), []
    with rejecting():
        function(x, log)
    assert (function.best_config, log) == ({"way": "right"}, [])
    np.testing.assert_array_equal(x, numbers())


@pytest.mark.parametrize("x", [numbers(), np.zeros(64), np.ones(64)])
def test_an_output_that_held_the_answer_already_hides_no_fault(x):
    @tunewright.tunable(space=WAYS)
    def into(x, out, *, way):
        work(way)
        end = 63 if way == "wrong" else 64
        out[:end] = 2 * x[:end]
        return out

    out = 2 * x
    with rejecting():
        assert into(x, out) is out
    assert into.best_config == {"way": "right"}


def test_inputs_keep_their_meaning():
    @tunewright.tunable(space={"way": ["slow", "right"]})
    def gather(variances, places, *, way):
        work(way)
        seen.append(variances.min() > 0 and places.tolist() == [0, 0, 3])
        return variances[places]

    seen = []
    gather(np.abs(numbers()), np.array([0, 0, 3]))
    assert all(seen)


def test_ignored_arguments_and_tolerances_admit_a_config():
    @tunewright.tunable(space={"way": ["slow", "right"]}, ignore=["scratch"], rtol=0.01)
    def function(x, scratch, *, way):
        work(way)
        scratch[:] = len(way)
        return x * (1 + 0.001 * len(way))

    function(numbers(), np.zeros(8))
    assert function.best_config == {"way": "right"}


def test_trials_get_the_same_random_numbers_and_leave_them_alone():
    own = np.random.default_rng(1)

    def draw(given, *, way="right"):
        work(way)
        draws = [random.random(), np.random.rand(), torch.rand(1).item(), own.random()]
        return [*draws, given.random(), way == "wrong"]

    def twice(function):
        random.seed(0), np.random.seed(0), torch.manual_seed(0)
        own.bit_generator.state = np.random.default_rng(1).bit_generator.state
        given = np.random.default_rng(2)
        return function(given), function(given)

    tuned = tunewright.tunable(space=WAYS)(draw)
    with rejecting():
        assert twice(tuned) == twice(draw)
    assert tuned.best_config == {"way": "right"}


def test_an_exception_costs_one_candidate_and_a_bad_call_raises_its_own():
    @tunewright.tunable(configs=[{"way": w} for w in ("broken", "slow", "broken too", "right")])
    def function(x, *, way):
        if way.startswith("broken"):
            raise RuntimeError(way)
        work(way)
        return x[3]

    function(numbers())
    assert function.best_config == {"way": "right"}

    @tunewright.tunable(space=WAYS)
    def third(x, *, way):
        return x[3]

    with pytest.raises(IndexError):
        third(numbers(2))


def test_a_method_is_tuned_on_copies_of_its_object():
    class Layer(torch.nn.Linear):
        calls = 0

        @tunewright.tunable(space=WAYS, key=["x"])
        def forward(self, x, *, way):
            work(way)
            self.calls += 1
            result = x @ self.weight.t()
            return result.detach() if way == "wrong" else result

    layer, x = Layer(8, 8), torch.from_numpy(numbers(4, 8))
    # With no gradient to lose, that config is right.
    with torch.no_grad():
        layer(x)
    assert (layer.calls, layer.forward.best_config) == (1, {"way": "wrong"})
    with pytest.warns(TuningWarning, match="requires grad"):
        layer(x.requires_grad_()).sum().backward()
    assert (layer.calls, Layer.forward.best_config) == (2, {"way": "right"})
    torch.testing.assert_close(layer.weight.grad, x.detach().sum(0).expand(8, 8))


@pytest.mark.parametrize("is_step_wrong", [False, True])
def test_an_optimizer_sees_the_gradients(is_step_wrong):
    @tunewright.tunable(space=WAYS)
    def step(parameters, *, way):
        work(way)
        for parameter in [each for each in parameters if each.grad is not None]:
            parameter.data -= parameter.grad * (1 + (way == "wrong" and is_step_wrong))
            parameter.grad *= way == "wrong" and not is_step_wrong
        return len(parameters)

    parameter = torch.nn.Parameter(torch.arange(3.0))
    parameter.grad = torch.ones(3)
    with rejecting():
        step([parameter])
    assert (parameter.tolist(), step.best_config) == ([-1, 0, 1], {"way": "right"})


def test_it_is_tuned_in_both_passes_of_an_autograd_function(counted):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return double(x)

        @staticmethod
        def backward(context, gradient):
            return double(gradient.reshape(2, -1)).flatten()

    x = torch.from_numpy(numbers(6)).requires_grad_()
    torch.utils.checkpoint.checkpoint(Double.apply, x, use_reentrant=False).sum().backward()
    assert (x.grad.tolist(), counted("tunings")) == ([2] * 6, 2)


def test_threads_share_one_tuning_and_each_has_its_own_best_config(counted):
    seen, barrier = {}, threading.Barrier(3)

    def call(number, mode):
        with tunewright.mode(mode):
            double(numbers(17))
        barrier.wait()
        seen[number] = double.best_config["way"]

    threads = [threading.Thread(target=call, args=each) for each in enumerate(["tune", "off"] * 2)]
    barrier = threading.Barrier(len(threads))
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert (seen, counted("tunings")) == ({0: "right", 1: "slow", 2: "right", 3: "slow"}, 1)


def test_tuned_functions_inside_it_are_tuned_first_and_it_may_call_itself(counted):
    @tunewright.tunable(space={"way": ["slow", "right"]})
    def outer(x, depth, *, way):
        work(way)
        inner.append(double(x) is not None and double.best_config["way"])
        return outer(x, 0) if depth else x

    inner = []
    outer(numbers(19), 1)
    assert (set(inner), outer.best_config, counted("tunings")) == ({"right"}, {"way": "right"}, 2)


def test_modes_and_buckets(counted):
    @tunewright.tunable(space={"way": ["slow", "right"]}, key=["x"], buckets={"x": "pow2"})
    def function(x, *, way):
        work(way)
        return x + 1

    def way(size, mode):
        with tunewright.mode(mode):
            function(numbers(size))
        return function.best_config["way"]

    ways = [way(60, mode) for mode in ("frozen", "off", "tune", "frozen", "off")]
    assert ways == ["slow", "slow", "right", "right", "slow"]
    assert (way(50, "tune"), counted("tunings"), counted("frozen_misses")) == ("right", 1, 1)


def test_no_call_waits_once_the_total_time_is_spent(counted):
    with tunewright.patch(total_time=1e-9):
        double(numbers(29)), double(numbers(31))
    assert (double.best_config, counted("tunings")) == ({"way": "slow"}, 0)


def test_a_winner_is_checked_again_on_a_new_class_of_call():
    @tunewright.tunable(space={"block": [1, 12]})
    def blocked(x, *, block):
        spend(30 / block)
        return x[: len(x) // block * block].sum(keepdims=True)

    blocked(numbers(48))
    assert blocked.best_config == {"block": 12}
    with pytest.warns(TuningWarning, match="block"):
        assert blocked(numbers(16 * 5)) == numbers(16 * 5).sum()
    blocked(numbers(96))
    assert blocked.best_config == {"block": 12}


@pytest.mark.parametrize(
    ("key", "argument", "result", "message"),
    [
        ([], threading.Lock(), 1, "`thing` cannot be copied"),
        ([], torch.eye(2).to_sparse(), 1, "`thing` cannot be copied"),
        ([], functools.reduce(lambda rest, _: [rest], range(5000), []), 1, "RecursionError"),
        (["thing"], object(), 1, "`thing` cannot be part of a key"),
        ([], 0, threading.Lock(), "cannot be compared"),
        ([], numbers(), None, "returned nothing"),
    ],
)
def test_what_cannot_be_tuned_gets_the_baseline(key, argument, result, message):
    @tunewright.tunable(space=WAYS, key=key)
    def function(thing, *, way):
        return result

    with pytest.warns(TuningWarning, match=message):
        assert function(argument) is result
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        function(argument), function(argument), function(argument)
    assert function.best_config == {"way": "slow"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"wya": [1, 2]}}, "'wya' is tuned, but function takes no such keyword"),
        ({"space": WAYS, "key": ["y"]}, "key names 'y'"),
        ({"space": WAYS, "key": ["way"]}, "key names 'way'"),
        ({"space": WAYS, "ignore": ["y"]}, "ignore names 'y'"),
        ({"space": WAYS, "buckets": {"x": "pow2"}}, "not in the key"),
        ({"space": WAYS, "configs": [{"way": 1}]}, "either configs or space"),
        ({"configs": [1, 2]}, "list of dicts"),
        ({"space": WAYS, "constraints": ["wya > 1"]}, "wya"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    def function(x, *, way): ...

    with pytest.raises((TypeError, ValueError), match=message):
        tunewright.tunable(**arguments)(function)


def test_it_behaves_as_a_function():
    assert (double.__name__, double.__doc__) == ("double", "Doubles.")
    assert pickle.loads(pickle.dumps(double)) is copy.deepcopy(double) is double
    with pytest.raises(TypeError, match="`way` is tuned"):
        double(1, way="slow")
    with pytest.raises(TypeError, match="missing a required argument: 'x'"):
        double()


@dataclass(frozen=True)
class Format:
    bits: int

    @functools.cached_property
    def largest(self):
        return 2**self.bits - 1


BYTE = Format(8)


def test_what_a_constant_caches_as_it_is_used_is_no_change_of_the_source(counted):
    def clip(x, *, way):
        work(way)
        return np.minimum(x, BYTE.largest)

    for _ in range(2):
        tunewright.tunable(space={"way": ["slow", "right"]})(clip)(numbers())
    assert (counted("tunings"), counted("disk_hits")) == (1, 1)
