"""Times rivals in shuffled rounds, eagerly and in CUDA graphs. All times are in microseconds."""

import random
import statistics
import time

import torch

ROUNDS = 9

# A sample has calls enough to last about this long.
SAMPLE_MICROSECONDS = 3000
MOST_CALLS = 100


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


def calls_for(microseconds):
    return max(2, min(round(SAMPLE_MICROSECONDS / microseconds), MOST_CALLS))


def captured(call, calls, pool):
    """Gives a function that replays `calls` calls, and gives the device's time for one."""
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin(pool)
    for _ in range(calls):
        call()
    graph.capture_end()
    began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def sample():
        # The device is busy with the first replay while the host queues the second.
        graph.replay()
        began.record()
        graph.replay()
        ended.record()
        ended.synchronize()
        return began.elapsed_time(ended) / calls * 1e3

    return sample


def medians(samplers, rounds=ROUNDS):
    samples = {name: [] for name in samplers}
    for _ in range(rounds):
        for name in random.sample(list(samplers), len(samplers)):
            samples[name].append(samplers[name]())
    return {name: statistics.median(times) for name, times in samples.items()}


def copy_bandwidth():
    """Bytes read and written in a microsecond."""
    source = torch.randn(1 << 27, device="cuda")
    target = torch.empty_like(source)
    time = medians({"copy": captured(lambda: target.copy_(source), 4, None)})["copy"]
    return 2 * source.nbytes / time
