"""Quantizing with a zero point, with blocks along any axis, or to float4."""

from typing import Any

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.reference.layers.declaring import as_first, primitive
from tripscope_core.reference.numerics import floats, saturate
from tripscope_core.trace.graph import Op, Shape

_LARGEST_FLOAT4 = 6


def _fitted(op: Op, parameter: Array, shape: Shape) -> Array:
    """A scale or a zero point, ready to broadcast: one for the tensor, for each index of an axis, or for each block."""
    parameter = floats(parameter)
    if parameter.size == 1:
        return parameter.reshape(())
    if parameter.ndim < len(shape):
        return parameter.reshape([-1 if axis == op.attrs["dim"] % len(shape) else 1 for axis in range(len(shape))])
    for axis, (size, blocks) in enumerate(zip(shape, parameter.shape, strict=True)):
        if 1 < blocks < size:
            parameter = parameter.take(np.arange(size) // -(-size // blocks), axis)
    return parameter


@primitive("quantize", as_first)
def QUANTIZE(op: Op, shape: Shape, x: Array, scale: Array, zero: Array | None = None) -> Any:
    scaled = floats(x) / _fitted(op, scale, shape)
    if zero is not None:
        scaled = (np.rint(scaled) if issubclass(op.dtype, dtypes.integer) else scaled) + _fitted(op, zero, shape)
    return scaled.clip(-_LARGEST_FLOAT4, _LARGEST_FLOAT4) if op.dtype is dtypes.float4 else saturate(scaled, op.dtype)


@primitive("dequantize", as_first)
def DEQUANTIZE(op: Op, shape: Shape, x: Array, scale: Array, zero: Array | None = None) -> Any:
    return (floats(x) - (0 if zero is None else _fitted(op, zero, shape))) * _fitted(op, scale, shape)
