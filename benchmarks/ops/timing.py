"""Times candidates in shuffled rounds, eagerly and in CUDA graphs. Times are in microseconds."""

import random
import statistics
import time

import torch

ROUNDS = 9

# A sample has calls enough to last about this long.
EAGER_MICROSECONDS = 3000
GRAPH_MICROSECONDS = 1000
MAX_CALLS = 100

HEAD_START_CYCLES = 400_000


def use_a_side_stream():
    """Graphs are captured on one, and a backward pass runs on the stream of its forward pass."""
    torch.cuda.set_stream(torch.cuda.Stream())
    # A real step hands over to autograd's thread once, and not once for each op.
    torch.autograd.set_multithreading_enabled(False)


def wall_time(call, calls=1):
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(calls):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / calls * 1e6


def calls_for(microseconds, sample=EAGER_MICROSECONDS):
    return max(2, min(round(sample / microseconds), MAX_CALLS))


def captured(call, calls, pool):
    """Gives a function that replays `calls` calls, and gives the device's time for one."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool)
    for _ in range(calls):
        call()
    graph.capture_end()
    began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def sample():
        # The device is kept busy while the host queues the timed replay.
        torch.cuda._sleep(HEAD_START_CYCLES)
        graph.replay()
        began.record()
        graph.replay()
        ended.record()
        ended.synchronize()
        return began.elapsed_time(ended) / calls * 1e3

    return sample


def calls_in_a_graph(call):
    """By the device's time, which for a small kernel is far less than the host's."""
    return calls_for(captured(call, 2, None)(), GRAPH_MICROSECONDS)


def medians(samplers, rounds=ROUNDS, before_a_round=lambda: None):
    samples = {name: [] for name in samplers}
    for _ in range(rounds):
        before_a_round()
        order = random.sample(list(samplers), len(samplers))
        # Whatever comes first after a pause finds the caches cold.
        samplers[order[-1]]()
        for name in order:
            samples[name].append(samplers[name]())
    return {name: statistics.median(times) for name, times in samples.items()}


def copy_bandwidth():
    """Bytes read and written in a microsecond, by the driver's copy or a kernel's, if faster."""
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    # Not in a graph, where the driver's copy is a third slower.
    copies = {
        "driver": lambda: wall_time(lambda: target.copy_(source), 20),
        "kernel": lambda: wall_time(lambda: torch.neg(source, out=target), 20),
    }
    return 2 * source.nbytes / min(medians(copies, 3).values())
