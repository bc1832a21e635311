"""Candidates compile in forked workers."""

import contextlib
import importlib
import io
import os
import shutil
import signal
import tempfile
import textwrap
import threading
import time
from pathlib import Path

import pytest
import triton
import triton.language as tl

import tunewright
from standin.test_native_tuning import X, blocks, record
from tunewright._triton import compiling

HOME = os.getpid()
CORES = len(os.sched_getaffinity(0))
LOCK = threading.Lock()


def perform(script, block):
    """Notes who compiles, and when, and does what the script says for this block size."""
    folder, *acts = script
    began = time.time()
    for size, what in acts:
        if size == block and os.getpid() != HOME:
            if what == "abort":
                os.kill(os.getpid(), signal.SIGKILL)
            if what == "raise":
                raise RuntimeError("only in a worker")
            if what == "interrupt":
                # As the assembler's input is.
                with tempfile.NamedTemporaryFile(delete=False) as file:
                    Path(folder, "temporary").write_text(file.name)
                time.sleep(1)
                os.kill(HOME, signal.SIGINT)
            if what == "lock":
                Path(folder, "waiting").touch()
                LOCK.acquire()
            elif what == "last":
                while len(list(Path(folder).glob("ran-*"))) < 9 and time.time() < began + 50:
                    time.sleep(0.05)
            else:
                time.sleep(40 if what == "interrupt" else what)
    with open(os.path.join(folder, "compiles"), "a") as log:
        log.write(f"{block} {os.getpid()} {began} {time.time()}\n")
    return block


# Triton lets a kernel call only its own functions.
perform.__triton_builtin__ = True


@triton.constexpr_function
def act(script, block):
    return perform(script, block)


@triton.jit
def acting(x, n, SCRIPT: tl.constexpr, BLOCK: tl.constexpr):
    tl.store(x + tl.program_id(0) * act(SCRIPT, BLOCK), 1.0)


@pytest.fixture
def tune(tmp_path):
    def grid(meta):
        (tmp_path / f"ran-{meta['BLOCK']}").touch()
        return blocks(meta)

    def run(sizes, acts=(), **settings):
        kernel = tunewright.autotune(space={"BLOCK": sizes}, key=["n"], **settings)(acting)
        kernel[grid](X, 4096, (str(tmp_path), *acts))
        return kernel.best_config.kwargs["BLOCK"]

    return run


def compiles(folder):
    rows = [line.split() for line in (folder / "compiles").read_text().splitlines()]
    return {int(block): (int(pid), float(began), float(end)) for block, pid, began, end in rows}


def failures(store):
    return [trial.get("failure", {}) for trial in record(store)["finding"]["trials"]]


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
def test_candidates_compile_elsewhere_while_the_baseline_does(tune, tmp_path):
    assert tune([64, 128], [(64, 1.5)]) == 128
    (first, _, end), (second, began, _) = (compiles(tmp_path)[size] for size in (64, 128))
    assert len({first, second, HOME}) == 3
    assert began < end


@pytest.mark.parametrize("settings", [{}, {"strategy": "random"}])
def test_an_abort_and_a_compile_past_its_deadline_each_cost_one_candidate(tune, store, settings):
    acts = [(512, "abort"), (1024, 60)]
    with pytest.warns(tunewright.TuningWarning, match="still compiling after 3"):
        assert tune([64, 512, 1024, 128], acts, compile_timeout=3, **settings) == 128
    reasons = sorted(failure.get("reason", "") for failure in failures(store))
    assert reasons[:3] == ["", "", "it was still compiling after 3.0s"]
    assert reasons[3].startswith("the compiler ended with signal: 9")


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
def test_a_long_list_compiles_its_largest_first_and_tries_each_when_it_is_ready(
    tune, store, tmp_path
):
    sizes = [64, 4096, *range(100, 108)]
    assert tune(sizes, [(4096, "last")]) == 4096
    began = {size: when for size, (_, when, _) in compiles(tmp_path).items()}
    assert began[4096] < began[106] < began[100]
    assert record(store)["finding"]["trials"][-1]["choice"]["config"]["BLOCK"] == 4096


def test_a_baseline_that_aborts_is_passed_over_and_a_slow_one_is_waited_for(tune, store):
    assert tune([64, 128], [(64, "abort"), (128, 0.5)], compile_timeout=0.1) == 128
    assert record(store)["finding"]["baseline"]["config"]["BLOCK"] == 128


def test_a_time_budget_cuts_a_compile_short_and_long_tuning_shows_progress(tune, store, capsys):
    assert tune([64, 128], [(128, 60)], time=4) == 64
    assert len(failures(store)) == 1
    first, last = capsys.readouterr().err.splitlines()
    assert first.startswith("tunewright: tuning acting, 2 s: ")
    assert last.startswith("tunewright: tuned acting, ")


