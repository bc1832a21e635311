"""Configs that leave part of an array unwritten, where the right answer may lie already."""

import functools
import itertools

import numpy as np
import pytest
import torch

import tunewright
from functions.clock import spend
from functions.test_tuning import RIGHT, WAYS, numbers, rejecting, work
from tunewright import TuningWarning
from tunewright._function import poison

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")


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
