"""Checks the order analysis against the bytes that configs give on a GPU.

Exits with 1 if it admits a pair of configs whose outputs differ.
"""

import argparse
import itertools
import json
import lzma
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch
import triton
from cases import CASES
from measure import INPUTS, measure
from toolchain import analyse, compile_without_gpu

# Each holds a CUDA context. More of them only queue for the one GPU.
MEASURING_PROCESSES = 8
COLUMNS = ("configs", "pairs", "equal", "admitted", "equal but refused", "admitted but different")


def precompile(job):
    case, config = CASES[job[0]], job[1]
    tensors = [torch.empty(1, dtype=dtype) for _, dtype in case.inputs] + [torch.empty(1)]
    try:
        case.kernel.warmup(*tensors, *case.scalars, grid=(1,), **case.fixed, **config)
    except (RuntimeError, triton.TritonError):
        print("does not compile:", case.name, config, file=sys.stderr)
        return False
    return True


def measure_case(index, configs, seed):
    result = measure(CASES[index], configs, seed)
    print("measured", result["case"], file=sys.stderr, flush=True)
    return lzma.compress(json.dumps(result).encode() + b"\n", preset=2)


def record(path, seed):
    """Fills Triton's cache on every core, then measures. The parent never touches CUDA."""
    fork = multiprocessing.get_context("fork")
    jobs = [(index, config) for index, case in enumerate(CASES) for config in case.configs]
    with ProcessPoolExecutor(os.cpu_count(), fork, compile_without_gpu) as pool:
        jobs = list(itertools.compress(jobs, pool.map(precompile, jobs)))
    with ProcessPoolExecutor(MEASURING_PROCESSES, fork) as pool, path.open("wb") as file:
        pending = [
            pool.submit(measure_case, index, [config for _, config in group], seed)
            for index, group in itertools.groupby(jobs, key=lambda job: job[0])
        ]
        for future in pending:
            if not future.exception():
                file.write(future.result())
                file.flush()
    for future in pending:
        future.result()


def judge(result, binary, verbose):
    """Counts the unordered pairs of one case, in the order of COLUMNS."""
    records = result["records"]
    answer = analyse([record["texts"] for record in records], binary)
    counts = dict.fromkeys(COLUMNS, 0) | {"configs": len(records)}
    for (i, first), (j, second) in itertools.combinations(enumerate(records), 2):
        equal = first["bytes"] == second["bytes"]
        refusal = answer["refusals"][i][j] and answer["refusals"][j][i]
        counts["pairs"] += 1
        counts["equal"] += equal
        counts["admitted"] += not refusal
        counts["equal but refused"] += equal and bool(refusal)
        counts["admitted but different"] += not equal and not refusal
        if not equal and not refusal:
            print("WRONG", result["case"], first["config"], second["config"], file=sys.stderr)
        elif equal and refusal and verbose:
            print(result["case"], first["config"], second["config"], refusal, file=sys.stderr)
    return list(counts.values()), answer["microseconds"]


def report(path, binary, verbose):
    totals, times = [0] * len(COLUMNS), []
    print("| case |", " | ".join(COLUMNS), "|\n|---|" + "---:|" * len(COLUMNS))
    with lzma.open(path, "rt") as file:
        for result in map(json.loads, file):
            counts, microseconds = judge(result, binary, verbose)
            totals = [total + count for total, count in zip(totals, counts, strict=True)]
            times += microseconds
            print("|", result["case"], "|", " | ".join(map(str, counts)), "|")
    print("| all |", " | ".join(map(str, totals)), "|")
    print(f"\n{result['device']}, Triton {result['triton']}, {INPUTS} inputs for each config")
    print(f"order(): median {sorted(times)[len(times) // 2]} µs, at most {max(times)} µs")
    return totals[-1] == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="the file of IR and results (.jsonl.xz)")
    parser.add_argument("--only", choices=["record", "report"], help="`report` needs no GPU")
    parser.add_argument("--binary", help="a built `analyse` example; else cargo builds it")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="list equal pairs it refuses")
    options = parser.parse_args()
    if options.only != "report":
        record(options.recording, options.seed)
    if options.only != "record" and not report(options.recording, options.binary, options.verbose):
        sys.exit(1)


if __name__ == "__main__":
    main()
