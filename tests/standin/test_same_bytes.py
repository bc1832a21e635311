"""Our launch and Triton's must reach the driver as the same bytes."""

import collections
import random

import pytest
import torch
import triton
import triton.language as tl

import tunewright

MEMORY = torch.zeros(4096, dtype=torch.uint8)
DTYPES = [torch.float32, torch.bfloat16, torch.float16, torch.int64, torch.uint8, torch.bool]
INTS = [
    0,
    1,
    -1,
    16,
    -16,
    17,
    2**31 - 1,
    2**31,
    -(2**31),
    -(2**31) - 1,
    2**63 - 1,
    2**63,
    2**64 - 1,
]
FLOATS = [0.0, -0.0, 1.0, 0.1, 1e300, -1e-50, float("inf"), float("nan")]
Pair = collections.namedtuple("Pair", "first second")


@triton.jit
def anything(a, b, c=3, FLAG: tl.constexpr = 0):
    pass


@triton.jit(do_not_specialize=["a"], do_not_specialize_on_alignment=["b"])
def unspecialised(a, b):
    pass


@triton.jit
def annotated(
    a: tl.int8,
    b: tl.uint16,
    c: tl.int32,
    d: tl.int64,
    e: tl.uint64,
    f: tl.int1,
    g: tl.float16,
    h: tl.bfloat16,
    i: tl.float32,
    j: tl.float64,
    k: tl.pointer_type(tl.float32),
):
    pass


@triton.jit
def product(a, b, out, N: tl.constexpr):
    square = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(out + square, tl.dot(tl.load(a + square), tl.load(b + square)))


def tensor(rng, dtypes=DTYPES):
    whole = MEMORY.view(rng.choice(dtypes))
    view = whole[rng.choice([0, 1, 16, 33]) :][: rng.choice([0, 5, 5, 5])]
    return torch.nn.Parameter(view, requires_grad=False) if rng.random() < 0.1 else view


def value(rng, depth=0):
    makers = [
        lambda: tensor(rng),
        lambda: rng.choice(INTS),
        lambda: rng.choice(FLOATS),
        lambda: rng.choice([True, False, None, tl.constexpr(2), tl.constexpr(3)]),
    ]
    if depth < 2:
        makers.append(lambda: tuple(value(rng, depth + 1) for _ in range(rng.randint(1, 3))))
    return rng.choice(makers)()


def alike(rng, old):
    """Another value that Triton may or may not treat as it treats `old`."""
    if isinstance(old, tuple):
        return tuple(alike(rng, item) for item in old)
    if isinstance(old, torch.Tensor):
        return tensor(rng, [old.dtype])
    if type(old) is int:
        return rng.choice([old, max(-(2**63), old - 16), max(-(2**63), old - 1), 1])
    return rng.uniform(-9, 9) if type(old) is float else old


def grid(rng):
    sizes = [rng.choice([1, 2, 7, 1000, 0]) for _ in range(rng.randint(1, 3))]
    return rng.choice([tuple(sizes), sizes, lambda _: tuple(sizes)])


class Twins:
    """A kernel under our decorator and under Triton's."""

    def __init__(self, driver, kernel, config=None):
        self.driver = driver
        configs = [config or triton.Config({})]
        self.ours = tunewright.autotune(configs, key=[])(kernel)
        self.theirs = triton.autotune(configs, key=[])(kernel)

    def launch(self, grid, *args, **kwargs):
        """Ours goes first, so that a kernel of the wrong class would show."""
        results = []
        for kernel in (self.ours, self.ours, self.theirs):
            before = tunewright.stats()["native_launches"]
            compiled = kernel[grid](*args, **kwargs)
            results.append(
                (compiled, self.driver.take(), tunewright.stats()["native_launches"] - before)
            )
        first, warm, theirs = results
        assert first[:2] == warm[:2] == theirs[:2], (args, kwargs)
        assert warm[2] == 1, f"not native: {args}, {kwargs}"
        return theirs[1]


@pytest.mark.parametrize("seed", range(2))
def test_generated_arguments(driver, seed):
    rng = random.Random(seed)
    twins = Twins(driver, anything)
    launches = 0
    for _ in range(8):
        a, b = value(rng), value(rng)
        for _ in range(4):
            launches += len(twins.launch(grid(rng), a, b))
            a, b = alike(rng, a), alike(rng, b)
    assert launches > 12


