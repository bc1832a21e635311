"""Where a call runs, and what that device and its software are."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import triton
from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.compiler.compiler import make_backend
from triton.runtime import driver

from tunewright import _native
from tunewright._triton.layers import is_interpreted
from tunewright._triton.tensors import Leaf
from tunewright._triton.torch_device import unused_memory

_HELPER = Path(__file__).parent.parent / "_helper.py"


@dataclass
class CallDevice:
    """With no `gpu`, identity, timing and comparison go through torch."""

    place: Any
    interpreted: bool
    gpu: _native.Gpu | None = None

    @classmethod
    def of(cls, kernel: Any, leaves: list[Leaf]) -> "CallDevice":
        places = [leaf.tensor.device for leaf in leaves if not leaf.tensor.is_cpu]
        if is_interpreted(kernel):
            return cls(places[0] if places else torch.device("cpu"), interpreted=True)
        is_accelerated = places or torch.cuda.is_initialized()
        place = driver.active.get_active_torch_device() if is_accelerated else torch.device("cpu")
        if forces_torch() or driver.active.get_current_target().backend != "cuda":
            return cls(place, interpreted=False)
        gpu = _current_gpu()
        if gpu is None and is_accelerated:
            # A new thread has no context until the runtime is first used on it.
            torch.cuda.current_stream().query()
            gpu = _current_gpu()
        return cls(place, interpreted=False, gpu=gpu)

    def _module(self) -> Any:
        is_host = self.interpreted or self.place.type == "cpu"
        return None if is_host else torch.get_device_module(self.place)

    def make_current(self) -> None:
        module = self._module()
        if module is not None:
            module.set_device(self.place)

    def synchronize(self) -> None:
        module = self._module()
        if module is not None:
            module.synchronize(self.place)

    def is_capturing(self) -> bool:
        if self.gpu is not None:
            return self.gpu.is_capturing()
        return bool(getattr(self._module(), "is_current_stream_capturing", bool)())

    def free_memory(self) -> int:
        """With what torch's allocator holds unused."""
        module = self._module()
        if module is None:
            return self.gpu.free_memory() if self.gpu else 0
        return int(module.mem_get_info(self.place)[0]) + unused_memory(module, self.place)

    def release_unused_memory(self) -> None:
        """Copies come from the driver, which can share them with the helper."""
        module = self._module()
        if module is not None:
            module.empty_cache()

    def torch_identity(self) -> dict[str, str | None] | None:
        """The `Identity` of a GPU that is reached through torch."""
        if self.gpu is not None or self._module() is None:
            return None
        facts = self._module().get_device_properties(self.place)
        parts = [getattr(facts, f"pci_{part}_id", 0) for part in ("domain", "bus", "device")]
        releases = [Path("/sys/module", name, "version") for name in ("nvidia", "amdgpu")]
        release = " ".join(path.read_text().strip() for path in releases if path.exists())
        name = f"{facts.name} {getattr(facts, 'gcnArchName', '')}".strip()
        uuid = str(getattr(facts, "uuid", self.place))
        stream = torch.version.cuda and self._module().current_stream(self.place).cuda_stream
        model, timed_under = _native.Gpu.conditions(name, uuid, stream)
        return {
            "model": model,
            "timed_under": timed_under,
            "uuid": uuid,
            "pci_bus_id": "{:04X}:{:02X}:{:02X}.0".format(*parts),
            "driver": release or os.uname().release,
        }

    def versions(self) -> dict[str, str]:
        versions = {"triton": triton.__version__, "torch": str(torch.__version__)}
        if self.interpreted:
            return {**versions, "compiler": "interpreter"}
        return {
            **versions,
            "runtime": str(torch.version.hip or torch.version.cuda),
            "compiler": make_backend(driver.active.get_current_target()).hash(),
            **get_cache_invalidating_env_vars(),
            **_compiler_settings(),
        }


def _compiler_settings() -> dict[str, str]:
    """Those that reach the compiler as options, and so are not in Triton's list of variables."""
    settings = {
        "TRITON_DEBUG": knobs.runtime.debug,
        "PTXAS_OPTIONS": getattr(knobs.nvidia, "ptxas_options", None),
        "TRITON_INSTRUMENTATION_MODE": getattr(knobs.compilation, "instrumentation_mode", None),
        "TRITON_FORCE_DISABLE_FP_FUSION": getattr(knobs.language, "force_disable_fp_fusion", None),
    }
    return {name: str(value) for name, value in settings.items() if value}


def forces_torch() -> bool:
    backend = os.environ.get("TUNEWRIGHT_BACKEND", "").strip().lower() or "auto"
    if backend not in ("auto", "torch"):
        raise ValueError(f"TUNEWRIGHT_BACKEND is `{backend}`; use auto or torch")
    return backend == "torch"


def _current_gpu() -> _native.Gpu | None:
    stream = driver.active.get_current_stream(driver.active.get_current_device())
    # A frozen program's executable is not Python, and must not be started again.
    can_start = sys.executable and not getattr(sys, "frozen", False) and _HELPER.exists()
    helper = [sys.executable, "-I", "-S", str(_HELPER), str(_native.__file__)]
    return _native.Gpu.on(stream, helper if can_start else [])
