"""The arguments of `triton.autotune`, and the ones that we add."""

import inspect
from types import SimpleNamespace

import pytest
import torch
import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import AutotunerError

import tunewright
from kernels.common import add_one, blocks, finding, later_is_faster, total, tuned
from tunewright._triton import torch_device

CONFIGS = [triton.Config({"BLOCK": size}) for size in (16, 32, 64, 128)]


@pytest.fixture
def x(device):
    return torch.arange(128.0, device=device)


def test_it_takes_tritons_arguments_in_order_and_is_an_autotuner():
    theirs = list(inspect.signature(triton.autotune).parameters.values())
    ours = list(inspect.signature(tunewright.autotune).parameters.values())
    assert [p.name for p in ours[: len(theirs)]] == [p.name for p in theirs]
    assert [p.default for p in ours[2 : len(theirs)]] == [p.default for p in theirs[2:]]
    kernel = tunewright.autotune(CONFIGS, ["n"])(add_one)
    assert isinstance(kernel, Autotuner)
    assert (kernel.fn, kernel.configs) == (add_one, CONFIGS)
    assert kernel.user_defined_pre_hook is kernel.user_defined_post_hook is False
    assert not hasattr(kernel, "best_config")


def test_keys_timings_and_winners_are_tritons(x):
    launched = []
    configs = [triton.Config(config.kwargs, pre_hook=launched.append) for config in CONFIGS]

    def do_bench(call, quantiles):
        call()
        return [abs(launched[-1]["BLOCK"] - launched[-1]["n"] / 3)] * 3

    def observe(autotune):
        kernel = autotune(configs, ["n"], do_bench=do_bench)(add_one)
        kernel[blocks](x, torch.empty_like(x), 128)
        kernel[blocks](out=torch.empty_like(x).half(), n=40, x=x)
        kernel[blocks](x, torch.empty_like(x), n=128)
        return kernel.cache, kernel.configs_timings, kernel.best_config, kernel.nargs

    assert observe(tunewright.autotune) == observe(triton.autotune)


