import pytest


# The helper of an earlier test would free its memory meanwhile.
@pytest.mark.needs_idle_gpu
def test_the_helper_is_reused_then_exits_and_memory_is_back(script):
    start = script("""
        import glob, time, torch
        from kernels.common import add_one, blocks, tuned

        def children():
            return "".join(open(path).read() for path in glob.glob("/proc/self/task/*/children"))

        x = torch.zeros(4096, device="cuda")
        for size in (32, 64):
            add_one[blocks](x, x, 4096, BLOCK=size)
        torch.cuda.synchronize()
        before, kernel, helpers = torch.cuda.mem_get_info()[0], tuned(add_one, do_bench=None), []
        for n in (1024, 2048):
            kernel[blocks](x, x, n)
            helpers.append(children())
        deadline = time.time() + 45
        while children() and time.time() < deadline:
            time.sleep(0.2)
        lost = before - torch.cuda.mem_get_info()[0]
        print(len(helpers[0].split()), helpers[0] == helpers[1], bool(children()), lost >> 22)
    """)
    assert start().communicate()[0].split() == ["1", "True", "False", "0"]
