"""Memory, comparison and timing through torch, for other vendors' GPUs and the interpreter.

The engine names memory by address. Each method does what `Device` or `Rig` in Rust describes.
"""

import math
import os
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch

# Elements handled at a time, which bounds the float64 temporaries to about 100 MB.
_CHUNK = 1 << 21

# The device idles this long before a sample, about 0.2 ms, so that the host gets ahead of it.
_HEAD_START_CYCLES = 400_000

_FLUSH_BYTES = 128 << 20

_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}

# Odd 64-bit multipliers for a checksum.
_SCRAMBLE = (0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9)


class TorchDevice:
    def __init__(self, device: Any, timed_by_events: bool) -> None:
        self._device = device
        self._gpu = None if device.type == "cpu" else torch.get_device_module(device)
        self._events = self._gpu if timed_by_events else None
        self._sleep = getattr(self._events, "_sleep", None)
        self._blocks: list[Any] = []
        self._flush: Any = None
        self._began: Any = None
        self._ended: Any = None

    def register(self, tensor: Any) -> None:
        """Makes the allocation under `tensor` reachable by address."""
        block = torch.empty(0, dtype=torch.uint8, device=tensor.device)
        self._blocks.append(block.set_(tensor.untyped_storage()))

    def register_span(self, address: int, length: int) -> None:
        interface = {"shape": (length,), "typestr": "|u1", "data": (address, False), "version": 2}
        self._blocks.append(torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface)))

    def bytes(self, address: int, length: int) -> Any:
        for block in self._blocks:
            start = address - block.data_ptr()
            if start >= 0 and start + length <= len(block):
                return block[start : start + length]
        raise ValueError(f"no known allocation holds the {length} bytes at {address:#x}")

    def free_memory(self) -> int:
        if self._gpu is None:
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        cached = self._gpu.memory_reserved(self._device) - self._gpu.memory_allocated(self._device)
        return int(self._gpu.mem_get_info(self._device)[0] + cached)

    def allocate(self, length: int) -> int:
        self._blocks.append(torch.empty(max(length, 1), dtype=torch.uint8, device=self._device))
        return int(self._blocks[-1].data_ptr())

    def copy(self, to: int, source: int, length: int) -> None:
        self.bytes(to, length).copy_(self.bytes(source, length))

    def fill(self, address: int, length: int, byte: int) -> None:
        self.bytes(address, length).fill_(byte)

    def _chunks(self, address: int, length: int, dtype: Any) -> Iterator[Any]:
        whole = self.bytes(address, length - length % dtype.itemsize).view(dtype)
        yield from whole.split(_CHUNK) if len(whole) else ()

    def generate(self, address: int, length: int, name: str, seed: int, keep_size: bool) -> None:
        dtype = getattr(torch, name)
        # A generator of our own leaves the program's random numbers as they were.
        generator = torch.Generator(self._device).manual_seed(seed)
        for chunk in self._chunks(address, length, dtype):
            fraction, size, sign = torch.rand(
                (3, len(chunk)), generator=generator, dtype=torch.float64, device=self._device
            )
            new = (1 + fraction) * torch.exp2(-1 - (4 * size).floor())
            if keep_size:
                old = chunk.double()
                power = old.sign() * torch.exp2(old.abs().log2().floor())
                is_extreme = ~(old.abs() <= torch.finfo(dtype).max / 2)
                new = torch.where(old == 0, new, (1 + fraction) * power)
                new = torch.where(is_extreme, old, new)
            else:
                new = torch.where(sign < 0.5, new, -new)
            chunk.copy_(new)

    def compare(
        self, actual: int, expected: int, length: int, name: str, limits: tuple[float, float, float]
    ) -> tuple[Any, ...]:
        dtype = getattr(torch, name)
        sentinel, rtol, atol = limits
        counts, digest = [0] * 5, 0
        first, largest, squares = 2**64 - 1, 0.0, 0.0
        ours, theirs = self._chunks(actual, length, dtype), self._chunks(expected, length, dtype)
        for number, (chunk, wanted_chunk) in enumerate(zip(ours, theirs, strict=True)):
            wanted_chunk = wanted_chunk.to(chunk.device)
            bits = chunk.view(_BITS[dtype.itemsize])
            value, wanted = chunk.double(), wanted_chunk.double()
            differs = bits != wanted_chunk.view(bits.dtype)
            counted = differs & ~(value.isnan() & wanted.isnan())
            finite = value.isfinite() & wanted.isfinite()
            error = torch.where(finite, (value - wanted).abs(), math.inf).where(counted, 0.0)
            beyond = counted
            if dtype.is_floating_point:
                beyond = counted & (~finite | (error > atol + rtol * wanted.abs()))
            ordinary = (value != 0) & (value.abs() < sentinel)
            masks = [differs, beyond, bits == -1, (bits != -1) & value.isnan(), ordinary]
            found = torch.stack(masks).sum(dim=1).tolist()
            counts = [total + more for total, more in zip(counts, found, strict=True)]
            if found[0]:
                first = min(first, number * _CHUNK + int(differs.byte().argmax()))
                largest = max(largest, float(error.max()))
            squares += float(value.where(ordinary, 0.0).square().sum())
            places = torch.arange(len(bits), device=bits.device) + number * _CHUNK
            words = (bits.long() + places * _SCRAMBLE[0]) * _SCRAMBLE[1]
            digest = (digest + int(((words ^ (words >> 29)) * _SCRAMBLE[0]).sum())) % 2**64
        return (*counts[:2], first, largest, digest, *counts[2:], squares)

    def synchronize(self) -> None:
        if self._gpu is not None:
            self._gpu.current_stream(self._device).synchronize()

    def cache_bytes(self) -> int:
        if self._events is None:
            return 0
        return int(getattr(self._events.get_device_properties(self._device), "L2_cache_size", 0))

    def start(self, is_cold: bool = True) -> None:
        if self._events is not None and is_cold:
            if self._flush is None:
                self._flush = torch.empty(_FLUSH_BYTES // 4, dtype=torch.int, device=self._device)
            self._flush.zero_()
        if self._sleep is not None:
            self._sleep(_HEAD_START_CYCLES)
        self._began = self._mark()

    def stop(self) -> bool:
        self._ended = self._mark()
        return self._sleep is not None and bool(self._began.query())

    def _mark(self) -> Any:
        if self._events is None:
            return time.perf_counter()
        event = self._events.Event(enable_timing=True)
        event.record()
        return event

    def elapsed(self) -> float:
        self.synchronize()
        if self._events is None:
            return float(1e3 * (self._ended - self._began))
        return float(self._began.elapsed_time(self._ended))
