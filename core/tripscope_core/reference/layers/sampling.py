"""Resizing with any of TensorRT's settings, and sampling at a grid of points."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference.indexing import taken
from tripscope_core.reference.layers.declaring import primitive
from tripscope_core.reference.numerics import floats
from tripscope_core.reference.spatial import blended, neighbours, source_positions
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape
from tripscope_core.trace.shape_rules import RULES, Facts, SymbolicShape

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "HALF_UP": lambda source: np.floor(source + 0.5),
    "HALF_DOWN": lambda source: np.ceil(source - 0.5),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
}


@primitive("resize", RULES[p.RESIZE_LINEAR])
def RESIZE(op: Op, shape: Shape, x: Array, sizes: Array | None = None) -> Array:
    attrs = op.attrs
    for axis, (old, new) in enumerate(zip(x.shape, shape, strict=True)):
        if old == new:
            continue
        is_upper = new == 1 and attrs["selector_for_single_pixel"] == "UPPER"
        source = np.zeros(1) if is_upper else source_positions(attrs["coordinate_transformation"], old, new)
        if attrs["resize_mode"] == "NEAREST":
            x = taken(op, x, _ROUNDINGS[attrs["nearest_rounding"]](source).astype(np.int64), axis)
            continue
        taps = neighbours(source, attrs["resize_mode"] == "LINEAR", attrs["cubic_coeff"])
        if attrs["exclude_outside"]:
            inside = [weight * ((index >= 0) & (index < old)) for index, weight in taps]
            taps = [(index, weight / sum(inside)) for (index, _), weight in zip(taps, inside, strict=True)]
        x = blended(op, x, axis, taps)
    return x


def _grid_rule(op: Op, x: Facts, grid: Facts) -> SymbolicShape:
    return (*x.shape[:2], *grid.shape[1:-1])


def _reflected(position: Array, length: int, align_corners: bool) -> Array:
    least, span = (0, length - 1) if align_corners else (-0.5, length)
    folded = np.abs(position - least) % (2 * span) if span else 0 * position
    return np.asarray(least + np.minimum(folded, 2 * span - folded))


def _grid_taps(op: Op, coordinate: Array, length: int) -> list[tuple[Array, Array]]:
    align, mode, outside = op.attrs["align_corners"], op.attrs["interpolation_mode"], op.attrs["sample_mode"]
    source = (coordinate + 1) / 2 * (length - 1) if align else ((coordinate + 1) * length - 1) / 2
    taps = [(np.rint(source), np.ones_like(source))] if mode == "NEAREST" else neighbours(source, mode == "LINEAR")
    if outside == "FILL":
        taps = [(index, weight * ((index >= 0) & (index < length))) for index, weight in taps]
    elif outside == "REFLECT":
        taps = [(_reflected(index, length, align), weight) for index, weight in taps]
    return [(np.rint(index).astype(np.int64).clip(0, length - 1), weight) for index, weight in taps]


@primitive("grid_sample", _grid_rule)
def GRID_SAMPLE(op: Op, shape: Shape, x: Array, grid: Array) -> Any:
    """The grid gives each point from -1 to 1, the last dim first."""
    axes = [_grid_taps(op, floats(grid[..., -1 - axis]), length) for axis, length in enumerate(x.shape[2:])]
    batch, result = np.arange(shape[0]).reshape((-1,) + (1,) * (grid.ndim - 2)), np.zeros((), np.float32)
    channels_last = np.moveaxis(floats(x), 1, -1)
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        result = result + channels_last[(batch, *indices)] * functools.reduce(np.multiply, weights)[..., None]
    return np.moveaxis(result, -1, 1)
