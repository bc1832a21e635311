"""Configs beyond the list. The stand-in's clock charges for each block of the grid."""

import json
import logging
import re

import pytest
import torch
import triton
import triton.language as tl

import tunewright
from standin.test_native_tuning import blocks
from standin.test_sandbox import room_for_a_helper  # noqa: F401
from tunewright import ops
from tunewright._triton import exploring
from tunewright._triton.session import TuningSession

X = torch.zeros(4096)


@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, offsets < n)


@triton.jit
def rows(x, out, n, WIDTH: tl.constexpr):
    for row in range(n):
        at = row * WIDTH + tl.arange(0, WIDTH)
        tl.store(out + at, 2 * tl.load(x + at))


@pytest.fixture(autouse=True)
def few_compiles(monkeypatch):
    """Leaves only the seed, and designs that differ from it in what `tried` names."""
    admit = exploring._ExploringSession._admit

    def only(session, config):
        ours, seed = config.all_kwargs(), session._explored.configs[0].all_kwargs()
        changed = {name for name in ours if ours[name] != seed.get(name)}
        if not changed <= few_compiles.tried:
            raise ValueError("left out")
        admit(session, config)

    few_compiles.tried = {"BLOCK"}
    monkeypatch.setattr(exploring._ExploringSession, "_admit", only)


def listed(decorator=tunewright.autotune, hook=None, **settings):
    configs = [triton.Config({"BLOCK": size}, pre_hook=hook) for size in (64, 128)]
    return decorator(configs, key=[], **settings)(fill)


def last_grid(driver):
    return int(driver.take()[-1]["grid"].split(",")[0])


def explored_records(store):
    records = [json.loads(path.read_text()) for path in store.rglob("*.json")]
    return [record for record in records if "explored" in record["key"]["input"]]


def test_a_block_beyond_the_list_wins_and_is_served_like_any_other(driver, store, counted):
    kernel = listed(explore=True, time=30)
    kernel[blocks](X, 4096)
    assert (last_grid(driver), kernel.best_config.kwargs) == (8, {"BLOCK": 512})
    assert list(kernel.cache.values()) == [kernel.configs[1]]
    (record,) = explored_records(store)
    assert "exploring changed: BLOCK=512" in record["finding"]["notes"]
    assert record["finding"]["first_runs"] == "in_helper"

    trials, fallbacks = counted("trials"), counted("fallback_launches")
    for _ in range(3):
        kernel[blocks](X, 4096)
    assert (last_grid(driver), counted("fallback_launches")) == (8, fallbacks)
    for mode, grid in [("tune", 8), ("frozen", 8), ("off", 64)]:
        with tunewright.mode(mode):
            listed(explore=True, time=30)[blocks](X, 4096)
        assert last_grid(driver) == grid
    listed()[blocks](X, 4096)
    assert (last_grid(driver), counted("trials")) == (32, trials)


def test_a_block_above_the_list_serves_only_work_that_it_divides(driver):
    kernel = listed(explore=True, time=30)
    for n, size in [(4096, 512), (4096 - 256, 256), (4096 - 128, 128), (4095, 128), (3584, 512)]:
        kernel[blocks](X, n)
        assert kernel.best_config.kwargs["BLOCK"] == size