def test_our_own_timing_finds_a_config_that_is_much_faster(device, store, monkeypatch):
    # A busy host swamps the interpreter's times, so its clock counts the programs that it runs.
    programs = []
    monkeypatch.setattr(torch_device, "time", SimpleNamespace(perf_counter=lambda: sum(programs)))

    def grid(meta):
        programs.append(n // meta["BLOCK"])
        return (programs[-1],)

    n = 1 << 22 if device == "cuda" else 512
    x = torch.rand(n, device=device)
    out = torch.empty_like(x)
    kernel = tuned(add_one, {"BLOCK": [16, 512, 32]}, do_bench=None)
    kernel[grid](x, out, n)
    assert kernel.best_config.kwargs == {"BLOCK": 512}
    assert torch.equal(out, x + 1)
    assert finding(store)["margin"] >= 0
    assert kernel.bench_time > 0


def test_pruning(x):
    def early(configs, named_args, **kwargs):
        assert (named_args.keys(), kwargs.keys()) == ({"x", "out"}, {"n", "grid", "warmup"})
        return [triton.Config(dict(config.kwargs)) for config in configs[1:]]

    pruning = {"early_config_prune": early, "perf_model": lambda BLOCK, **_: BLOCK, "top_k": 2}
    kernel = tunewright.autotune(CONFIGS, ["n"], pruning, do_bench=later_is_faster())(add_one)
    kernel[blocks](x, torch.empty_like(x), n=128)
    assert list(kernel.configs_timings) == CONFIGS[1:3]
    assert kernel.best_config == CONFIGS[2]

    kernel = tunewright.autotune(CONFIGS, ["n"], {"early_config_prune": lambda *_, **__: []})(
        add_one
    )
    with pytest.raises(AutotunerError):
        kernel[blocks](x, x, 128)


def test_pruning_may_give_any_iterable(x):
    kernel = tuned(add_one, prune_configs_by={"early_config_prune": lambda c, *_, **__: iter(c)})
    kernel[blocks](x, torch.empty_like(x), 128)
    assert kernel.best_config.kwargs == {"BLOCK": 64}


def test_heuristics_find_the_attributes_of_a_tensor_on_its_copy(x, counted):
    x.length = 128
    kernel = tuned(triton.heuristics({"n": lambda args: args["x"].length})(add_one), key=[])
    kernel[lambda meta: (128 // meta["BLOCK"],)](x, torch.empty_like(x))
    assert counted("trials") == 2


def test_one_config_left_is_not_measured(x, counted):
    kernel = tuned(add_one, prune_configs_by={"early_config_prune": lambda c, *_, **__: c[1:]})
    kernel[blocks](x, torch.empty_like(x), 128)
    assert (kernel.best_config.kwargs, counted("trials")) == ({"BLOCK": 64}, 0)


def test_reset_to_zero_zeroes_on_a_keys_first_call_in_each_process(x):
    out = torch.full((1,), 5.0, device=x.device)
    kernel = tuned(total, reset_to_zero=["out"])
    kernel[blocks](x, out, 128)
    assert out.item() == 8128
    kernel[blocks](x, out, 128)
    assert out.item() == 2 * 8128
    for mode in ("tune", "frozen", "off"):
        restarted = tuned(total, reset_to_zero=["out"])
        with tunewright.mode(mode):
            restarted[blocks](x, out, 128)
            restarted[blocks](x, out, 128)
        assert out.item() == 2 * 8128


def test_restore_value(x):
    tuned(add_one, restore_value=["x"])[blocks](x, x, 128)
    assert x[:2].tolist() == [1, 2]


@pytest.mark.parametrize("own_timing", [False, True])
def test_the_autotuners_hooks_run_while_tuning_and_a_configs_on_every_launch(x, own_timing):
    events = []
    kernel = tunewright.autotune(
        [triton.Config({"BLOCK": n}, pre_hook=lambda _: events.append("c")) for n in (64, 128)],
        key=["n"],
        pre_hook=lambda args, reset_only=False: events.append("R" if reset_only else "<"),
        post_hook=lambda args, exception: events.append(">" if exception is None else "!"),
        do_bench=None if own_timing else later_is_faster(),
    )(add_one)
    for _ in range(2):
        kernel[blocks](x, torch.empty_like(x), 128)
    tuning, after = "".join(events).split("R")
    assert (set(tuning.split("c<>")), after) == ({""}, "cc")
    assert tuning


def test_a_keyword_that_a_config_sets_is_refused(x):
    with pytest.raises(ValueError, match="Conflicting meta-parameters: BLOCK"):
        tuned(add_one)[blocks](x, x, 128, BLOCK=8)


def test_the_cache_can_be_filled_cleared_and_replaced(x, counted):
    kernel = tuned(add_one)
    kernel.cache[(128, "torch.float32", "torch.float32")] = CONFIGS[0]
    kernel[blocks](x, x, 128)
    assert (kernel.best_config, counted("trials")) == (CONFIGS[0], 0)
    kernel.cache.clear()
    kernel[blocks](x, x, 128)
    kernel.cache = {}
    kernel[blocks](x, x, 128)
    assert (kernel.best_config, counted("tunings"), counted("disk_hits")) == (CONFIGS[2], 1, 1)


def test_a_space_with_constraints_and_a_budget(x, store, counted):
    space = {"BLOCK": [32, 16, 64, 128], "num_warps": [2, 1, 4]}
    kernel = tuned(add_one, space, constraints=["32 <= BLOCK * num_warps <= 128"], trials=3)
    assert len(kernel.configs) == 8
    kernel[blocks](x, torch.empty_like(x), 128)
    tried = [trial["choice"]["config"] for trial in finding(store)["trials"]]
    assert (tried[0], counted("trials")) == ({"BLOCK": 32, "num_warps": 2}, 3)
    assert all(32 <= config["BLOCK"] * config["num_warps"] <= 128 for config in tried)


def test_constraints_filter_a_list_of_configs():
    kernel = tunewright.autotune(CONFIGS, ["n"], constraints=["BLOCK in (32, 128)"])(add_one)
    assert kernel.configs == CONFIGS[1::2]


def test_a_spent_time_budget_keeps_the_baseline(x, counted):
    kernel = tuned(add_one, time=1e-6)
    kernel[blocks](x, torch.empty_like(x), 128)
    assert (kernel.best_config.kwargs, counted("trials")) == ({"BLOCK": 32}, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": {"BLOK": [1]}}, "space names 'BLOK'"),
        ({"space": {"BLOCK": []}}, "`BLOCK` has no values"),
        ({"space": {"BLOCK": 32}}, "must be a list"),
        ({"space": {"BLOCK": [1]}, "configs": CONFIGS}, "not both"),
        ({"space": {"BLOCK": [1, 2]}, "constraints": ["BLOCK > 1"]}, "baseline .* breaks"),
        ({"space": {"BLOCK": [1]}, "constraints": ["__import__('os')"]}, "constraint `__import__"),
        ({"configs": CONFIGS, "constraints": ["BLOCK > 999"]}, "no config keeps it"),
        ({"configs": CONFIGS, "trials": 0}, "trials is 0"),
        ({"configs": CONFIGS, "time": "5s"}, "number of seconds"),
        ({"configs": CONFIGS, "numerics": "fast"}, "use exact, close or unchecked"),
        ({"configs": CONFIGS, "rtol": -1}, "rtol is -1"),
        ({"configs": CONFIGS, "ignore": ["y"]}, "ignore names 'y'"),
    ],
)
def test_a_mistake_is_named_at_decoration(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tunewright.autotune(**settings)(add_one)
