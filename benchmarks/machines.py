"""How a search scales with workers, and what tunewright itself costs for each trial.

python benchmarks/machines.py target/release/tunewright [workers] [cost]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

EXACT = '[metric]\nfile = "{dir}/metric"\nexact = true\n'


@dataclass
class Run:
    seconds: float
    # Of the tuning process alone, without its children.
    cpu_seconds: float
    peak_bytes: int
    result: dict


def tune(program, folder, text, *flags):
    (folder / "tune.toml").write_text(text)
    variables = {**os.environ, "TUNEWRIGHT_CACHE_DIR": str(folder / "store")}
    command = [program, "tune", folder / "tune.toml", "--json", *flags]
    with open(folder / "result", "w+") as result:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(command, env=variables, stdout=result, stderr=subprocess.DEVNULL)
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[1]) << 10 if found else peak
            time.sleep(0.002)
        seconds = time.perf_counter() - began
        ticks = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
        if process.wait() != 0:
            sys.exit(f"tunewright failed on:\n{text}")
        result.seek(0)
        return Run(
            seconds, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), peak, json.load(result)
        )


def workers(program, count):
    entry = '[[machines]]\nname = "m{}"\nconnect = ["env"]\nprogram = {}\n'
    return "".join(entry.format(number, json.dumps(program)) for number in range(count))


def scaling(program):
    script = '["sh", "-c", "sleep 0.2; echo {X} > {dir}/metric"]'
    cases = [
        ("exact", 256, EXACT),
        ("noisy, spread out", 256, EXACT.replace("true", "false")),
        ("wall time, all tied", 512, ""),
    ]
    for name, count, metric in cases:
        # Shuffled, so that the best is not found first or last.
        values = [100 + (count - 1 + number * 97) % count for number in range(count)]
        text = f"[parameters]\nX = {values}\n[run]\ncommand = {script}\n{metric}"
        runs = []
        for size in (8, 1):
            with tempfile.TemporaryDirectory() as folder:
                file = text + workers(program, size)
                runs.append(tune(program, Path(folder), file, "--strategy", "exhaustive"))
        eight, one = runs
        print(
            f"{name}, {count} trials: 1 worker {one.seconds:.1f} s,"
            f" 8 workers {eight.seconds:.1f} s,"
            f" {one.seconds / eight.seconds:.1f} times sooner;"
            f" winners {one.result['best']} and {eight.result['best']}",
            flush=True,
        )


def bare_seconds(script, times=1000):
    """What the command costs with no tuner around it."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        for number in range(times):
            words = ["sh", "-c", script.format(A=1, B=1, C=1, D=1, dir=f"{folder}/{number}")]
            os.mkdir(f"{folder}/{number}")
            os.waitpid(os.posix_spawnp("sh", words, os.environ), 0)
        return (time.perf_counter() - began) / times


def cost(program):
    script = "echo $(( ({A}-3)*({A}-3) + {B}*{C} + ({D}-7)*({D}-7) + 1 )) > {dir}/metric"
    parameters = "".join(f"{name} = {list(range(9, -1, -1))}\n" for name in "ABCD")
    text = f"[parameters]\n{parameters}[run]\ncommand = {json.dumps(['sh', '-c', script])}\n{EXACT}"
    cases = [("random", 0), ("auto", 0), ("random", 1)]
    for (strategy, size), trials in [(case, n) for case in cases for n in (1000, 10_000)]:
        bare = bare_seconds(script)
        with tempfile.TemporaryDirectory() as folder:
            file, flags = text + workers(program, size), ["--strategy", strategy, "--jobs", "1"]
            run = tune(program, Path(folder), file, *flags, "--trials", str(trials))
            reading = tune(program, Path(folder), file, *flags)
        trials = run.result["trials"]
        print(
            f"{strategy}{' through a worker' * size}, {trials} trials:"
            f" {1e3 * (run.seconds / trials - bare):.2f} ms a trial beyond the command's"
            f" {1e3 * bare:.2f} ms, {1e3 * run.cpu_seconds / trials:.2f} ms of CPU;"
            f" peak {run.peak_bytes / 1e6:.1f} MB, and {reading.peak_bytes / 1e6:.1f} MB to read"
            " the record back",
            flush=True,
        )


if __name__ == "__main__":
    parts = {"workers": scaling, "cost": cost}
    for part in sys.argv[2:] or parts:
        parts[part](str(Path(sys.argv[1]).absolute()))
