"""Ops that make a tensor from a shape, and masks."""

import math
import operator
from collections.abc import Callable
from typing import Any

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import ALL, NUMBERS, ORDINARY, bool_, float8, float32, int4, int8, int32, int64
from tripscope_core.base.origins import because
from tripscope_core.frontend.constraints import Constraint, Fetcher, GetInput, If, OneOf
from tripscope_core.frontend.ops.binary import where
from tripscope_core.frontend.ops.common import as_tensor, axis_of, error, require_rank, reshaped, shape_vector
from tripscope_core.frontend.ops.conversion import cast
from tripscope_core.frontend.public import DTYPE, INPUT, RESULT, keeps_dtype, overloaded, public_op
from tripscope_core.frontend.tensor import DimensionSize, Tensor, emit, literal
from tripscope_core.frontend.types import ShapeLike, TensorLike
from tripscope_core.trace import prims as p

_VALUE = GetInput("value").dtype
_NO_DTYPE = DTYPE == None  # noqa: E711 - builds a constraint
_LIKE_INPUT = If(_NO_DTYPE, RESULT == INPUT, RESULT == DTYPE)


def _fillable(result: Fetcher) -> Constraint:
    return OneOf(result, ORDINARY)


def _fillable_with_value(result: Fetcher) -> Constraint:
    castable = If(_VALUE == int4, result != int64) & If(_VALUE == int8, result != bool_)
    return _fillable(result) & (_VALUE != float8) & castable


def _like(fillable: Callable[[Fetcher], Constraint]) -> Constraint:
    return If(_NO_DTYPE, fillable(INPUT), OneOf(INPUT, (*ORDINARY, float8)) & fillable(DTYPE))


@public_op(_fillable_with_value(DTYPE), RESULT == DTYPE)
def full(shape: ShapeLike, value: TensorLike, dtype: dtypes.dtype = float32) -> Tensor:
    """A tensor whose elements are all `value`, cast to `dtype`."""
    filled = int32 if dtype is int8 else dtype
    with because("give the fill value the dtype of the result"):
        element = cast(as_tensor(value), filled)
    if element.rank > len(shape):
        raise error(f"a value of rank {element.rank} cannot fill a shape of rank {len(shape)}.")
    result = emit(p.BROADCAST, [element, shape_vector(shape)], filled, len(shape))
    with because("narrow to int8, which is filled as int32"):
        return cast(result, dtype)


@public_op(_like(_fillable_with_value), _LIKE_INPUT)
def full_like(input: Tensor, value: TensorLike, dtype: dtypes.dtype | None = None) -> Tensor:
    """`full` with the shape, and by default the dtype, of `input`."""
    return full(input.shape, value, dtype or input.dtype)


@public_op(_fillable(DTYPE), RESULT == DTYPE)
def ones(shape: ShapeLike, dtype: dtypes.dtype = float32) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1.0, dtype)


@public_op(_like(_fillable), _LIKE_INPUT)
def ones_like(input: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """Ones with the shape, and by default the dtype, of `input`."""
    return full_like(input, 1.0, dtype)


@public_op(_fillable(DTYPE), RESULT == DTYPE)
def zeros(shape: ShapeLike, dtype: dtypes.dtype = float32) -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0.0, dtype)


@public_op(_like(_fillable), _LIKE_INPUT)
def zeros_like(input: Tensor, dtype: dtypes.dtype | None = None) -> Tensor:
    """Zeros with the shape, and by default the dtype, of `input`."""
    return full_like(input, 0.0, dtype)


def _linspace(shape: ShapeLike, start: TensorLike, steps: Tensor, dtype: dtypes.dtype) -> Tensor:
    counted = dtype if dtype in dtypes.INDICES else float32
    with because("give the start and the steps of the count"):
        operands = [cast(as_tensor(start), counted), cast(steps, counted)]
    result = emit(p.LINSPACE, [shape_vector(shape), *operands], counted, len(shape))
    with because(f"convert to {dtype}, in which TensorRT cannot count"):
        return cast(result, dtype)


