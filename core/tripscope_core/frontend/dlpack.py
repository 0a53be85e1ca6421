"""Arrays to and from other libraries, with no copy.

NumPy's DLPack knows neither bfloat16 nor float8, so those cross as unsigned integers, and the dtype's code is
changed in the capsule.
"""

import ctypes
from typing import Any

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda import gpu
from tripscope_core.cuda.gpu import AnyArray, DeviceArray

CPU, CUDA, _CUDA_MANAGED = 1, 2, 13  # DLDeviceType
_UNSIGNED = 1  # DLDataTypeCode, like the next two
_CODES = {dtypes.bfloat16: 4, dtypes.float8: 10}
_CODE_OFFSET = 2 * ctypes.sizeof(ctypes.c_int32) + ctypes.sizeof(ctypes.c_void_p) + ctypes.sizeof(ctypes.c_int32)

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _code(capsule: Any) -> ctypes.c_uint8:
    """`DLManagedTensor.dl_tensor.dtype.code`, which comes after the data, the device and the rank."""
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, b"dltensor") + _CODE_OFFSET)


class _AsNative:
    def __init__(self, source: Any) -> None:
        self._source = source
        self.__dlpack_device__ = source.__dlpack_device__
        self.dtype: dtypes.dtype | None = None

    def __dlpack__(self, stream: Any = None, **ignored: Any) -> Any:
        capsule = self._source.__dlpack__(stream=stream)
        code = _code(capsule)
        self.dtype = next((each for each, number in _CODES.items() if number == code.value), None)
        if self.dtype:
            code.value = _UNSIGNED
        return capsule


def is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, type)


def _view(source: Any) -> tuple[Any, np.dtype[Any]]:
    if isinstance(source, (np.ndarray, np.generic)):
        return np.asarray(source), source.dtype
    native = _AsNative(source)
    try:
        library = gpu.cupy() if source.__dlpack_device__()[0] in (CUDA, _CUDA_MANAGED) else np
        memory = library.from_dlpack(native)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TripyException(f"This {describe(source)} cannot be read through DLPack: {error}") from None
    return memory, native.dtype.numpy if native.dtype else memory.dtype


def _as_contiguous(memory: Any, of: np.dtype[Any]) -> AnyArray:
    if isinstance(memory, np.ndarray):
        return np.require(memory, requirements=["C", "ALIGNED"]).view(of)
    return DeviceArray(memory if memory.flags.c_contiguous else memory.copy(), of)


def contiguous(source: Any) -> AnyArray:
    """The source's own memory if that is contiguous, and else a copy. Its dtype may be one that `tp` lacks."""
    return _as_contiguous(*_view(source))


def receive(source: Any, may_copy: bool, what: str = "This array") -> AnyArray:
    """The source's own memory. One that is not contiguous is copied if it may be, and else refused."""
    memory, of = _view(source)
    if of not in dtypes.BY_NUMPY:
        raise TripyException(f"{what} is {of}, which tp does not have. Convert it to one of {list(dtypes.ALL)}.")
    if not (memory.flags.c_contiguous or may_copy):
        raise TripyException(f"{what} is not contiguous. Use np.ascontiguousarray(array) or tensor.contiguous().")
    return _as_contiguous(memory, of)


def export(array: AnyArray, stream: Any) -> Any:
    of = dtypes.BY_NUMPY[array.dtype]
    if of is dtypes.int4:
        raise TripyException("An int4 tensor cannot be exported through DLPack. Cast it first.")
    if isinstance(array, DeviceArray):
        capsule = array.memory.__dlpack__(stream=stream)
    else:  # this version of DLPack cannot say "read-only"
        capsule = np.require(array, requirements=["WRITEABLE"]).view(dtypes.storage(of.numpy)).__dlpack__()
    if of in _CODES:
        _code(capsule).value = _CODES[of]
    return capsule
