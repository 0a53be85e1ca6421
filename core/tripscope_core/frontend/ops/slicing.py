"""Indexing, and the ops that are slices.

A size is an int or a DimensionSize. With ints alone the arithmetic happens in Python, and else in the trace.
"""

import contextlib
from collections.abc import Sequence
from typing import Any, Literal

from tripscope_core.base.arguments import describe
from tripscope_core.base.dtypes import INDICES, ORDINARY, bool_, float16, float32, int32
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import because
from tripscope_core.frontend.constraints import GetInput, OneOf
from tripscope_core.frontend.ops.binary import maximum, minimum, where
from tripscope_core.frontend.ops.common import as_tensor, axes_of, axis_of, error, reshaped, shape_vector
from tripscope_core.frontend.ops.conversion import cast
from tripscope_core.frontend.ops.gathers import gather
from tripscope_core.frontend.ops.shaping import WITH_INT4, WITHOUT_INT8, squeeze
from tripscope_core.frontend.public import RESULT, declared_like, keeps_dtype, public_op
from tripscope_core.frontend.recording import active, note
from tripscope_core.frontend.tensor import DimensionSize, Tensor, emit
from tripscope_core.frontend.types import IntLike
from tripscope_core.trace import prims as p

_MOST_PIECES = 10_000

Size = Any
_SELF = GetInput("self").dtype
_LARGEST = 2**31 - 1


def _least(a: Size, b: Size) -> Size:
    return min(a, b) if isinstance(a, int) and isinstance(b, int) else minimum(a, b)


def _most(a: Size, b: Size) -> Size:
    return max(a, b) if isinstance(a, int) and isinstance(b, int) else maximum(a, b)


def _by_sign(number: Size, nonnegative: Size, negative: Size) -> Size:
    if isinstance(number, int):
        return nonnegative if number >= 0 else negative
    return where(number >= 0, nonnegative, negative)


def _from_start(index: Size, length: Size) -> Size:
    return index if isinstance(index, int) and index >= 0 else _by_sign(index, index, length + index)


def _bound(bound: Any) -> Size:
    if not isinstance(bound, (int, DimensionSize, type(None))):
        raise error(f"the bounds of a slice must be ints or DimensionSizes, not {describe(bound)}.")
    return max(-_LARGEST, min(int(bound), _LARGEST)) if isinstance(bound, int) else bound


def _note_low_bound(bound: int, length: Size) -> None:
    if bound < 0 and isinstance(length, Tensor) and active.recording:
        with contextlib.suppress(TripyException):  # sizes that do not fit are for the lowering to report
            (length,) = active.recording.shapes_at_opt[length._value].contents or [None]
    if isinstance(length, int) and bound < -length:
        note("library-bug", "With a negative step, nvtripy clamps a bound below -size unlike Python, as this does.")


