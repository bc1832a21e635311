"""A program with every kind of kernel that can be shipped. It prints what it ran, as JSON."""

import ctypes
import hashlib
import json
import os
import re
import sys
import warnings

from functions.clock import spend

import tunewright
from standin import recorder

cache = os.environ["TRITON_CACHE_DIR"]
recorder.load()
os.environ["TRITON_CACHE_DIR"] = cache
told = []
warnings.showwarning = lambda message, *_: told.append(str(message))
warnings.simplefilter("ignore")
warnings.filterwarnings("always", ".*compiled instead")
# Like Triton's tutorials, it looks at the GPU before it makes a kernel.
recorder.Recorder().set("free_memory", 8 << 30, ctypes.c_size_t)
os.environ["LD_LIBRARY_PATH"] = os.environ["TRITON_LIBCUDA_PATH"]

import torch  # noqa: E402
import triton  # noqa: E402
import triton.language as tl  # noqa: E402

from standin.conftest import let_host_tensors_be_copied  # noqa: E402
from tunewright._triton import exploring  # noqa: E402
from tunewright._triton.session import TuningSession  # noqa: E402

X = torch.zeros(8192)
launched = []


def sizes(*blocks):
    return [triton.Config({"BLOCK": block}) for block in blocks]


def blocks(meta):
    return (triton.cdiv(meta["n"], meta["BLOCK"]),)


@triton.jit
def store(x, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + offsets, 1.0, offsets < n)


@tunewright.autotune(sizes(64, 128, 512), key=[])
@triton.jit
def listed(x, n, BLOCK: tl.constexpr):
    store(x, n, BLOCK)


@tunewright.autotune(sizes(64, 512), key=[], numerics="exact")
@triton.jit
def exact(x, n, BLOCK: tl.constexpr):
    store(x, n, BLOCK)


@tunewright.autotune(sizes(64), key=[])
@triton.jit
def single(x, n, BLOCK: tl.constexpr):
    store(x, n, BLOCK)


@triton.jit
def plain(x, n, BLOCK: tl.constexpr):
    store(x, n, BLOCK)


@triton.jit
def inner(x, n, BLOCK: tl.constexpr):
    store(x, n, BLOCK)


@tunewright.tunable(space={"block": [64, 128, 512]})
def function(x, *, block):
    spend(block != 512)
    launched[:] = [inner[blocks](x, 4096, block)]
    return x


@triton.jit
def explored(x, out, n, WIDTH: tl.constexpr):
    for row in range(n):
        at = row * WIDTH + tl.arange(0, WIDTH)
        tl.store(out + at, 2 * tl.load(x + at))


def favour_a_pipelined_loop():
    """The stand-in's clock cannot tell an edit's gain."""

    def admit(session, config):
        ours, seed = config.all_kwargs(), session._explored.configs[0].all_kwargs()
        edits = ours.pop("ir_override", None)
        if ours != seed or (edits and not re.search(r'\[\["[^"]*","num_stages",3\]\]', edits)):
            raise ValueError("left out")

    exploring._ExploringSession._admit = admit
    exploring.Request.timing = property(lambda _: None, lambda *_: None)
    TuningSession.bench = lambda _, it: 1.0 if it.config.ir_override else 2.0


def main(*lengths):
    let_host_tensors_be_copied(setattr)
    ran = {}

    def keep(name, kernel):
        ran[name] = [kernel.hash, hashlib.sha256(kernel.kernel).hexdigest()]

    for kernel in (listed, exact, single):
        for x, n in [(X, 4096), (X[1:], 4096), *((X, int(n)) for n in lengths)]:
            keep(f"{kernel.base_fn.__name__} {x.storage_offset()} {n}", kernel[blocks](x, n))
    function(X)
    keep("function", launched[0])
    with tunewright.patch():
        keep("plain", plain[blocks](X, 4096, 64))
    favour_a_pipelined_loop()
    with tunewright.patch(explore=True, time=60):
        keep("explored", edited := explored[(1,)](X, X.clone(), 8, 512))
    winners = [listed.best_config.kwargs, exact.best_config.kwargs, "cp.async" in edited.asm["ptx"]]
    print(json.dumps({"ran": ran, "winners": winners, "told": told, **tunewright.stats()}))


main(*sys.argv[1:])
