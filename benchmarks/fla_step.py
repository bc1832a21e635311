"""One process's forward and backward steps of an op of fla-core. It prints what it saw as JSON.

Run it with `python`, or with `tunewright run`.
"""

import json
import statistics
import sys
import time
import warnings

import torch
from fla_ops import OPS
from torch.profiler import ProfilerActivity, profile

import tunewright

WARM_STEPS = 200


def step(function, inputs, gradient=None):
    """The output, and the gradient of each input."""
    output = function(*inputs)
    gradient = torch.ones_like(output) if gradient is None else gradient.to(output.dtype)
    return [output, *torch.autograd.grad(output, inputs, gradient)]


def seconds(work):
    torch.cuda.synchronize()
    began = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return time.perf_counter() - began


def device_microseconds(work):
    with profile(activities=[ProfilerActivity.CUDA], acc_events=True) as profiler:
        for _ in range(WARM_STEPS):
            work()
        torch.cuda.synchronize()
    return {e.key[:60]: e.device_time_total / WARM_STEPS for e in profiler.key_averages()}


def largest_error(op, inputs):
    gradient = torch.randn_like(op.run(*inputs))
    precise = [x.detach().float().requires_grad_() for x in inputs]
    pairs = zip(step(op.run, inputs, gradient), step(op.reference, precise, gradient), strict=True)
    errors = [(ours.float() - theirs).norm() / theirs.norm() for ours, theirs in pairs]
    return float(torch.stack(errors).detach().max())


def main(name):
    import fla.ops  # noqa: F401

    torch.manual_seed(0)
    op = OPS[name]
    inputs = [x.requires_grad_() for x in op.inputs()]

    def work():
        step(op.run, inputs)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", tunewright.TuningWarning)
        first = seconds(work)
    work()
    before = tunewright.stats()
    host = statistics.median(seconds(work) for _ in range(WARM_STEPS))
    grown = {counter: count - before[counter] for counter, count in tunewright.stats().items()}
    result = {
        "first_s": first,
        "host_us": host * 1e6,
        "kernels_us": {k: us for k, us in device_microseconds(work).items() if us},
        "trials": before["trials"],
        "native": grown["native_launches"],
        "fallback": grown["fallback_launches"],
        "error": largest_error(op, inputs),
        "warnings": [str(w.message) for w in caught if w.category is tunewright.TuningWarning],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(sys.argv[1])
