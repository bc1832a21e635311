"""`background` mode beside what real programs do: other streams, graphs, loaders and ranks."""

import threading
import time

import torch
from kernels.common import add_one, blocks

import tunewright

N = 1 << 20
SPACE = {"BLOCK": [64, 128, 256, 512, 1024], "num_warps": [1, 2, 4]}


def step_of(kernel):
    x, out = torch.randn(N, device="cuda"), torch.empty(N, device="cuda")

    def step():
        kernel[blocks](x.normal_(), out, N)
        assert torch.equal(out, x + 1)

    return step


def tuned():
    return tunewright.autotune(space=SPACE, key=["n"])(add_one)


def test_no_trial_runs_while_another_stream_has_work(in_background, counted):
    kernel, other = tuned(), torch.cuda.Stream()
    step = step_of(kernel)
    in_background(lambda: counted("trials"), step)
    with torch.cuda.stream(other):
        torch.cuda._sleep(2_000_000_000)
    # A trial that has just been timed is still to be counted.
    time.sleep(0.05)
    before = counted("trials")
    for _ in range(200):
        step()
        time.sleep(0.001)
    assert not other.query()
    assert counted("trials") == before
    in_background(lambda: kernel.cache, step)


def test_graphs_are_captured_in_any_thread_meanwhile(in_background):
    kernel, errors, replays = tuned(), [], []
    x, out, ones = (torch.ones(N, device="cuda") for _ in range(3))

    def capture():
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        with torch.cuda.stream(stream), tunewright.mode("background"):
            graph.capture_begin(capture_error_mode="thread_local")
            kernel[blocks](ones, x, N)
            time.sleep(0.02)
            graph.capture_end()
            x.zero_()
            graph.replay()
            replays.append(x[-1].item())

    def keep_capturing():
        try:
            while not kernel.cache:
                capture()
                time.sleep(0.02)
        except Exception as error:
            errors.append(error)

    kernel[blocks](ones, out, N)
    thread = threading.Thread(target=keep_capturing, daemon=True)
    thread.start()
    in_background(lambda: kernel.cache or errors, lambda: kernel[blocks](ones, out, N))
    thread.join()
    assert (errors, set(replays)) == ([], {2.0})


def test_forked_loaders_come_and_go_and_all_memory_is_given_back(in_background):
    kernel = tuned()
    step = step_of(kernel)

    def epoch():
        loader = torch.utils.data.DataLoader(
            range(20), num_workers=2, multiprocessing_context="fork", timeout=60
        )
        for _ in loader:
            step()

    def held():
        free, total = torch.cuda.mem_get_info()
        return total - free - torch.cuda.memory_reserved()

    in_background(lambda: kernel.cache, epoch)
    before, kernel = held(), tunewright.autotune(space=SPACE, key=[])(add_one)
    step = step_of(kernel)
    in_background(lambda: kernel.cache, step)
    assert held() - before < N * 4


RANK = """
    import sys, torch, tunewright
    from kernels.common import add_one, blocks

    group = {"init_method": f"file://{sys.argv[2]}", "rank": int(sys.argv[1]), "world_size": 2}
    torch.distributed.init_process_group("gloo", **group)
    kernel = tunewright.autotune(space={"BLOCK": [64, 256, 1024]}, key=["n"])(add_one)
    x, waiting = torch.ones(1 << 20, device="cuda"), torch.ones(1)
    while waiting.item():
        for n in (1 << 18, 1 << 19, 1 << 20):
            kernel[blocks](x, torch.empty_like(x), n)
        waiting = torch.tensor([3.0 - len(kernel.cache)])
        torch.distributed.all_reduce(waiting)
    print(tunewright.stats()["tunings"], sorted((k, str(v)) for k, v in kernel.cache.items()))
"""


def test_ranks_divide_the_keys_and_end_with_the_same_winners(script, tmp_path):
    variables = {"TUNEWRIGHT_MODE": "background", "TUNEWRIGHT_BACKGROUND_SHARE": "50%"}
    start, meeting = script(RANK), str(tmp_path / "meeting")
    ranks = [start(rank, meeting, GLOO_SOCKET_IFNAME="lo", **variables) for rank in "01"]
    lines = [rank.communicate(timeout=120)[0].splitlines()[-1].split(" ", 1) for rank in ranks]
    assert sum(int(tunings) for tunings, _ in lines) == 3
    assert lines[0][1] == lines[1][1]
