"""The real shape of each primitive's result, and the errors for sizes that do not fit.

The rules take static or symbolic sizes, so the analysis and the interpreter share them. They refuse only what is
certain to fail.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tripscope_core.base.errors import TripyException
from tripscope_core.base.tables import Table
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value
from tripscope_core.trace.symbolic import UNBOUNDED, Dim, differ, floor_divide, high, low, minimum, product, symbol

SymbolicShape = tuple[Dim, ...]
Contents = tuple[Dim | None, ...]
#: TensorRT's highest rank, and so the longest vector that can describe a shape.
MAX_RANK = 8


class Facts(NamedTuple):
    shape: SymbolicShape
    contents: Contents | None = None  # of a scalar or a short vector; None for an element that is not known


Rule = Callable[..., SymbolicShape]
RULES = Table[p.Prim, Rule]()


def misfit(op: Op, message: str) -> TripyException:
    """An error that starts with the name of the user's call."""
    return op.error(f"{op.origins[0].call.name if op.origins else op.prim.name}: {message}")


def _unknown(of: Value, role: str, axis: int, least: int = 0) -> Dim:
    return symbol(f"?{role}{axis}@{id(of):x}", least, UNBOUNDED)


def stated(value: Value) -> SymbolicShape:
    """The shape that a value's type gives, with a new unknown for each size that it leaves open."""
    return tuple([_unknown(value, "size", axis) if size is None else size for axis, size in enumerate(value.dims)])


def _vector(op: Op, facts: Facts, role: str, least: int = 0) -> SymbolicShape:
    """The elements of an operand that holds one number for each dim."""
    contents = facts.contents or (None,) * op.rank
    return tuple([_unknown(op, role, axis, least) if each is None else each for axis, each in enumerate(contents)])


def _sizes(op: Op, facts: Facts) -> SymbolicShape:
    sizes = _vector(op, facts, "size")
    if any(high(size) < 0 for size in sizes):
        raise misfit(op, f"the shape {sizes} has a negative size.")
    return sizes


def _may_stretch(size: Dim) -> bool:
    return low(size) <= 1 <= high(size)


def _broadcast_size(a: Dim, b: Dim) -> Dim | None:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if not _may_stretch(a):
        return None if differ(a, b) and not _may_stretch(b) else a
    if not _may_stretch(b):
        return b
    for whole, clipped in ((a, b), (b, a)):
        if clipped == minimum(whole, high(clipped)):  # as in `x + table[: x.shape[0]]`
            return whole
    return symbol("broadcast({},{})".format(*sorted([str(a), str(b)])), min(low(a), low(b)), max(high(a), high(b)))


def _broadcast(op: Op, a: SymbolicShape, b: SymbolicShape, what: str = "shapes") -> SymbolicShape:
    if a == b:
        return a
    sizes = [size for size in map(_broadcast_size, a, b) if size is not None]
    if not len(sizes) == len(a) == len(b):
        raise misfit(op, f"the {what} {a} and {b} do not broadcast.")
    return tuple(sizes)


@RULES.register(p.CONSTANT)
def _constant(op: Op) -> SymbolicShape:
    return tuple(op.attrs["data"].shape)


@RULES.register(*p.UNARY, *p.ACTIVATIONS, p.CAST, p.SOFTMAX, p.IDENTITY, p.CUMULATIVE)
def _same(op: Op, x: Facts) -> SymbolicShape:
    return x.shape


@RULES.register(*(p.BINARY - {p.DIV, p.FLOOR_DIV}), p.WHERE)
def _elementwise(op: Op, first: Facts, *others: Facts) -> SymbolicShape:
    shape = first.shape
    for other in others:
        shape = _broadcast(op, shape, other.shape)
    return shape


@RULES.register(p.DIV, p.FLOOR_DIV)
def _divide(op: Op, a: Facts, b: Facts) -> SymbolicShape:
    if b == ((), (0,)) and op.from_input:  # it may be a size, and TensorRT stops at such a one
        purpose = op.origins[0].reason if op.origins else None
        raise misfit(op, f"would divide by zero to {purpose}." if purpose else "would divide by zero.")
    return _elementwise(op, a, b)


@RULES.register(p.LAYER_NORM, p.INSTANCE_NORM)
def _normalization(op: Op, x: Facts, scale: Facts, bias: Facts) -> SymbolicShape:
    for other in (scale, bias):
        if any(size != 1 and differ(size, own) for size, own in zip(other.shape, x.shape, strict=True)):
            raise misfit(op, f"an input of shape {x.shape} does not fit parameters of shape {other.shape}.")
    return x.shape


