"""Searches zopfli's compiler flags with tunewright, OpenTuner and Optuna, for the same wall time.

    cargo build --release
    pip install opentuner==0.8.8 optuna
    python benchmarks/projects/flags.py FOLDER

The others build as many candidates at once as there are cores, time each alone, and have its
output checked. Their winner is the fastest that they saw. Every winner is then measured again by
hyperfine. A search that FOLDER has a result for is not repeated.
"""

import argparse
import contextlib
import json
import math
import os
import random
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomllib
from common import HERE, hyperfine, set_up, tunewright

PARAMETERS = tomllib.loads((HERE / "flags.toml").read_text())["parameters"]
LEVELS, FLAGS = PARAMETERS["OPT"], PARAMETERS["FLAGS"]["any_of"]
BASELINE = {"OPT": LEVELS[0]} | dict.fromkeys(FLAGS, False)
ARGUMENTS = "--i5 -c snappy/testdata/alice29.txt"
CORES = os.cpu_count()


def spelled(config):
    return " ".join([config["OPT"], *(flag for flag in FLAGS if config[flag])])


def build(folder, flags, program):
    line = f"gcc -DNDEBUG {flags} zopfli/src/zopfli/*.c -lm -o {program}"
    subprocess.run(line, shell=True, cwd=folder, capture_output=True)
    return program


class Bench:
    """What the other tuners are given. `leaders` has the time and flags of each new best."""

    def __init__(self, folder, scratch):
        self.folder, self.scratch, self.began = folder, scratch, time.monotonic()
        self.expected, self.best, self.leaders, self.trials = None, math.inf, [], 0

    def elapsed(self):
        return time.monotonic() - self.began

    def build(self, config):
        return build(
            self.folder, spelled(config), Path(tempfile.mkdtemp(dir=self.scratch), "zopfli")
        )

    def run(self, config, program):
        self.trials += 1
        if not program.exists():
            return math.inf
        with tempfile.TemporaryFile() as output:
            began = time.perf_counter()
            failed = subprocess.call([program, *ARGUMENTS.split()], cwd=self.folder, stdout=output)
            seconds = time.perf_counter() - began
            output.seek(0)
            printed = output.read()
        self.expected = self.expected or printed
        if failed or printed != self.expected:
            return math.inf
        if seconds < self.best:
            self.best = seconds
            self.leaders.append((self.elapsed(), spelled(config)))
        return seconds


def by_optuna(bench, seconds, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    study.enqueue_trial(BASELINE)
    choices = {"OPT": LEVELS} | {flag: [False, True] for flag in FLAGS}
    while bench.elapsed() < seconds:
        trials = [study.ask() for _ in range(CORES)]
        configs = [
            {k: trial.suggest_categorical(k, v) for k, v in choices.items()} for trial in trials
        ]
        with ThreadPoolExecutor() as pool:
            programs = list(pool.map(bench.build, configs))
        for trial, config, program in zip(trials, configs, programs, strict=True):
            study.tell(trial, bench.run(config, program))


def by_opentuner(bench, seconds, seed):
    import opentuner

    class Tuner(opentuner.MeasurementInterface):
        def manipulator(self):
            flags = map(opentuner.search.manipulator.BooleanParameter, FLAGS)
            return opentuner.ConfigurationManipulator(
                [opentuner.EnumParameter("OPT", LEVELS), *flags]
            )

        def seed_configurations(self):
            return [BASELINE]

        def compile(self, config, _):
            return bench.build(config)

        def run_precompiled(self, desired, _input, _limit, program, _id):
            took = bench.run(desired.configuration.data, program)
            return opentuner.Result(time=took, state="OK" if took < math.inf else "ERROR")

    random.seed(seed)
    options = [
        "--stop-after",
        seconds,
        "--parallelism",
        CORES,
        "--parallel-compile",
        "--no-dups",
        "--quiet",
    ]
    with contextlib.chdir(bench.scratch):
        Tuner.main(opentuner.default_argparser().parse_args(map(str, options)))


def by_tunewright(folder, scratch, seconds, seed):
    def flags(choice):
        level, *switches = choice["config"].values()
        return spelled({"OPT": level} | dict(zip(FLAGS, switches, strict=True)))

    tunewright(scratch, "tune", folder / "flags.toml", "--time", seconds, "--seed", seed)
    (record,) = scratch.glob("*/*.json")
    finding = json.loads(record.read_text())["finding"]
    best, leaders = math.inf, []
    for trial in finding["trials"]:
        # Later samples were not known then.
        first = trial["samples"][:3] if "failure" not in trial else []
        if first and statistics.median(first) < best:
            best = statistics.median(first)
            leaders.append((trial["ended_seconds"], flags(trial["choice"])))
    leaders.append((finding["seconds"], flags(finding["winner"])))
    return {"leaders": leaders, "trials": len(finding["trials"])}


def search(folder, tuner, seconds, seed):
    kept = folder / f"{tuner}-{seconds}-{seed}.json"
    if not kept.exists():
        with tempfile.TemporaryDirectory() as scratch:
            if tuner == "tunewright":
                result = by_tunewright(folder, Path(scratch), seconds, seed)
            else:
                bench = Bench(folder, scratch)
                {"optuna": by_optuna, "opentuner": by_opentuner}[tuner](bench, seconds, seed)
                result = {"leaders": bench.leaders, "trials": bench.trials}
        kept.write_text(json.dumps(result))
    return json.loads(kept.read_text())


def measure_again(folder, all_flags, rounds):
    """The share of the baseline's time that each set of flags takes."""
    all_flags = list(dict.fromkeys([spelled(BASELINE), *all_flags]))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(CORES) as pool:
        places = [Path(scratch, str(number)) for number in range(len(all_flags))]
        programs = list(pool.map(lambda *pair: build(folder, *pair), all_flags, places))
        times = hyperfine([f"{it} {ARGUMENTS}" for it in programs], rounds, cwd=folder)
    return {flags: took / times[0] for flags, took in zip(all_flags, times, strict=True)}


def report(folder, results, seconds, rounds):
    ours = results["tunewright"]
    winners = [run["leaders"][-1][1] for runs in results.values() for run in runs]
    share = measure_again(
        folder, winners + [it for run in ours for _, it in run["leaders"]], rounds
    )
    (folder / "measured.json").write_text(json.dumps(share))
    for tuner, runs in results.items():
        shares = [share[run["leaders"][-1][1]] for run in runs]
        median = statistics.median
        print(
            f"{tuner}: {median(shares):.3f} of the baseline's time, from",
            *(f"{it:.3f}" for it in shares),
        )
        print(f"  trials: {median(run['trials'] for run in runs)}")
        print(f"  flags in the winner: {median(run['leaders'][-1][1].count(' ') for run in runs)}")
        if runs is not ours:
            found = median(run["leaders"][-1][0] for run in runs)
            reach = [
                min(
                    (at for at, flags in run["leaders"] if share[flags] <= median(shares)),
                    default=math.inf,
                )
                for run in ours
            ]
            print(f"  found after {found:.0f} s of {seconds}; tunewright is as good after", end=" ")
            print(f"{median(reach):.0f} s, from", *(f"{it:.0f}" for it in reach))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the sources and the results")
    parser.add_argument("--time", type=int, default=120, help="seconds for each search")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=8, help="of three runs by hyperfine")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    set_up(folder)
    results = {"tunewright": [], "opentuner": [], "optuna": []}
    for seed in range(arguments.seeds):
        for tuner, runs in results.items():
            runs.append(search(folder, tuner, arguments.time, seed))
    report(folder, results, arguments.time, arguments.rounds)
