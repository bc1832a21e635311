"""`shapes.py FOLDER RAY`: tunes a kernel ahead of time on the stand-in driver, and uses it."""

import functools
import json
import os
import sys
import time
from pathlib import Path

from standin import recorder

recorder.load()

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402

import tunewright  # noqa: E402

recorder.Recorder()


@tunewright.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 512})], key=["n"])
@triton.jit
def fill(x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, offsets < n)


def call(n):
    fill[lambda meta: (triton.cdiv(n, meta["BLOCK"]),)](torch.zeros(n), n)


def call_in_company(folder, n):
    """Waits until a second process has a shape too."""
    (folder / f"process-{os.getpid()}").touch()
    deadline = time.monotonic() + 120
    while len(list(folder.glob("process-*"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    call(n)


if __name__ == "__main__":
    sizes = [1024, 2048, 3072, 4096]
    work = functools.partial(call_in_company, Path(sys.argv[1]))
    stored = tunewright.tune_ahead(work, sizes, ray=sys.argv[2])
    for size in sizes:
        call(size)
    blocks = [config.kwargs["BLOCK"] for config in fill.cache.values()]
    print(json.dumps({"stored": stored, "blocks": blocks, **tunewright.stats()}))
