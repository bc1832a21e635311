"""The arrays of NumPy, torch and CuPy behind one interface. No library is imported from here."""

import ctypes
import functools
import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tunewright import _native

# What keeps a copy alive, its address and length, and where in it an argument's bytes begin.
Memory = tuple[Any, int, int, int]

HOST = "cpu"

_PAIRS = {"complex32": "float16", "complex64": "float32", "complex128": "float64"}


class Array(ABC):
    library: str
    # `HOST`, or a name such as "cuda:0".
    device: str
    dtype: str
    requires_grad = False

    def __init__(self, value: Any) -> None:
        self.value = value
        self.shape = tuple(map(int, value.shape))
        self.nbytes: int = math.prod(self.shape) * value.itemsize

    @property
    def element(self) -> str:
        """The type that it is compared in."""
        return _PAIRS.get(self.dtype, self.dtype)

    def span(self) -> tuple[int, int]:
        """From its lowest address to the end of its highest element."""
        reaches = [(size - 1) * step for size, step in zip(self.shape, self.strides(), strict=True)]
        before = sum(reach for reach in reaches if reach < 0)
        return self.address() + before, sum(map(abs, reaches)) + self.value.itemsize

    def __str__(self) -> str:
        grad = " that requires grad" * self.requires_grad
        return f"a {self.library} array of {self.dtype} {self.shape} on {self.device}{grad}"

    @abstractmethod
    def address(self) -> int: ...

    def strides(self) -> tuple[int, ...]:
        """In bytes."""
        return tuple(self.value.strides)

    def is_contiguous(self) -> bool:
        return bool(self.value.flags.c_contiguous)

    @abstractmethod
    def viewer(self, memory: Memory) -> Callable[[], Any]:
        """Gives a function that makes an array like this one of `memory`."""

    def clone(self) -> Any:
        return self.value.copy(order="K")

    @abstractmethod
    def dense(self, device: str) -> "Array":
        """Its elements side by side, on `device` or on the host."""

    def gradient(self) -> Any:
        """Its `grad`, which an optimizer reads and a backward pass changes."""
        return None

    def attached(self) -> dict[str, Any]:
        """The arrays in its attributes, its gradient among them."""
        return {}

    def saved(self) -> "Array":
        """A dense copy of its values."""
        return type(self)(self.value.copy(order="C"))

    def has_bytes_of(self, saved: "Array") -> bool:
        return bool((self.saved()._bytes() == saved._bytes()).all())

    def _bytes(self) -> Any:
        return self.value.reshape(-1).view("uint8")

    def put_back(self, saved: "Array") -> None:
        self.value[...] = saved.value

    def as_current(self) -> AbstractContextManager[Any]:
        """Within the block, its GPU is the current one."""
        return nullcontext()

    def stream(self) -> int | None:
        """The current stream of its GPU, if the CUDA driver reaches that."""
        return None


def _on_host(memory: Memory) -> Any:
    owner, address, length, _ = memory
    buffer: Any = (ctypes.c_uint8 * length).from_address(address)
    buffer.owner = owner
    return buffer


class NumPyArray(Array):
    library, device = "numpy", HOST

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.dtype = str(value.dtype)

    def address(self) -> int:
        return int(self.value.__array_interface__["data"][0])

    def viewer(self, memory: Memory) -> Callable[[], Any]:
        value, buffer = self.value, memoryview(_on_host(memory)).cast("B")
        buffer = buffer if value.flags.writeable else buffer.toreadonly()
        offset = memory[3] + self.address() - self.span()[0]
        return functools.partial(
            sys.modules["numpy"].ndarray, self.shape, value.dtype, buffer, offset, value.strides
        )

    def dense(self, device: str) -> Array:
        return self if self.is_contiguous() else NumPyArray(self.value.copy())


class CuPyArray(Array):
    library = "cupy"

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.dtype, self.device = str(value.dtype), f"cuda:{value.device.id}"

    def address(self) -> int:
        return int(self.value.data.ptr)

    def viewer(self, memory: Memory) -> Callable[[], Any]:
        cupy, value, (owner, address, length, offset) = sys.modules["cupy"], self.value, memory
        whole = cupy.cuda.UnownedMemory(address, length, owner, value.device.id)
        start = cupy.cuda.MemoryPointer(whole, offset + self.address() - self.span()[0])
        return functools.partial(cupy.ndarray, self.shape, value.dtype, start, value.strides)

    def dense(self, device: str) -> Array:
        if device != self.device:
            return NumPyArray(self.value.get())
        return self if self.is_contiguous() else CuPyArray(self.value.copy())

    def as_current(self) -> AbstractContextManager[Any]:
        device: AbstractContextManager[Any] = sys.modules["cupy"].cuda.Device(self.value.device.id)
        return device

    def stream(self) -> int | None:
        cuda = sys.modules["cupy"].cuda
        stream = cuda.get_current_stream()
        if not cuda.driver.ctxGetCurrent():
            # A new thread has no context until the runtime is first used on it.
            cuda.runtime.memGetInfo()
        return None if cuda.runtime.is_hip else int(stream.ptr)