def test_a_large_space_does_without_a_straggler_and_holds_nothing_against_it(tune, store):
    sizes = [4096 - step for step in range(70)]
    acts = [(size, 600) for size in sizes[3::5]]
    tune(sizes, acts, strategy="random", trials=14)
    trials = record(store)["finding"]["trials"]
    assert failures(store) == [{}] * 14
    assert not {trial["choice"]["config"]["BLOCK"] for trial in trials} & set(sizes[3::5])


def test_a_config_from_a_warm_cache_counts_with_the_time_that_it_once_compiled(tune, store):
    def times():
        trials = record(store)["finding"]["trials"]
        return [trial["demands"]["compile_seconds"] for trial in trials]

    tune([64, 128], [(128, 1.5)])
    cold = times()
    shutil.rmtree(store)
    tune([64, 128], [(128, 1.5)])
    assert times() == cold
    assert cold[1] >= 1.5


def test_ctrl_c_ends_a_search_that_only_waits_and_its_compiles_leave_no_file(tune, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        tune([64, 128], [(128, "interrupt")], strategy="random")
    assert 128 not in compiles(tmp_path)
    wait_until(lambda: not Path((tmp_path / "temporary").read_text()).exists())


def test_what_raises_only_in_a_worker_is_compiled_here(tune):
    assert tune([64, 128], [(128, "raise")]) == 128


@triton.jit
def unbuildable(x, n, BLOCK: tl.constexpr):
    value = tl.load(x)
    if BLOCK == 128:
        value = tl.inline_asm_elementwise("nonsense $0, $1;", "=r,r", [value], tl.float32, True, 1)
    if BLOCK == 256:
        value = value.to(tl.float64).to(tl.float8e5, fp_downcast_rounding="rtz").to(tl.float32)
    tl.store(x, value + 1)


def test_a_config_that_the_compiler_rejects_prints_nothing_and_keeps_its_log(
    store, capfd, monkeypatch
):
    monkeypatch.setenv("TUNEWRIGHT_PROGRESS", "0")
    kernel = tunewright.autotune(space={"BLOCK": [64, 128, 256]}, key=["n"])(unbuildable)
    kernel[blocks](X, 4096)
    assert capfd.readouterr() == ("", "")
    _, assembled, lowered = failures(store)
    assert assembled["reason"].startswith("PTXASError: ")
    assert "nonsense" in assembled["log"]
    assert lowered["reason"] == "RuntimeError: PassManager::run failed"
    assert "rounding mode" in lowered["log"]

    kernel = tunewright.autotune(space={"BLOCK": [256, 128]}, key=["n"])(unbuildable)
    with pytest.raises(RuntimeError, match="PassManager"):
        kernel[blocks](X, 4096)


@triton.jit
def deep_product(x, n, SCRIPT: tl.constexpr, BLOCK: tl.constexpr):
    rows, depth = tl.arange(0, 64), tl.arange(0, act(SCRIPT, BLOCK))
    total = tl.zeros((64, 64), tl.float32)
    for done in range(0, n, BLOCK):
        left = tl.load(x + done + rows[:, None] * BLOCK + depth[None, :])
        total = tl.dot(left, tl.load(x + done + depth[:, None] * 64 + rows[None, :]), total)
    tl.store(x + rows[:, None] * 64 + rows[None, :], total)


def test_a_compile_stops_once_it_needs_too_much_shared_memory(store, tmp_path, monkeypatch):
    cache = tmp_path / "triton"
    monkeypatch.setenv("TRITON_CACHE_DIR", str(cache))
    configs = [triton.Config({"BLOCK": size}, num_stages=8) for size in (16, 128)]
    kernel = tunewright.autotune(configs, key=["n"])(deep_product)
    script = (str(tmp_path),)
    kernel[(1,)](X, 4096, script)
    failure = failures(store)[1]
    assert len(list(cache.glob("*/deep_product.ttgir"))) == 2
    assert len(list(cache.glob("*/deep_product.llir"))) == 1

    kernel[(1,)](X, 8192, script)
    assert len((tmp_path / "compiles").read_text().splitlines()) == 2

    with pytest.raises(triton.OutOfResources) as stock:
        deep_product[(1,)](X, 4096, script, 128, num_stages=8)
    assert failure["kind"] == "out_of_resources"
    assert failure["reason"] == failure["log"] == f"OutOfResources: {stock.value}"


def test_what_was_too_large_for_one_device_is_compiled_for_another(store, tmp_path, monkeypatch):
    configs = [triton.Config({"BLOCK": size}, num_stages=2) for size in (16, 64)]

    def tried():
        shutil.rmtree(store, ignore_errors=True)
        tunewright.autotune(configs, key=["n"])(deep_product)[(1,)](X, 4096, (str(tmp_path),))
        return [failure.get("kind") for failure in failures(store)]

    with monkeypatch.context() as smaller:
        smaller.setattr(compiling, "_max_shared", lambda _: 20_000)
        assert tried() == [None, "out_of_resources"]
    assert tried() == [None, None]


def test_workers_are_reused_but_never_with_a_stale_kernel(tune, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_PROGRESS", "0")
    tune([32 << step for step in range(CORES + 3)])
    assert len({pid for pid, _, _ in compiles(tmp_path).values()}) <= CORES

    def define(value):
        @triton.jit
        def changing(x, n, SCRIPT: tl.constexpr, BLOCK: tl.constexpr):
            tl.store(x + act(SCRIPT, BLOCK), VALUE)  # noqa: F821

        monkeypatch.setitem(globals(), "VALUE", tl.constexpr(value))
        return tunewright.autotune(space={"BLOCK": [2, 4]}, key=["n"])(changing)

    for value in (77.0, 99.0):
        compiled = define(value)[blocks](X, 4096, (str(tmp_path),))
        assert f"{value:e}" in compiled.asm["ttir"]
        assert HOME not in {pid for pid, _, _ in compiles(tmp_path).values()}


def test_what_a_compiler_prints_is_passed_on(tmp_path, capsys):
    @triton.jit
    def talking(x, n, NAME: tl.constexpr, BLOCK: tl.constexpr):
        tl.static_print("block", BLOCK)

    kernel = tunewright.autotune(space={"BLOCK": [64, 128]}, key=["n"])(talking)
    kernel[blocks](X, 4096, str(tmp_path))
    assert capsys.readouterr().out == "block 64\nblock 128\n"


RANK = """
    import os, sys, time
    from pathlib import Path
    from standin import recorder
    recorder.load()
    from standin.test_compiling import X, acting, blocks, tunewright
    recorder.Recorder()
    print("the script ran", flush=True)
    sizes = [16 << step for step in range(int(sys.argv[2]))]
    kernel = tunewright.autotune(space={"BLOCK": sizes}, key=["n"])(acting)
    kernel[blocks](X, 8192, (sys.argv[1], *((size, 600) for size in sizes)))
"""


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def children_of(pid):
    found = []
    for task in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += task.read_text().split()
    return [child for child in found if Path(f"/proc/{child}/task").exists()]


def wait_until(condition):
    pause = threading.Event()
    for _ in range(600):
        if condition():
            return
        pause.wait(0.1)
    pytest.fail("it never happened")


@pytest.mark.skipif(CORES < 2, reason="needs two cores")
def test_ranks_share_the_cores_and_workers_die_with_their_rank(script, tune, tmp_path, monkeypatch):
    monkeypatch.setenv("TUNEWRIGHT_PROGRESS", "0")
    rank = script(RANK)(str(tmp_path), "2")
    try:
        is_worker = lambda pid: os.getpriority(os.PRIO_PROCESS, int(pid)) > os.nice(0)  # noqa: E731
        wait_until(
            lambda: len(children_of(rank.pid)) == 2 and all(map(is_worker, children_of(rank.pid)))
        )
        workers, sizes = children_of(rank.pid), [8 << step for step in range(min(CORES, 16))]
        tune(sizes, [(size, 0.4) for size in sizes])
    finally:
        rank.kill()
    spans = [(began, end) for _, began, end in compiles(tmp_path).values()]
    assert max(sum(a <= began < b for a, b in spans) for began, _ in spans) <= -(-CORES // 2)
    assert rank.communicate()[0] == "the script ran\n"
    wait_until(lambda: not any(map(is_running, workers)))


def test_a_worker_that_waits_for_a_lock_of_another_thread_is_replaced(tune, tmp_path, monkeypatch):
    def let_go():
        wait_until((tmp_path / "waiting").exists)
        LOCK.release()

    # A fork that was made earlier would not have it locked.
    monkeypatch.setenv("FRESH_WORKERS", str(tmp_path))
    LOCK.acquire()
    threading.Thread(target=let_go).start()
    assert tune([64, 128], [(128, "lock")], compile_timeout=30, time=60) == 128
    assert compiles(tmp_path)[128][0] != HOME


def test_a_worker_finds_a_function_that_no_job_had_named_when_it_was_forked():
    message = compiling._message([perform, act])
    compiling._sent.clear()
    assert compiling._Unpickler(io.BytesIO(message)).load() == [perform, act]


def test_a_module_can_tune_its_kernels_while_it_is_imported(tmp_path, monkeypatch):
    """The import holds the module's lock, for which no other thread and no worker may wait."""
    (tmp_path / "warming_up.py").write_text(
        textwrap.dedent("""
        from standin.test_compiling import X, blocks, tl, triton, tunewright

        class Name(str):
            pass

        @triton.jit
        def first(x, n, NAME: tl.constexpr, BLOCK: tl.constexpr):
            tl.store(x, BLOCK)

        @triton.jit
        def second(x, n, NAME: tl.constexpr, BLOCK: tl.constexpr):
            tl.store(x + 1, BLOCK)

        for kernel in (first, second):
            tuned = tunewright.autotune(space={"BLOCK": [64, 128]}, key=["n"], time=60)(kernel)
            tuned[blocks](X, 4096, Name(__file__))
        """)
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert len(importlib.import_module("warming_up").tuned.configs_timings) == 2
