"""How well the estimates rank the plans of each loop in a folder.

Clang alone compiles every plan of each file's hottest loop from its pragma, and all are timed once.
Each tunewright that is named is then judged by those same times.

    python benchmarks/llvm/estimates.py held_out target/release/tunewright [OTHER ...]
"""

import json
import math
import os
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from gains import CLANG, HERE, TIE, build, measure, output_of

ROUNDS = 41
SHORTLIST = 3
# An estimate that is out by this factor, next to the loop's others, is plainly wrong.
FAR = 1.5

Loop = dict[str, Any]


def hottest_loop(tunewright: str, source: Path, driver: Path) -> Loop:
    flags = ["--link", driver, "--measure", SHORTLIST, "--trials", 1, "--retune", "--json"]
    return json.loads(output_of(tunewright, "llvm", source, *flags))["loops"][0]


def time_plans(source: Path, loop: Loop, driver: Path, work: Path) -> dict[str, float]:
    work.mkdir()
    designs = {plan["id"]: [{**plan, "line": loop["line"]}] for plan in loop["plans"]}
    designs["keep"] = []
    programs = [build(source, design, driver, work / name) for name, design in designs.items()]
    return {program.name: ns for program, ns in measure(programs, ROUNDS).items()}


def summary(judged: list[tuple[Loop, dict[str, float]]]) -> list[str]:
    picks, shortlists, errors = [], [], []
    for loop, times in judged:
        plans = [{"id": "keep", "estimate": loop["estimate"], "shortlisted": True}]
        plans += [plan for plan in loop["plans"] if plan["id"] in times and plan["estimate"]]
        best = min(times.values())
        picks.append(times[min(plans, key=lambda plan: plan["estimate"])["id"]] / best)
        shortlists.append(min(times[plan["id"]] for plan in plans if plan["shortlisted"]) / best)
        ratios = [math.log(plan["estimate"] / times[plan["id"]]) for plan in plans]
        errors += [abs(ratio - statistics.median(ratios)) for ratio in ratios]
    cells = [
        f"{sum(x <= TIE for x in slowdowns)} of {len(judged)}, "
        f"{statistics.geometric_mean(slowdowns):.3f}"
        for slowdowns in (picks, shortlists)
    ]
    far = sum(error > math.log(FAR) for error in errors)
    return [*cells, f"{math.expm1(statistics.mean(errors)):.0%}", f"{far} of {len(errors)}"]


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    name, *tunewrights = sys.argv[1:]
    judged: dict[str, list] = {tunewright: [] for tunewright in tunewrights}
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ["TUNEWRIGHT_CACHE_DIR"] = str(work / "cache")
        driver = work / "driver.o"
        output_of(*CLANG, "-c", HERE / "driver.c", "-o", driver)
        for source in sorted((HERE / name).glob("*.c")):
            loops = [hottest_loop(tunewright, source, driver) for tunewright in tunewrights]
            times = time_plans(source, loops[0], driver, work / source.stem)
            for tunewright, loop in zip(tunewrights, loops, strict=True):
                judged[tunewright].append((loop, times))
    print(f"| Program | Pick | Shortlist of {SHORTLIST} | Mean error | Out by {FAR}x |")
    print("|---|---:|---:|---:|---:|")
    for tunewright, results in judged.items():
        print("|", " | ".join([tunewright, *summary(results)]), "|")


if __name__ == "__main__":
    main()
