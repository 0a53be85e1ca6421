"""Reshaping and slicing."""

from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference.indexing import taken
from tripscope_core.reference.layers.declaring import as_first, known, primitive
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape
from tripscope_core.trace.shape_rules import RULES, Contents, Facts, SymbolicShape, misfit, stated
from tripscope_core.trace.symbolic import Dim, differ, floor_divide, low, product


def _same_contents(op: Op, x: Facts, *others: Facts) -> Contents | None:
    return x.contents


def _reshaped(op: Op, shape: Shape, x: Array, *others: Array) -> Array:
    return x.reshape(shape)


def _shuffle_rule(op: Op, x: Facts, shape: Facts) -> SymbolicShape:
    """One size may be -1, for whatever is left. With `zero_is_placeholder`, 0 copies the input's size."""
    sizes: list[Dim | None] = list(shape.contents or (None,) * op.rank)
    for axis, size in enumerate(sizes[: len(x.shape)]):
        if size == 0 and op.attrs["zero_is_placeholder"]:
            sizes[axis] = x.shape[axis]
    others = tuple(size for size in sizes if size is not None and low(size) >= 0)
    if -1 in sizes and len(others) == len(sizes) - 1:
        if product(others) == 0:
            raise misfit(op, f"cannot work out the -1 in {tuple(sizes)}, because another size is 0.")
        sizes[sizes.index(-1)] = floor_divide(product(x.shape), product(others))
    elif None in sizes or not all(isinstance(size, int) or size in others for size in sizes):
        sizes = [size if size in others else own for size, own in zip(sizes, stated(op), strict=True)]
    return RULES[p.RESHAPE](op, x, Facts(shape.shape, tuple(sizes)))


def _axes(op: Op, axes: list[int], rank: int) -> set[int]:
    if not all(-rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        raise misfit(op, f"the axes {axes} are not distinct axes of a tensor of rank {rank}.")
    return {axis % rank for axis in axes}


def _squeeze_rule(op: Op, x: Facts, axes: Facts | None = None) -> SymbolicShape:
    """With no axes, every dim of size 1 goes."""
    listed = known(axes) if axes else [axis for axis, size in enumerate(x.shape) if size == 1]
    if listed is None:
        return stated(op)
    gone = _axes(op, listed, len(x.shape))
    if len(x.shape) - len(gone) != op.rank or any(differ(x.shape[axis], 1) for axis in gone):
        raise misfit(
            op,
            f"cannot remove the dims {sorted(gone)} of the shape {x.shape} to get rank {op.rank}. Unlike PyTorch's, "
            "this squeeze needs a size of 1, so drop it if the dim can have another.",
        )
    return tuple(size for axis, size in enumerate(x.shape) if axis not in gone)


def _unsqueeze_rule(op: Op, x: Facts, axes: Facts) -> SymbolicShape:
    if (listed := known(axes)) is None:
        return stated(op)
    new, old = _axes(op, listed, op.rank), iter(x.shape)
    return tuple(1 if axis in new else next(old) for axis in range(op.rank))


SHUFFLE = primitive("reshape", _shuffle_rule, _same_contents)(_reshaped)
SQUEEZE = primitive("squeeze", _squeeze_rule, _same_contents)(_reshaped)
UNSQUEEZE = primitive("unsqueeze", _unsqueeze_rule, _same_contents)(_reshaped)


def _spread_contents(op: Op, whole: Facts, part: Facts, axes: Facts) -> Contents | None:
    listed = known(axes)
    if listed is None or whole.contents is None:
        return None
    rank = len(whole.contents)
    given = dict(zip([axis % rank for axis in listed], part.contents or [None] * len(listed), strict=False))
    return tuple(given.get(axis, each) for axis, each in enumerate(whole.contents))


@primitive("spread", as_first, _spread_contents)
def SPREAD(op: Op, shape: Shape, whole: Array, part: Array, axes: Array) -> Array:
    """Turns a slice's parameter for some axes into one for all of them."""
    result = whole.astype(np.int64)
    result[axes] = part
    return result


def _sampled(mode: str) -> p.Prim:
    def kernel(op: Op, shape: Shape, x: Array, start: Array, size: Array, stride: Array) -> Any:
        for axis, (first, count, step) in enumerate(zip(start.tolist(), shape, stride.tolist(), strict=True)):
            positions, length = first + step * np.arange(count), x.shape[axis]
            x = taken(op, x, positions % length if mode == "wrap" else positions, axis)
        return x

    return primitive(f"slice_{mode}", RULES[p.SLICE_FILL])(kernel)


SAMPLE_MODES = {"WRAP": _sampled("wrap"), "CLAMP": _sampled("clamp")}
