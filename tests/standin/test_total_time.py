"""`total_time`, which bounds a whole process's tuning."""

import pytest

import tunewright

PROGRAM = """
    import sys, time
    from standin.recorder import Recorder

    Recorder()
    import triton
    import tunewright
    from standin.test_native_tuning import X, blocks, fill

    def spend_it_all(args):
        # The limit is reached in the middle of a search, however fast the machine is.
        if sys.argv[1] == "cut" and args["BLOCK"] == 512:
            tunewright._native.set_total_time(1e-9)

    sizes = [64, 128, 256, 512, 1024]
    configs = [triton.Config({"BLOCK": size}, pre_hook=spend_it_all) for size in sizes]
    kernel = triton.autotune(configs, key=["n"])(fill)
    for n in (4096, 2048):
        end = time.monotonic() + 120
        while time.monotonic() < end:
            kernel[blocks](X, n)
            if "still being" not in tunewright.summary():
                break
        print(kernel.best_config.kwargs["BLOCK"], tunewright.stats()["trials"])
    print(tunewright.summary())
"""


@pytest.mark.parametrize("mode", ["tune", "background"])
def test_what_is_cut_short_runs_its_baseline_and_is_carried_on(script, mode):
    def run(how):
        words = ["-m", "tunewright", "run", "--total-time", "10m"]
        variables = {"TUNEWRIGHT_MODE": mode, "TUNEWRIGHT_BACKGROUND_SHARE": "1"}
        return script(PROGRAM)(how, through=words, **variables).communicate()[0].splitlines()

    cut = run("cut")
    assert cut[:2] == ["64 3", "64 3"]
    assert cut[-1].endswith("left alone: `total_time` was spent")
    assert run("whole")[:2] == ["1024 2", "1024 7"]


def test_stored_winners_are_still_served_and_the_limit_ends_with_its_patch(counted):
    from standin.test_native_tuning import X, blocks, tuned

    def served(n):
        kernel = tuned(64, 512)
        kernel[blocks](X, n)
        return kernel.best_config.kwargs["BLOCK"]

    served(4096)
    with tunewright.patch(total_time=1e-9):
        assert (served(4096), served(2048), counted("trials")) == (512, 64, 2)
    assert served(2048) == 512


@pytest.mark.parametrize("seconds", [0, -1, "soon", float("nan")])
def test_a_bad_limit_is_refused(seconds):
    with pytest.raises((TypeError, ValueError), match="total_time"):
        tunewright.patch(total_time=seconds)
