"""Each faster backend's forward pass beside the default backend's, in a CUDA graph."""

import functools
import os
import tempfile

import timing
import torch
from presets import PRESETS, WORKLOADS

import tunewright
from tunewright import ops

FASTER = {"matmul": "cublas", "attention": "sdpa", "log_probs": "split"}


def device_times(name, preset):
    inputs, samplers, calls = WORKLOADS[name].inputs(preset), {}, None
    for backend, mode in [("default", "off"), ("default", "tune"), (FASTER[name], "tune")]:
        call = functools.partial(ops.get_op(name, backend), *inputs)
        with tunewright.mode(mode):
            call()
            calls = calls or timing.calls_in_a_graph(call)
            samplers["fixed" if mode == "off" else backend] = timing.captured(call, calls, None)
    return timing.medians(samplers)


def main():
    timing.use_a_side_stream()
    print(torch.cuda.get_device_name())
    with tempfile.TemporaryDirectory() as store:
        os.environ |= {"TUNEWRIGHT_CACHE_DIR": store, "TUNEWRIGHT_PROGRESS": "0"}
        for name in FASTER:
            for preset in PRESETS:
                times = (f"{of} {time:.1f} µs" for of, time in device_times(name, preset).items())
                print(f"{name:10}{preset:12}{', '.join(times)}", flush=True)


if __name__ == "__main__":
    main()