@public_op(OneOf(DTYPE, ALL), RESULT == DTYPE)
def iota(shape: ShapeLike, dim: int = 0, dtype: dtypes.dtype = float32) -> Tensor:
    """A tensor in which each element is its own index along `dim`."""
    axis = axis_of(dim, len(shape))
    with because("give the start and the steps of the count"):
        steps = literal([each == axis for each in range(len(shape))], int32)
    return _linspace(shape, 0, steps, dtype)


@public_op(OneOf(INPUT, ALL), _LIKE_INPUT)
def iota_like(input: Tensor, dim: int = 0, dtype: dtypes.dtype | None = None) -> Tensor:
    """`iota` with the shape, and by default the dtype, of `input`."""
    return iota(input.shape, dim, dtype or input.dtype)


Bound = float | DimensionSize


@public_op(OneOf(DTYPE, ALL), RESULT == DTYPE, "tp.arange")
def _arange(start: Bound, stop: Bound, step: Bound = 1, dtype: dtypes.dtype = float32) -> Tensor:
    """A vector that counts from `start` up to, but not including, `stop`."""
    bounds: list[Any] = [start, stop, step]
    numbers = [each for each in bounds if not isinstance(each, Tensor)]
    if not all(map(math.isfinite, numbers)) or (not isinstance(step, Tensor) and step == 0):
        raise error("the bounds must be finite, and the step cannot be 0.")
    if len(numbers) < 3 and any(isinstance(each, float) for each in numbers):
        raise error("floats cannot be mixed with DimensionSizes.")
    with because("count the elements of the range"):
        count = 0 - (bounds[0] - bounds[1]) // bounds[2]
    if not isinstance(count, Tensor) and (count := int(count)) <= 0:
        raise error(f"the range from {start} to {stop} by {step} is empty.")
    with because("give the start and the steps of the count"):
        steps = reshaped(step, [1]) if isinstance(step, Tensor) else Tensor([step])
    return _linspace([count], start, steps, dtype)


@public_op(OneOf(DTYPE, ALL), RESULT == DTYPE, "tp.arange")
def _arange_from_zero(stop: Bound, dtype: dtypes.dtype = float32) -> Tensor:
    """The same from 0."""
    return _arange(0, stop, 1, dtype)


arange = overloaded("arange", _arange, _arange_from_zero)


def _triangle(tensor: Tensor, diagonal: int, keeps: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    require_rank(tensor, 2, "the tensor")
    diagonal = max(-(2**30), min(diagonal, 2**30))  # so that adding a row's index does not overflow an int32
    with because("mask the triangle, by comparing each element's row with its column"):
        rows = iota_like(tensor, -2, int32) + full_like(tensor, diagonal, int32)
        mask, nothing = keeps(rows, iota_like(tensor, -1, int32)), zeros_like(tensor)
    return where(mask, tensor, nothing)


@keeps_dtype(NUMBERS, of="tensor")
def tril(tensor: Tensor, diagonal: int = 0) -> Tensor:
    """Zeroes what is above a diagonal of the last two dims."""
    return _triangle(tensor, diagonal, operator.ge)


@keeps_dtype(NUMBERS, of="tensor")
def triu(tensor: Tensor, diagonal: int = 0) -> Tensor:
    """Zeroes what is below a diagonal of the last two dims."""
    return _triangle(tensor, diagonal, operator.le)


@public_op(OneOf(INPUT, NUMBERS) & (GetInput("mask").dtype == bool_), RESULT == INPUT)
def masked_fill(input: Tensor, mask: Tensor, value: float) -> Tensor:
    """`value` where `mask` holds, and `input` elsewhere."""
    with because("spread the fill value over the input's shape"):
        filled = full_like(input, value)
    return where(mask, filled, input)