def test_every_edge_of_the_integer_classes(driver):
    twins = Twins(driver, anything)
    recorded = {twins.launch((1,), n, None)[0]["parameters"] for n in INTS}
    assert len(recorded) == len(INTS)


def test_every_dtype_and_alignment(driver):
    twins = Twins(driver, anything)
    for dtype in [*DTYPES, torch.int8, torch.float8_e4m3fn, torch.float8_e5m2, torch.float64]:
        for offset in (0, 1):
            assert twins.launch((1,), MEMORY.view(dtype)[offset:], None)


def test_reinterpreted_tensors(driver):
    twins = Twins(driver, anything)
    for dtype in (tl.float8e5, tl.int8):
        for offset in (0, 1):
            assert twins.launch((1,), triton.reinterpret(MEMORY[offset:], dtype), MEMORY)


def test_keywords_defaults_constants_and_options(driver):
    twins = Twins(driver, anything)
    x = MEMORY.view(torch.float32)
    calls = [
        ((x,), {"b": 2}),
        ((), {"c": 5, "b": 2, "a": x}),
        ((x, 2, 16, 1), {}),
        ((x, Pair(2, 2.5)), {}),
        ((x, anything), {}),
        *(((x, 2), {"FLAG": flag}) for flag in ["relu", "gelu", tl.float16, (1, 2), 0.5, None]),
        *(((x, 2), {"enable_fp_fusion": fused}) for fused in (True, False)),
    ]
    for args, kwargs in calls:
        assert twins.launch((3,), *args, **kwargs)


def test_parameters_that_are_not_specialised(driver):
    twins = Twins(driver, unspecialised)
    for a, b in [(1, 1), (16, 16), (17, 17), (2**40, MEMORY[1:]), (None, MEMORY)]:
        assert twins.launch((1,), a, b)


def test_annotated_parameters(driver):
    rng = random.Random(0)
    twins = Twins(driver, annotated)
    # Halfway between two halves, but for a part that a single cannot hold.
    halves = [1 + 2**-11 + 2**-40, 1 + 2**-11, 65504.0, 2**-25 + 2**-60, -0.0, 3]
    for half in halves + [rng.uniform(-99, 99) for _ in range(100)]:
        wide = [rng.choice([0.1, -7.7, 1e300, 2]) for _ in range(3)]
        assert twins.launch((1,), 127, 65535, -(2**31), 1, 2**64 - 1, True, half, *wide, MEMORY)
    for pointer in (None, 4096):
        assert twins.launch((1,), 0, 0, 1, -5, 0, False, 0.0, 0.0, 0.0, 0.0, pointer)


@pytest.mark.parametrize(
    ("options", "attributes"),
    [
        ({"launch_pdl": True}, "6:1,"),
        ({"launch_cooperative_grid": True}, "2:1,"),
        ({"debug": True}, ""),
    ],
)
def test_launch_attributes(driver, options, attributes):
    (launch,) = Twins(driver, anything).launch((2, 3, 4), 5, 6, **options)
    assert launch["attributes"] == attributes


def test_clusters_warps_and_large_shared_memory(driver):
    x = MEMORY.view(torch.float16)
    clustered = triton.Config({"N": 128}, num_warps=8, num_ctas=2)
    (launch,) = Twins(driver, product, clustered).launch((3,), x, x, x)
    assert (launch["grid"], launch["block"]) == ("6,1,1", "256,1,1")
    assert launch["attributes"] == "4:2:1:1,5:1,"
    (launch,) = Twins(driver, product, triton.Config({"N": 128})).launch((3,), x, x, x)
    assert int(launch["shared"]) > 48 * 1024


def test_the_stream_and_the_device_are_asked_for_each_time(driver):
    twins = Twins(driver, anything)
    first = twins.launch((1,), 5, 6)[0]
    driver.stream, driver.device = 9000, 1
    second = twins.launch((1,), 5, 6)[0]
    assert second["stream"] == "9001"
    assert second["function"] != first["function"]
