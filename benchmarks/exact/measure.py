"""Runs every config on the GPU and sorts the configs of a case by the bytes they give."""

import torch
import triton
from toolchain import texts

INPUTS = 100


def fresh(shape, dtype):
    """Values of both signs over several binades, so that nearly every addition rounds."""
    shape = (INPUTS, *shape)
    spread = torch.exp2(torch.rand(shape, device="cuda") * 4 - 3)
    values = (torch.randn(shape, device="cuda") * spread).to(dtype)
    # Separate allocations give every draw the same alignment, and so the same compiled kernel.
    return [draw.clone() for draw in values]


def outputs(case, config, inputs):
    results = [torch.zeros(case.output, device="cuda") for _ in range(INPUTS)]
    launch = case.kernel[case.grid(config)]
    for *draw, result in zip(*inputs, results, strict=True):
        compiled = launch(*draw, result, *case.scalars, **case.fixed, **config)
    return compiled, torch.stack(results)


def measure(case, configs, seed):
    """One record for each config that runs. Equal `bytes` means equal in every byte."""
    torch.manual_seed(seed)
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    inputs = [fresh(shape, dtype) for shape, dtype in case.inputs]
    distinct, records = [], []
    for config in configs:
        try:
            compiled, results = outputs(case, config, inputs)
        except triton.OutOfResources:
            continue
        if not (results.isfinite().all() and results.any()):
            raise RuntimeError(f"{case.name} {config} gave nothing worth comparing")
        bits = results.view(torch.int32)
        same = next((i for i, seen in enumerate(distinct) if torch.equal(seen, bits)), None)
        if same is None:
            same = len(distinct)
            distinct.append(bits)
        records.append({"config": config, "bytes": same, "texts": texts(compiled)})
    return {
        "case": case.name,
        "device": torch.cuda.get_device_name(),
        "triton": triton.__version__,
        "records": records,
    }
