"""Scores search strategies on recorded tables, and draws them beside other tuners.

    cargo build --release
    python benchmarks/search/scores.py TABLES --chart docs/search.svg

TABLES holds a `<kernel>__<gpu>.csv.gz` for each table. Every figure is a mean over the seeds and
then over the tables. A run's score at N trials is that of its first N rows, which a larger budget
does not change as long as it is smaller than the table.
"""

import argparse
import csv
import gzip
import json
import random
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

import chart

BUDGETS = (25, 50, 100)
OTHER_STRATEGIES = ("greedy", "mcts", "sequential", "downsampled", "random")

# Measured on the 17 tables that docs/benchmarks.md describes.
PEERS = {
    "Optuna, GP": {25: 0.878, 50: 0.950},
    "Kernel Tuner, its best": {25: 0.862, 50: 0.913, 100: 0.949},
    "Optuna, TPE": {25: 0.849, 50: 0.894, 100: 0.944},
    "OpenTuner": {25: 0.845, 50: 0.902, 100: 0.945},
}


def kernel(table: Path) -> str:
    return table.name.partition("__")[0]


def family(table: Path) -> str:
    """The kernel without its shape, which is a last word such as `_16x4096`."""
    return re.sub(r"_\d+(x\d+)*$", "", kernel(table))


def tables_in(folder: Path) -> list[Path]:
    tables = sorted(folder.glob("*__*.csv.gz"))
    if not tables:
        raise SystemExit(f"{folder} holds no <kernel>__<gpu>.csv.gz")
    return tables


def with_priors(tables: list[Path]) -> dict[Path, Path]:
    """Pairs each table with that of its kernel on the next GPU, in the order of their names."""
    kernels = defaultdict(list)
    for table in tables:
        kernels[kernel(table)].append(table)
    return {
        table: alike[(place + 1) % len(alike)]
        for alike in kernels.values()
        for place, table in enumerate(alike)
        if len(alike) > 1
    }


def shuffled(table: Path, folder: Path) -> Path:
    """A copy in which each config has another's time."""
    with gzip.open(table, "rt", newline="") as file:
        header, *rows = csv.reader(file)
    column = header.index("time_ms")
    times = [row[column] for row in rows]
    random.Random(0).shuffle(times)
    for row, time in zip(rows, times, strict=True):
        row[column] = time
    copy = folder / table.stem
    with copy.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return copy


def scores_of(table: Path, report: dict, budgets: tuple[int, ...]) -> dict[int, float]:
    with gzip.open(table, "rt", newline="") as file:
        times = [float(row["time_ms"] or "inf") for row in csv.DictReader(file)]
    best = min(times)
    return {
        trials: fmean(best / min(times[row] for row in rows[:trials]) for rows in report["runs"])
        for trials in budgets
    }


class Replays:
    def __init__(self, program: Path, seeds: int) -> None:
        self.command = [program, "replay", "--json", f"--seeds={seeds}"]

    def one(self, table: Path, *flags: str) -> dict:
        return json.loads(subprocess.check_output([*self.command, table, *flags]))

    def row(self, name: str, flags: dict[Path, list[str]], budgets=BUDGETS) -> dict[Path, dict]:
        """Gives the score at each budget of the tables in `flags`, and prints it by family."""
        scores = {
            table: scores_of(table, self.one(table, f"--trials={budgets[-1]}", *own), budgets)
            for table, own in flags.items()
        }
        show(name, list(scores.values()))
        for each in sorted({family(table) for table in scores}):
            show(f"  {each}", [scores[table] for table in scores if family(table) == each])
        return scores


def mean(scores: list[dict]) -> dict[int, float]:
    return {trials: fmean(score[trials] for score in scores) for trials in scores[0]}


def show(name: str, scores: list[dict]) -> None:
    cells = [f"{trials}: {score:.4f}" for trials, score in mean(scores).items()]
    print(f"{name:<44}{len(scores):>3} tables  ", *cells, sep="  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path)
    parser.add_argument("--program", type=Path, default="target/release/tunewright")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--chart", type=Path, help="where to write the chart, as SVG")
    args = parser.parse_args()
    tables = tables_in(args.tables)
    replays = Replays(args.program, args.seeds)

    auto = replays.row("auto", {table: [] for table in tables})
    replays.row("auto, 16 at once", {table: ["--jobs=16"] for table in tables})

    if priors := with_priors(tables):
        show("auto, where a prior exists, without it", [auto[table] for table in priors])
        replays.row("auto, with it", {t: [f"--prior={p}"] for t, p in priors.items()}, (25, 50))
        with tempfile.TemporaryDirectory() as folder:
            flags = {t: [f"--prior={shuffled(p, Path(folder))}"] for t, p in priors.items()}
            replays.row("auto, with it shuffled", flags, (50,))

    others = {
        name: replays.row(name, {table: [f"--strategy={name}"] for table in tables})
        for name in OTHER_STRATEGIES
    }
    if args.chart:
        lines = {"tunewright, auto": mean(list(auto.values())), **PEERS}
        lines["random"] = mean(list(others["random"].values()))
        args.chart.write_text(chart.render(lines, BUDGETS))

    unbudgeted = [replays.one(table) for table in tables]
    trials = fmean(len(rows) for report in unbudgeted for rows in report["runs"])
    show("auto, no budget", [{round(trials): report["score"]} for report in unbudgeted])


if __name__ == "__main__":
    main()
