"""Sharing a tuning among near values of a key, and carrying one on."""

import json
import random

import pytest
import triton

import tunewright
from standin.test_native_tuning import X, blocks, fill, record, tuned


def inputs(store):
    return sorted(json.loads(p.read_text())["key"]["input"]["n"] for p in store.rglob("*.json"))


def test_a_thousand_lengths_cause_a_handful_of_tunings_and_a_restart_none(store, counted):
    lengths = random.Random(0).sample(range(8193, 72_000), 1000)
    for _ in range(2):
        kernel = tuned(64, 512, buckets={"n": "pow2"})
        for n in lengths:
            kernel[blocks](X, n)
            assert kernel.best_config is kernel.configs[1]
    assert (counted("tunings"), counted("disk_hits")) == (8, 8)
    edges, kinds = (131072, 16384, 32768, 65536), ("aligned", "unaligned")
    assert inputs(store) == [f"up to {edge}, {kind}" for edge in edges for kind in kinds]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ([512, 2048], ["above 2048, aligned", "up to 2048, aligned", "up to 512, aligned"]),
        (lambda n: "long" if n > 512 else "short", ["in 'long', aligned", "in 'short', aligned"]),
    ],
)
def test_edges_and_functions(store, rule, expected):
    kernel = tuned(64, 512, buckets={"n": rule})
    for n in (16, 512, 528, 2048, 2064, 1 << 20):
        kernel[blocks](X, n)
    assert inputs(store) == expected


def test_a_buckets_winner_is_not_used_where_pruning_drops_it(counted):
    def dividing(configs, args, **_):
        return [config for config in configs if args["n"] % config.kwargs["BLOCK"] == 0]

    kernel = tuned(
        64, 128, 512, buckets={"n": "pow2"}, prune_configs_by={"early_config_prune": dividing}
    )
    chosen = []
    for n in (4096, 3968, 3584, 3712, 4032):
        kernel[blocks](X, n)
        chosen.append(kernel.best_config.kwargs["BLOCK"])
    assert (chosen, counted("tunings")) == ([512, 128, 512, 128, 64], 2)


def test_a_buckets_winner_has_the_hook_that_pruning_made_for_this_value(counted):
    made_for = []

    def hooked(configs, args, **_):
        def hook(_):
            made_for.append(args["n"])

        return [triton.Config(config.kwargs, pre_hook=hook) for config in configs]

    kernel = tuned(64, 512, buckets={"n": "pow2"}, prune_configs_by={"early_config_prune": hooked})
    for n in (4096, 3072):
        kernel[blocks](X, n)
        assert (made_for[-1], kernel.best_config.kwargs) == (n, {"BLOCK": 512})
    assert counted("tunings") == 1


def test_a_config_that_is_edited_out_no_longer_serves_its_bucket():
    kernel = tuned(64, 512, buckets={"n": "pow2"})
    kernel[blocks](X, 4096)
    kernel.configs[1] = triton.Config({"BLOCK": 128})
    kernel.cache.clear()
    kernel[blocks](X, 4096)
    assert kernel.best_config.kwargs == {"BLOCK": 128}


def test_a_new_bucket_starts_from_its_neighbours_winner():
    sizes = (32, 64, 128, 256, 1024, 512)
    tuned(*sizes, buckets={"n": "pow2"})[blocks](X, 4096)
    kernel = tuned(*sizes, buckets={"n": "pow2"}, trials=2, strategy="random")
    kernel[blocks](X, 8000)
    assert kernel.best_config.kwargs == {"BLOCK": 1024}


def test_one_warning_names_the_key_that_keeps_changing():
    kernel = tuned(64, 512)
    with pytest.warns(tunewright.TuningWarning, match='`n`.*buckets={"n": "pow2"}') as caught:
        [kernel[blocks](X, 1024 * step) for step in range(1, 23)]
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("buckets", "message"),
    [
        ({"n": "pow3"}, 'give "pow2"'),
        ({"n": [4, 2]}, "rising"),
        ({"n": []}, "rising"),
        ({"n": [1.5]}, "whole numbers"),
        ({"m": "pow2"}, "not in the key"),
    ],
)
def test_a_bad_rule_is_refused(buckets, message):
    with pytest.raises(ValueError, match=message):
        tuned(64, 512, buckets=buckets)


def test_a_rule_that_fails_runs_the_baseline():
    kernel = tuned(64, 512, buckets={"n": lambda n: 1 / 0})
    with pytest.warns(tunewright.TuningWarning, match="ZeroDivisionError"):
        kernel[blocks](X, 4096)
    assert kernel.best_config is kernel.configs[0]


def test_a_later_run_goes_on_from_where_a_budget_ended(store, counted):
    def tune(**settings):
        kernel = tuned(32, 64, 128, 256, 512, strategy="exhaustive", **settings)
        kernel[blocks](X, 4096)
        return kernel.best_config.kwargs["BLOCK"], counted("trials")

    assert [tune(trials=2), tune()] == [(64, 2)] * 2
    assert tune(trials=2, resume=True) == (256, 4)
    assert (tune(), len(record(store)["finding"]["trials"])) == ((256, 4), 4)


def test_a_time_budget_gives_the_best_so_far_and_a_later_run_goes_on():
    def block(**settings):
        kernel = tuned(32, 64, 512, **settings)
        kernel[blocks](X, 4096)
        return kernel.best_config.kwargs["BLOCK"]

    assert [block(time=1e-6), block(), block(resume=True)] == [32, 32, 512]


@pytest.mark.parametrize("strategy", ["random", "greedy", "sequential", "mcts", "model"])
def test_every_strategy_is_open_to_this_front_end(strategy, counted):
    space = {"BLOCK": [64, 128, 512], "num_warps": [4, 2]}
    kernel = tunewright.autotune(space=space, key=["n"], strategy=strategy, trials=3)(fill)
    kernel[blocks](X, 4096)
    assert counted("trials") == len(kernel.configs_timings) == 3
    with pytest.raises(ValueError, match="exhaustive"):
        tunewright.autotune(space=space, strategy=strategy + "s")


def test_frozen_mode_counts_its_misses(counted):
    tuned(64, 512)[blocks](X, 4096)
    kernel = tuned(64, 512)
    with tunewright.mode("frozen"):
        for n in (4096, 2048, 2048, 1024):
            kernel[blocks](X, n)
    assert [counted(name) for name in ("tunings", "disk_hits", "frozen_misses")] == [1, 1, 2]


@pytest.mark.parametrize("numerics", ["close", "exact"])
def test_a_restart_compiles_or_loads_only_the_winner(numerics, copies):
    def compiled():
        fresh = triton.jit(fill.fn)
        kernel = tunewright.autotune(space={"BLOCK": [64, 512, 128]}, key=["n"], numerics=numerics)(
            fresh
        )
        kernel[blocks](X, 4096)
        assert kernel.best_config.kwargs == {"BLOCK": 512}
        return len(fresh.device_caches[0][0])

    assert [compiled(), compiled()] == [3, 1]
