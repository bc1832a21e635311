"""Memory, comparison and timing through torch, for other vendors' GPUs and the interpreter.

The engine names memory by address. Each method does what `CallDevice` in Rust describes.
"""

import itertools
import os
import time
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch

from tunewright._triton import torch_arrays
from tunewright._triton.tensors import bytes_of

# The length in bytes of some arrays, and the address of each: see `DeviceArrays` in Rust.
Addresses = tuple[int, int, int, int | None, int | None]

# Elements handled at a time, which bounds the float64 temporaries to about 200 MB.
_CHUNK = 1 << 21

# The device idles this long before a sample, about 0.2 ms, so that the host gets ahead of it.
_HEAD_START_CYCLES = 400_000

_FLUSH_BYTES = 128 << 20


def unused_memory(module: Any, device: Any) -> int:
    """What torch's allocator holds, and no tensor uses."""
    return int(module.memory_reserved(device) - module.memory_allocated(device))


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
        self._blocks.append(bytes_of(tensor.untyped_storage()))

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
        return int(self._gpu.mem_get_info(self._device)[0]) + unused_memory(self._gpu, self._device)

    def allocate(self, length: int) -> int:
        self._blocks.append(torch.empty(max(length, 1), dtype=torch.uint8, device=self._device))
        return int(self._blocks[-1].data_ptr())

    def copy(self, to: int, source: int, length: int) -> None:
        self.bytes(to, length).copy_(self.bytes(source, length))

    def fill(self, address: int, length: int, byte: int) -> None:
        self.bytes(address, length).fill_(byte)

    def read(self, address: int, length: int) -> Any:
        return self.bytes(address, length).cpu().numpy().tobytes()

    def _chunks(self, address: int | None, count: int, dtype: Any) -> Iterator[Any]:
        if address is None:
            return itertools.repeat(None)
        whole = self.bytes(address, count * dtype.itemsize).view(dtype)
        return iter(whole.split(_CHUNK) if count else ())

    def _arrays(self, addresses: Addresses, name: str) -> Iterator[torch_arrays.Arrays]:
        dtype = getattr(torch, name)
        length, *starts = addresses
        kinds = zip(starts, (dtype, dtype, dtype, torch.int16), strict=True)
        chunks = [self._chunks(at, length // dtype.itemsize, kind) for at, kind in kinds]
        for parts in zip(*chunks, strict=False):
            # Memory of the host's is compared with copies on the device.
            moved = [part if part is None else part.to(self._device) for part in parts]
            yield torch_arrays.Arrays(*moved)

    def generate(self, array: tuple[int, int, str], form: Any, pattern: Any, seed: int) -> None:
        address, length, name = array
        dtype = getattr(torch, name)
        # A generator of our own leaves the program's random numbers as they were.
        generator = torch.Generator(self._device).manual_seed(seed)
        for chunk in self._chunks(address, length // dtype.itemsize, dtype):
            torch_arrays.generate(chunk, form, pattern, generator)

    def compare(self, addresses: Addresses, name: str, limits: Any) -> torch_arrays.Comparison:
        numbers, poison = limits
        found, limits = torch_arrays.Comparison(), torch_arrays.Limits._make([*numbers, poison])
        for number, arrays in enumerate(self._arrays(addresses, name)):
            found.add(number * _CHUNK, arrays, limits)
        return found

    def add_moves(
        self, addresses: Addresses, moved_start: int | None, name: str, scale: float
    ) -> tuple[Any, ...]:
        dtype = getattr(torch, name)
        starts = self._chunks(moved_start, addresses[0] // dtype.itemsize, dtype)
        pairs = zip(self._arrays(addresses, name), starts, strict=False)
        parts = [(0, 0.0, 0, 0.0, 0.0), *(torch_arrays.add_moves(*pair, scale) for pair in pairs)]
        counts, totals, logarithms, largest, unscaled = zip(*parts, strict=True)
        return sum(counts), sum(totals), sum(logarithms), max(largest), max(unscaled)

    def synchronize_all(self) -> None:
        if self._gpu is not None:
            self._gpu.synchronize(self._device)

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