@RULES.register(p.QUANTIZE, p.DEQUANTIZE)
def _quantize(op: Op, x: Facts, scale: Facts) -> SymbolicShape:
    if len(scale.shape) == 1 and differ(scale.shape[0], x.shape[op.attrs["dim"]]):
        raise misfit(op, f"{scale.shape[0]} scales do not fit dim {op.attrs['dim']} of the shape {x.shape}.")
    if len(scale.shape) == 2:
        rows, blocks = x.shape[0], low(scale.shape[0])
        if differ(scale.shape[1], x.shape[1]) or not blocks or (isinstance(rows, int) and rows % blocks):
            raise misfit(op, f"scales of shape {scale.shape} do not split the rows of {x.shape} into equal blocks.")
    return x.shape


@RULES.register(*p.REDUCTIONS)
def _reduce(op: Op, x: Facts) -> SymbolicShape:
    dims, keep = op.attrs["dim"], op.attrs["keepdim"]
    return tuple(1 if axis in dims else size for axis, size in enumerate(x.shape) if keep or axis not in dims)


def _replace(shape: SymbolicShape, axis: int, *sizes: Dim) -> SymbolicShape:
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


@RULES.register(p.TOP_K_MAX, p.TOP_K_MIN)
def _top_k(op: Op, x: Facts) -> SymbolicShape:
    k, axis = op.attrs["k"], op.attrs["dim"]
    if k > high(x.shape[axis]):
        raise misfit(op, f"cannot take {k} element(s) from dim {axis}, of size {x.shape[axis]}.")
    return _replace(x.shape, axis, k)


@RULES.register(p.MATRIX_MULTIPLY)
def _matrix_multiply(op: Op, left: Facts, right: Facts) -> SymbolicShape:
    a, b = left.shape, right.shape
    if differ(a[-1], b[-2:][0]):
        raise misfit(op, f"cannot multiply the shapes {a} and {b}: the inner sizes {a[-1]} and {b[-2:][0]} differ.")
    if len(b) == 1:
        return a[:-1]
    if len(a) == 1:
        return (*b[:-2], b[-1])
    return (*_broadcast(op, a[:-2], b[:-2], "batch dims"), a[-2], b[-1])


@RULES.register(p.SHAPE)
def _shape(op: Op, x: Facts) -> SymbolicShape:
    return (len(x.shape),)


@RULES.register(p.GET_DIMENSION_SIZE, p.COLLAPSE_RANK)
def _scalar(op: Op, x: Facts) -> SymbolicShape:
    return ()


@RULES.register(p.STATIC_SLICE)
def _static_slice(op: Op, x: Facts) -> SymbolicShape:
    return tuple(op.attrs["size"])


@RULES.register(p.RESHAPE)
def _reshape(op: Op, x: Facts, shape: Facts) -> SymbolicShape:
    sizes = _sizes(op, shape)
    before, after = product(x.shape), product(sizes)
    if differ(before, after):
        raise misfit(op, f"cannot reshape {x.shape}, which has {before} elements, to {sizes}, which has {after}.")
    return sizes


@RULES.register(p.PERMUTE)
def _permute(op: Op, x: Facts) -> SymbolicShape:
    return tuple([x.shape[axis] for axis in op.attrs["permutation"]])


@RULES.register(p.BROADCAST)
def _expand(op: Op, x: Facts, shape: Facts) -> SymbolicShape:
    sizes = _sizes(op, shape)
    pairs = zip(reversed(x.shape), reversed(sizes), strict=False)
    if len(x.shape) > len(sizes) or any(differ(old, new) and not _may_stretch(old) for old, new in pairs):
        raise misfit(op, f"cannot expand the shape {x.shape} to {sizes}; only a dim of size 1 can grow.")
    return sizes


@RULES.register(p.CONCATENATE)
def _concatenate(op: Op, first: Facts, *others: Facts) -> SymbolicShape:
    axis = op.attrs["dim"]
    total, rest = first.shape[axis], _replace(first.shape, axis)
    for other in others:
        if len(other.shape) != len(first.shape) or any(map(differ, rest, _replace(other.shape, axis))):
            raise misfit(op, f"the shapes {first.shape} and {other.shape} differ outside dim {axis}.")
        total = total + other.shape[axis]
    return _replace(first.shape, axis, total)


@RULES.register(p.LINSPACE)
def _linspace(op: Op, shape: Facts, start: Facts, step: Facts) -> SymbolicShape:
    return _sizes(op, shape)


