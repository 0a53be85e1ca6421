"""Pooling, resizing, and the window arguments that convolutions share with them."""

from collections.abc import Sequence
from typing import Any, Literal

from tripscope_core.base.dtypes import FLOATS, float16, float32, int8
from tripscope_core.frontend.constraints import GetInput, If, OneOf
from tripscope_core.frontend.ops.common import as_count, error, require_rank, shape_vector
from tripscope_core.frontend.public import INPUT, RESULT, keeps_dtype, overloaded, public_op
from tripscope_core.frontend.tensor import Tensor, emit
from tripscope_core.frontend.types import ShapeLike
from tripscope_core.trace import prims as p

Padding = Sequence[tuple[int, int]] | None
Steps = Sequence[int] | None
Mode = Literal["linear", "nearest", "cubic"]


def positive_per_dim(values: Steps, count: int, what: str) -> Sequence[int]:
    if values is None:
        return [1] * count
    if len(values) != count or min(values, default=0) < 1:
        raise error(f"{what} must be {count} positive int(s), one for each dim of the kernel, but it is {values}.")
    counts = [as_count(value, what) for value in values]
    return tuple(counts) if isinstance(values, tuple) else counts


def padding_per_dim(padding: Padding, count: int) -> Sequence[tuple[int, int]]:
    if padding is None:
        return ((0, 0),) * count
    if len(padding) != count or min(map(min, padding)) < 0:
        raise error(f"padding must be {count} pair(s) of sizes that are not negative, but it is {padding}.")
    as_count(max(map(max, padding)), "padding")
    return padding


def window(count: int, stride: Steps, padding: Padding) -> dict[str, Any]:
    before, after = zip(*padding_per_dim(padding, count), strict=True)
    return {"stride": positive_per_dim(stride, count, "stride"), "pre_padding": before, "post_padding": after}


def _pool(
    prim: p.Prim, input: Tensor, kernel_dims: Sequence[int], stride: Steps, padding: Padding, excludes: bool | None
) -> Tensor:
    count = len(kernel_dims)
    if count not in (2, 3):
        raise error(f"pooling is 2-D or 3-D, but kernel_dims is {kernel_dims}.")
    require_rank(input, count + 2)
    attrs = {"kernel_dims": positive_per_dim(kernel_dims, count, "kernel_dims"), **window(count, stride, padding)}
    return emit(prim, [input], input.dtype, input.rank, **attrs, avg_excludes_padding=excludes)


@keeps_dtype((*FLOATS, int8))
def maxpool(input: Tensor, kernel_dims: Sequence[int], stride: Steps = None, padding: Padding = None) -> Tensor:
    """The largest element of each window over the last two or three dims. The default stride is 1."""
    return _pool(p.MAX_POOLING, input, kernel_dims, stride, padding, None)


@public_op(
    OneOf(INPUT, (*FLOATS, int8)) & If(INPUT == int8, OneOf(GetInput("count_include_pad"), [True])), RESULT == INPUT
)
def avgpool(
    input: Tensor,
    kernel_dims: Sequence[int],
    stride: Steps = None,
    padding: Padding = None,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window over the last two or three dims. The default stride is 1."""
    return _pool(p.AVG_POOLING, input, kernel_dims, stride, padding, not count_include_pad)


_RESIZES = {"nearest": p.RESIZE_NEAREST, "linear": p.RESIZE_LINEAR, "cubic": p.RESIZE_CUBIC}
_resize_op = public_op(OneOf(INPUT, (float32, float16, int8)), RESULT == INPUT, "tp.resize")


def _resize(operands: list[Tensor], count: int, scales: Sequence[float] | None, mode: Mode, align: bool) -> Tensor:
    input = operands[0]
    if align and mode == "nearest":
        raise error("align_corners is for the modes linear and cubic.")
    if count != input.rank:
        raise error(f"a tensor of rank {input.rank} needs as many sizes or scales, but got {count}.")
    return emit(_RESIZES[mode], operands, input.dtype, input.rank, scales=scales, align_corners=align)


@_resize_op
def _resize_to(input: Tensor, output_shape: ShapeLike, mode: Mode = "linear", align_corners: bool = False) -> Tensor:
    """Interpolates to a shape."""
    return _resize([input, shape_vector(output_shape)], len(output_shape), None, mode, align_corners)


@_resize_op
def _resize_by(input: Tensor, scales: Sequence[float], mode: Mode = "linear", align_corners: bool = False) -> Tensor:
    """Interpolates to `floor(size * scale)` along each dim."""
    if not all(0 < scale < 2**31 for scale in scales):
        raise error(f"the scales must be positive and finite, but they are {scales}.")
    return _resize([input], len(scales), scales if isinstance(scales, tuple) else list(scales), mode, align_corners)


resize = overloaded("resize", _resize_to, _resize_by)
