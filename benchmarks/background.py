"""An op of fla-core from empty caches, in `background` mode and with tuning off."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

# A mode that has nothing to wait for runs its steps for this long.
MIN_SECONDS = 3


def measure(name, limit):
    import fla.ops  # noqa: F401
    import torch
    from fla_ops import OPS
    from fla_step import device_microseconds, largest_error, seconds, step

    import tunewright

    torch.manual_seed(0)
    op = OPS[name]
    inputs = [x.requires_grad_() for x in op.inputs()]

    def work():
        step(op.run, inputs)

    first, later, began = seconds(work), [], time.perf_counter()
    while sum(later) < MIN_SECONDS or "still being" in tunewright.summary():
        later += [seconds(work) for _ in range(200)]
        if time.perf_counter() - began > limit:
            sys.exit(f"it is not tuned after {limit} s:\n{tunewright.summary()}")
    result = {
        "first": first,
        "until_tuned": time.perf_counter() - began,
        "steps": sorted(later),
        "device": sum(device_microseconds(work).values()),
        "trials": tunewright.stats()["trials"],
        "error": largest_error(op, inputs),
    }
    print(json.dumps(result))


def run(mode, options):
    with tempfile.TemporaryDirectory() as folder:
        names = ["TRITON_CACHE_DIR", "TUNEWRIGHT_CACHE_DIR", "CUDA_CACHE_PATH"]
        variables = {name: f"{folder}/{name}" for name in names} | {"TUNEWRIGHT_MODE": mode}
        command = [sys.executable, "-m", "tunewright", "run", __file__, options.op, "--here"]
        command += ["--limit", str(options.limit)]
        output = subprocess.check_output(command, env=os.environ | variables, text=True)
    found = json.loads(output.splitlines()[-1])
    steps = [seconds * 1e3 for seconds in found["steps"]]
    usual = steps[len(steps) // 2]
    print(
        f"{mode:11}first step {found['first']:5.2f} s; later steps: median {usual:.2f} ms, "
        f"slowest {steps[-1]:.1f} ms; in the end {found['device']:.1f} us on the device, "
        f"error {found['error']:.4f}, after {found['trials']} trials",
        flush=True,
    )
    if mode == "background":
        held = sum(step - usual for step in steps if step > 2 * usual) / sum(steps)
        print(f"{'':11}tuned after {found['until_tuned']:.0f} s, {held:.1%} of them in slices")
        print(f"{'':11}the slowest steps:", *(f"{step:.0f}" for step in steps[-10:]), "ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("op", nargs="?", default="chunk_gla", help="a name from fla_ops.py")
    parser.add_argument("--modes", nargs="+", default=["off", "background"])
    parser.add_argument("--limit", type=float, default=600, help="seconds to wait for the winners")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        measure(options.op, options.limit)
    else:
        for mode in options.modes:
            run(mode, options)


if __name__ == "__main__":
    main()
