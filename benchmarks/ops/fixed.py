"""How far each kernel's fixed launch is behind the best single config, over both presets.

The candidates are all that suit either preset, in any order of arithmetic. A config's figure is the
geometric mean of its device time in a CUDA graph on the two. Exits with 1 if a fixed launch is
more than 10% behind.
"""

import argparse
import functools
import json
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import timing
import torch
import triton
from launchers import only, record
from presets import PRESETS, WORKLOADS, results

import tunewright
from tunewright import ops

ROUNDS = 3
MAX_BEHIND = 0.1


def compile_in_parallel(call, configs):
    """Tuning does that."""
    jit = call.kernel.tuner.fn
    tune = tunewright.autotune(configs, key=[], numerics="unchecked", strategy="exhaustive")
    tune(jit)[call.grid](*call.args)


def device_times(call, configs):
    compile_in_parallel(call, configs)
    launches = {}
    for config in configs:
        launch = functools.partial(only(call.kernel, config)[call.grid], *call.args)
        try:
            launch()
        except triton.OutOfResources:
            continue
        launches[config] = launch
    # A graph's own start is a share of each call's time, so all graphs have as many calls.
    calls = timing.calls_in_a_graph(next(iter(launches.values())))
    samplers = {config: timing.captured(each, calls, None) for config, each in launches.items()}
    return timing.medians(samplers, ROUNDS)


def calls_by_kernel(name):
    op, workload, found = ops.get_op(name), WORKLOADS[name], defaultdict(list)
    for preset in PRESETS:
        work = functools.partial(results, op, workload.inputs(preset), workload.trained)
        for call in record(op, work)[0]:
            found[call.kernel].append(call)
    return found


def label(kernel, config):
    return " ".join(f"{name}={config.all_kwargs()[name]}" for name in kernel.space.values)


def compare(kernel, calls):
    """Prints the kernel's line, and gives how far behind it is and each config's times."""
    lists = [call.configs(in_any_order=True) for call in calls]
    configs = list(dict.fromkeys(config for each in lists for config in each))
    times = [device_times(call, configs) for call in calls]
    both = {c: [each[c] for each in times] for c in configs if all(c in each for each in times)}
    best = min(both, key=lambda config: geometric_mean(both[config]))
    fixed = [each[configs[0]] for each, configs in zip(times, lists, strict=True)]
    behind = geometric_mean(fixed) / geometric_mean(both[best]) - 1
    print(f"{kernel.name:28}{behind:6.1%} behind {label(kernel, best)}, of {len(both)}", flush=True)
    return {"behind": behind, "times": {label(kernel, c): each for c, each in both.items()}}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--json", type=Path, help="where to write every config's times")
    args = parser.parse_args()
    timing.use_a_side_stream()
    print(torch.cuda.get_device_name())
    found = {}
    with tempfile.TemporaryDirectory() as store:
        os.environ |= {"TUNEWRIGHT_CACHE_DIR": store, "TUNEWRIGHT_PROGRESS": "0"}
        for name in args.ops:
            found |= {k.name: compare(k, calls) for k, calls in calls_by_kernel(name).items()}
            if args.json:
                args.json.write_text(json.dumps(found, indent=1))
    if slow := [name for name, kernel in found.items() if kernel["behind"] > MAX_BEHIND]:
        sys.exit(f"more than {MAX_BEHIND:.0%} behind: {', '.join(slow)}")


if __name__ == "__main__":
    main()
