"""What tuning Inductor's fusions gains over the default `torch.compile`, on three small blocks.

    python benchmarks/inductor.py [--device cpu] [--seconds 60]

Each block is tuned from empty caches, in a process of its own. On a GPU the three tune at once.
Then each in turn, with the others idle, is judged by code that shares nothing with the tuner: the
default, the tuned and the roofline rule's version run interleaved, in shuffled order.
"""

import argparse
import math
import os
import random
import select
import statistics
import subprocess
import sys
import tempfile
import time

BLOCKS = ["linear_gelu", "masked_softmax", "add_norm_training"]
ROUNDS = 150

# Beyond its tuning, a process may take this long to compile the winner, and to be judged.
GRACE_SECONDS = {"cuda": 18, "cpu": 120}
JUDGING_SECONDS = {"cuda": 8, "cpu": 60}

# About 2 ms, in which the host queues all of a call.
GATE_CYCLES = 4_000_000


def make_block(name, device):
    """The function, its inputs, and what they are."""
    import torch
    from torch.nn import functional

    dtype, rows = (torch.bfloat16, 4096) if device == "cuda" else (torch.float32, 256)
    torch.manual_seed(0)

    def tensor(*shape, scale=1.0, grad=False):
        return (torch.randn(shape, device=device, dtype=dtype) * scale).requires_grad_(grad)

    def linear_gelu(x, weight, bias):
        return functional.gelu(functional.linear(x, weight, bias), approximate="tanh")

    def masked_softmax(scores, mask):
        return (scores * 0.125).masked_fill(mask, -1e4).softmax(-1)

    def add_norm_training(x, residual, weight, bias):
        return functional.layer_norm(x + residual, weight.shape, weight, bias)

    if name == "linear_gelu":
        inputs = tensor(rows, 768), tensor(3072, 768, scale=0.04), tensor(3072)
        return linear_gelu, inputs, f"{rows} x 768 x 3072"
    if name == "masked_softmax":
        inputs = tensor(4, rows // 2, 2048), tensor(rows // 2, 2048) > 1
        return masked_softmax, inputs, f"4 x {rows // 2} x 2048"
    shapes = (rows, 4096), (rows, 4096), (4096,), (4096,)
    return add_norm_training, [tensor(*shape, grad=True) for shape in shapes], f"{rows} x 4096"


def as_step(function, inputs, upstream):
    """A call, with its backward pass if there is an `upstream` gradient."""
    import torch

    def step():
        output = function(*inputs)
        return [
            output,
            *(() if upstream is None else torch.autograd.grad(output, inputs, upstream)),
        ]

    step()
    return step


def microseconds(steps, device):
    """For each step, its time in each round. On a GPU that is device time, with L2 flushed."""
    import torch

    flush = torch.empty(256 << 20 if device == "cuda" else 0, dtype=torch.uint8, device=device)

    def on_gpu(step):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        flush.zero_()
        torch.cuda._sleep(GATE_CYCLES)
        start.record()
        step()
        end.record()
        end.synchronize()
        return 1e3 * start.elapsed_time(end)

    def on_cpu(step):
        start = time.perf_counter()
        step()
        return 1e6 * (time.perf_counter() - start)

    times = {name: [] for name in steps}
    shuffler = random.Random(0)
    for _ in range(ROUNDS):
        for name in shuffler.sample(list(steps), len(steps)):
            times[name].append((on_gpu if device == "cuda" else on_cpu)(steps[name]))
    return times


def speedup(default, other):
    """The median of the rounds' ratios, with its 95% interval."""
    ratios = sorted(a / b for a, b in zip(default, other, strict=True))
    reach = math.ceil(0.98 * math.sqrt(len(ratios)))
    low, high = ratios[len(ratios) // 2 - reach], ratios[len(ratios) // 2 + reach]
    time = statistics.median(other)
    return f"{time:.1f} us, x{statistics.median(ratios):.3f} ({low:.3f} to {high:.3f})"


def work(name, device, deadline):
    """Tunes, says so, and judges when it is told to."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    import torch

    import tunewright.inductor

    function, inputs, size = make_block(name, device)
    upstream = torch.randn_like(inputs[0]) if inputs[0].requires_grad else None
    steps = {"default": as_step(torch.compile(function), inputs, upstream)}
    rule = tunewright.inductor.Backend(search=False, default="roofline")
    steps["roofline"] = as_step(torch.compile(function, backend=rule), inputs, upstream)
    seconds = max(5.0, deadline - time.time())
    compiled, results = tunewright.inductor.tune(function, inputs, time=seconds, trials=32)
    steps["tuned"] = as_step(compiled, inputs, upstream)
    pairs = zip(steps["tuned"](), steps["default"](), strict=True)
    error = max(((a - b).float().norm() / b.float().norm()).item() for a, b in pairs)
    print("ready", file=answers)
    sys.stdin.readline()

    times = microseconds(steps, device)
    parts = [
        f"{name} ({size}): default {statistics.median(times['default']):.1f} us",
        *(f"{kind} {speedup(times['default'], times[kind])}" for kind in ("tuned", "roofline")),
        f"relative error {error:.1e}",
    ]
    for result in results:
        usual = ("fuse", "leave", "loop", "library")
        changes = [f"{point} = {plan}" for point, plan in result.design if plan not in usual]
        parts.append(
            f"{result.trials} trials over {len(result.design)} points, {result.verdict} "
            f"by the tuner's {result.improvement_percent:.1f}%, changes {changes}, "
            f"failures {result.failures}"
        )
    hardware = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print("; ".join([*parts, f"{hardware}, torch {torch.__version__}"]), file=answers)


def answer(process, deadline):
    """Its next line. If none comes in time, it is ended."""
    if select.select([process.stdout], [], [], max(0, deadline - time.time()))[0]:
        return process.stdout.readline().strip()
    process.kill()
    return ""


def run_together(names, device, seconds, folder):
    """Says whether each of the blocks gave a result."""
    deadline = time.time() + seconds
    processes = {}
    for name in names:
        environment = {
            "TORCHINDUCTOR_COMPILE_THREADS": str(max(1, min(4, os.cpu_count() // len(names)))),
            **os.environ,
            "TUNEWRIGHT_MODE": "tune",
            "TUNEWRIGHT_CACHE_DIR": f"{folder}/store",
            "TORCHINDUCTOR_CACHE_DIR": f"{folder}/inductor",
        }
        command = [sys.executable, __file__, "--device", device, "--work", name, str(deadline)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        processes[name] = subprocess.Popen(command, env=environment, text=True, **pipes)
    ready = [name for name in names if answer(processes[name], deadline + GRACE_SECONDS[device])]
    lines = []
    for name, process in processes.items():
        process.stdin.close()
        lines.append(name in ready and answer(process, time.time() + JUDGING_SECONDS[device]))
        print(lines[-1] or f"{name}: failed or ran out of time", flush=True)
    for process in processes.values():
        process.kill()
        process.wait()
    return all(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("blocks", nargs="*", metavar="BLOCK", help=f"some of {', '.join(BLOCKS)}")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--seconds", type=float, default=60, help="until a block's tuning ends")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.work:
        return work(args.work[0], args.device, float(args.work[1]))
    names = args.blocks or BLOCKS
    if set(names) - set(BLOCKS):
        parser.error(f"the blocks are {', '.join(BLOCKS)}")
    # On a CPU, one block's compiles would disturb another's timing.
    groups = [names] if args.device == "cuda" else [[name] for name in names]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        ended_well = [run_together(group, args.device, args.seconds, folder) for group in groups]
    return int(not all(ended_well))


if __name__ == "__main__":
    sys.exit(main())
