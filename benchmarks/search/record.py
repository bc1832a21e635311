"""Records tables of our own kernels on an NVIDIA Hopper GPU, for `tunewright replay`.

    python benchmarks/search/record.py FOLDER --gpu H200 --seconds 135

Configs are compiled on all cores in shuffled order, and timed one at a time. So the tables are a
random sample of their spaces if the time runs out. A compile that is cut off counts as a failure.
"""

import argparse
import collections
import csv
import ctypes
import functools
import multiprocessing
import os
import random
import signal
import statistics
import tempfile
import time
from multiprocessing.connection import wait
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import triton
from cuda.bindings import nvrtc
from kernels import KERNELS, combinations
from triton.backends.compiler import GPUTarget

TARGET = GPUTarget("cuda", 90, 32)
LONGEST_COMPILE, LONGEST_TIMING = 8, 20
MOST_CONFIGS = 3300
# The values in each input, and the output's bytes over four. Clearing the output flushes L2.
VALUES = 32 << 20
FACTS = ("build_registers", "build_spilled_bytes", "build_shared_bytes")
COLUMNS = ("time_ms", "compile_ms", "bench_ms", *FACTS)
# Attributes of a function, as the driver numbers them.
STATIC_SHARED, LOCAL_BYTES, REGISTERS, DYNAMIC_SHARED = 1, 3, 4, 8


def build_triton(kernel, config):
    triton.runtime.driver.set_active(SimpleNamespace(get_current_target=lambda: TARGET))
    names = kernel.source.arg_names
    constants = {k: v for k, v in {**config, **kernel.constants}.items() if k in names}
    options = {k: v for k, v in config.items() if k not in names}
    types = {name: "*fp16" if place < 4 else "i32" for place, name in enumerate(names)}
    aligned = {
        (place,): [["tt.divisibility", 16]]
        for place, name in enumerate(names)
        if name not in (*constants, *kernel.passed, "causal")
    }
    types |= dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(kernel.source, types, constants, aligned)
    built = triton.compile(source, TARGET, options)
    return built.kernel, built.name, built.metadata.shared


def build_cuda(kernel, config):
    text = Path(__file__).with_name(kernel.source).read_bytes()
    _, program = nvrtc.nvrtcCreateProgram(text, b"kernel.cu", 0, [], [])
    flags = [f"-D{name}={value}".encode() for name, value in config.items()]
    flags += [b"-arch=sm_90", b"--no-cache"]
    if nvrtc.nvrtcCompileProgram(program, len(flags), flags)[0]:
        log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        raise RuntimeError(log.decode())
    binary = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
    nvrtc.nvrtcGetCUBIN(program, binary)
    nvrtc.nvrtcDestroyProgram(program)
    return bytes(binary), "kernel", 0


def build(kernel, config):
    try:
        return (build_cuda if isinstance(kernel.source, str) else build_triton)(kernel, config)
    except Exception:
        return None


class DriverError(Exception):
    pass


class Gpu:
    def __init__(self):
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.get("cuDevicePrimaryCtxRetain", 0))
        self.events = [self.get("cuEventCreate", 0) for _ in range(18)]
        self.out = self.get("cuMemAlloc_v2", ctypes.c_size_t(4 * VALUES))
        self.inputs = {half: [self.noise(half, seed) for seed in range(3)] for half in (0, 1)}
        self.answers = {}

    def call(self, name, *arguments):
        if code := getattr(self.driver, name)(*arguments):
            raise DriverError(f"{name} gave {code}")

    def get(self, name, *arguments, kind=ctypes.c_void_p):
        result = kind()
        self.call(name, ctypes.byref(result), *arguments)
        return result

    def noise(self, half, seed):
        values = np.random.default_rng(seed).standard_normal(1_000_003)
        values = np.resize(values.astype("f2" if half else "f4"), VALUES)
        size = ctypes.c_size_t(values.nbytes)
        buffer = self.get("cuMemAlloc_v2", size)
        self.call("cuMemcpyHtoD_v2", buffer, ctypes.c_void_p(values.ctypes.data), size)
        return buffer

    def samples(self, count, launch):
        pairs = [self.events[2 * i : 2 * i + 2] for i in range(count)]
        for start, end in pairs:
            self.call("cuMemsetD32Async", self.out, 0, ctypes.c_size_t(VALUES), None)
            self.call("cuEventRecord", start, None)
            self.call("cuLaunchKernel", *launch)
            self.call("cuEventRecord", end, None)
        self.call("cuCtxSynchronize")
        return [self.get("cuEventElapsedTime", *pair, kind=ctypes.c_float).value for pair in pairs]

    def agrees(self, table, half):
        """Whether the output starts as that of the table's first row did."""
        values = np.empty(1 << 15, "f2" if half else "f4")
        size = ctypes.c_size_t(values.nbytes)
        self.call("cuMemcpyDtoH_v2", ctypes.c_void_p(values.ctypes.data), self.out, size)
        values = values.astype("f4")
        answer = self.answers.setdefault(table, values)
        return np.abs(values - answer).max() < 0.01 * np.abs(answer).max()

    def time(self, kernel, config, shape, function, shared):
        half = not isinstance(kernel.source, str)
        grid, block, *integers = kernel.launch(config, *shape)
        integers += [config[name] for name in kernel.passed]
        # Triton's kernels end with two pointers to scratch memory.
        values = [*self.inputs[half], self.out, *map(ctypes.c_int, integers)]
        values += [ctypes.c_void_p(), ctypes.c_void_p()]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        block = block or (32 * config["num_warps"], 1)
        launch = (function, *grid, 1, *block, 1, shared, None, pointers, None)
        (first,) = self.samples(1, launch)
        if not self.agrees((kernel.name, shape), half):
            print(f"{kernel.name} {shape} {config} gives another answer")
        count = min(int(2 / first), 9)
        return statistics.median(self.samples(count, launch)) if count else first


