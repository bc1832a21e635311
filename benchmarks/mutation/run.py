"""Seeds bugs into Triton kernels, and counts how many of them tunewright rejects.

Each bug is a config of its kernel, tuned under default settings beside the original. `edits.py`
has the bugs, `cases.py` the kernels, and `effects.py` says which bugs change an output beyond
rounding. It needs a GPU, and liger-kernel, mamba-ssm, fla-core and torchao.

The exit code is 1 if fewer than 98% of those are rejected, or if a kernel gave no result.
"""

import argparse
import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from report import Log, report


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", default=[""], metavar="TEXT", help="kernels with this in their name")
    add("--out", type=Path, metavar="FILE", help="where to write JSON lines, as results come")
    add("--seconds", type=float, default=600, help="stop then, and report what there is")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="kernels at a time")
    add("--mutants", type=int, default=7, help="for each kernel, besides its barriers")
    add("--seed", type=int, default=0, help="for the data, the configs and the edits")
    return parser.parse_args()


def preload():
    """What takes seconds in every worker. None of it may touch CUDA, which no fork survives."""
    for name in [name for name in os.environ if name.startswith("TUNEWRIGHT_")]:
        del os.environ[name]
    os.environ.update(TUNEWRIGHT_PROGRESS="0", OMP_NUM_THREADS="1")
    # Or else it would follow the mode of torch that `capture.py` switches on.
    os.environ["MAMBA_DETERMINISTIC"] = "0"
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    import torch._dynamo
    import torch.distributed.tensor  # noqa: F401
    from triton.runtime.cache import triton_key

    triton_key()


def in_worker(name, options, root, log):
    from worker import work

    os.setpgid(0, 0)
    folder = tempfile.mkdtemp(dir=root)
    # Tunings that share a TMPDIR take turns on the GPU. No timing matters here.
    os.environ.update(TMPDIR=folder, TUNEWRIGHT_CACHE_DIR=f"{folder}/store")
    tempfile.tempdir = folder
    try:
        code = work(name, options, folder, log)
    except Exception:
        log.write("error", name, why=traceback.format_exc())
        code = 0
    # A context that has faulted may not survive being cleaned up.
    os._exit(code)


def end(process):
    """With all that it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.join(1)


def run_all(waiting, options, root, log, began):
    from worker import FAULTED

    running = {}
    try:
        while (waiting or running) and time.monotonic() < began + options.seconds:
            while waiting and len(running) < options.jobs:
                name = waiting.pop(0)
                running[name] = multiprocessing.get_context("fork").Process(
                    target=in_worker, args=(name, options, root, log)
                )
                running[name].start()
            time.sleep(0.05)
            for name in [name for name, process in running.items() if not process.is_alive()]:
                process = running.pop(name)
                end(process)
                if process.exitcode == FAULTED:
                    waiting.insert(0, name)
                elif process.exitcode:
                    log.write("error", name, why=f"its process ended with {process.exitcode}")
                else:
                    print(f"{time.monotonic() - began:5.1f} s  {name}", flush=True)
    finally:
        for process in running.values():
            end(process)
    for name in [*running, *waiting]:
        if not log.read("verdicts", name):
            log.write("unfinished", name, why="the time ran out")


def main():
    began, options = time.monotonic(), parse()
    preload()
    from cases import CASES

    names = [name for name in CASES if any(text in name for text in options.only)]
    if not names:
        sys.exit(f"--only matches none of {', '.join(CASES)}")
    with tempfile.TemporaryDirectory(prefix="mutants-", ignore_cleanup_errors=True) as root:
        path = options.out or Path(root, "results.jsonl")
        path.write_text("")
        run_all(names, options, root, Log(path), began)
        return 0 if report(Log(path)) else 1


if __name__ == "__main__":
    sys.exit(main())