class TorchArray(Array):
    library = "torch"

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.dtype, self.device = str(value.dtype).removeprefix("torch."), str(value.device)
        self.requires_grad = bool(value.requires_grad)

    def address(self) -> int:
        return int(self.value.data_ptr())

    def strides(self) -> tuple[int, ...]:
        return tuple(step * self.value.itemsize for step in self.value.stride())

    def is_contiguous(self) -> bool:
        return bool(self.value.is_contiguous())

    def viewer(self, memory: Memory) -> Callable[[], Any]:
        from tunewright._triton.tensors import view_like

        torch = sys.modules["torch"]
        if self.value.is_cpu:
            whole = torch.frombuffer(_on_host(memory), dtype=torch.uint8)
        else:
            whole = torch.as_tensor(memory[0], device=self.value.device)
        return lambda: self._alike(view_like(self.value, whole, memory[3]))

    def clone(self) -> Any:
        return self._alike(self.value.detach().clone())

    def _alike(self, tensor: Any) -> Any:
        parameter = sys.modules["torch"].nn.Parameter
        if isinstance(self.value, parameter):
            tensor = parameter(tensor, self.requires_grad)
        vars(tensor).update(vars(self.value))
        for name, other in self.attached().items():
            setattr(tensor, name, other.detach().clone())
        return tensor.requires_grad_(self.requires_grad)

    def gradient(self) -> Any:
        return self.value.grad if self.value.is_leaf else None

    def attached(self) -> dict[str, Any]:
        found, tensor = {**vars(self.value), "grad": self.gradient()}, sys.modules["torch"].Tensor
        return {name: value for name, value in found.items() if isinstance(value, tensor)}

    def saved(self) -> Array:
        dense = sys.modules["torch"].contiguous_format
        return TorchArray(self.value.detach().clone(memory_format=dense))

    def _bytes(self) -> Any:
        flat = self.value.as_strided([self.value.numel()], [1])
        return flat.view(sys.modules["torch"].uint8)

    def put_back(self, saved: Array) -> None:
        self.value.data.copy_(saved.value)

    def dense(self, device: str) -> Array:
        value = self.value.detach().resolve_conj().resolve_neg().contiguous()
        return TorchArray(value if device == self.device else value.cpu())

    def as_current(self) -> AbstractContextManager[Any]:
        cuda = sys.modules["torch"].cuda
        return cuda.device(self.value.device) if self.value.is_cuda else nullcontext()

    def stream(self) -> int | None:
        torch = sys.modules["torch"]
        if not self.value.is_cuda or torch.version.hip:
            return None
        stream = torch.cuda.current_stream(self.value.device)
        if not torch.cuda.is_current_stream_capturing():
            # A new thread has no context until the runtime is first used on it.
            stream.query()
        return int(stream.cuda_stream)


@functools.cache
def _torch_types() -> tuple[type, type]:
    torch = sys.modules["torch"]
    _native.learn_torch(torch.Tensor, torch.nn.Parameter, torch.Tensor(1))
    return torch.Tensor, torch.nn.Parameter


def array_of(value: Any) -> Array | None:
    """`None` also for subclasses and the like, whose memory is not all that there is to them."""
    kind = type(value)
    library = kind.__module__.partition(".")[0] if isinstance(kind.__module__, str) else ""
    if library == "numpy" and kind is sys.modules["numpy"].ndarray:
        return None if value.dtype.hasobject else NumPyArray(value)
    if library == "cupy" and kind is sys.modules["cupy"].ndarray:
        return CuPyArray(value)
    if library == "torch" and kind in _torch_types():
        torch = sys.modules["torch"]
        is_plain = value.layout == torch.strided and not (value.is_quantized or value.is_nested)
        return TorchArray(value) if is_plain and torch._C._has_storage(value) else None
    return None


def release_unused_memory() -> None:
    """Gives the driver what the libraries' allocators hold unused."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch is not None:
        torch.cuda.empty_cache()
    if cupy is not None:
        cupy.get_default_memory_pool().free_all_blocks()