gpu = functools.cache(Gpu)


def measure(kernel, config, built):
    """The columns of each row, by its shape and the parameters that are passed at run time."""
    binary, name, shared = built
    device, rows = gpu(), {}
    module = device.get("cuModuleLoadData", binary)
    function = device.get("cuModuleGetFunction", module, name.encode())
    registers, spilled, static = (
        device.get("cuFuncGetAttribute", which, function, kind=ctypes.c_int).value
        for which in (REGISTERS, LOCAL_BYTES, STATIC_SHARED)
    )
    facts = dict(zip(FACTS, (registers, spilled, shared + static), strict=True))
    for shape in kernel.shapes:
        for passed in combinations(kernel.passed):
            row = rows[(shape, *passed.values())] = dict(facts)
            began = time.perf_counter()
            try:
                if shared:
                    device.call("cuFuncSetAttribute", function, DYNAMIC_SHARED, shared)
                row["time_ms"] = round(
                    device.time(kernel, config | passed, shape, function, shared), 6
                )
            except DriverError:
                # This fails too if the context is lost, and a new worker takes over.
                device.call("cuCtxSynchronize")
            row["bench_ms"] = round((time.perf_counter() - began) * 1e3, 1)
    device.call("cuModuleUnload", module)
    return rows


class Worker:
    """A process that does one job at a time, and is replaced if it dies or takes too long."""

    def __init__(self, work, limit):
        self.work, self.limit, self.job = work, limit, None
        self.start()

    def start(self):
        self.pipe, theirs = multiprocessing.Pipe()
        forks = multiprocessing.get_context("fork")
        self.process = forks.Process(target=self.serve, args=(theirs,), daemon=True)
        self.process.start()
        os.setpgid(self.process.pid, 0)

    def serve(self, pipe):
        os.nice(10 if self.work is build else 0)
        while True:
            number, *rest = pipe.recv()
            pipe.send(self.work(KERNELS[number], *rest))

    def stop(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.join()

    def give(self, job):
        self.job, self.began = job, time.perf_counter()
        self.pipe.send(job)

    def take(self):
        """The job, its result and its milliseconds, once it has ended."""
        if self.job is None:
            return None
        spent, answered = time.perf_counter() - self.began, self.pipe.poll()
        if not answered and spent < self.limit:
            return None
        job, self.job = self.job, None
        try:
            if answered:
                return job, self.pipe.recv(), round(spent * 1e3, 1)
        except (EOFError, OSError):
            pass
        self.stop()
        self.start()
        return job, None, round(spent * 1e3, 1)


def shuffled_jobs():
    """The small spaces come early, so that they are recorded whole."""
    chance, jobs = random.Random(0), []
    for number, kernel in enumerate(KERNELS):
        configs = kernel.configs()
        configs = chance.sample(configs, min(len(configs), MOST_CONFIGS))
        jobs += [(chance.random() * len(configs) ** 0.3, number, config) for config in configs]
    return collections.deque(job[1:] for job in sorted(jobs, key=lambda job: job[0]))


def write(folder, gpu_name, number, config, compile_ms, rows):
    kernel = KERNELS[number]
    for shape in kernel.shapes:
        path = folder / f"{kernel.name}_{'x'.join(map(str, shape))}__{gpu_name}.csv"
        with path.open("a", newline="") as file:
            table = csv.DictWriter(file, [*config, *kernel.passed, *COLUMNS], lineterminator="\n")
            if not file.tell():
                table.writeheader()
            for passed in combinations(kernel.passed):
                row = rows.get((shape, *passed.values()), {})
                table.writerow({**config, **passed, "compile_ms": compile_ms, **row})


def record(jobs, seconds, keep):
    end = time.monotonic() + seconds
    builders = [Worker(build, LONGEST_COMPILE) for _ in os.sched_getaffinity(0)]
    timer, built = Worker(measure, LONGEST_TIMING), collections.deque()
    workers = [*builders, timer]
    try:
        while time.monotonic() < end and (jobs or built or any(w.job for w in workers)):
            for builder in builders:
                if ended := builder.take():
                    job, binary, compile_ms = ended
                    if binary:
                        built.append(((*job, binary), compile_ms))
                    else:
                        keep(*job, compile_ms, {})
                if not builder.job and jobs and len(built) < 200:
                    builder.give(jobs.popleft())
            if ended := timer.take():
                job, compile_ms = built.popleft()
                keep(*job[:2], compile_ms, ended[1] or {})
            if not timer.job and built:
                timer.give(built[0][0])
            wait([worker.pipe for worker in workers if worker.job], 0.1)
    finally:
        for worker in workers:
            worker.stop()
    print(f"{len(jobs)} configs were not compiled, and {len(built)} not timed")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gpu", required=True, help="its name in the names of the tables")
    parser.add_argument("--seconds", type=float, default=float("inf"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        # The workers inherit compilers that have started up.
        for kernel in (KERNELS[0], KERNELS[-1]):
            build(kernel, kernel.configs()[0])
        record(shuffled_jobs(), args.seconds, functools.partial(write, args.folder, args.gpu))


if __name__ == "__main__":
    main()
