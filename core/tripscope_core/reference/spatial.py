"""Kernels over spatial dims: convolution, pooling and resizing."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference import limits
from tripscope_core.reference.indexing import strided, taken
from tripscope_core.reference.numerics import floats, is_integer
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape

CUBIC_COEFFICIENT = -0.75
_MOST_STACKED = 1 << 23  # elements


def _taps(op: Op, window: Shape, counts: Shape) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
    """For each element of the window: its index in the kernel, and the slice of the padded input that it meets."""
    dilations = op.attrs.get("dilation", (1,) * len(window))
    for tap in np.ndindex(*window):
        steps = zip(tap, dilations, op.attrs["stride"], counts, strict=True)
        yield (..., *tap), (..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, d, s, n in steps))


def pad(op: Op, x: Array, before: Sequence[int] | Array, after: Sequence[int] | Array, fill: float = 0) -> Array:
    """Pads the last dims."""
    widths = [(0, 0)] * (x.ndim - len(before)) + list(zip(map(int, before), map(int, after), strict=True))
    limits.check_size(op, [size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)], [x], "padded input")
    return np.pad(x, widths, constant_values=fill) if any(map(any, widths)) else x


def _padded(op: Op, x: Array, fill: float = 0) -> Array:
    return pad(op, x, op.attrs["pre_padding"], op.attrs["post_padding"], fill)


def _check_taps(op: Op, window: Shape, elements: int, channels: int = 1) -> None:
    """Each element of the window takes one pass over `elements`, each of which adds up `channels` products."""
    one_pass = max(elements, limits.CALL_ELEMENTS) * limits.ELEMENT_COST
    limits.check_work(op, math.prod(window) * max(one_pass, elements * channels))


def biased(result: Array, bias: Array | None) -> Array:
    """Adds to each channel, in place."""
    if bias is not None:
        result += floats(bias).reshape((-1,) + (1,) * (result.ndim - 2))
    return result


def convolution(op: Op, shape: Shape, x: Array, kernel: Array, bias: Array | None = None) -> Array:
    """One matrix product, of the kernel with a stack of what each element of the window meets.

    Where that stack would be large, the window is taken in parts.
    """
    _check_taps(op, kernel.shape[2:], math.prod(shape), kernel.shape[1])
    groups, padded, positions = op.attrs["groups"], _padded(op, floats(x)), math.prod(shape[2:])
    parts = [part for _, part in _taps(op, kernel.shape[2:], shape[2:])]
    weights = floats(kernel).reshape(groups, shape[1] // groups, kernel.shape[1], len(parts))
    at_once = max(_MOST_STACKED // max(x.shape[0] * x.shape[1] * positions, 1), 1)

    def product(start: int) -> Any:
        met = [padded[part] for part in parts[start : start + at_once]]
        stack, depth = np.stack(met, 2) if len(met) > 1 else met[0], kernel.shape[1] * len(met)
        some_weights = weights[..., start : start + at_once].reshape(groups, shape[1] // groups, depth)
        return some_weights @ stack.reshape(shape[0], groups, depth, positions)

    return biased(functools.reduce(operator.iadd, map(product, range(0, len(parts), at_once))).reshape(shape), bias)


def deconvolution(op: Op, shape: Shape, x: Array, kernel: Array, bias: Array | None = None) -> Array:
    _check_taps(op, kernel.shape[2:], x.size, kernel.shape[1])
    groups, result = op.attrs["groups"], _padded(op, np.zeros(shape, np.float32))
    source = floats(x).reshape(x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:]))
    for tap, part in _taps(op, kernel.shape[2:], x.shape[2:]):
        weights = np.ascontiguousarray(kernel[tap], np.float32).reshape(groups, -1, kernel.shape[1])
        result[part] += (weights.swapaxes(1, 2) @ source).reshape(shape[:2] + x.shape[2:])
    starts = (0, 0, *op.attrs["pre_padding"])
    return biased(strided(result, starts, shape, (1,) * len(shape)), bias)


def _pool(op: Op, shape: Shape, padded: Array, combine: np.ufunc) -> Any:
    window = tuple(op.attrs["kernel_dims"])
    parts = (padded[part] for _, part in _taps(op, window, shape[-len(window) :]))
    return functools.reduce(combine, parts)


def max_pooling(op: Op, shape: Shape, x: Array) -> Any:
    _check_taps(op, op.attrs["kernel_dims"], math.prod(shape))
    return _pool(op, shape, _padded(op, floats(x), -np.inf), np.maximum)


def average_pooling(op: Op, shape: Shape, x: Array) -> Array:
    window = op.attrs["kernel_dims"]
    _check_taps(op, window, math.prod(shape))
    counted = _padded(op, np.ones(x.shape[-len(window) :], np.float32), not op.attrs["avg_excludes_padding"])
    return np.asarray(_pool(op, shape, _padded(op, floats(x)), np.add) / _pool(op, shape, counted, np.add))


def source_positions(way: str, old: int, new: int) -> Array:
    """Where each element of a resized axis lies in the old one. `way` is TensorRT's coordinate transformation."""
    target = np.arange(new)
    if way == "ALIGN_CORNERS":
        return target * (old - 1) / max(new - 1, 1)
    return target * old / max(new, 1) if way == "ASYMMETRIC" else (target + 0.5) * old / max(new, 1) - 0.5


def neighbours(source: Array, is_linear: bool, a: float = CUBIC_COEFFICIENT) -> list[tuple[Array, Array]]:
    """Of each position, with their weights. `a` is the cubic's coefficient."""
    found = []
    for offset in (0, 1) if is_linear else (-1, 0, 1, 2):
        d = np.abs(source - np.floor(source) - offset)
        cubic = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)
        found.append((np.floor(source).astype(np.int64) + offset, 1 - d if is_linear else cubic))
    return found


def blended(op: Op, x: Array, axis: int, taps: list[tuple[Array, Array]]) -> Array:
    """The weighted sum of `neighbours` along an axis. One that lies outside stands for the edge."""
    x, trailing = floats(x), (-1,) + (1,) * (x.ndim - axis - 1)
    terms = (taken(op, x, index, axis) * floats(weight).reshape(trailing) for index, weight in taps)
    return functools.reduce(np.add, terms)


def _resize_axis(op: Op, x: Array, axis: int, new: int) -> Array:
    old = x.shape[axis]
    if op.prim is p.RESIZE_NEAREST:
        return taken(op, x, np.arange(new) * old // max(new, 1), axis)
    source = source_positions("ALIGN_CORNERS" if op.attrs["align_corners"] else "HALF_PIXEL", old, new)
    return blended(op, x, axis, neighbours(source, op.prim is p.RESIZE_LINEAR))


def resize(op: Op, shape: Shape, x: Array, sizes: Array | None = None) -> Array:
    if not x.size and 0 not in shape:
        raise op.error(f"Cannot resize the empty shape {x.shape} to {shape}.")
    integers = is_integer(x)
    for axis, size in enumerate(shape):
        if size != x.shape[axis]:
            x = _resize_axis(op, x, axis, size)
    # Truncating to an integer must not turn 2.9999998, which stands for 3, into 2.
    return np.round(x, 4) if integers else x
