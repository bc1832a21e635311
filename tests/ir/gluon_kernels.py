"""Gluon kernels, which have TTGIR only."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia import blackwell, hopper
from triton.experimental.gluon.language.nvidia.ampere import async_copy
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

ROW = gl.constexpr(gl.BlockedLayout([1], [32], [4], [0]))
TILE = gl.constexpr(gl.BlockedLayout([1, 64], [32, 1], [4, 1], [0, 1]))
PLAIN = gl.constexpr(gl.SwizzledSharedLayout(1, 1, 1, [0]))

# These have new names after Triton 3.6.
copy_to_shared = getattr(async_copy, "async_load", async_copy.async_copy_global_to_shared)
tma_load = getattr(tma, "async_load", tma.async_copy_global_to_shared)
tma_store = getattr(tma, "async_store", tma.async_copy_shared_to_global)


@gluon.jit
def count_behind(table):
    at = gl.load(table).to(gl.pointer_type(gl.float32)) + gl.arange(0, 128, ROW)
    gl.store(at, gl.load(at) + 1)


@gluon.jit
def row_sum(x, out, width):
    total = gl.zeros([128], gl.float32, ROW)
    for start in range(0, width, 128):
        total += gl.load(x + start + gl.arange(0, 128, ROW))
    gl.store(out, gl.sum(total, 0))


@gluon.jit
def staged_gather(indices, x, out):
    at = gl.arange(0, 128, ROW)
    stages = gl.allocate_shared_memory(gl.int32, [2, 128], PLAIN)
    copy_to_shared(stages.index(1), indices + at, at < 100)
    async_copy.commit_group()
    async_copy.wait_group(0)
    gl.store(out + at, gl.load(x + stages.index(1).load(ROW)))


@gluon.jit
def new_barrier():
    barrier = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())
    mbarrier.init(barrier, 1)
    return barrier


@gluon.jit
def fetch(source):
    tile, arrived = gl.allocate_shared_memory(source.dtype, [128, 64], source.layout), new_barrier()
    mbarrier.expect(arrived, source.block_type.nbytes)
    tma_load(source, [0, 0], arrived, tile)
    mbarrier.wait(arrived, 0)
    mbarrier.invalidate(arrived)
    return tile


@gluon.jit
def put(target, values):
    tile = gl.allocate_shared_memory(target.dtype, values.shape, target.layout)
    tile.store(values.to(target.dtype))
    hopper.fence_async_shared()
    tma_store(target, [0, 0], tile)
    tma.store_wait(0)


@gluon.jit
def hopper_product(a, b, out, n):
    layout: gl.constexpr = gl.NVMMADistributedLayout([3, 0], [4, 1], [16, 64, 16])
    total = gl.zeros([128, 64], gl.float32, layout)
    for _ in range(n):
        pending = hopper.warpgroup_mma(fetch(a), fetch(b).slice(0, 64), total, is_async=True)
        total = hopper.warpgroup_mma_wait(0, [pending])
    put(out, total)


@gluon.jit
def blackwell_product(a, b, out, n):
    layout: gl.constexpr = blackwell.TensorMemoryLayout([128, 64], 1)
    total, done = blackwell.allocate_tensor_memory(gl.float32, [128, 64], layout), new_barrier()
    for step in range(n):
        blackwell.tcgen05_mma(fetch(a), fetch(b).slice(0, 64), total, use_acc=step > 0)
        blackwell.tcgen05_commit(done)
        mbarrier.wait(done, step & 1)
    put(out, total.load(TILE))


@gluon.jit
def produce(x, buffer, ready):
    buffer.store(gl.floor(gl.load(x + gl.arange(0, 128, ROW))))
    mbarrier.arrive(ready)


@gluon.jit
def consume(out, buffer, ready):
    mbarrier.wait(ready, 0)
    gl.store(out + gl.arange(0, 128, ROW), buffer.load(ROW))


@gluon.jit
def clear(target):
    gl.store(target, 0.0)


@gluon.jit
def specialized(x, out, cleared, unused):
    buffer, ready = gl.allocate_shared_memory(gl.float32, [128], PLAIN), new_barrier()
    gl.warp_specialize(
        [(produce, (x, buffer, ready)), (consume, (out, buffer, ready)), (clear, (cleared,))],
        [4, 1],
        [40, 40],
    )
