"""Whether there is a GPU, and arrays in its memory. CuPy is imported on first use."""

import functools
import importlib
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base.dtypes import Array, storage
from tripscope_core.base.errors import TripyException
from tripscope_core.base.interrupts import deferring_interrupts
from tripscope_core.cuda import driver
from tripscope_core.cuda.bindings import chosen
from tripscope_core.cuda.choice import RTX, briefly, install_advice, needed_cuda
from tripscope_core.cuda.targets import RTX_CAPABILITIES, dotted

OUT_OF_MEMORY = "The GPU is out of memory. Use smaller shapes or bounds, or free what other models hold."


def _fault_of_cupy() -> str | None:
    try:
        with deferring_interrupts():
            # The call fails if CuPy's CUDA is too new for the driver, or if the GPU is closed to this process.
            importlib.import_module("cupy").cuda.runtime.memGetInfo()
    except Exception as error:
        if isinstance(error, ImportError) and error.name == "cupy":
            return "CuPy is missing"
        return f"CuPy is installed but does not work: {briefly(error)}"
    return None


@functools.cache
def missing() -> str | None:
    """What this machine lacks to run an engine, or None."""
    if isinstance(device := driver.device(), str):
        return device
    advice = install_advice(device, standard=device.capability not in RTX_CAPABILITIES)
    if chosen().module == RTX and device.cuda[0] < (needed := needed_cuda(RTX)):
        has = dotted(device.cuda)
        return f"the NVIDIA driver is too old: it supports CUDA {has}, and TensorRT-RTX needs {needed} ({advice})"
    fault = _fault_of_cupy()
    return f"{fault} ({advice})" if fault else None


def cupy() -> Any:
    if lack := missing():
        raise TripyException(f"This needs a GPU, but {lack}.")
    return importlib.import_module("cupy")


def explained(error: Exception) -> TripyException | None:
    """What to tell the user, if the error is the GPU's."""
    cuda = cupy().cuda
    is_cudas = isinstance(error, (cuda.runtime.CUDARuntimeError, cuda.driver.CUDADriverError))
    if isinstance(error, cuda.memory.OutOfMemoryError) or (is_cudas and is_out_of_memory(str(error))):
        return TripyException(f"{OUT_OF_MEMORY}\n{error}")
    return TripyException(f"CUDA failed: {error}") if is_cudas else None


def is_out_of_memory(message: str) -> bool:
    return "outofmemory" in message.lower().replace(" ", "").replace("_", "")


class DeviceArray(NamedTuple):
    """A contiguous CuPy array. `memory` has a native dtype as wide as `dtype`, which may be one that CuPy lacks."""

    memory: Any
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.memory.shape)

    def __int__(self) -> int:
        return int(to_host(self))


AnyArray = Array | DeviceArray


def to_host(array: AnyArray) -> Array:
    if not isinstance(array, DeviceArray):
        return array
    try:
        return np.asarray(array.memory.get()).view(array.dtype)
    except RuntimeError as error:  # a run does not wait for the GPU, so its failure may show only here
        raise explained(error) or error from None


def to_device(array: AnyArray) -> DeviceArray:
    if isinstance(array, DeviceArray):
        return array
    return DeviceArray(cupy().asarray(array.view(storage(array.dtype)), order="C"), array.dtype)
