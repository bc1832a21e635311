"""The CPU time of one object file: from a whole run of Clang, and resumed at the vectoriser.

python benchmarks/llvm/reuse.py target/release/tunewright
"""

import json
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from gains import CLANG, HERE, output_of

ROUNDS = 15
PHOTO = HERE.parents[1] / "examples" / "loops" / "photo.c"


def cpu_ms(*commands: list[object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        output_of(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e3 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def compare(tunewright: str, name: str, source: Path, flags: list[object], links: list[object]):
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        output_of(tunewright, "llvm", source, "--list", "--keep", work, *links, "--", *flags)
        stages = json.loads((work / "stages.json").read_text())
        whole = [*CLANG, *flags, "-c", source, "-o", work / "whole.o"]
        remaining = ["opt-19", "-passes", stages["passes"]["after"], work / "saved.ll"]
        remaining += [stages["compiler"]["relocation"], "-o", work / "rest.bc"]
        generate = [*CLANG, "-Xclang", "-disable-llvm-passes", "-c", work / "rest.bc"]
        generate += ["-o", work / "rest.o"]
        rounds = [(cpu_ms(whole), cpu_ms(remaining, generate)) for _ in range(ROUNDS)]
        if (work / "whole.o").read_bytes() != (work / "rest.o").read_bytes():
            sys.exit(f"{name}: resuming gives other bytes")
    full, resumed = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"| {name} | {full:.0f} ms | {resumed:.0f} ms | {1 - resumed / full:.0%} |", flush=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tunewright = sys.argv[1]
    print("| File | Whole | Resumed | Saved |\n|---|---:|---:|---:|")
    compare(tunewright, "`saxpy.c`", HERE / "loops" / "saxpy.c", [], ["--link", HERE / "driver.c"])
    compare(tunewright, "`photo.c`", PHOTO, [], [])
    compare(tunewright, "`photo.c` with `<immintrin.h>`", PHOTO, ["-include", "immintrin.h"], [])


if __name__ == "__main__":
    main()
