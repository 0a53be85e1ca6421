"""The nine data types of `tp`, and three more that an ONNX model may have."""

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


class dtype(type):
    """The type of `tp.float32` and its siblings, which are themselves classes."""

    name: str
    short: str  # as written in a trace
    itemsize: float
    numpy: np.dtype[Any]

    def __repr__(cls) -> str:
        return getattr(cls, "name", cls.__name__)


class floating(metaclass=dtype):
    """The base of the floating-point dtypes."""


class integer(metaclass=dtype):
    """The base of the integer dtypes."""


def _declare(name: str, short: str, itemsize: float, numpy: Any, *bases: type, module: str = "tripscope_core") -> dtype:
    fields = {"name": name, "short": short, "itemsize": itemsize, "numpy": np.dtype(numpy)}
    return dtype(name, bases, fields | {"__module__": module})


float32 = _declare("float32", "f32", 4, np.float32, floating)
float16 = _declare("float16", "f16", 2, np.float16, floating)
bfloat16 = _declare("bfloat16", "bf16", 2, ml_dtypes.bfloat16, floating)
float8 = _declare("float8", "f8", 1, ml_dtypes.float8_e4m3fn, floating)
int4 = _declare("int4", "i4", 0.5, ml_dtypes.int4, integer)
int8 = _declare("int8", "i8", 1, np.int8, integer)
int32 = _declare("int32", "i32", 4, np.int32, integer)
int64 = _declare("int64", "i64", 8, np.int64, integer)
bool_ = _declare("bool", "b", 1, np.bool_)
uint8 = _declare("uint8", "u8", 1, np.uint8, integer, module=__name__)
float4 = _declare("float4", "f4", 0.5, ml_dtypes.float4_e2m1fn, floating, module=__name__)
e8m0 = _declare("e8m0", "e8m0", 1, ml_dtypes.float8_e8m0fnu, floating, module=__name__)

ALL = (float32, float16, bfloat16, float8, int4, int8, int32, int64, bool_)
FLOATS = (float32, float16, bfloat16)
INDICES = (int32, int64)
NUMBERS = (*FLOATS, int8, *INDICES)
ORDINARY = (*NUMBERS, bool_)
#: TensorRT reaches these only through quantize and dequantize.
QUANTIZED_ONLY = (float8, int4)

BY_NUMPY = {each.numpy: each for each in ALL}
#: With those that only NVIDIA's ONNX parser makes.
ANY_BY_NUMPY = {each.numpy: each for each in (*ALL, uint8, float4, e8m0)}


def storage(of: np.dtype[Any]) -> np.dtype[Any]:
    """A native NumPy dtype of the same width, for CuPy and other code that knows nothing of `ml_dtypes`."""
    return np.dtype(f"u{of.itemsize}") if of.type.__module__ == "ml_dtypes" else of


def bytes_of(array: Array) -> Array:
    """A view if the array is contiguous."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def pack_int4(array: Array) -> Array:
    """Two values to a byte, the first in the low bits, as TensorRT stores them."""
    nibbles = np.pad(array.ravel().view(np.uint8) & 0x0F, (0, array.size % 2))
    return np.asarray(nibbles[0::2] | nibbles[1::2] << 4)


def unpack_int4(packed: Array, shape: tuple[int, ...]) -> Array:
    nibbles = np.stack([packed & 0x0F, packed >> 4], axis=-1).ravel()
    return nibbles[: int(np.prod(shape))].view(int4.numpy).reshape(shape)
