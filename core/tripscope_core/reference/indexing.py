"""Kernels that pick elements: slices and gathers."""

from collections.abc import Sequence

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.base.logs import logger
from tripscope_core.reference import limits
from tripscope_core.trace.graph import Op, Shape


def strided(x: Array, starts: Sequence[int], shape: Shape, strides: Sequence[int]) -> Array:
    """A view. A stride of 0 repeats one element, which is how a network broadcasts."""
    if 0 in shape:
        return np.empty(shape, x.dtype)
    if not shape:
        return x
    ahead = x[tuple(slice(start, None, stride or 1) for start, stride in zip(starts, strides, strict=True))]
    view = ahead[tuple(slice(size if stride else 1) for size, stride in zip(shape, strides, strict=True))]
    return view if view.shape == shape else np.broadcast_to(view, shape)


def taken(op: Op, x: Array, positions: Array, axis: int) -> Array:
    """For kernels that work one axis at a time, so that a step may be larger than both their operand and result."""
    limits.check_size(op, (*x.shape[:axis], len(positions), *x.shape[axis + 1 :]), [x], "intermediate result")
    return np.asarray(x.take(positions, axis, mode="clip"))


def _positions(start: Array, shape: Shape, stride: Array) -> list[Array]:
    return [first + step * np.arange(size) for first, size, step in zip(start, shape, stride, strict=True)]


def slice_fill(op: Op, shape: Shape, x: Array, start: Array, size: Array, stride: Array, fill: Array) -> Array:
    positions = _positions(start, shape, stride)
    inside = [(0 <= each) & (each < length) for each, length in zip(positions, x.shape, strict=True)]
    result = np.full(shape, fill)
    result[np.ix_(*inside)] = x[np.ix_(*(each[keep] for each, keep in zip(positions, inside, strict=True)))]
    return result


def slice_reflect(op: Op, shape: Shape, x: Array, start: Array, size: Array, stride: Array) -> Array:
    for axis, positions in enumerate(_positions(start, shape, stride)):
        period = max(2 * x.shape[axis] - 2, 1)
        x = taken(op, x, np.minimum(positions % period, -positions % period), axis)
    return x


def _outside(index: Array, length: int) -> Array:
    return (index < -length) | (index >= length)


def _describe(index: Array, axis: int, length: int) -> str:
    return f"Index {index[_outside(index, length)].flat[0]} is out of range for dim {axis}, of size {length}."


def _check(op: Op, index: Array, axis: int, length: int) -> None:
    if _outside(index, length).any():
        raise op.error(_describe(index, axis, length))


def gather(op: Op, shape: Shape, x: Array, index: Array) -> Array:
    """Like the GPU, gives 0 for an index out of range. Unlike it, says so."""
    axis = op.attrs["dim"]
    outside = _outside(index, x.shape[axis])
    if not outside.any():
        return np.asarray(x.take(index, axis))
    logger.warning(f"{_describe(index, axis, x.shape[axis])} It gives 0.\n{op.stack.excerpt()}")
    trailing = (1,) * (x.ndim - axis - 1)
    picked = x.take(np.where(outside, 0, index), axis)
    return np.where(outside.reshape(index.shape + trailing), np.zeros((), x.dtype), picked)


def gather_elements(op: Op, shape: Shape, x: Array, index: Array) -> Array:
    axis = op.attrs["dim"]
    _check(op, index, axis, x.shape[axis])
    coordinates = list(np.indices(shape, sparse=True))
    coordinates[axis] = index
    return np.asarray(x[tuple(coordinates)])


def gather_nd(op: Op, shape: Shape, x: Array, index: Array) -> Array:
    batch = op.attrs["batch_dims"]
    columns = [index[..., position] for position in range(index.shape[-1])]
    for axis, column in enumerate(columns, batch):
        _check(op, column, axis, x.shape[axis])
    return np.asarray(x[(*np.indices(index.shape[:-1], sparse=True)[:batch], *columns)])
