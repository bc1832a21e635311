"""Tunes the CUDA C++ example with tunewright and with Kernel Tuner, each from empty caches.

It needs a GPU, CuPy and Kernel Tuner, whose output check is on. Afterwards our winner and each of
Kernel Tuner's leaders are timed in turns, which shows when it first had one as good as ours.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import cupy
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "examples" / "functions"))

from convolve import CONSTRAINTS, SOURCE, SPACE, launch

import tunewright

SIZE, SIDE = 4096, 9
ROUNDS, LAUNCHES = 20, 10

# A config within this share of our winner's time counts as being as good.
SAME = 0.01


def inputs():
    random = np.random.default_rng(0)
    shapes = [(SIZE + SIDE - 1,) * 2, (SIDE, SIDE)]
    return [random.standard_normal(shape, dtype=np.float32) for shape in shapes]


def by_tunewright(trials):
    """Each contender gives its seconds, its trials, and each leader with the time that it came."""
    image, weights = map(cupy.asarray, inputs())
    began = time.time()
    tuned = tunewright.tunable(space=SPACE, constraints=CONSTRAINTS, trials=trials)(launch)
    tuned(image, weights)
    seconds = time.time() - began
    assert tunewright.stats()["tunings"] == 1
    return seconds, tunewright.stats()["trials"], [(seconds, tuned.best_config)]


def by_kernel_tuner(strategy, trials):
    import kernel_tuner

    image, weights = inputs()
    first = {name: values[0] for name, values in SPACE.items()}
    answer = launch(cupy.asarray(image), cupy.asarray(weights), **first).get()
    began = time.time()
    results, _ = kernel_tuner.tune_kernel(
        "convolve",
        SOURCE,
        (SIZE, SIZE),
        [np.zeros_like(answer), image, weights, np.int32(SIZE), np.int32(SIZE)],
        {name: sorted(values) for name, values in SPACE.items()},
        grid_div_x=["BLOCK_X", "TILE_X"],
        grid_div_y=["BLOCK_Y", "TILE_Y"],
        block_size_names=["BLOCK_X", "BLOCK_Y"],
        restrictions=list(CONSTRAINTS),
        answer=[answer, None, None, None, None],
        atol=1e-3,
        lang="cupy",
        strategy=strategy,
        strategy_options={"max_fevals": trials},
        seed=0,
        quiet=True,
    )
    seconds, leaders, best = time.time() - began, [], math.inf
    for result in sorted(results, key=lambda result: result["timestamp"]):
        if isinstance(result.get("time"), float | np.floating) and result["time"] < best:
            best, when = result["time"], datetime.fromisoformat(result["timestamp"]).timestamp()
            leaders.append((when - began, {name: int(result[name]) for name in SPACE}))
    return seconds, len(results), leaders


def in_a_new_process(contender, trials):
    with tempfile.TemporaryDirectory() as folder:
        names = ("TUNEWRIGHT_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
        variables = os.environ | {name: f"{folder}/{name.lower()}" for name in names}
        command = [sys.executable, __file__, "--only", contender, "--trials", str(trials)]
        ran = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True)
    return None if ran.returncode else json.loads(ran.stdout.splitlines()[-1])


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=150, help="ours")
    parser.add_argument("--their-trials", type=int, default=150)
    parser.add_argument("--strategies", nargs="+", default=["bayes_opt", "genetic_algorithm"])
    parser.add_argument("--only", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only == "tunewright":
        return print(json.dumps(by_tunewright(args.trials)))
    if args.only:
        return print(json.dumps(by_kernel_tuner(args.only, args.trials)))
    budgets = {"tunewright": args.trials} | dict.fromkeys(args.strategies, args.their_trials)
    for name, budget in budgets.items():
        found = in_a_new_process(name, budget)
        if found is None:
            sys.exit(f"{name} failed")
        seconds, trials, leaders = found
        if name == "tunewright":
            winner = leaders[0][1]
        ours, *theirs = microseconds([winner, *(config for _, config in leaders)])
        print(f"{name}: {trials} trials in {seconds:.1f} s, {theirs[-1]:.1f} µs: {leaders[-1][1]}")
        if name != "tunewright":
            pairs = zip(leaders, theirs, strict=True)
            good = [when for (when, _), taken in pairs if taken <= ours * (1 + SAME)]
            reached = f"after {good[0]:.1f} s" if good else "never"
            print(f"  as good as our {ours:.1f} µs: {reached}", flush=True)


if __name__ == "__main__":
    main()
