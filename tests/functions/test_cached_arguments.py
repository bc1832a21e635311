"""Configs that keep what they made of an argument, and use it for later calls too."""

import weakref
from contextlib import nullcontext

import numpy as np
import pytest
import torch

import tunewright
from functions.test_tuning import RIGHT, WAYS, numbers, work
from tunewright import TuningWarning

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")


X, W, OTHER_W = np.split(numbers(72, 16), 3)


def caching(key_of=lambda w: tuple(w.shape), last=lambda y: y, **settings):
    kept = {}

    @tunewright.tunable(space=WAYS, **settings)
    def linear(x, w, rows=slice(None), *, way):
        work(way)
        return last(x[rows] @ (kept.setdefault(key_of(w), 1 * w.T) if way == "wrong" else w.T))

    return linear


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize(
    "last",
    [lambda y: y, lambda y: y * (y > 0), lambda y: (y, y.shape, y > 0)],
    ids=["plain", "rectified", "several"],
)
def test_weights_that_are_cached_by_shape_do_not_serve_the_next_layer(library, last):
    linear, (x, w, other) = caching(last=last), map(library.asarray, (X, W, OTHER_W))
    with pytest.warns(TuningWarning, match="does not depend on `w`"):
        linear(x, w)
    assert linear.best_config == {"way": "right"}
    torch.testing.assert_close(linear(x, other), last(x @ other.T))


@pytest.mark.parametrize("x", [0 * X, 0 * X + 1, X[[0] * 8]], ids=["zeros", "ones", "one row"])
def test_a_warm_up_hides_no_cache(x):
    linear = caching()
    with pytest.warns(TuningWarning, match="does not depend on `w`"):
        linear(x, W)
    np.testing.assert_array_equal(linear(X, OTHER_W), X @ OTHER_W.T)


def test_a_cache_that_an_earlier_key_filled_is_found():
    linear = caching(key=["x"])
    for rows in (24, 12):
        with pytest.warns(TuningWarning) if rows == 24 else nullcontext():
            linear(X[:rows], W)
        assert linear.best_config == {"way": "right"}


def test_a_new_modules_gains_of_one_hide_no_cache():
    kept = {}

    @tunewright.tunable(space=WAYS)
    def forward(layers, x, *, way):
        work(way)
        weight = layers[1].weight
        return layers[0](x) @ (kept.setdefault(0, 1 * weight) if way == "wrong" else weight).T

    layers = torch.nn.Sequential(torch.nn.LayerNorm(16), torch.nn.Linear(16, 24))
    with torch.no_grad(), pytest.warns(TuningWarning, match="does not depend on `layers.*weight"):
        forward(layers, torch.from_numpy(X))
    assert forward.best_config == {"way": "right"}


def test_weights_that_are_cached_by_address_do_not_outlive_an_update():
    linear, w = caching(lambda w: w.ctypes.data), W.copy()
    with pytest.warns(TuningWarning, match="does not depend on `w`"):
        linear(X, w)
    w += 1
    np.testing.assert_array_equal(linear(X, w), X @ w.T)


def test_a_few_indices_are_not_taken_for_another_form_of_the_weights():
    linear = caching()
    with pytest.warns(TuningWarning, match="does not depend on `w`"):
        linear(X, numbers(256, 16), np.array([3, 1, 2]))
    assert linear.best_config == {"way": "right"}


def test_cached_weights_are_found_in_the_background(in_background):
    linear = caching(ignore=["kept"])
    with pytest.warns(TuningWarning, match="does not depend on `w`") as told:
        in_background(lambda: told.list, lambda: linear(X, W))
    assert linear.best_config == {"way": "right"}


def test_an_argument_that_never_changes_may_be_cached_if_it_is_ignored():
    linear = caching(ignore=["w"])
    linear(X, W)
    assert linear.best_config == {"way": "wrong"}


def test_a_cache_that_goes_by_the_object_is_admitted():
    kept = {}

    def transposed(w):
        if id(w) not in kept:
            kept[id(w)] = w.T.copy()
            weakref.finalize(w, kept.pop, id(w))
        return kept[id(w)]

    @tunewright.tunable(space=RIGHT)
    def linear(x, w, *, way):
        work(way)
        return x @ (w.T if way == "slow" else transposed(w))

    linear(X, W)
    assert linear.best_config == {"way": "right"}


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_a_config_may_read_another_form_of_the_weights_from_another_argument(dtype):
    kept = {}

    @tunewright.tunable(space=RIGHT)
    def linear(x, w, packed, *, way):
        work(way)
        if way == "slow":
            return x @ w.T
        return np.matmul(x, packed, out=kept.setdefault(0, np.empty((24, 24), x.dtype))).copy()

    w = np.round(8 * W)
    linear(X, w, w.T.astype(dtype, order="C"))
    assert linear.best_config == {"way": "right"}


def test_a_config_that_keeps_nothing_may_work_an_input_out():
    @tunewright.tunable(space=RIGHT)
    def backward(x, saved, *, way):
        work(way)
        return x * (saved if way == "slow" else np.tanh(x))

    backward(X, np.tanh(X))
    assert backward.best_config == {"way": "right"}


def test_arrays_that_belong_together_still_do_in_each_run():
    kept, are_ordered = {}, []

    @tunewright.tunable(space=RIGHT)
    def clipped(x, low, high, *, way):
        work(way)
        kept[way] = np.empty(4)
        are_ordered.append(bool((low < high).all()))
        return x.clip(low.min() - 9, high.max() + 9)

    clipped(X, W, W + 0.01)
    assert (clipped.best_config, all(are_ordered)) == ({"way": "right"}, True)
