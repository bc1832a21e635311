"""Faults of a config, and effects of trials, that one call's results do not show."""

import contextlib
import enum
import functools
import itertools
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import tunewright
from functions.clock import spend
from functions.test_tuning import WAYS, numbers, rejecting, work
from tunewright import TuningWarning
from tunewright._function import poison

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")

RIGHT = {"way": ["slow", "right"]}


def doubled(x, out, end):
    if isinstance(x, np.ndarray):
        np.add(x[:end], x[:end], out=out[:end])
    else:
        torch.add(x[:end], x[:end], out=out[:end])
    return out


@torch.library.custom_op("tunewright_tests::doubled", mutates_args=())
def doubled_by_an_op(x: torch.Tensor, end: int) -> torch.Tensor:
    return doubled(x, torch.empty_like(x), end)


@pytest.mark.parametrize(
    ("x", "double"),
    [
        (numbers(), lambda x, end: doubled(x, np.empty_like(x), end)),
        (np.arange(64), lambda x, end: doubled(x, np.empty(64, int), end)),
        (numbers(), lambda x, end: doubled(x, np.empty_like(x), end).sum(keepdims=True)),
    ],
)
def test_what_a_config_leaves_unwritten_is_not_taken_from_an_earlier_trial(x, double):
    @tunewright.tunable(space=WAYS)
    def function(x, *, way):
        work(way)
        # Whatever the allocator hands out next has held the answer.
        [double(x, 64) for _ in range(64)]
        return double(x, 63 if way == "wrong" else 64)

    with rejecting():
        function(x)
    assert function.best_config == {"way": "right"}


@pytest.mark.parametrize("library", [np, torch])
def test_padding_that_no_config_writes_is_no_fault_and_hides_none(library):
    @tunewright.tunable(space=WAYS)
    def function(x, *, way):
        work(way)
        return doubled(x * (1.01 if way == "wrong" else 1), library.empty(80, dtype=x.dtype), 64)

    with rejecting():
        function(library.asarray(numbers()))
    assert function.best_config == {"way": "right"}


@pytest.mark.parametrize("double", [doubled_by_an_op, lambda x, n: doubled(x, x.new_empty(8), n)])
def test_torchs_new_tensors_hold_nan_during_checks_only(double):
    with poison.in_new_arrays():
        assert double(torch.ones(8), 6).isnan().tolist() == [False] * 6 + [True] * 2
    assert torch._C._len_torch_dispatch_stack() == 0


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


