"""Convolution and pooling whose padding depends on the input's size, and two normalizations."""

from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference import limits
from tripscope_core.reference.layers.declaring import as_first, primitive, run, variant
from tripscope_core.reference.numerics import floats
from tripscope_core.reference.spatial import biased, pad
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape
from tripscope_core.trace.shape_rules import RULES, Facts, SymbolicShape, stated
from tripscope_core.trace.symbolic import low


def _explicit(op: Op, prim: p.Prim, x: Shape, window: Shape) -> Op:
    """With the padding that `padding_mode` comes to, by the formulas of TensorRT's `PaddingMode`."""
    attrs, mode = op.attrs, op.attrs["padding_mode"]
    before, after = list(attrs["pre_padding"]), list(attrs["post_padding"])
    for axis, (size, stride) in enumerate(zip(x[-len(window) :], attrs["stride"], strict=True)):
        reach = (window[axis] - 1) * (attrs["dilation"][axis] if "dilation" in attrs else 1) + 1
        if mode.startswith("SAME"):
            total = max(reach - stride if prim is p.DECONVOLUTION else (size - 1) // stride * stride + reach - size, 0)
            before[axis] = total // 2 if mode == "SAME_UPPER" else total - total // 2
            after[axis] = total - before[axis]
        elif mode == "EXPLICIT_ROUND_UP" and prim is not p.DECONVOLUTION:
            after[axis] += (reach - size - before[axis] - after[axis]) % stride
    return variant(op, prim, pre_padding=before, post_padding=after)


def _deconvolve(op: Op, x: Array, kernel: Array, bias: Array | None = None) -> Array:
    """Negative padding, which is how the parser writes `output_padding`, adds elements that only the bias reaches."""
    before, after = np.array(op.attrs["pre_padding"]), np.array(op.attrs["post_padding"])
    inner = variant(op, op.prim, pre_padding=before.clip(0).tolist(), post_padding=after.clip(0).tolist())
    return biased(pad(op, run(inner, x, kernel), (-before).clip(0), (-after).clip(0)), bias)


def _padded(prim: p.Prim) -> p.Prim:
    def explicit(op: Op, x: Any, kernel: Any = None, bias: Any = None) -> Op:
        window = op.attrs["kernel_dims"] if kernel is None else kernel.shape[2:]
        return _explicit(op, prim, tuple(map(low, x.shape)), tuple(map(low, window)))

    def rule(op: Op, x: Facts, *others: Facts) -> SymbolicShape:
        count = len(op.attrs["stride"])
        if prim is p.DECONVOLUTION or all(isinstance(size, int) for size in x.shape[-count:]):
            return RULES[prim](explicit(op, x, *others), x, *others)
        return (x.shape[0], *stated(op)[1:])

    def kernel(op: Op, shape: Shape, x: Array, *others: Array) -> Any:
        plain = explicit(op, x, *others)
        if prim is p.DECONVOLUTION:
            return _deconvolve(plain, x, *others)
        averages_padding = prim is p.AVG_POOLING and not op.attrs["avg_excludes_padding"]
        if averages_padding and op.attrs["padding_mode"] == "EXPLICIT_ROUND_UP":
            # The padding that was asked for counts towards the average, and what rounding up adds does not.
            before, after = op.attrs["pre_padding"], op.attrs["post_padding"]
            added = np.subtract(plain.attrs["post_padding"], after).tolist()
            plain = variant(op, prim, pre_padding=[0] * len(added), post_padding=added, avg_excludes_padding=True)
            x = pad(op, floats(x), before, after)
        return run(plain, x, *others)

    return primitive(prim.name, rule)(kernel)


PADDED = {prim: _padded(prim) for prim in (p.CONVOLUTION, p.DECONVOLUTION, p.MAX_POOLING, p.AVG_POOLING)}


@primitive("lrn", as_first)
def LRN(op: Op, shape: Shape, x: Array) -> Any:
    x, size = floats(x), op.attrs["window_size"]
    limits.check_work(op, x.size * size * limits.ELEMENT_COST)
    squares = np.moveaxis(x * x, -3, -1)
    squares = pad(op, squares, [(size - 1) // 2], [size // 2])
    sums = np.moveaxis(np.lib.stride_tricks.sliding_window_view(squares, size, -1).sum(-1), -1, -3)
    return x / (op.attrs["k"] + op.attrs["alpha"] / size * sums) ** op.attrs["beta"]


@primitive("group_norm", as_first)
def GROUP_NORM(op: Op, shape: Shape, x: Array, scale: Array, bias: Array) -> Any:
    grouped, one = x.reshape(shape[0], op.attrs["groups"], shape[1] // op.attrs["groups"], *shape[2:]), np.float32(1)
    axes = {2, *(axis + 1 for axis in op.attrs["axes"])}
    ones = np.full((1,) * grouped.ndim, one)
    normal = run(variant(op, p.LAYER_NORM, axes=sorted(axes)), grouped, ones, ones - one)
    return normal.reshape(shape) * floats(scale) + floats(bias)
