"""An op of fla-core with empty caches: on stock Triton, under `tunewright run`, and restarted."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

OURS = ["-m", "tunewright", "run"]


def run(label, words, op, folder):
    caches = {"TRITON_CACHE_DIR": f"{folder}/triton", "TUNEWRIGHT_CACHE_DIR": f"{folder}/store"}
    command = [sys.executable, *words, Path(__file__).with_name("fla_step.py"), op]
    output = subprocess.check_output(command, env={**os.environ, **caches}, text=True)
    result = json.loads(output.splitlines()[-1])
    launches = result["native"] + result["fallback"]
    native = f"{result['native'] / launches:.0%} native" if launches else ""
    print(
        f"{label:16} first step {result['first_s']:6.1f} s, {result['trials']:3} trials; "
        f"warm: device {sum(result['kernels_us'].values()):6.1f} us, "
        f"host {result['host_us']:5.0f} us; error {result['error']:.4f}; {native}",
        *result["warnings"],
        sep="\n    ",
        flush=True,
    )
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("op", nargs="?", default="chunk_gla", help="a name from fla_ops.py")
    parser.add_argument(
        "--warm-stock",
        action="store_true",
        help="give the slow peer our compiled kernels, to compare only its warm step",
    )
    options = parser.parse_args()
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for label, flags in [("tunewright", []), ("restart", []), ("restart, --jit", ["--jit"])]:
            results[label] = run(label, OURS + flags, options.op, folder)
        theirs = folder if options.warm_stock else f"{folder}/stock"
        for label in ("stock", "stock, restart"):
            results[label] = run(label, [], options.op, theirs)
    if not options.warm_stock:
        print(f"{results['stock']['first_s'] / results['tunewright']['first_s']:.1f} times sooner")
    print("Device time of each kernel, in us:", ", ".join(results))
    for name in results["tunewright"]["kernels_us"]:
        times = (f"{result['kernels_us'].get(name, 0):7.2f}" for result in results.values())
        print(f"  {name:60}", *times)


if __name__ == "__main__":
    main()
