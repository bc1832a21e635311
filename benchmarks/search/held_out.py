"""Judges changes to the search by leaving one kernel family out.

    python benchmarks/search/held_out.py TABLES PROGRAM PROGRAM...

Each PROGRAM is a build of tunewright, say one before a change and one after. For each family in
turn, the program that scores best on all the other families is taken, and scored on this one. A
change that wins overall but not when held out has been fitted to the tables.
"""

import argparse
from pathlib import Path
from statistics import fmean

from scores import Replays, family, mean, show, tables_in


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path)
    parser.add_argument("programs", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--trials", type=int, nargs="+", default=[25, 50, 100])
    args = parser.parse_args()
    tables = tables_in(args.tables)
    families = sorted({family(table) for table in tables})
    if len(families) < 2:
        parser.error(f"{args.tables} holds only one kernel family")

    flags, budgets = {table: [] for table in tables}, tuple(sorted(args.trials))
    scores = {
        program: Replays(program.absolute(), args.seeds).row(str(program), flags, budgets)
        for program in args.programs
    }
    held_out = []
    for left_out in families:
        on_others = {
            program: fmean(mean([own[t] for t in tables if family(t) != left_out]).values())
            for program, own in scores.items()
        }
        chosen = max(on_others, key=on_others.__getitem__)
        own = [scores[chosen][table] for table in tables if family(table) == left_out]
        show(f"{left_out}, with {chosen}", own)
        held_out += own
    show("held out", held_out)


if __name__ == "__main__":
    main()
