"""Ops that rearrange elements."""

import math
from collections.abc import Sequence
from typing import Any

from tripscope_core.base.dtypes import ALL, FLOATS, INDICES, ORDINARY, bool_, int4
from tripscope_core.base.origins import because
from tripscope_core.frontend.ops.common import (
    as_count,
    as_tensor,
    axes_of,
    axis_of,
    declare,
    error,
    require_rank,
    reshaped,
    shape_vector,
    with_rank,
)
from tripscope_core.frontend.public import keeps_dtype
from tripscope_core.frontend.tensor import Tensor, emit
from tripscope_core.frontend.types import IntLike, ShapeLike
from tripscope_core.trace import prims as p

WITH_INT4 = (*ORDINARY, int4)
WITHOUT_INT8 = (*FLOATS, *INDICES, bool_)


def _is_inferred(size: IntLike) -> bool:
    return isinstance(size, int) and size == -1


@keeps_dtype(WITH_INT4)
def reshape(input: Tensor, shape: ShapeLike) -> Tensor:
    """The same elements in another shape, in which one size may be -1."""
    given: list[Any] = [size for size in shape if not _is_inferred(size)]
    if len(given) < len(shape) - 1:
        raise error("only one size may be -1.")
    if len(given) < len(shape):
        if any(isinstance(size, int) and size == 0 for size in given):
            raise error("the size that is -1 could be anything, since another is 0.")
        with because("work out the size that is -1"):
            inferred = math.prod(input.shape) // math.prod(given)
        shape = [inferred if _is_inferred(size) else size for size in shape]
    return reshaped(input, shape)


@keeps_dtype(WITH_INT4)
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merges the dims from `start_dim` to `end_dim`, both included."""
    start, end = axis_of(start_dim, input.rank), axis_of(end_dim, input.rank)
    if start > end:
        raise error(f"start_dim {start_dim} comes after end_dim {end_dim}.")
    shape = input.shape
    with because("work out the size of the merged dim"):
        merged = math.prod(shape[start : end + 1])
    return reshaped(input, [*shape[:start], merged, *shape[end + 1 :]])


@keeps_dtype(ORDINARY)
def squeeze(input: Tensor, dims: Sequence[int] | int) -> Tensor:
    """Removes dims of size 1."""
    axes = axes_of(dims, input.rank)
    return reshaped(input, [size for axis, size in enumerate(input.shape) if axis not in axes]) if axes else input


@keeps_dtype(ORDINARY)
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Inserts a dim of size 1."""
    axis, shape, known = axis_of(dim, input.rank + 1), input.shape, input._value.dims
    return declare(reshaped(input, [*shape[:axis], 1, *shape[axis:]]), (*known[:axis], 1, *known[axis:]))


@keeps_dtype(WITH_INT4)
def permute(input: Tensor, perm: Sequence[int]) -> Tensor:
    """Reorders the dims: dim `i` of the result is dim `perm[i]` of the input."""
    if sorted(perm) != list(range(input.rank)):
        raise error(f"{perm} must name each dim from 0 to {input.rank - 1} once.")
    order = list(map(int, perm))
    return emit(
        p.PERMUTE, [input], input.dtype, input.rank, permutation=tuple(order) if isinstance(perm, tuple) else order
    )


@keeps_dtype(ORDINARY)
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swaps two dims."""
    require_rank(input, 2)
    order, first, second = list(range(input.rank)), axis_of(dim0, input.rank), axis_of(dim1, input.rank)
    order[first], order[second] = second, first
    return permute(input, order)


@keeps_dtype(WITHOUT_INT8)
def expand(input: Tensor, sizes: ShapeLike) -> Tensor:
    """Stretches dims of size 1, and adds leading dims. A size of -1 keeps the input's."""
    added = len(sizes) - input.rank
    if added < 0:
        raise error(f"{len(sizes)} size(s) are too few for an input of rank {input.rank}.")
    if any(map(_is_inferred, sizes[:added])):
        raise error("a new leading dim cannot be -1.")
    if any(map(_is_inferred, sizes)):
        shape = input.shape
        sizes = [shape[axis - added] if _is_inferred(size) else size for axis, size in enumerate(sizes)]
    input = with_rank(input, len(sizes), "give the input of `expand` the rank of the result")
    return emit(p.BROADCAST, [input, shape_vector(sizes)], input.dtype, len(sizes))


@keeps_dtype(WITHOUT_INT8)
def repeat(input: Tensor, repeats: IntLike, dim: int) -> Tensor:
    """Repeats each element along `dim`, as NumPy's `repeat` does."""
    axis = axis_of(dim, input.rank)
    if isinstance(repeats, int) and repeats < 0:
        raise error(f"repeats cannot be negative, but it is {repeats}.")
    with because("repeat by expanding a new dim and merging it into the old"):
        count: Any = as_tensor(repeats if isinstance(repeats, Tensor) else as_count(repeats, "repeats"))
        widened, shape = unsqueeze(input, axis + 1), input.shape
        expanded = expand(widened, [*shape[: axis + 1], count, *shape[axis + 1 :]])
        return reshaped(expanded, [*shape[:axis], shape[axis] * count, *shape[axis + 1 :]])


def _common_rank(tensors: Sequence[Tensor]) -> int:
    ranks = [tensor.rank for tensor in tensors]
    if len(set(ranks)) != 1:
        raise error(f"the tensors must have one rank, but they have {ranks}." if ranks else "there are no tensors.")
    return ranks[0]


@keeps_dtype(ALL, of="tensors")
def concatenate(tensors: Sequence[Tensor], dim: int) -> Tensor:
    """Joins tensors along a dim that they have."""
    rank = _common_rank(tensors)
    return emit(p.CONCATENATE, tensors, tensors[0].dtype, rank, dim=axis_of(dim, rank)) if tensors[1:] else tensors[0]


@keeps_dtype(ORDINARY, of="tensors")
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins tensors along a new dim."""
    _common_rank(tensors)
    with because("give each tensor the dim to stack along"):
        widened = [unsqueeze(tensor, dim) for tensor in tensors]
    return concatenate(widened, dim)