def test_an_invented_block_is_not_served_to_a_fixed_grid_or_against_later_pruning():
    def prune(configs, args, **_):
        return [each for each in configs if each.kwargs["BLOCK"] <= max(args["n"] // 8, 128)]

    kernel = listed(explore=True, time=30, prune_configs_by={"early_config_prune": prune})
    for grid, n, size in [(blocks, 4096, 512), ((64,), 4096, 128), (blocks, 2048, 256)]:
        for _ in range(2):
            kernel[grid](X, n)
            assert kernel.best_config.kwargs["BLOCK"] == size


def test_a_kernel_with_one_config_is_neither_reset_nor_pruned():
    x, configs = torch.ones(4096), [triton.Config({"BLOCK": 64})]
    never = {"early_config_prune": lambda *_, **__: 1 / 0}
    tunewright.autotune(configs, [], never, ["x"], explore=True, time=30)(fill)[blocks](x, 4096)
    assert x.all()


@pytest.mark.parametrize(
    "settings",
    [
        {"hook": lambda args: None},
        {"pre_hook": lambda args, reset_only=False: None},
        {"constraints": ["BLOCK <= 128"]},
        {
            "prune_configs_by": {
                "early_config_prune": lambda configs, *_, **__: [
                    config for config in configs if config.kwargs["BLOCK"] <= 128
                ]
            }
        },
    ],
)
def test_constants_keep_to_hooks_constraints_and_pruning(settings, driver):
    listed(explore=True, time=30, **settings)[blocks](X, 4096)
    assert last_grid(driver) == 32


LIBRARY = """
import triton, triton.language as tl

CONFIGS = [triton.Config({"BLOCK": size}) for size in (64, 128)]

ALIAS = CONFIGS

@triton.autotune(ALIAS, key=[])
@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, offsets < n)

wrapped = triton.heuristics({})(fill)
other = triton.autotune([triton.Config({"BLOCK": 64})], key=[])(fill.fn)

def call(x):
    fill[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](x, len(x))
    return lambda: %s
"""


@pytest.mark.parametrize(
    ("reading", "grid"),
    [
        ("other.best_config", 8),
        ("fill.best_config", 32),
        ("getattr(fill, 'best_config')", 32),
        ("len(fill.configs)", 32),
        ("len(wrapped.fn.configs)", 32),
        ("min(c.kwargs['BLOCK'] for c in CONFIGS)", 32),
    ],
)
def test_constants_stay_in_the_list_of_a_library_that_reads_it(
    reading, grid, driver, tmp_path, monkeypatch
):
    (tmp_path / f"{tmp_path.name}.py").write_text(LIBRARY % reading)
    monkeypatch.syspath_prepend(tmp_path)
    with tunewright.patch(explore=True, time=30):
        __import__(tmp_path.name).call(X)
    assert last_grid(driver) == grid


def test_nothing_invented_runs_without_the_helper(driver, store, monkeypatch):
    def pinned(session, reach, tensors=TuningSession.tensors):
        return [vars(each).update(movable=False) or each for each in tensors(session, reach)]

    monkeypatch.setattr(TuningSession, "tensors", pinned)
    with tunewright.patch(explore=True):
        for _ in range(2):
            fill[(4,)](X, 4096, 1024)
    assert len(driver.take()) == 2
    assert not explored_records(store)


@pytest.fixture
def favour(monkeypatch):
    """Makes the configs for which a function holds look twice as fast."""

    def prefer(is_favoured):
        monkeypatch.setattr(
            exploring.Request, "timing", property(lambda _: None, lambda *_: None), False
        )
        monkeypatch.setattr(TuningSession, "bench", lambda _, it: 2.0 - is_favoured(it.config))

    return prefer


def test_a_plain_kernel_keeps_its_constants_and_gets_other_options(driver, favour, counted):
    few_compiles.tried = {"num_warps", "BLOCK"}
    favour(lambda config: config.num_warps == 4)
    with tunewright.patch(explore=True, time=30):
        for n in range(3000, 4000, 37):
            fill[(4,)](X, n, BLOCK=1024, num_warps=8)
        assert {(it["grid"], it["block"]) for it in driver.take()[-10:]} == {("4,1,1", "128,1,1")}
        fallbacks = counted("fallback_launches")
        fill[(4,)](X, n, BLOCK=1024, num_warps=8)
        assert (counted("tunings"), counted("fallback_launches")) == (1, fallbacks)
    assert fill[(4,)](X, n, BLOCK=1024, num_warps=8).metadata.num_warps == 8


def test_a_serving_loop_soon_stops_making_cold_calls(monkeypatch, counted):
    cold, made = [], exploring.Beyond.__init__
    monkeypatch.setattr(exploring.Beyond, "__init__", lambda *it: cold.append(1) or made(*it))
    with tunewright.patch(explore=True, time=30):
        fill[(0,)](X, 5, 1024)
        for n in range(2, 4096):
            fill[(4,)](X, n, 1024)
    assert (counted("tunings"), len(cold)) == (1, 3)


@triton.jit
def by_warps(x, num_warps: tl.constexpr):
    tl.store(x + tl.arange(0, 32 * num_warps), 1.0)


@triton.jit
def reversed_twice(x, scratch):
    at = tl.arange(0, 256)
    tl.store(scratch + at, tl.load(x + at))
    tl.store(x + at, tl.load(scratch + 255 - at))


def test_warps_stay_where_a_constant_or_the_lack_of_a_barrier_rests_on_them(favour):
    few_compiles.tried = {"num_warps"}
    favour(lambda config: config.num_warps == 2)
    with tunewright.patch(explore=True, time=30):
        assert by_warps[(1,)](X, num_warps=4).metadata.num_warps == 4
        assert reversed_twice[(1,)](X, X.clone(), num_warps=1).metadata.num_warps == 1
        assert fill[(4,)](X, 4096, 1024, num_warps=1).metadata.num_warps == 2


@triton.jit
def nested(x, n, FLAT: tl.constexpr):
    at = tl.arange(0, 512)
    for outer in tl.range(n, flatten=FLAT):
        total = tl.zeros([512], tl.float32)
        for inner in range(n):
            total += tl.load(x + inner * 512 + at)
        tl.store(x + outer * 512 + at, total)


@pytest.mark.parametrize("is_flat", [False, True])
def test_a_loop_is_not_pipelined_past_a_store_that_it_is_flattened_with(is_flat, store):
    with tunewright.patch(explore=True, time=30):
        nested[(1,)](X, 8, is_flat)
    names = explored_records(store)[0]["finding"]["winner"]["config"]
    assert any(name.startswith("num_stages at") for name in names) != is_flat
    assert not any(name.startswith("flatten") for name in names)


@triton.jit
def total(x, out):
    tl.atomic_add(out, tl.sum(tl.load(x + tl.arange(0, 1024))))


def test_exact_spends_no_time_on_a_kernel_whose_order_is_not_fixed(counted):
    with tunewright.patch(explore=True, numerics="exact"):
        total[(4,)](X, torch.zeros(1))
    assert counted("trials") == 0
    assert "exact mode can admit no change" in tunewright.summary()


@triton.jit
def strided_sums(x, out, rows, STEP: tl.constexpr):
    sums = tl.zeros((512,), tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        sums += tl.load(x + row * 512 + tl.arange(0, 512))
    tl.store(out + tl.program_id(0) * 512 + tl.arange(0, 512), sums)


def test_exact_admits_a_stride_by_the_grid_only_with_the_same_constants():
    space = {"STEP": [1, 2], "num_warps": [4, 2]}
    kernel = tunewright.autotune(space=space, key=[], numerics="exact")(strided_sums)
    kernel[lambda meta: (4 // meta["STEP"],)](X, torch.zeros(2048), 8)
    admitted = [c for c, times in kernel.configs_timings.items() if times[0] < float("inf")]
    assert [(c.kwargs["STEP"], c.num_warps) for c in admitted] == [(1, 4), (1, 2)]


def test_our_operators_follow_the_patch(store, monkeypatch):
    monkeypatch.setattr(ops._inputs, "TAKES_HOST_TENSORS", True)
    for explores in (False, True):
        with tunewright.patch(explore=explores), tunewright.mode("tune"):
            ops.silu(torch.ones(1 << 16))
        assert len(explored_records(store)) == explores


def test_a_loop_is_pipelined_only_while_its_tensors_are_apart(store, favour):
    few_compiles.tried = {"ir_override"}
    favour(
        lambda config: bool(re.search(r'\[\["[^"]*","num_stages",3\]\]', str(config.ir_override)))
    )
    apart, shared = (torch.zeros(4096), torch.zeros(4096)), torch.zeros(4096 + 512)
    with tunewright.patch(explore=True, time=60):
        for _ in range(2):
            assert "cp.async" in rows[(1,)](*apart, 8, 512).asm["ptx"]
            assert "cp.async" not in rows[(1,)](shared[:4096], shared[512:], 8, 512).asm["ptx"]
    notes = [note for it in explored_records(store) for note in it["finding"]["notes"]]
    line = rows.fn.__code__.co_firstlineno + 2
    assert f"exploring changed: tl.range(..., num_stages=3) at test_exploring.py:{line}" in notes


@pytest.mark.parametrize(
    ("option", "change", "shows"),
    [
        ("ir_override", "loop_unroll_factor", lambda it: it.asm["ttgir"].count("tt.store") > 1),
        ("ir_override", '"bypasses_l1":true', lambda it: "ld.global.cg" in it.asm["ptx"]),
        ("maxnreg", "", lambda it: ".maxnreg" in it.asm["ptx"]),
        ("ptx_options", "", lambda it: "register-usage-level" in str(it.metadata.ptx_options)),
    ],
)
def test_each_kind_of_change_reaches_the_binary_that_is_served(option, change, shows, favour):
    few_compiles.tried = {option}
    favour(lambda it: bool(getattr(it, option, None)) and change in str(getattr(it, option)))
    arguments = (torch.zeros(4096), torch.zeros(4096), 8, 512)
    assert not shows(rows[(1,)](*arguments))
    with tunewright.patch(explore=True, time=60):
        assert shows(rows[(1,)](*arguments))


@triton.jit
def row_sums(x, out, n, FLAT: tl.constexpr):
    for row in tl.range(n, flatten=FLAT):
        total = tl.zeros([512], tl.float32)
        for part in range(n):
            total += tl.load(x + (row + part) * 512 + tl.arange(0, 512))
        tl.store(out + row * 512 + tl.arange(0, 512), total)


def test_a_loop_is_flattened_as_it_would_be_in_the_source(favour):
    few_compiles.tried = {"ir_override"}
    favour(lambda it: '"flatten"' in str(getattr(it, "ir_override", None)))

    def control_flow(is_flat):
        return re.findall(r"scf\.\w+", row_sums[(1,)](X, X.clone(), 3, is_flat).asm["ttgir"])

    plain, flat = control_flow(False), control_flow(True)
    with tunewright.patch(explore=True, time=60):
        assert control_flow(False) == flat != plain


@triton.jit
def hinted(x, y, out):
    at = tl.arange(0, 512)
    tl.store(out + at, tl.load(x + at, eviction_policy="evict_last") + tl.load(y + at, at < 9, 1))


def test_a_load_with_a_hint_of_its_own_keeps_that_while_others_bypass_the_cache(favour):
    few_compiles.tried = {"ir_override"}
    favour(lambda it: '"bypasses_l1":true' in str(getattr(it, "ir_override", None)))
    with tunewright.patch(explore=True, time=60):
        ptx = hinted[(1,)](X, X.clone(), X.clone()).asm["ptx"]
    assert set(re.findall(r"ld\.global\.(cg|L1::evict_last)", ptx)) == {"cg", "L1::evict_last"}


PROGRAM = """
    import ctypes, sys
    from standin import recorder

    driver = recorder.Recorder()
    driver.set("free_memory", 8 << 30, ctypes.c_size_t)
    import triton, triton.language as tl
    import tunewright
    from standin.conftest import let_host_tensors_be_copied
    from standin.test_exploring import X, blocks, last_grid
    from tunewright._triton import exploring

    let_host_tensors_be_copied(setattr)
    admit = exploring._ExploringSession._admit

    def cut_short(session, config):
        if (config.num_warps, config.maxnreg, config.ir_override) != (4, None, None):
            raise ValueError("left out")
        if sys.argv[1] == "cut" and config.kwargs["BLOCK"] > 128:
            tunewright._native.set_total_time(1e-9)
        admit(session, config)

    exploring._ExploringSession._admit = cut_short

    @triton.autotune([triton.Config({"BLOCK": size}) for size in (64, 128)], key=[])
    @triton.jit
    def fill(x, n, BLOCK: tl.constexpr):
        offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + offsets, 1.0, offsets < n)

    fill[blocks](X, 4096)
    print(4096 // last_grid(driver))
"""


def test_the_command_explores_and_carries_on_what_total_time_cut_short(script):
    words = ["-m", "tunewright", "run", "--explore", "--time", "60s", "--total-time", "10m"]
    runs = (script(PROGRAM)(how, through=words).communicate()[0] for how in ("cut", "whole"))
    assert list(runs) == ["128\n", "512\n"]


@triton.jit
def unusual(x, KIND: tl.constexpr):
    if KIND == "volatile":
        while tl.load(x, volatile=True) == 1:
            pass
    elif KIND == "lock":
        while tl.atomic_cas(x, 0, 1) == 1:
            pass
    elif KIND == "poll":
        while tl.atomic_add(x, 0) == 1:
            pass
    elif KIND == "look back":
        at = tl.program_id(0)
        while at > 0:
            at -= tl.load(x + at - 1)
        tl.store(x, at)
    elif KIND == "bounded":
        for _ in range(tl.program_id(0)):
            tl.store(x + 1, 1, tl.atomic_add(x, 0) == 1)
    elif KIND == "ranks":
        tl.atomic_add(x, 1, scope="sys")
    else:
        tl.device_print("x", tl.load(x))


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("volatile", "wait"),
        ("lock", "wait"),
        ("poll", "wait"),
        ("look back", "wait"),
        ("bounded", "wait"),
        ("ranks", "other ranks"),
        ("print", "prints"),
    ],
)
def test_a_kernel_that_waits_or_talks_runs_only_as_written(kind, reason, driver, store, caplog):
    with tunewright.patch(explore=True), caplog.at_level(logging.INFO, "tunewright"):
        unusual[(1,)](X.int(), kind)
    assert len(driver.take()) == 1
    assert re.search(f"not explored, since .*{reason}", caplog.text)
    assert not list(store.rglob("*.json"))