@pytest.mark.parametrize("sharing", ["all", "the fast ones"])
@pytest.mark.parametrize("first_size", [60, 64])
def test_a_buffer_that_is_kept_between_calls_hides_no_skipped_write(sharing, first_size):
    @functools.cache
    def buffer(_size):
        return np.empty(64, np.float32)

    @tunewright.tunable(space={"block": [1, 4, 12] if sharing == "the fast ones" else [1, 12]})
    def function(x, *, block):
        spend(12 / block)
        if block == 1 and sharing == "the fast ones":
            return x + x
        return doubled(x, buffer(len(x)), len(x) // block * block)[: len(x)].copy()

    with pytest.warns(TuningWarning, match="block=12(:| is rejected)"):
        _, result = map(function, [numbers(first_size), numbers()])
    np.testing.assert_array_equal(result, 2 * numbers())
    assert function.best_config == {"block": 1 if sharing == "all" else 4}


def test_a_function_that_is_tuned_within_a_check_is_timed_without_the_filling():
    @tunewright.tunable(space=RIGHT, key=["x"])
    def inner(x, *, way):
        work(way)
        depths.append(torch._C._len_torch_dispatch_stack())
        return x + 1

    @tunewright.tunable(space={"parts": [1, 2]})
    def outer(x, *, parts):
        depths.clear()
        result = torch.cat([inner(part) for part in x.chunk(parts)])
        if len(depths) > parts:
            tunings.append(set(depths[:-parts]))
        return result

    depths, tunings = [], []
    outer(torch.from_numpy(numbers()))
    assert tunings == [{0, 1}, {0, 1}]


def test_a_right_config_wins_when_all_finalists_found_their_answer_in_a_kept_buffer():
    buffer = functools.cache(lambda: np.empty(64, np.float32))

    @tunewright.tunable(space={"block": [1, 2, 9, 10, 11, 12, 13, 14]})
    def function(x, *, block):
        spend(12 / block)
        return doubled(x, buffer(), len(x) // block * block).copy()

    with pytest.warns(TuningWarning, match="6 of 8"):
        function(numbers())
    assert function.best_config == {"block": 2}


def rows(dtype=np.float32):
    values = np.random.default_rng(0).random((200, 64))
    return (values * 255).astype(dtype) if dtype == np.uint8 else values.astype(dtype)


def forgetful(step, last=np.copy, **settings):
    """With a `block` of 64 it leaves the last rows of a kept buffer as they were."""
    kept = {}

    @tunewright.tunable(space={"block": [1, 64, 96]}, **settings)
    def function(x, workspace=None, *, block):
        spend(12 / block)
        buffer = kept.setdefault(0, np.zeros_like(step(x))) if workspace is None else workspace
        end = len(x) // block * block
        buffer[:end] = step(x[:end])
        return last(buffer)

    return function


@pytest.mark.parametrize(
    ("step", "x"),
    [
        (lambda x: x / 255, rows(np.uint8)),
        (lambda x: 2 * x, 0 * rows()),
        (lambda x: np.round(127 * x).astype(np.int8), rows()),
        (lambda x: x > 0.5, rows()),
        (lambda x: x.argmax(1), rows()),
        (lambda x: x.mean(1), rows()),
    ],
    ids=["integers", "zeros", "quantized", "mask", "argmax", "mean"],
)
def test_a_kept_buffer_hides_nothing_where_a_nudge_changes_little(step, x):
    function = forgetful(step)
    with pytest.warns(TuningWarning, match="2 of 3"):
        function(x)
    assert function.best_config == {"block": 1}


@pytest.mark.parametrize("ways", [["plain", "tiled"], [False, True]])
def test_a_block_size_that_no_config_shows_is_checked_on_a_ragged_size(ways):
    @tunewright.tunable(space={"way": ways})
    def function(x, *, way):
        spend(8 if way == ways[0] else 1)
        return doubled(x, np.zeros_like(x), len(x) if way == ways[0] else len(x) // 32 * 32)

    function(numbers(64))
    assert function.best_config == {"way": ways[1]}
    with pytest.warns(TuningWarning, match="wrong output"):
        np.testing.assert_array_equal(function(numbers(48)), 2 * numbers(48))


def test_a_kept_buffer_hides_nothing_in_a_total():
    function = forgetful(lambda x: 2 * x, np.mean)
    with pytest.warns(TuningWarning, match="2 of 3"):
        function(rows())
    assert function.best_config == {"block": 1}


def test_a_kept_buffer_hides_nothing_in_a_result_that_varies():
    def noisy(buffer):
        return buffer * np.float32(1 + next(turns) % 2 * 2**-23)

    turns = itertools.count()
    function = forgetful(lambda x: 2 * x, noisy)
    with pytest.warns(TuningWarning, match="2 of 3"):
        function(rows())
    assert function.best_config == {"block": 1}


@pytest.mark.parametrize("total", [np.sum, np.copy])
def test_a_matrix_is_still_definite_in_each_run(total):
    @tunewright.tunable(space=RIGHT)
    def solve(matrix, vector, *, way):
        work(way)
        least.append(np.linalg.eigvalsh(matrix + matrix.T).min())
        firsts.add(round(matrix[0, 0], 2))
        return total(np.linalg.solve(matrix, vector))

    least, firsts, x = [], set(), rows(np.float64)
    solve(x.T @ x + np.eye(64), x[0])
    assert (solve.best_config, min(least) > 0) == ({"way": "right"}, True)
    # Rows are moved only where a nudge may not show.
    assert len(firsts) == (2 if total is np.sum else 1)


def test_the_only_output_is_not_offered_for_ignoring():
    @tunewright.tunable(space=RIGHT)
    def square(x, *, way):
        work(way)
        x[:] = x @ (x.T if way == "slow" else x)

    with pytest.warns(TuningWarning, match="wrong output") as told:
        square(rows()[:64])
    assert "ignore" not in str(told[0].message)


def test_an_ignored_workspace_that_holds_the_answer_hides_nothing():
    function, x = forgetful(lambda x: 2 * x, ignore=["workspace"]), rows()
    with pytest.warns(TuningWarning, match="2 of 3"):
        function(x, 2 * x)
    assert function.best_config == {"block": 1}


@pytest.mark.parametrize("state", [np.zeros(4), np.arange(4.0)])
def test_an_ignored_argument_that_the_baseline_depends_on_costs_no_right_config(state):
    @tunewright.tunable(space=RIGHT, ignore=["state"])
    def function(x, state, *, way):
        work(way)
        state += 1
        return x + state.sum()

    function(rows(), state)
    assert function.best_config == {"way": "right"}


def test_a_kept_buffer_hides_nothing_in_the_background(in_background):
    function, x = forgetful(lambda x: 2 * x, ignore=["kept"]), rows()
    with pytest.warns(TuningWarning, match="2 of 3") as told:
        in_background(lambda: told.list, lambda: function(x))
    assert function.best_config == {"block": 1}


def test_sorted_integers_are_never_given_out_of_order():
    @tunewright.tunable(space=RIGHT)
    def lengths(offsets, *, way):
        work(way)
        are_sorted.append(bool((np.diff(offsets) >= 0).all()))
        return np.diff(offsets)

    are_sorted = []
    lengths(np.arange(0, 64, 4))
    assert (lengths.best_config, all(are_sorted)) == ({"way": "right"}, True)


def test_a_failure_says_when_its_input_was_generated():
    @tunewright.tunable(space=RIGHT)
    def function(x, *, way):
        assert way == "slow" or (x >= 0).all()
        x *= 2

    with pytest.warns(TuningWarning, match="on a generated input, AssertionError"):
        function(rows())
