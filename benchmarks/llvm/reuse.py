"""The CPU time of one object file: from a whole run of Clang, and from each saved stage.

python benchmarks/llvm/reuse.py target/release/tunewright
"""

import json
import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path

from gains import CLANG, HERE, output_of

ROUNDS = 15
EXAMPLES = HERE.parents[1] / "examples" / "loops"
PHOTO = EXAMPLES / "photo.c"


def cpu_ms(*commands: list[object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        output_of(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e3 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def compare(tunewright: str, name: str, source: Path, flags: list[object], links: list[object]):
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder) / "work"
        os.environ["TUNEWRIGHT_CACHE_DIR"] = str(Path(folder) / "cache")
        own = ["--clang", CLANG[0], "--trials", 1, "--retune", "--keep", work, "--json", *links]
        start = json.loads(output_of(tunewright, "llvm", source, *own, "--", *flags))["start"]
        stages = json.loads((work / "stages.json").read_text())
        whole = [*CLANG, *flags, "-c", source, "-o", work / "whole.o"]
        front = [*CLANG, "-c", work / "front.ll", "-o", work / "front.o"]
        remaining = ["opt-19", "-passes", stages["passes"]["after"], work / "saved.ll"]
        remaining += [stages["compiler"]["relocation"], "-o", work / "rest.bc"]
        generate = [*CLANG, "-Xclang", "-disable-llvm-passes", "-c", work / "rest.bc"]
        generate += ["-o", work / "rest.o"]
        rounds = [
            (cpu_ms(whole), cpu_ms(front), cpu_ms(remaining, generate)) for _ in range(ROUNDS)
        ]
        if len({(work / f"{stage}.o").read_bytes() for stage in ("whole", "front", "rest")}) > 1:
            sys.exit(f"{name}: resuming gives other bytes")
    times = (f"{statistics.median(times):.0f} ms" for times in zip(*rounds, strict=True))
    print("|", " | ".join([name, *times, start["stage"].replace("_", " ")]), "|", flush=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tunewright = sys.argv[1]
    print("| File | Whole | After the front end | At the vectoriser | Chosen |")
    print("|---|---:|---:|---:|---|")
    compare(tunewright, "`saxpy.c`", HERE / "loops" / "saxpy.c", [], ["--link", HERE / "driver.c"])
    compare(tunewright, "`photo.c`", PHOTO, [], [])
    compare(tunewright, "`photo.c` with `<immintrin.h>`", PHOTO, ["-include", "immintrin.h"], [])
    compare(tunewright, "`words.cpp`", EXAMPLES / "words.cpp", [], [])


if __name__ == "__main__":
    main()