@RULES.register(*p.SLICES)
def _slice(op: Op, x: Facts, start: Facts, size: Facts, stride: Facts, fill: Facts | None = None) -> SymbolicShape:
    sizes = _sizes(op, size)
    if len(sizes) != len(x.shape):
        raise misfit(op, f"cannot slice the shape {x.shape} along {len(sizes)} dim(s).")
    if op.prim is p.SLICE_REFLECT and any(old == 0 and low(new) > 0 for old, new in zip(x.shape, sizes, strict=True)):
        raise misfit(op, f"the shape {x.shape} has no element to reflect.")
    if op.prim is p.SLICE:
        starts, strides = _vector(op, start, "start", -UNBOUNDED), _vector(op, stride, "stride", -UNBOUNDED)
        for axis, (length, first, count, step) in enumerate(zip(x.shape, starts, sizes, strides, strict=True)):
            for index in (first, first + (count - 1) * step) if low(count) > 0 else ():
                if high(index) < 0 or low(index - length) >= 0:
                    written = index - length if high(index) < 0 else index  # the length was added to a negative one
                    raise misfit(op, f"index {written} is out of range for dim {axis}, of size {length}.")
    return sizes


@RULES.register(p.GATHER)
def _gather(op: Op, x: Facts, index: Facts) -> SymbolicShape:
    axis = op.attrs["dim"]
    if x.shape[axis] == 0 and low(product(index.shape)) > 0:
        raise misfit(op, f"dim {axis} of the shape {x.shape} is empty, so there is nothing to pick.")
    return _replace(x.shape, axis, *index.shape)


@RULES.register(p.GATHER_ELEMENTS)
def _gather_elements(op: Op, x: Facts, index: Facts) -> SymbolicShape:
    for axis, (size, wanted) in enumerate(zip(x.shape, index.shape, strict=True)):
        if axis != op.attrs["dim"] and low(wanted - size) > 0:
            raise misfit(op, f"dim {axis} of the index has size {wanted}, which is larger than the input's {size}.")
    return index.shape


@RULES.register(p.GATHER_ND)
def _gather_nd(op: Op, x: Facts, index: Facts) -> SymbolicShape:
    batch = op.attrs["batch_dims"]
    if any(map(differ, x.shape[:batch], index.shape[:batch])):
        raise misfit(op, f"the batch dims differ: {x.shape[:batch]} in the input, {index.shape[:batch]} in the index.")
    return (*index.shape[:-1], *x.shape[batch + low(index.shape[-1]) :])


def _slide(op: Op, x: SymbolicShape, window: SymbolicShape) -> SymbolicShape:
    """The spatial sizes after a convolution, a transposed one or pooling."""
    attrs, sizes = op.attrs, []
    for axis, (size, kernel) in enumerate(zip(x[-len(window) :], window, strict=True)):
        reach = (kernel - 1) * (attrs["dilation"][axis] if "dilation" in attrs else 1) + 1
        padding, stride = attrs["pre_padding"][axis] + attrs["post_padding"][axis], attrs["stride"][axis]
        if op.prim is p.DECONVOLUTION:
            sizes.append((size - 1) * stride + reach - padding)
        else:
            sizes.append(floor_divide(size + padding - reach, stride) + 1)
    if any(high(size) < 1 for size in sizes):
        raise misfit(op, f"a window of {window} leaves no output for the shape {x}.")
    return tuple(sizes)


@RULES.register(p.CONVOLUTION, p.DECONVOLUTION)
def _convolution(op: Op, x: Facts, kernel: Facts, bias: Facts | None = None) -> SymbolicShape:
    whole, grouped = kernel.shape[0], kernel.shape[1] * op.attrs["groups"]
    channels_in, channels_out = (grouped, whole) if op.prim is p.CONVOLUTION else (whole, grouped)
    if differ(x.shape[1], channels_in):
        raise misfit(op, f"expected {channels_in} input channels, but the input's shape is {x.shape}.")
    return (x.shape[0], channels_out, *_slide(op, x.shape, kernel.shape[2:]))


@RULES.register(p.MAX_POOLING, p.AVG_POOLING)
def _pooling(op: Op, x: Facts) -> SymbolicShape:
    window = tuple(op.attrs["kernel_dims"])
    return (*x.shape[: -len(window)], *_slide(op, x.shape, window))


def _scaled(size: Dim, scale: float) -> Dim:
    if scale == int(scale):
        return size * int(scale)
    least, most = (math.floor(np.float32(bound) * np.float32(scale)) for bound in (low(size), high(size)))
    return symbol(f"floor({scale}*({size}))", least, most)


@RULES.register(*p.RESIZES)
def _resize(op: Op, x: Facts, shape: Facts | None = None) -> SymbolicShape:
    return _sizes(op, shape) if shape else tuple(map(_scaled, x.shape, op.attrs["scales"]))


@RULES.register(p.PLUGIN)
def _plugin(op: Op, *operands: Facts) -> SymbolicShape:
    raise op.error(f"The plugin {op.attrs['name']!r} cannot be lowered or run: TensorRT-RTX has no plugin layers.")
