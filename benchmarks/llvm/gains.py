"""Tunes each file in loops/, and then judges the result without the tuner.

Every plan of the file's hottest loop is compiled anew by Clang alone, from its pragma. A first
set of interleaved rounds finds the fastest few. In a second, fresh set they meet the baseline, the
tuned object and the estimate's pick. That gives the times, and the measured winner.

    python benchmarks/llvm/gains.py target/release/tunewright [LOOP ...]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CLANG = ["clang-19", "-O3", "-march=native"]
RANKING_ROUNDS = 9
FINALISTS = 4
FINAL_ROUNDS = 41
# Two programs this close are equally good, and either one counts as the winner.
TIE = 1.02

Pragmas = list[dict[str, Any]]


def output_of(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def build(source: Path, pragmas: Pragmas, driver: Path, program: Path) -> Path:
    lines = source.read_text().splitlines(keepends=True)
    for pragma in pragmas:
        lines[pragma["line"] - 1] = f"{pragma['pragma']}\n{lines[pragma['line'] - 1]}"
    copy = program.with_suffix(".c")
    copy.write_text("".join(lines))
    output_of(*CLANG, "-iquote", source.parent, copy, driver, "-o", program)
    return program


def measure(programs: list[Path], rounds: int) -> dict[Path, float]:
    """Each program's lowest decile, since other work only adds time. All must print the same."""
    samples: dict[Path, list[float]] = {program: [] for program in programs}
    printed = set()
    shuffler = random.Random(0)
    for _ in range(rounds):
        for program in shuffler.sample(list(samples), len(samples)):
            time = program.with_suffix(".ns")
            printed.add(output_of(program, time))
            samples[program].append(float(time.read_text()))
    if len(printed) != 1:
        sys.exit(f"a design in {programs[0].parent.name} changes the output")
    return {program: sorted(times)[len(times) // 10] for program, times in samples.items()}


def describe(pragmas: Pragmas) -> str:
    clauses = [pragma["pragma"].removeprefix("#pragma clang loop ") for pragma in pragmas]
    return "; ".join(f"`{clause}`" for clause in clauses) or "none"


def judge(tunewright: str, source: Path, driver: Path, work: Path) -> list[float]:
    """Prints a row. Gives the speed-ups of the tuned object, the estimate's pick and the winner."""
    work.mkdir()
    flags = ["--link", driver, "--run", "{program} {dir}/ns", "--metric", "{dir}/ns", "--json"]
    flags += ["--clang", CLANG[0], "-o", work / "tuned.o"]
    result = json.loads(output_of(tunewright, "llvm", source, *flags))
    output_of(*CLANG, work / "tuned.o", driver, "-o", work / "tuned")

    hottest = result["loops"][0]
    designs = [[], *([{**plan, "line": hottest["line"]}] for plan in hottest["plans"])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [
            pool.submit(build, source, design, driver, work / str(index))
            for index, design in enumerate(designs)
        ]
    programs = [job.result() for job in jobs]
    estimates = [hottest["estimate"], *(plan["estimate"] for plan in hottest["plans"])]
    baseline, pick = programs[0], programs[estimates.index(min(estimates))]

    ranking = measure(programs, RANKING_ROUNDS)
    finalists = [baseline, pick, *sorted(programs, key=ranking.__getitem__)[:FINALISTS]]
    times = measure([work / "tuned", *finalists], FINAL_ROUNDS)
    winner = min(finalists, key=times.__getitem__)
    gains = [times[baseline] / times[program] for program in (work / "tuned", pick, winner)]
    cells = [source.stem, len(designs), f"{times[baseline]:.0f}", *(f"{x:.2f}" for x in gains)]
    print("|", " | ".join(map(str, [*cells, describe(result["pragmas"])])), "|", flush=True)
    return gains


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    tunewright, *names = sys.argv[1:]
    sources = [HERE / "loops" / f"{name}.c" for name in names] or sorted(HERE.glob("loops/*.c"))
    print("| Loop | Plans | Baseline, ns | Tuned | Estimate's pick | Measured winner | Pragmas |")
    print("|---|---:|---:|---:|---:|---:|---|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ["TUNEWRIGHT_CACHE_DIR"] = str(work / "cache")
        driver = work / "driver.o"
        output_of(*CLANG, "-c", HERE / "driver.c", "-o", driver)
        rows = [judge(tunewright, source, driver, work / source.stem) for source in sources]

    means = (f"{statistics.geometric_mean(column):.2f}" for column in zip(*rows, strict=True))
    print("| geometric mean | | |", " | ".join(means), "| |\n")
    for column, who in enumerate(["The tuned object", "The estimate's pick"]):
        hits = sum(row[column] * TIE >= row[-1] for row in rows)
        print(f"{who} is within {TIE - 1:.0%} of the measured winner in {hits} of {len(rows)}.")


if __name__ == "__main__":
    main()
