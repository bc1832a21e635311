"""Compiles kernels without a GPU and puts questions to the analysis."""

import json
import subprocess
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget

STAGES = ("ttir", "ttgir", "llir", "ptx")
BUILD_AND_RUN = ["cargo", "run", "-q", "-p", "tunewright-ir", "--example", "analyse"]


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


def analyse(kernels, binary=None):
    """Each kernel's effects, and `refusals[baseline][candidate]`: None where it is admitted."""
    done = subprocess.run(
        [binary] if binary else BUILD_AND_RUN,
        input=json.dumps(kernels),
        stdout=subprocess.PIPE,
        cwd=None if binary else Path(__file__).parent,
        text=True,
        check=True,
        timeout=600,
    )
    return json.loads(done.stdout)
