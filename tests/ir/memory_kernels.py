"""Kernels that reach memory in every way the language has."""

import triton
import triton.language as tl


@triton.jit
def scale(source, target, unused, n):
    at = tl.arange(0, 64)
    values = tl.load(source + at, at < n)
    tl.store(target + at, tl.where(values > 0, values, 0.0), at < n)


@triton.jit
def count(bins, total, lock):
    tl.atomic_add(total + tl.load(bins), 1.0)
    tl.atomic_cas(lock, 0, 1)


@triton.jit
def either(first, second, source, flag):
    at = tl.arange(0, 64)
    chosen = tl.where(flag > 0, first + at, second + at).to(tl.pointer_type(tl.int32))
    tl.store(tl.join(chosen, chosen + 64), tl.load(source).to(tl.int32))


@triton.jit
def swap_in_loops(first, second, third, fourth, n):
    for _ in range(n):
        tl.store(first, 1.0)
        first, second = second, first
    step = 0
    while step < n:
        if step > 2:
            third = fourth
        tl.load(third, volatile=True)
        step += 1


@triton.jit
def bounded(length, mask, limit, checked, data, out):
    total = 0.0
    for i in range(tl.load(length)):
        total += tl.load(data + i, tl.load(mask) > 0, 0.0)
    rest = tl.load(limit)
    while rest > 1:
        rest *= 0.5
    tl.device_assert(tl.load(checked) > 0)
    tl.store(out, total + rest)


@triton.jit
def branches(skip, guard, formula, out):
    if tl.load(skip) > 0:
        return
    value = tl.load(formula)
    if value > 0:
        value = tl.exp(value)
    if tl.load(guard) > 0:
        tl.store(out, value)


@triton.jit
def staged(source, scratch, out):
    tl.store(scratch, tl.load(source).to(tl.int32))
    tl.debug_barrier()
    tl.store(out + tl.load(scratch), 1.0)


@triton.jit(noinline=True)
def fetch_and_clear(source, cleared):
    tl.store(cleared, 0.0)
    return tl.load(source)


@triton.jit
def calls(index, cleared, out):
    tl.store(out + fetch_and_clear(index, cleared), 1.0)


@triton.jit
def blocks(source, target, n):
    reader = tl.make_block_ptr(source, (n, n), (n, 1), (0, 0), (16, 16), (1, 0))
    writer = tl.make_block_ptr(target, (n, n), (n, 1), (0, 0), (16, 16), (1, 0))
    for _ in range(n):
        tl.store(writer, tl.load(reader, boundary_check=(0,)), boundary_check=(0,))
        reader = tl.advance(reader, (16, 0))


@triton.jit
def device_descriptors(source, target, total, row, n):
    reader = tl.make_tensor_descriptor(source, (n, n), (n, 1), (16, 16))
    values = reader.load([tl.load(row), 0])
    tl.make_tensor_descriptor(target, (n, n), (n, 1), (16, 16)).store([0, 0], values)
    tl.make_tensor_descriptor(total, (n, n), (n, 1), (16, 16)).atomic_add([0, 0], values)


@triton.jit
def host_descriptors(source, target):
    target.store([0, 0], source.load([0, 0]))


@triton.jit
def gather_and_scatter(source, target, rows, n):
    chosen = tl.load(rows + tl.arange(0, 32))
    values = tl.make_tensor_descriptor(source, (n, n), (n, 1), (1, 32)).gather(chosen, 0)
    tl.make_tensor_descriptor(target, (n, n), (n, 1), (1, 32)).scatter(values, chosen, 0)


@triton.jit
def in_tuple(pair, SKIPPED: tl.constexpr, n):
    tl.store(pair[1], tl.load(pair[0]) + n)


@triton.jit
def through_integer(target):
    tl.store((target.to(tl.int64) & -16).to(tl.pointer_type(tl.float32)), 1.0)


@triton.jit
def through_table(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


@triton.jit
def pure_assembly(source, target):
    value = tl.inline_asm_elementwise(
        "tanh.approx.f32 $0, $1;", "=f,f", [tl.load(source)], tl.float32, True, 1
    )
    tl.store(target, value)


@triton.jit
def storing_assembly(target, untouched):
    tl.inline_asm_elementwise(
        "{ st.global.b32 [$1], 0; mov.b32 $0, 0; }", "=r,l", [target], tl.int32, False, 1
    )
