"""Puts the stand-in driver under Triton and tunewright."""

import atexit
import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def load():
    """Must come before anything looks for a driver."""
    folder = Path(tempfile.mkdtemp(prefix="standin-"))
    atexit.register(shutil.rmtree, folder)
    # tunewright asks for the first name and Triton for the second. A library that is loaded
    # already answers to its soname, so neither finds a real driver.
    main, alias = folder / "libcuda.so.1", folder / "libcuda.so"
    shared = ["cc", "-shared", "-fPIC", "-O1"]
    source = Path(__file__).with_name("libcuda.c")
    subprocess.run([*shared, source, "-Wl,-soname,libcuda.so.1", "-o", main], check=True)
    linked = ["-Wl,-soname,libcuda.so,--no-as-needed", main]
    subprocess.run([*shared, *linked, "-x", "c", os.devnull, "-o", alias], check=True)
    library = ctypes.CDLL(str(main))
    ctypes.CDLL(str(alias))
    library.take_launches.restype = ctypes.c_char_p
    os.environ["TRITON_LIBCUDA_PATH"] = str(folder)
    # What is linked against the stand-in stays out of the user's own cache.
    cache = Path(__file__).parents[2] / "target" / "triton-standin"
    os.environ["TRITON_CACHE_DIR"] = str(cache)
    return library


class Recorder:
    def __init__(self):
        import triton
        from triton.backends.nvidia.driver import CudaDriver, CudaLauncher, CudaUtils

        self.library = load()
        self.device = 0
        self.stream = 0x5151
        self.capability = (9, 0)
        driver = CudaDriver.__new__(CudaDriver)
        driver.utils = CudaUtils()
        driver.launcher_cls = CudaLauncher
        driver.get_current_device = lambda: self.device
        driver.get_current_stream = lambda device: self.stream + device
        driver.get_device_capability = lambda device: self.capability
        triton.runtime.driver.set_active(driver)
        context = ctypes.c_void_p()
        self.library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        self.library.cuCtxSetCurrent(context)
        self.set("capturing", 0)
        self.set("is_busy_elsewhere", 0)
        self.set("refused_grid", -1)
        self.set("grid_twice_as_fast_warm", -1)
        self.set("refuses_graphs", 0)
        self.set("card", 7)
        self.set("driver_version", 13000)
        self.set("is_other_model", 0)
        self.set("free_memory", 1 << 30, ctypes.c_size_t)
        self.take()

    def set(self, name, value, kind=ctypes.c_int):
        kind.in_dll(self.library, name).value = value

    def get(self, name):
        return ctypes.c_int.in_dll(self.library, name).value

    def take(self):
        """The launches since the last call, each as its fields."""
        lines = self.library.take_launches().decode().splitlines()
        return [dict(field.split("=") for field in line.split()) for line in lines]
