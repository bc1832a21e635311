"""`patch(kernels=...)` gives a library's kernels other arguments, for as long as it lasts."""

import copy
import inspect

import pytest
import torch
import triton
from triton.runtime.autotuner import Autotuner

import tunewright
from standin.test_native_tuning import fill
from standin.test_patch import block, configs, smallest_wins, stock, undone  # noqa: F401
from tunewright import TuningWarning, _overrides


def settings_of(kernel):
    block(kernel)
    return kernel._tunewright.dispatcher._state.settings


def made_by_the_decorator(kernel):
    return {name: getattr(kernel, name) for name in vars(stock())}


def test_every_argument_of_the_decorator_is_known():
    assert set(_overrides.ARGUMENTS) == set(inspect.signature(tunewright.autotune).parameters)


def test_later_patterns_override_earlier_ones_and_the_general_arguments():
    kernels = {
        "*": {"rtol": 0.1, "atol": 0.2, "trials": None},
        "standin.test_native_tuning.fill": {"rtol": 0.3, "ignore": ["x"]},
        "other": {"rtol": 0.4},
    }
    tunewright.patch(trials=1, time=9, kernels=kernels)
    found = settings_of(stock())
    assert (found.rtol, found.atol, found.ignore) == (0.3, 0.2, ("x",))
    assert (found.trials, found.time, found.origin) == (None, 9, "patch")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"configs": configs(64, 256)}, 256),
        ({"configs": [{"BLOCK": 32, "num_warps": 2, "enable_fp_fusion": False}]}, 32),
        ({"space": {"BLOCK": [64, 256, 512]}, "constraints": ["BLOCK < 512"]}, 256),
        ({"constraints": "BLOCK < 512"}, 128),
        ({"prune_configs_by": {"early_config_prune": lambda all, *_, **__: all[::2]}}, 128),
        ({"do_bench": smallest_wins}, 64),
        ({"live": False}, 64),
        ({"key": [], "cache_results": True, "post_hook": lambda *_, **__: None}, 512),
    ],
)
def test_they_hold_until_the_kernel_gets_its_own_back(arguments, expected):
    kernel = stock()
    with tunewright.patch():
        assert block(kernel) == 512
        own = made_by_the_decorator(kernel)
        with tunewright.patch(kernels={"fill": arguments}):
            assert [block(kernel, 2048), block(kernel, 2048)] == [expected] * 2
            assert (4096, "torch.float32") not in kernel.cache
            twin = copy.copy(kernel)
            assert block(twin, 2048) == expected
        assert made_by_the_decorator(kernel) == own
        assert list(kernel.cache) == [(4096, "torch.float32")]
        assert (block(kernel), block(twin)) == (512, 512)


def test_warmup_and_rep_go_to_tritons_benchmarker(monkeypatch):
    seen = []
    monkeypatch.setattr("triton.testing.do_bench", lambda _, **given: seen.append(given) or [1.0])
    tunewright.patch(kernels={"fill": {"warmup": 1, "rep": 2}})
    kernel = stock()
    block(kernel)
    assert {(given["warmup"], given["rep"]) for given in seen} == {(1, 2)}
    tunewright.unpatch()
    assert kernel.do_bench is smallest_wins


def test_tritons_own_hook_zeroes_the_names_that_were_given():
    kernel, x = stock(), torch.ones(4)
    with tunewright.patch(kernels={"f*": {"reset_to_zero": ["x", "dD"]}}):
        block(kernel)
        kernel.pre_hook({"x": x}, reset_only=True)
        assert (kernel.reset_to_zero, x.sum()) == (["x"], 0)
        assert not kernel._tunewright.dispatcher._state.has_own_pre_hook()
    kernel.pre_hook({"x": x.fill_(1)}, reset_only=True)
    assert (kernel.reset_to_zero, x.sum()) == ([], 4)


def test_what_a_wildcard_means_for_other_kernels_is_passed_over():
    given = {"reset_to_zero": ["dD"], "ignore": ["dD"], "space": {"BM": [1]}}
    tunewright.patch(kernels={"*": given, "f*": {"configs": [{"BM": 1}], "key": ["M"]}})
    kernel = stock(reset_to_zero=["x"])
    assert (block(kernel), kernel.reset_to_zero, kernel.keys) == (512, ["x"], ["n"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ignore": ["dD"], "reset_to_zero": ["dE"]}, "`dD`, which is not an argument"),
        ({"constraints": ["BM > 1"]}, "its own configs are used"),
    ],
)
def test_what_does_not_fit_a_named_kernel_gets_one_warning(arguments, message):
    tunewright.patch(kernels={"fill": arguments})
    kernel = stock()
    with pytest.warns(TuningWarning, match=message) as caught:
        assert [block(kernel), block(kernel, 2048)] == [512] * 2
    assert len(caught) == 1


@pytest.mark.parametrize(
    "loose", [{"numerics": "unchecked"}, {"kernels": {"fill": {"numerics": "unchecked"}}}]
)
def test_winners_from_other_settings_do_not_serve(counted, loose):
    kernel = stock()
    for options in (loose, {}):
        with tunewright.patch(**options):
            block(kernel)
    assert counted("tunings") == 2


def test_a_subclass_sees_them_in_its_own_run_and_keeps_what_it_assigns():
    class Looking(Autotuner):
        def run(self, *args, **kwargs):
            self.seen = len(self.configs)
            return super().run(*args, **kwargs)

    kernel = Looking(fill, fill.arg_names, configs(), ["n"], None, None)
    with tunewright.patch(kernels={"fill": {"configs": configs(256)}}):
        assert (block(kernel), kernel.seen) == (256, 1)
        kernel.configs = configs(32)
    assert block(kernel) == 32


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rtoll": 1}, "`rtoll` is not an argument of the decorator; did you mean `rtol`"),
        ({"origin": "run"}, "`origin` is not an argument"),
        ({"rtol": -1}, "rtol is -1"),
        ({"ignore": 3}, "ignore must be a list of strings"),
        ({"numerics": "same"}, "numerics"),
        ({"strategy": "best"}, "strategy"),
        ({"live": "false"}, "live is 'false'"),
        ({"reference": "f"}, "reference is 'f'; give a function"),
        ({"constraints": ["BM >"]}, "constraints: `BM >` is not an expression"),
        ({"configs": [64]}, "configs must be"),
        ({"configs": [triton.Config({})], "space": {}}, "give either configs or space"),
        ({"prune_configs_by": {"top_k": 1.5}}, "prune_configs_by"),
    ],
)
def test_mistakes_are_refused_at_once(arguments, message):
    with pytest.raises((TypeError, ValueError), match=rf"kernels\['\*_bwd'\]: {message}"):
        tunewright.patch(kernels={"*_bwd": arguments})


def test_a_reference_must_be_a_function():
    assert tunewright.autotune(reference=dict)(fill)._state.settings.reference is dict
    with pytest.raises(TypeError, match="reference is 3; give a function"):
        tunewright.autotune(reference=3)


def test_run_is_the_origin_of_its_own_patch_only(script, tmp_path):
    (tmp_path / "kernels.toml").write_text("fill = { rtol = 0.5 }")
    start = script("""
        import triton, tunewright
        from tunewright._triton import patching

        print(patching._patch.settings.origin, patching._patch.overrides)
        tunewright.patch()
        print(patching._patch.settings.origin)
    """)
    run = start(through=["-m", "tunewright", "run", "--kernels", tmp_path / "kernels.toml"])
    assert run.communicate()[0] == "run {'fill': {'rtol': 0.5}}\npatch\n"
