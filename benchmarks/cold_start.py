"""The first step of an op of fla-core in a new container: with the winners, and with binaries too.

It tunes, exports, and then starts processes whose caches are empty, and counts what they compile.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TUNEWRIGHT = [sys.executable, "-m", "tunewright"]
STEP = Path(__file__).with_name("fla_step.py")


def environment(**variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TUNEWRIGHT_")}
    return inherited | {name: str(value) for name, value in variables.items()}


def counting_compiler(log):
    """A C compiler that adds a line to `log` for each use."""
    real = os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang") or "false"
    script = log.with_name("cc")
    log.touch()
    script.write_text(f'#!/bin/sh\necho >> {shlex.quote(str(log))}\nexec {real} "$@"\n')
    script.chmod(0o755)
    return script


def run(label, words, scratch, **variables):
    """One process. Each cache that `variables` does not name is empty."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    log, drivers = folder / "cc.log", folder / "driver"
    empty = {"TRITON_CACHE_DIR": folder / "triton", "TUNEWRIGHT_CACHE_DIR": folder / "store"}
    given = {**empty, "CUDA_CACHE_PATH": drivers, "CC": counting_compiler(log), **variables}

    # Forked workers compile too, so the cache is what tells.
    def kernels():
        return len(list(Path(given["TRITON_CACHE_DIR"]).rglob("*.cubin")))

    before = kernels()
    output = subprocess.check_output([*TUNEWRIGHT, "run", *words], env=environment(**given))
    result = json.loads(output.splitlines()[-1])
    jitted = sum(path.is_file() and path.name != "index" for path in drivers.rglob("*"))
    print(
        f"{label:20} first step {result['first_s']:6.2f} s, {result['trials']:3} trials; "
        f"compiled: {kernels() - before:3} kernels, {len(log.read_text()):2} C modules, "
        f"{jitted} by the driver; warm: device {sum(result['kernels_us'].values()):6.1f} us; "
        f"error {result['error']:.4f}",
        *result["warnings"],
        sep="\n    ",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("op", nargs="?", default="chunk_gla", help="a name from fla_ops.py")
    parser.add_argument("--explore", action="store_true", help="also ship explored winners")
    parser.add_argument("--store", type=Path, help="an existing store, to save tuning again")
    parser.add_argument("--triton-cache", type=Path, help="the Triton cache that goes with it")
    options = parser.parse_args()
    words = [*["--explore"] * options.explore, STEP, options.op]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        caches = {
            "TUNEWRIGHT_CACHE_DIR": options.store or scratch / "store",
            "TRITON_CACHE_DIR": options.triton_cache or scratch / "triton",
        }
        # With stored winners, this only notes which binaries the step uses.
        run("tuning", words, scratch, **caches)
        export = [*TUNEWRIGHT, "cache", "export", "--binaries", "-o", scratch / "exported"]
        subprocess.run(export, env=environment(**caches), check=True)
        folder = (scratch / "exported").rename(scratch / "shipped")
        size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        print(f"the folder has {size / 2**20:.1f} MiB", flush=True)
        for label, winners, mode in [
            ("binaries, frozen", folder, "frozen"),
            ("binaries, tune", folder, "tune"),
            ("winners alone", folder / "winners.json", "frozen"),
        ]:
            run(label, words, scratch, TUNEWRIGHT_WINNERS=winners, TUNEWRIGHT_MODE=mode)
        run("warm caches", words, scratch, **caches)


if __name__ == "__main__":
    main()
