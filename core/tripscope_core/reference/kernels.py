"""The reference kernel of each primitive.

A kernel gets the op, the result's shape and the operands, whose sizes are known to fit. It may return a wider dtype
than the op's, and must not write to an operand. Those that `on_cupy` lists must also take CuPy's arrays.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference import fast_math, indexing, limits, numerics, spatial
from tripscope_core.reference.numerics import floats, widened
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape

Kernel = Callable[..., Any]


def _elementwise(function: Callable[..., Any], prepare: Callable[[Array], Array] = widened) -> Kernel:
    return lambda op, shape, *operands: function(*map(prepare, operands))


#: A larger operand of a product, such as a vocabulary's weights, is widened to float32 a few columns at a time.
#: One that is float32 already is split alike, so that the sums round alike whoever widened it.
_LARGEST_WIDENED, _COLUMNS_AT_ONCE = 1 << 24, 2048


def _reduce(op: Op, shape: Shape, x: Array) -> Any:
    x, axes = widened(x), tuple(op.attrs["dim"])
    if op.prim in (p.REDUCE_MAX, p.REDUCE_MIN):
        least, most = (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max) if x.dtype.kind == "i" else (-np.inf, np.inf)
        result = x.max(axes, initial=least) if op.prim is p.REDUCE_MAX else x.min(axes, initial=most)
    else:
        result = x.prod(axes, x.dtype) if op.prim is p.PROD else x.sum(axes, x.dtype)
    if op.prim is p.AVG:
        result = numerics.divide(result, np.prod([x.shape[axis] for axis in axes], dtype=x.dtype))
    return result.reshape(shape)


def _product(a: Array, b: Array, shape: Shape) -> Any:
    if a.ndim > 2 and b.ndim > 1 and b.size and math.prod(b.shape[:-2]) == 1:  # one product, not one for each batch
        return (a.reshape(-1, a.shape[-1]) @ b.reshape(b.shape[-2:])).reshape(shape)
    return np.matmul(a, b)


def _matrix_multiply(op: Op, shape: Shape, a: Array, b: Array) -> Any:
    limits.check_work(op, math.prod(shape) * a.shape[-1])
    a = widened(a)
    if not (isinstance(b, np.ndarray) and b.ndim > 1 and b.size > _LARGEST_WIDENED):
        return _product(a, widened(b), shape)
    result = np.empty(shape, a.dtype)
    for start in range(0, b.shape[-1], _COLUMNS_AT_ONCE):
        columns = (..., slice(start, start + _COLUMNS_AT_ONCE))
        result[columns] = _product(a, widened(b[columns]), result[columns].shape)
    return result


def _top_k(op: Op, shape: Shape, x: Array) -> Any:
    axis, keys = op.attrs["dim"], widened(x)
    if op.prim is p.TOP_K_MAX:
        keys = ~keys if numerics.is_integer(keys) else -keys
    order = np.argsort(keys, axis, kind="stable").take(range(op.attrs["k"]), axis)
    return np.take_along_axis(x, order, axis), order


def _softmax(op: Op, shape: Shape, x: Array) -> Any:
    if not x.size:
        return x
    x, axis = floats(x), op.attrs["dim"]
    powers = x - x.max(axis, keepdims=True)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis, keepdims=True)
    return powers


def _normalize(op: Op, shape: Shape, x: Array, scale: Array, bias: Array) -> Any:
    if not x.size:
        return x
    x, axes = floats(x), tuple(op.attrs["axes"])
    result = x - x.mean(axes, keepdims=True)
    result /= np.sqrt((result * result).mean(axes, keepdims=True) + op.attrs["eps"])
    result *= floats(scale)
    result += floats(bias)
    return result


def _scale(op: Op, x: Array, scale: Array) -> Array:
    """The scale of a quantize or dequantize, ready to broadcast against `x`."""
    if scale.ndim == 2:
        return floats(scale).repeat(x.shape[0] // scale.shape[0], axis=0)
    sizes = [1] * x.ndim
    if scale.ndim == 1:
        sizes[op.attrs["dim"]] = scale.size
    return floats(scale).reshape(sizes)


def _linspace(op: Op, shape: Shape, sizes: Array, start: Array, steps: Array) -> Any:
    total = np.full(shape, start)
    for coordinate, step in zip(np.indices(shape, start.dtype, sparse=True), steps, strict=True):
        total += coordinate * step
    return total


def _plugin(op: Op, shape: Shape, *operands: Array) -> Any:
    raise op.error(f"The interpreter cannot run the plugin {op.attrs['name']!r}.")


#: `reference.layers` adds those of its own primitives.
KERNELS: dict[p.Prim, Kernel] = {
    p.CONSTANT: lambda op, shape: op.attrs["data"],
    p.ADD: _elementwise(np.add),
    p.SUB: _elementwise(np.subtract),
    p.MUL: _elementwise(np.multiply),
    p.DIV: _elementwise(numerics.divide),
    p.FLOOR_DIV: _elementwise(numerics.floor_divide),
    p.POW: _elementwise(numerics.power),
    p.MAX: _elementwise(np.maximum),
    p.MIN: _elementwise(np.minimum),
    p.LESS: _elementwise(np.less),
    p.GREATER: _elementwise(np.greater),
    p.EQUAL: _elementwise(np.equal),
    p.LOGICAL_OR: _elementwise(np.logical_or),
    p.ABS: _elementwise(np.abs),
    p.NEG: _elementwise(np.negative),
    p.NOT: _elementwise(np.logical_not),
    p.EXP: _elementwise(np.exp),
    p.LOG: _elementwise(np.log),
    p.SQRT: _elementwise(np.sqrt),
    p.RECIP: _elementwise(np.reciprocal),
    p.SIN: _elementwise(np.sin),
    p.COS: _elementwise(np.cos),
    p.RELU: _elementwise(lambda x: np.maximum(x, 0)),
    p.SIGMOID: _elementwise(fast_math.sigmoid, floats),
    p.TANH: _elementwise(np.tanh, floats),
    p.GELU_ERF: _elementwise(fast_math.gelu, floats),
    p.WHERE: lambda op, shape, *operands: np.where(*operands),
    p.CAST: lambda op, shape, x: x,
    p.IDENTITY: lambda op, shape, x: x,
    p.QUANTIZE: lambda op, shape, x, scale: numerics.saturate(floats(x) / _scale(op, x, scale), op.dtype),
    p.DEQUANTIZE: lambda op, shape, x, scale: floats(x) * _scale(op, x, scale),
    **dict.fromkeys(p.REDUCTIONS, _reduce),
    p.TOP_K_MAX: _top_k,
    p.TOP_K_MIN: _top_k,
    p.SOFTMAX: _softmax,
    p.CUMULATIVE: lambda op, shape, x: np.cumsum(widened(x), op.attrs["dim"]),
    p.MATRIX_MULTIPLY: _matrix_multiply,
    p.LAYER_NORM: _normalize,
    p.INSTANCE_NORM: _normalize,
    p.SHAPE: lambda op, shape, x: np.array(x.shape, op.dtype.numpy),
    p.GET_DIMENSION_SIZE: lambda op, shape, sizes: sizes[op.attrs["dim"]],
    p.RESHAPE: lambda op, shape, x, sizes: x.reshape(shape),
    p.COLLAPSE_RANK: lambda op, shape, x: x.reshape(shape),
    p.PERMUTE: lambda op, shape, x: x.transpose(op.attrs["permutation"]),
    p.BROADCAST: lambda op, shape, x, sizes: np.broadcast_to(x, shape),
    p.CONCATENATE: lambda op, shape, *operands: np.concatenate(operands, op.attrs["dim"]),
    p.LINSPACE: _linspace,
    p.STATIC_SLICE: lambda op, shape, x: indexing.strided(x, op.attrs["start"], shape, op.attrs["stride"]),
    p.SLICE: lambda op, shape, x, start, size, stride: indexing.strided(x, start.tolist(), shape, stride.tolist()),
    p.SLICE_FILL: indexing.slice_fill,
    p.SLICE_REFLECT: indexing.slice_reflect,
    p.GATHER: indexing.gather,
    p.GATHER_ELEMENTS: indexing.gather_elements,
    p.GATHER_ND: indexing.gather_nd,
    p.CONVOLUTION: spatial.convolution,
    p.DECONVOLUTION: spatial.deconvolution,
    p.MAX_POOLING: spatial.max_pooling,
    p.AVG_POOLING: spatial.average_pooling,
    **dict.fromkeys(p.RESIZES, spatial.resize),
    p.PLUGIN: _plugin,
}
