"""Tunes the CUDA C++ example with tunewright and with Kernel Tuner, each from empty caches.

It needs a GPU, CuPy and Kernel Tuner, whose output check is on. Each of its strategies gets several
times as long as we took. Afterwards our winner and each of their leaders are timed in turns, which
shows when each first had one as good as ours.
"""

import argparse
import importlib
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import cupy
import cupyx
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "functions"))

from convolve import CONSTRAINTS, SOURCE, SPACE, launch

import tunewright

SIZE, SIDE = 4096, 9
ROUNDS, LAUNCHES = 20, 10

# A config within this share of our winner's time counts as being as good.
SAME = 0.01

ATOL = 1e-3
STRATEGIES = ["bayes_opt", "dual_annealing", "genetic_algorithm", "hybrid_vndx"]


def inputs():
    generator = np.random.default_rng(0)
    shapes = [(SIZE + SIDE - 1,) * 2, (SIDE, SIDE)]
    return [generator.standard_normal(shape, dtype=np.float32) for shape in shapes]


def by_tunewright(trials):
    """Each contender gives its seconds, its trials, and each leader with the time that it came."""
    image, weights = map(cupy.asarray, inputs())
    began = time.time()
    tuned = tunewright.tunable(space=SPACE, constraints=CONSTRAINTS, trials=trials)(launch)
    tuned(image, weights)
    seconds = time.time() - began
    assert tunewright.stats()["tunings"] == 1
    return seconds, tunewright.stats()["trials"], [(seconds, tuned.best_config)]


def checked_on_the_gpu(answer):
    """Kernel Tuner's own check copies each output to the host, which would be much of its time."""
    from kernel_tuner.observers import BenchmarkObserver

    out = cupy.zeros_like(answer)

    class Clearing(BenchmarkObserver):
        """Otherwise the next config would be checked on this one's output."""

        def get_results(self):
            out.fill(0)
            return {}

    def verify(_, results, atol):
        return bool(cupy.allclose(results[0], answer, atol=atol))

    # This compiles CuPy's own kernels before the clock starts.
    out.fill(0)
    assert not verify(None, [out], ATOL)
    # With `verify`, an answer only marks the argument that is checked.
    marks = [np.zeros(1), None, None, None, None]
    return out, {"answer": marks, "verify": verify, "observers": [Clearing()]}


def by_kernel_tuner(strategy, args):
    import kernel_tuner

    image, weights = map(cupy.asarray, inputs())
    answer = launch(image, weights, **{name: values[0] for name, values in SPACE.items()})
    if args.host_check:
        out, check = np.zeros(answer.shape, np.float32), {"answer": [answer.get(), *[None] * 4]}
    else:
        out, check = checked_on_the_gpu(answer)
    # It is not charged for the libraries that it loads at first use.
    importlib.import_module(kernel_tuner.interface._STRATEGY_IMPORTS[strategy])
    cupyx.get_runtime_info()
    # Its own `seed` reaches only the strategies from pymoo.
    random.seed(args.seed)
    np.random.seed(args.seed)
    began = time.time()
    results, _ = kernel_tuner.tune_kernel(
        "convolve",
        SOURCE,
        (SIZE, SIZE),
        [out, image, weights, np.int32(SIZE), np.int32(SIZE)],
        {name: sorted(values) for name, values in SPACE.items()},
        grid_div_x=["BLOCK_X", "TILE_X"],
        grid_div_y=["BLOCK_Y", "TILE_Y"],
        block_size_names=["BLOCK_X", "BLOCK_Y"],
        restrictions=list(CONSTRAINTS),
        atol=ATOL,
        lang="cupy",
        strategy=strategy,
        # A config that is proposed again counts as an evaluation, and some stop at 100 by default.
        strategy_options={"time_limit": args.limit, "max_fevals": 10**6},
        quiet=True,
        **check,
    )
    seconds, leaders, best = time.time() - began, [], math.inf
    for result in sorted(results, key=lambda result: result["timestamp"]):
        if "__error__" not in result and result["time"] < best:
            assert result["verification_time"] > 0
            best, when = result["time"], datetime.fromisoformat(result["timestamp"]).timestamp()
            leaders.append((when - began, {name: int(result[name]) for name in SPACE}))
    return seconds, len({tuple(result[name] for name in SPACE) for result in results}), leaders


def in_a_new_process(contender, *words):
    with tempfile.TemporaryDirectory() as folder:
        names = ("TUNEWRIGHT_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
        variables = os.environ | {name: f"{folder}/{name.lower()}" for name in names}
        command = [sys.executable, __file__, *sys.argv[1:], "--only", contender, *words]
        ran = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True)
    if ran.returncode:
        return print(f"{ran.stdout}{contender} failed", flush=True)
    seconds, trials, leaders = json.loads(ran.stdout.splitlines()[-1])
    print(f"{contender}: {trials} configs in {seconds:.1f} s: {leaders[-1][1]}", flush=True)
    return leaders


def microseconds(configs):
    image, weights = map(cupy.asarray, inputs())
    times = [[] for _ in configs]
    for _ in range(ROUNDS):
        for config, samples in zip(configs, times, strict=True):
            began, ended = cupy.cuda.Event(), cupy.cuda.Event()
            # The host gets ahead of the device meanwhile.
            launch(image, weights, **config)
            began.record()
            for _ in range(LAUNCHES):
                launch(image, weights, **config)
            ended.record()
            ended.synchronize()
            samples.append(1e3 * cupy.cuda.get_elapsed_time(began, ended) / LAUNCHES)
    return [statistics.median(samples) for samples in times]


def report(seconds, winner, peers):
    configs = [winner, *(config for leaders in peers.values() for _, config in leaders)]
    times = iter(microseconds(configs))
    ours = next(times)
    print(f"tunewright: {ours:.1f} µs after {seconds:.1f} s")
    for name, leaders in peers.items():
        theirs = [(when, next(times)) for when, _ in leaders]
        good = [when for when, taken in theirs if taken <= ours * (1 + SAME)]
        reached = f"after {good[0]:.1f} s, {good[0] / seconds:.2f} times ours" if good else "never"
        print(f"{name}: {theirs[-1][1]:.1f} µs in the end; as good as ours: {reached}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=150, help="ours")
    parser.add_argument("--patience", type=float, default=3.5, help="their time over ours")
    parser.add_argument("--strategies", nargs="+", default=STRATEGIES)
    parser.add_argument("--seed", type=int, default=0, help="theirs")
    parser.add_argument("--host-check", action="store_true", help="use their own, slower check")
    parser.add_argument("--only", help=argparse.SUPPRESS)
    parser.add_argument("--limit", type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only == "tunewright":
        return print(json.dumps(by_tunewright(args.trials)))
    if args.only:
        return print(json.dumps(by_kernel_tuner(args.only, args)))
    # A missing package should not cost a run.
    importlib.import_module("kernel_tuner")
    [(seconds, winner)] = in_a_new_process("tunewright") or sys.exit(1)
    limit = str(args.patience * seconds)
    peers = {name: in_a_new_process(name, "--limit", limit) for name in args.strategies}
    report(seconds, winner, {name: leaders for name, leaders in peers.items() if leaders})
    if not all(peers.values()):
        sys.exit("a strategy failed, so the comparison is not complete")


if __name__ == "__main__":
    main()
