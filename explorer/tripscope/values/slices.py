"""A 2-D slice of a tensor, as a heat map and a table of a size that a view can draw."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tripscope.values.statistics import is_float, pieces
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException

_MAP_SIZE = (64, 128)
_TABLE_SIZE = (8, 8)


def plane(array: Array, rows: int, columns: int, index: Sequence[int]) -> Array:
    """`index` has an entry for every dim. Those of the dims `rows` and `columns` are not used."""
    if array.ndim < 2:
        return array.reshape(1, -1)
    if rows == columns or not {rows, columns} <= set(range(array.ndim)) or len(index) != array.ndim:
        raise TripyException(f"A slice of the shape {array.shape} needs two of its dims, and an index for each.")
    if not array.size:
        return array.reshape(0, 0)
    fixed = [axis for axis in range(array.ndim) if axis not in (rows, columns)]
    if not all(0 <= index[axis] < array.shape[axis] for axis in fixed):
        raise TripyException(f"The index {list(index)} is out of range for the shape {array.shape}.")
    return np.asarray(array.transpose(*fixed, rows, columns)[tuple(index[axis] for axis in fixed)])


def extreme(array: Array) -> list[int]:
    """The index of the first NaN, or else of the first element of the largest magnitude."""
    start, position, largest = 0, 0, -1.0
    for piece in pieces(array, "C"):
        magnitudes = np.abs(piece.astype(np.float64))
        at = int(magnitudes.argmax())  # a NaN, if there is one
        if not magnitudes[at] <= largest:
            position, largest = start + at, magnitudes[at]
        if math.isnan(largest):
            break
        start += piece.size
    return list(map(int, np.unravel_index(position, array.shape)))


def _number(value: float) -> float | str:
    return float(f"{value:.4g}") if math.isfinite(value) else str(value).replace("nan", "NaN")


def _extremes(band: Array, width: int) -> list[float | str]:
    """For each `width` columns the element of the largest magnitude, or NaN, so that no fault is averaged away."""
    wide, starts = band.astype(np.float32), np.arange(0, band.shape[1], width)
    low, high = np.minimum.reduceat(wide.min(0), starts), np.maximum.reduceat(wide.max(0), starts)
    return [_number(each) for each in np.where(-low > high, low, high).tolist()]


def _text(element: Array, floating: bool) -> str:
    """It is exact, so that the view rounds it just as it rounds the tensor's range."""
    return repr(float(element)).removesuffix(".0").replace("nan", "NaN") if floating else str(element.item())


def describe_slice(
    array: Array, rows: int, columns: int, index: Sequence[int], corner: Sequence[int] | None
) -> dict[str, Any]:
    """The table starts at `corner`, or as near to it as fills the table. With none, it goes to the extreme element."""
    if corner is None:
        index = extreme(array) if array.size else index
        row, column = (index[rows], index[columns]) if array.ndim > 1 else (0, sum(index))
        corner = (row - 1, column - 1)
    matrix = plane(array, rows, columns, index)
    height, width = (max(1, -(-size // most)) for size, most in zip(matrix.shape, _MAP_SIZE, strict=True))
    top, left = (max(0, min(at, n - most)) for at, n, most in zip(corner, matrix.shape, _TABLE_SIZE, strict=True))
    window = matrix[top : top + _TABLE_SIZE[0], left : left + _TABLE_SIZE[1]]
    starts = range(0, len(matrix) if matrix.size else 0, height)
    with np.errstate(all="ignore"):
        heat = [_extremes(matrix[start : start + height], width) for start in starts]
    return {
        "shape": list(matrix.shape),
        "index": list(index),
        "cell": [height, width],
        "map": heat,
        "corner": [top, left],
        "table": [[_text(element, is_float(matrix)) for element in row] for row in window],
    }