def _window(item: slice, length: Size) -> tuple[Size, Size, Size]:
    """The start, the number of elements and the step."""
    start, stop, step = map(_bound, (item.start, item.stop, 1 if item.step is None else item.step))
    forward = isinstance(step, int) and step > 0
    if isinstance(step, int) and step <= 0:
        if step == 0:
            raise error("the step of a slice cannot be 0.")
        _note_low_bound(min([0, *(each for each in (start, stop) if isinstance(each, int))]), length)
    last = None if forward else length - 1
    if start is None:
        start = _by_sign(step, 0, last)
    else:
        start = _most(_least(_from_start(start, length), _by_sign(step, length, last)), 0)
    stop = _by_sign(step, length, -1) if stop is None else _least(_from_start(stop, length), length)
    span = stop - start
    return start, _most(span if forward and step == 1 else -(span // -step), 0), step


def _expand_ellipsis(items: list[Any], rank: int) -> list[Any]:
    for item in items:
        if not (item is None or item is ... or isinstance(item, (int, slice))):
            lone = " A tensor must be the only index; or use tp.gather." if isinstance(item, Tensor) else ""
            raise error(f"an index must be an int, a slice, None or `...`, not {describe(item)}.{lone}")
    count = sum(item is not None for item in items)
    ellipses = [position for position, item in enumerate(items) if item is ...]
    if count > rank:
        counted = " (`...` counts as one)" if ellipses else ""
        raise error(f"{count} indices{counted} are too many for a tensor of rank {rank}.")
    if len(ellipses) > 1:
        raise error("only one `...` is allowed.")
    for position in ellipses:
        items[position : position + 1] = [slice(None)] * (rank - count + 1)
    return items


def _sliced(input: Tensor, items: list[Any]) -> Tensor:
    items, lengths = _expand_ellipsis(items, input.rank), list(input.shape)
    if new_axes := [axis for axis, item in enumerate(items) if item is None]:
        for axis in new_axes:
            lengths.insert(axis, 1)
        with because("add a dim for each None in the index"):
            input = reshaped(input, lengths)
    with because("work out where the slice starts and how long it is"):
        windows = [
            _window(item, length) if isinstance(item, slice) else (_from_start(_bound(item or 0), length), 1, 1)
            for item, length in zip(items, lengths, strict=False)
        ]
        windows += [(0, length, 1) for length in lengths[len(items) :]]
        vectors = [shape_vector([window[which] for window in windows]) for which in range(3)]
    result = emit(p.SLICE, [input, *vectors], input.dtype, input.rank)
    with because("drop each dim that an int indexed"):
        return squeeze(result, [axis for axis, item in enumerate(items) if isinstance(item, int)])


@public_op(OneOf(_SELF, ORDINARY), RESULT == _SELF, "a[...]")
def _by_slices(self: Tensor, index: Any) -> Tensor:
    return _sliced(self, list(index) if isinstance(index, (tuple, list)) else [index])


@public_op(OneOf(_SELF, WITH_INT4) & OneOf(GetInput("index").dtype, INDICES), RESULT == _SELF, "a[tensor]")
def _by_tensor(self: Tensor, index: Tensor) -> Tensor:
    return gather(self, 0, index)


@declared_like(_by_slices)
def getitem(self: Tensor, index: Any) -> Tensor:
    """A lone tensor gathers along dim 0. Anything else slices, and a list acts as a tuple."""
    return (_by_tensor if isinstance(index, Tensor) else _by_slices)(self, index)


@keeps_dtype(ORDINARY)
def split(input: Tensor, num_split_or_sizes: int | Sequence[IntLike], dim: int = 0) -> tuple[Tensor, ...]:
    """Pieces of the given sizes along `dim`, or `n` pieces of size `ceil(size / n)`, the last ones perhaps less."""
    axis, sizes = axis_of(dim, input.rank), num_split_or_sizes
    if (sizes if isinstance(sizes, int) else len(sizes)) < 1:
        raise error(f"there must be at least one piece, but got {sizes}.")
    if isinstance(sizes, int):
        if sizes > _MOST_PIECES:
            raise error(f"there can be at most {_MOST_PIECES:,} pieces, but got {sizes:,}.")
        with because("work out the size of a piece"):
            sizes = [-(input.shape[axis] // -sizes)] * sizes
    pieces = []
    start: Size = 0
    for size in sizes:
        with because("work out where a piece starts and stops"):
            items = [slice(start, start + size) if each == axis else slice(None) for each in range(input.rank)]
            start = start + size
        pieces.append(_sliced(input, items))
    return tuple(pieces)


@keeps_dtype(WITHOUT_INT8)
def flip(input: Tensor, dim: int | Sequence[int] | None = None) -> Tensor:
    """Reverses the order along `dim`, by default along all dims."""
    axes = axes_of(dim, input.rank)
    return _sliced(input, [slice(None, None, -1 if axis in axes else None) for axis in range(input.rank)])


@keeps_dtype((float32, float16, *INDICES, bool_))
def pad(
    input: Tensor,
    pad: Sequence[tuple[IntLike, IntLike]],
    mode: Literal["constant", "reflect"] = "constant",
    value: float = 0,
) -> Tensor:
    """Adds `(before, after)` elements to each dim: `value`, or a mirror image that does not repeat the edge."""
    if len(pad) != input.rank:
        raise error(f"a tensor of rank {input.rank} needs as many pairs, but got {len(pad)}.")
    with because("pad by slicing beyond the edges"):
        before, after = (shape_vector([pair[side] for pair in pad]) for side in (0, 1))
        size = emit(p.SHAPE, [input], int32, (input.rank,)) + before + after
        operands = [input, -before, size, shape_vector([1] * input.rank)]
        if mode == "constant":
            operands.append(cast(as_tensor(value), input.dtype))
    return emit(p.SLICE_FILL if mode == "constant" else p.SLICE_REFLECT, operands, input.dtype, input.rank)
