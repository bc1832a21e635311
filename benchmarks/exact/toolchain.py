"""Compiles kernels without a GPU and puts questions to the analysis."""

import functools
import json
import subprocess
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

STAGES = ("ttir", "ttgir", "ptx")
# With the whole workspace's features, so that what `cargo test` built is used again.
BUILD = "cargo build -q --workspace --example analyse --message-format=json-render-diagnostics"


class Hopper:
    """As much of a driver as `warmup` needs to compile for sm_90."""

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)


def compile_without_gpu():
    triton.runtime.driver.set_active(Hopper())


def texts(compiled):
    """What the analysis reads of a compiled kernel."""
    fusion = {"fp_fusion": compiled.metadata.enable_fp_fusion}
    return {stage: compiled.asm[stage] for stage in STAGES} | fusion


@functools.cache
def built_analysis():
    lines = subprocess.check_output(BUILD.split(), cwd=Path(__file__).parent).splitlines()
    return next(filter(None, (json.loads(line).get("executable") for line in lines)))


def analyse(kernels, binary=None):
    """Each kernel's effects, and `refusals[baseline][candidate]`: None where it is admitted."""
    done = subprocess.run(
        [binary or built_analysis()],
        input=json.dumps(kernels),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=600,
    )
    return json.loads(done.stdout)
