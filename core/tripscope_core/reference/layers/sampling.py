"""Resizing with any of TensorRT's settings, and sampling at a grid of points."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tripscope_core.dtypes import Array
from tripscope_core.reference.layers.declaring import Shape, primitive
from tripscope_core.reference.numerics import floats
from tripscope_core.reference.spatial import CUBIC_COEFFICIENT
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op
from tripscope_core.trace.shape_rules import RULES, Facts
from tripscope_core.trace.shape_rules import Shape as SymbolicShape

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "HALF_UP": lambda source: np.floor(source + 0.5),
    "HALF_DOWN": lambda source: np.ceil(source - 0.5),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
}


def _taps(source: Array, mode: str, a: float) -> list[tuple[Array, Array]]:
    """The neighbours of each position, with their weights. `a` is the cubic's coefficient."""
    taps = []
    for offset in (0, 1) if mode == "LINEAR" else (-1, 0, 1, 2):
        d = np.abs(source - np.floor(source) - offset)
        cubic = np.where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a)
        taps.append((np.floor(source).astype(np.int64) + offset, 1 - d if mode == "LINEAR" else cubic))
    return taps


def _sources(op: Op, old: int, new: int) -> Array:
    target, way = np.arange(new), op.attrs["coordinate_transformation"]
    if new == 1 and op.attrs["selector_for_single_pixel"] == "UPPER":
        return np.zeros(1)
    if way == "ALIGN_CORNERS":
        return target * (old - 1) / max(new - 1, 1)
    return target * old / max(new, 1) if way == "ASYMMETRIC" else (target + 0.5) * old / max(new, 1) - 0.5


@primitive("resize", RULES[p.RESIZE_LINEAR])
def RESIZE(op: Op, shape: Shape, x: Array, sizes: Array | None = None) -> Array:
    attrs = op.attrs
    for axis, (old, new) in enumerate(zip(x.shape, shape, strict=True)):
        if old == new:
            continue
        source = _sources(op, old, new)
        if attrs["resize_mode"] == "NEAREST":
            x = x.take(_ROUNDINGS[attrs["nearest_rounding"]](source).astype(np.int64).clip(0, old - 1), axis)
            continue
        taps = _taps(source, attrs["resize_mode"], attrs["cubic_coeff"])
        if attrs["exclude_outside"]:
            inside = [weight * ((index >= 0) & (index < old)) for index, weight in taps]
            taps = [(index, weight / sum(inside)) for (index, _), weight in zip(taps, inside, strict=True)]
        trailing = (-1,) + (1,) * (x.ndim - axis - 1)
        terms = (
            floats(x).take(index.clip(0, old - 1), axis) * floats(weight).reshape(trailing) for index, weight in taps
        )
        x = functools.reduce(np.add, terms)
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
    if mode == "NEAREST":
        taps = [(np.rint(source), np.ones_like(source))]
    else:
        taps = _taps(source, mode, CUBIC_COEFFICIENT)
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
