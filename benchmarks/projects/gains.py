"""Tunes three open-source programs from the tune files here, and measures the gains again.

    cargo build --release
    python benchmarks/projects/gains.py FOLDER

It needs Debian's hyperfine, cmake, clang-19, libbenchmark-dev, libgtest-dev and libgmock-dev.
"""

import argparse
import json
import tempfile
from pathlib import Path

from common import hyperfine, set_up, tunewright

# Google Benchmark runs for a set time, so for hyperfine it is given a set amount of work.
SET_WORK = "--benchmark_min_time=0 --benchmark_repetitions=50"
RUNS = {
    "zopfli": [
        "{dir}/zopfli -c testdata/alice29.txt",
        "{dir}/zopfli -c testdata/geo.protodata",
    ],
    "bzip2": ["{dir}/bzip2 -9 -c ../corpus"],
    "snappy": [f"{{dir}}/bench --benchmark_filter=BM_ZFlatAll/1 {SET_WORK}"],
}


def measure(folder, name, seconds):
    with tempfile.TemporaryDirectory() as scratch:
        file, store = folder / f"{name}.toml", Path(scratch, "store")
        result = tunewright(store, "tune", file, "--time", seconds)
        winner, baseline, design = (Path(scratch, it) for it in ("winner", "baseline", "design"))
        tunewright(store, "apply", file, "--dir", winner)
        values = result["baseline"].values()
        design.write_text(json.dumps([str(it).lower() if it is False else it for it in values]))
        tunewright(store, "apply", file, "--dir", baseline, "--design", design)

        changed = {key: it for key, it in result["best"].items() if it != result["baseline"][key]}
        print(f"{name}: {result['trials']} trials, failures {result['failures']}, {changed}")
        print(f"  reported: {result['improvement_percent']:.1f}%")
        for run in RUNS[name]:
            commands = [run.format(dir=it) for it in (baseline, winner)]
            before, after = hyperfine(commands, rounds=15, cwd=folder / "snappy")
            gain = 100 * (1 - after / before)
            print(f"  hyperfine: {1e3 * before:.1f} ms to {1e3 * after:.1f} ms, {gain:.1f}%: {run}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the sources")
    parser.add_argument("--time", type=int, default=120, help="seconds for each search")
    parser.add_argument("--only", choices=RUNS)
    arguments = parser.parse_args()
    set_up(arguments.folder)
    for name in [arguments.only] if arguments.only else RUNS:
        measure(arguments.folder.resolve(), name, arguments.time)
