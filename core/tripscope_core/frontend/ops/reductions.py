"""Ops that reduce dims away."""

import math
from collections.abc import Callable, Sequence

from tripscope_core.base.dtypes import FLOATS, INDICES, bool_, int32
from tripscope_core.base.origins import because
from tripscope_core.frontend.constraints import GetReturn, OneOf
from tripscope_core.frontend.ops.binary import maximum
from tripscope_core.frontend.ops.common import as_count, axes_of, axis_of, error, reshaped
from tripscope_core.frontend.ops.conversion import cast
from tripscope_core.frontend.ops.shaping import reshape, squeeze, unsqueeze
from tripscope_core.frontend.public import INPUT, RESULT, keeps_dtype, public_op
from tripscope_core.frontend.tensor import Tensor, emit, emit_several, literal
from tripscope_core.trace import prims as p

Axes = int | Sequence[int] | None
_REDUCIBLE = (*FLOATS, *INDICES)


def _reduce(prim: p.Prim, input: Tensor, dim: Axes, keepdim: bool) -> Tensor:
    axes = axes_of(dim, input.rank)
    if input.rank:
        rank = input.rank if keepdim else input.rank - len(axes)
        return emit(prim, [input], input.dtype, rank, dim=axes, keepdim=keepdim) if axes else input
    with because("give the scalar a dim to reduce"):
        vector = unsqueeze(input, 0)
    result = _reduce(prim, vector, 0, keepdim)
    with because("make the result a scalar again"):
        return squeeze(result, 0) if keepdim else result


def _reduction(name: str, prim: p.Prim, what: str) -> Callable[..., Tensor]:
    def reduction(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
        return _reduce(prim, input, dim, keepdim)

    reduction.__name__ = reduction.__qualname__ = name
    reduction.__doc__ = f"The {what} over `dim`, by default over all dims."
    return keeps_dtype(_REDUCIBLE)(reduction)


sum = _reduction("sum", p.SUM, "sum")
prod = _reduction("prod", p.PROD, "product")
mean = _reduction("mean", p.AVG, "mean")
max = _reduction("max", p.REDUCE_MAX, "largest element")
min = _reduction("min", p.REDUCE_MIN, "smallest element")


@keeps_dtype(FLOATS)
def var(input: Tensor, dim: Axes = None, keepdim: bool = False, correction: int = 1) -> Tensor:
    """The variance over `dim`: the sum of squared deviations, divided by `max(n - correction, 0)`."""
    with because("compute the variance as the sum of squared deviations over their count"):
        squares = (input - mean(input, dim, True)) ** 2.0
        total, shape = sum(squares, dim, keepdim), squares.shape
        count = math.prod(shape[axis] for axis in axes_of(dim, input.rank))
        return total / cast(maximum(count - as_count(correction, "correction"), 0), input.dtype)


@keeps_dtype([bool_])
def all(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Whether every element over `dim` is true."""
    with because("compute `all` as a product of integers"):
        return cast(prod(cast(input, int32), dim, keepdim), bool_)


@keeps_dtype([bool_])
def any(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Whether some element over `dim` is true."""
    with because("compute `any` as a sum of integers"):
        return cast(sum(cast(input, int32), dim, keepdim), bool_)


def _top(prim: p.Prim, input: Tensor, k: int, dim: int) -> tuple[Tensor, Tensor]:
    axis = axis_of(dim, input.rank or 1)
    if k < 1 or (k > 1 and not input.rank):
        raise error(f"k must be from 1 to the size of the dim, but it is {k}.")
    if input.rank == 0:
        return input, literal(0, int32)
    if input.rank > 1:
        values, indices = emit_several(prim, [input], [(input.dtype, input.rank), (int32, input.rank)], dim=axis, k=k)
        return values, indices
    with because("make the vector a column, because TensorRT's topk needs two dims"):
        column = unsqueeze(input, -1)
    values, indices = _top(prim, column, k, 0)
    with because("make the column a vector again"):
        return squeeze(values, -1), squeeze(indices, -1)


@public_op(OneOf(INPUT, _REDUCIBLE), (RESULT == INPUT) & (GetReturn(1).dtype == int32))
def topk(input: Tensor, k: int, dim: int) -> tuple[Tensor, Tensor]:
    """The `k` largest elements along `dim`, largest first, and their indices."""
    return _top(p.TOP_K_MAX, input, as_count(k, "k"), dim)


def _position(prim: p.Prim, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if input.rank == 0:
        return _top(prim, input, 1, dim or 0)[1]
    with because("flatten, to search all dims at once"):
        searched = reshape(input, [-1]) if dim is None else input
    indices = _top(prim, searched, 1, dim or 0)[1]
    with because("give the indices the shape of the result"):
        if not keepdim:
            return squeeze(indices, dim or 0)
        return reshaped(indices, [1] * input.rank) if dim is None else indices


@public_op(OneOf(INPUT, _REDUCIBLE), RESULT == int32)
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the largest element along `dim`, by default in the flattened tensor."""
    return _position(p.TOP_K_MAX, input, dim, keepdim)


@public_op(OneOf(INPUT, _REDUCIBLE), RESULT == int32)
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the smallest element along `dim`, by default in the flattened tensor."""
    return _position(p.TOP_K_MIN, input, dim, keepdim)
