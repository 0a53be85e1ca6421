"""Whether there is a GPU, and arrays in its memory. CuPy is imported on first use."""

import ctypes
import functools
import importlib
import sys
from typing import Any, NamedTuple

import numpy as np

from tripscope_core import dtypes
from tripscope_core.dtypes import Array
from tripscope_core.errors import TripyException

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_INSTALL = "install tripscope with its `gpu` extra"


@functools.cache
def missing() -> str | None:
    """What this machine lacks to run an engine, or None."""
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return f"this machine has no NVIDIA GPU driver ({_DRIVER} was not found)"
    if status := driver.cuInit(0):
        return f"the NVIDIA driver found no usable GPU (CUDA error {status})"
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if version.value < 13000:
        return f"the NVIDIA driver supports CUDA {version.value // 1000}, and TensorRT-RTX needs 13"
    try:
        importlib.import_module("cupy")
    except ImportError:
        return f"CuPy is missing ({_INSTALL})"
    return None


def cupy() -> Any:
    if lack := missing():
        raise TripyException(f"This needs a GPU, but {lack}.")
    return importlib.import_module("cupy")


class DeviceArray(NamedTuple):
    """A contiguous CuPy array. `memory` has a native dtype as wide as `dtype`, which may be one that CuPy lacks."""

    memory: Any
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.memory.shape)


AnyArray = Array | DeviceArray


def to_host(array: AnyArray) -> Array:
    return np.asarray(array.memory.get()).view(array.dtype) if isinstance(array, DeviceArray) else array


def to_device(array: AnyArray) -> DeviceArray:
    if isinstance(array, DeviceArray):
        return array
    native = array.view(dtypes.storage(dtypes.BY_NUMPY[array.dtype]))
    return DeviceArray(cupy().asarray(native, order="C"), array.dtype)
