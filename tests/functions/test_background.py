"""Functions that are tuned behind a running program."""

import contextlib
import contextvars
import functools
import io
import logging
import random
import threading
import warnings

import numpy as np
import pytest
import torch

import tunewright
from functions.test_tuning import RIGHT, WAYS, numbers, rejecting, work

pytestmark = pytest.mark.filterwarnings("error::tunewright.TuningWarning")


def has_won(function):
    return lambda: getattr(function, "best_config", {}).get("way", "slow") != "slow"


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy])
def test_it_is_tuned_on_copies_while_a_call_is_held(convert, in_background, counted):
    @tunewright.tunable(space=WAYS)
    def step(x, alias, log, *, way):
        seen.append(is_held)
        work(way)
        x[1:] += 1 + (way == "wrong")
        log.append(len(x))
        return alias[0] + 0

    def call():
        nonlocal is_held
        is_held = True
        result = step(x, x[1:], log)
        is_held = False
        assert result == x[1] == len(log)

    x, log, seen, is_held = convert(np.zeros(64, np.float32)), [], [], False
    call()
    assert (len(seen), counted("trials")) == (1, 0)
    assert "being tuned" in tunewright.summary()
    with rejecting():
        in_background(has_won(step), call)
    assert (step.best_config, counted("tunings"), all(seen)) == ({"way": "right"}, 1, True)


SETTING = contextvars.ContextVar("setting", default=0)


@pytest.mark.parametrize(
    "block",
    [
        torch.no_grad,
        torch.inference_mode,
        lambda: torch.autocast("cpu", torch.float16),
        lambda: torch.device("meta"),
        lambda: np.errstate(divide="ignore"),
    ],
)
def test_trials_run_in_the_callers_modes(block, in_background):
    @tunewright.tunable(space=RIGHT)
    def function(x, *, way):
        work(way)
        result = x @ x
        of_torch = (result.dtype, result.requires_grad, result.is_inference(), torch.ones(1).device)
        seen.add((*of_torch, np.geterr()["divide"], SETTING.get()))
        return result

    x, seen, token = torch.from_numpy(numbers(8, 8)).requires_grad_(), set(), SETTING.set(1)
    with block():
        in_background(has_won(function), lambda: function(x))
    SETTING.reset(token)
    assert len(seen) == 1


def test_the_program_draws_the_numbers_that_it_would_without_tuning(script):
    start = script("""
        import random, time, numpy as np, tunewright
        from functions.clock import spend

        @tunewright.tunable(space={"way": ["slow", "right"]})
        def draw(*, way):
            spend(way == "slow")
            return random.random() + np.random.rand()

        random.seed(0), np.random.seed(0)
        ours, theirs = random.Random(0), np.random.RandomState(0)
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            assert draw() == ours.random() + theirs.rand()
            if draw.best_config["way"] == "right":
                break
        print(draw.best_config["way"])
    """)
    process = start(TUNEWRIGHT_MODE="background", TUNEWRIGHT_BACKGROUND_SHARE="50%")
    assert process.communicate(timeout=120)[0].split() == ["right"]


@contextlib.contextmanager
def another_thread():
    ended = threading.Event()
    thread = threading.Thread(target=ended.wait)
    thread.start()
    yield
    ended.set(), thread.join()


@pytest.mark.parametrize(
    ("trouble", "message"),
    [("global", "the program changes"), ("lock", "one thread"), ("draws", "random numbers")],
)
def test_what_another_thread_cannot_do_safely_keeps_its_baseline(trouble, message, in_background):
    scale, lock = np.ones(1), threading.RLock() if trouble == "lock" else contextlib.nullcontext()

    @tunewright.tunable(space=WAYS)
    def function(x, *, way):
        work(way)
        with lock:
            return x * scale * (
                1.001 if way == "wrong" else 1
            ), trouble == "draws" and random.random()

    def call():
        scale[0] += 0.01 * (trouble == "global")
        with lock:
            function(numbers())

    with warnings.catch_warnings(record=True) as told, another_thread():
        warnings.simplefilter("always")
        in_background(lambda: told, call)
        call()
    assert [message in str(each.message) for each in told] == [True]
    assert function.best_config == {"way": "slow"}


def test_a_call_in_tune_mode_takes_a_search_over(in_background, counted):
    @tunewright.tunable(space={"way": ["slow", "right", "other"]})
    def inner(x, *, way):
        work(way)
        return x + 1

    @tunewright.tunable(space=RIGHT)
    def outer(x, *, way):
        work(way)
        return inner(x)

    in_background(lambda: counted("trials"), lambda: outer(numbers()))
    with tunewright.mode("tune"):
        outer(numbers())
    in_background(lambda: has_won(outer)() and has_won(inner)(), lambda: outer(numbers()))


def test_calls_that_never_repeat_a_shape_share_their_buckets_search(in_background, counted):
    @tunewright.tunable(space=RIGHT, key=["x"], buckets={"x": "pow2"})
    def function(x, *, way):
        work(way)
        return x[:8] + 1

    x, sizes = numbers(2**19), iter(range(2**18 + 1, 2**19, 2))
    in_background(has_won(function), lambda: function(x[: next(sizes)]))
    assert counted("tunings") == 1


def test_a_lock_that_the_caller_holds_does_not_stop_the_program(in_background, counted):
    # The function reaches the handler's lock only through the library.
    handler = logging.StreamHandler(io.StringIO())
    logging.getLogger("tunewright_tests").addHandler(handler)

    @tunewright.tunable(space=RIGHT)
    def function(x, *, way):
        logging.getLogger("tunewright_tests").error(way)
        return x + 1

    def call():
        with handler.lock:
            np.testing.assert_array_equal(function(numbers()), numbers() + 1)

    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        in_background(lambda: told, call)
        call()
    logging.getLogger("tunewright_tests").removeHandler(handler)
    assert ["a lock that the caller holds" in str(each.message) for each in told] == [True]
    assert (function.best_config, counted("tunings")) == ({"way": "slow"}, 0)


HANGING = """
import random, sys, threading, time, warnings
import numpy as np
import tunewright

# A name that trials share, and that the search cannot look into.
sys.wakes = threading.Event()

def spin():
    while True:
        time.sleep(0.001)

HANGS = {"spins": spin, "blocks": lambda: sys.wakes.wait(), "ends late": lambda: sys.wakes.wait()}

@tunewright.tunable(space={"hangs": [False, True]})
def function(x, *, hangs):
    if hangs:
        HANGS[sys.argv[1]]()
    return x + 1

random.seed(0)
with warnings.catch_warnings(record=True) as told:
    while not told:
        function(np.arange(8.0))
        time.sleep(0.001)
draws = [random.random()]
with tunewright.mode("tune"):
    function(np.arange(8.0))
if sys.argv[1] == "ends late":
    sys.wakes.set()
    time.sleep(1)
draws.append(random.random())
random.seed(0)
print("did not end" in str(told[0].message), draws == [random.random(), random.random()])
"""


def test_a_config_that_hangs_neither_holds_the_exit_nor_rewinds_random_numbers(script, tmp_path):
    start = functools.partial(script(HANGING), TUNEWRIGHT_MODE="background")
    hangs = ["spins", "blocks", "ends late"]
    processes = [start(hang, TUNEWRIGHT_CACHE_DIR=str(tmp_path / hang)) for hang in hangs]
    try:
        ends = [(each.communicate(timeout=120)[0], each.returncode) for each in processes]
    finally:
        for each in processes:
            each.kill()
    assert ends == [("True True\n", 0)] * len(hangs)
