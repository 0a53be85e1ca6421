"""Attention, rotary embedding and einsum."""

import math
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference import limits
from tripscope_core.reference.layers.declaring import as_first, primitive, run, variant
from tripscope_core.reference.numerics import floats, widened
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape


@primitive("attention", lambda op, query, key, value, *mask: (*query.shape[:-1], value.shape[-1]))
def ATTENTION(op: Op, shape: Shape, query: Array, key: Array, value: Array, mask: Array | None = None) -> Any:
    """The scores are not scaled. Query heads share key heads in consecutive groups."""
    heads, pairs = query.shape[:2], (query.shape[2], key.shape[2])
    limits.check_size(op, (*heads, *pairs), what="scores")
    for each in (key, value):
        limits.check_size(op, (*heads, *each.shape[2:]), [each], "repeated keys and values")
    limits.check_work(op, math.prod((*heads, *pairs)) * (key.shape[-1] + value.shape[-1]))
    key, value = (floats(each).repeat(query.shape[1] // each.shape[1], 1) for each in (key, value))
    scores = floats(query) @ key.swapaxes(-1, -2)
    if op.attrs["causal_kind"] != "NONE":
        rows, columns = scores.shape[-2:]
        offset = columns - rows if op.attrs["causal_kind"] == "LOWER_RIGHT" else 0
        scores = np.where(np.tri(rows, columns, offset, bool), scores, -np.inf)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + floats(mask)
    return (run(variant(op, p.SOFTMAX, dim=3), scores) if op.attrs["norm_op"] == "SOFTMAX" else scores) @ value


@primitive("rotary_embedding", as_first)
def ROTARY_EMBEDDING(op: Op, shape: Shape, x: Array, cos: Array, sin: Array, positions: Array | None = None) -> Array:
    """`x` has the dims (batch, heads, tokens, features)."""
    width, x = op.attrs["rotary_embedding_dim"] or shape[-1], floats(x)
    cos, sin = (floats(each if positions is None else each[positions])[:, None, :, : width // 2] for each in (cos, sin))
    if op.attrs["interleaved"]:
        halves = slice(0, width, 2), slice(1, width, 2)
    else:
        halves = slice(0, width // 2, 1), slice(width // 2, width, 1)
    first, second, result = x[..., halves[0]], x[..., halves[1]], x.copy()
    result[..., halves[0]], result[..., halves[1]] = cos * first - sin * second, sin * first + cos * second
    return result


@primitive("einsum")
def EINSUM(op: Op, shape: Shape, *operands: Array) -> Any:
    """TensorRT takes one or two operands and no ellipsis, so the work is one step for each choice of the labels."""
    given, arrow, wanted = op.attrs["equation"].replace(" ", "").partition("->")
    sizes: dict[str, int] = {}
    for labels, operand in zip(given.split(","), operands, strict=True):
        for label, size in zip(labels, operand.shape, strict=False):
            sizes[label] = max(size, sizes.get(label, 0))
    wanted = wanted if arrow else [label for label in sizes if given.count(label) == 1]
    limits.check_size(op, [sizes.get(label, 1) for label in wanted], operands)
    limits.check_work(op, math.prod(sizes.values()))
    return np.einsum(op.attrs["equation"], *map(widened, operands), optimize=True)
