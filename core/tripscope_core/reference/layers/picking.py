"""Layers that write or choose elements by index."""

from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference import limits
from tripscope_core.reference.layers.declaring import as_first, known, primitive, run, variant
from tripscope_core.reference.numerics import floats, widened
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape
from tripscope_core.trace.shape_rules import RULES, Facts, SymbolicShape, stated


@primitive("scatter_elements", as_first)
def SCATTER_ELEMENTS(op: Op, shape: Shape, x: Array, index: Array, updates: Array) -> Array:
    coordinates: list[Array] = list(np.indices(index.shape, sparse=True))
    coordinates[op.attrs["dim"]] = index
    result = x.copy()
    result[tuple(coordinates)] = updates
    return result


@primitive("scatter_nd", as_first)
def SCATTER_ND(op: Op, shape: Shape, x: Array, index: Array, updates: Array) -> Array:
    result = x.copy()
    result[tuple(np.moveaxis(index, -1, 0))] = updates
    return result


@primitive("one_hot")
def ONE_HOT(op: Op, shape: Shape, index: Array, values: Array, depth: Array) -> Any:
    count = int(depth.item())
    limits.check_size(op, (*index.shape, count))
    hot = np.where(index < 0, index + count, index)[..., None] == np.arange(count)
    return np.moveaxis(np.where(hot, values[1], values[0]), -1, op.attrs["dim"])


@primitive("non_zero")
def NON_ZERO(op: Op, shape: Shape, x: Array) -> Array:
    limits.check_size(op, (x.ndim, int(np.count_nonzero(x))))
    return np.argwhere(widened(x)).T


@primitive("reverse_sequence", as_first)
def REVERSE_SEQUENCE(op: Op, shape: Shape, x: Array, lengths: Array) -> Array:
    coordinates = list(np.indices(shape, sparse=True))
    step, length = coordinates[op.attrs["sequence_axis"]], lengths[coordinates[op.attrs["batch_axis"]]]
    coordinates[op.attrs["sequence_axis"]] = np.where(step < length, length - 1 - step, step)
    return np.asarray(x[tuple(coordinates)])


@primitive("cumulative", as_first)
def CUMULATIVE(op: Op, shape: Shape, x: Array, axis: Array) -> Any:
    along = np.moveaxis(widened(x), int(axis.item()), 0)[:: -1 if op.attrs["reverse"] else 1]
    sums = run(variant(op, p.CUMULATIVE, dim=0), along)
    if op.attrs["exclusive"]:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[:: -1 if op.attrs["reverse"] else 1], 0, int(axis.item()))


def _top_k(prim: p.Prim) -> p.Prim:
    """`k` is an operand."""

    def rule(op: Op, x: Facts, k: Facts) -> SymbolicShape:
        count = known(k)
        return RULES[prim](variant(op, prim, k=count[0]), x) if count else stated(op)

    return primitive(prim.name, rule)(lambda op, shape, x, k: run(variant(op, prim, k=int(k.item())), x))


TOP_K = {prim: _top_k(prim) for prim in (p.TOP_K_MAX, p.TOP_K_MIN)}


@primitive("kv_cache_update", as_first)
def KV_CACHE_UPDATE(op: Op, shape: Shape, cache: Array, update: Array, starts: Array) -> Array:
    result = cache.copy()
    for batch, start in enumerate(starts.tolist()):
        result[batch, :, start : start + update.shape[2]] = update[batch]
    return result


def _suppress(op: Op, boxes: Array, scores: Array, most: int, overlap: float, least: float) -> list[int]:
    """`boxes` has the shape (count, 2, 2): the low corner, then the high one."""
    areas, kept = (boxes[:, 1] - boxes[:, 0]).prod(-1), list[int]()
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] > least]
    limits.check_work(op, order.size * min(order.size, most) * limits.ELEMENT_COST)
    while order.size and len(kept) < most:
        best, order = int(order[0]), order[1:]
        kept.append(best)
        sides = np.minimum(boxes[order, 1], boxes[best, 1]) - np.maximum(boxes[order, 0], boxes[best, 0])
        shared = sides.clip(0).prod(-1)
        order = order[~(shared / (areas[order] + areas[best] - shared) > overlap)]
    return kept


@primitive("nms")
def NMS(op: Op, shape: Shape, boxes: Array, scores: Array, most: Array, overlap: Array, least: Array) -> Any:
    """Rows of (batch, class, box), by batch and then by falling score, and how many there are."""
    pairs, scores = floats(boxes).reshape((*boxes.shape[:-1], 2, 2)), floats(scores)
    if op.attrs["bounding_box_format"] == "CENTER_SIZES":
        pairs = np.stack([pairs[..., 0, :] + side * pairs[..., 1, :] / 2 for side in (-1, 1)], -2)
    corners = np.sort(pairs if boxes.ndim == 4 else pairs[:, :, None], -2)
    corners = np.broadcast_to(corners, (*scores.shape, 2, 2))
    settings = int(most.item()), overlap.item(), least.item()
    limits.check_work(op, scores.shape[0] * scores.shape[2] * limits.CALL_ELEMENTS * limits.ELEMENT_COST)
    rows = [
        (batch, label, box)
        for batch, label in np.ndindex(scores.shape[0], scores.shape[2])
        for box in _suppress(op, corners[batch, :, label], scores[batch, :, label], *settings)
    ]
    rows.sort(key=lambda row: (row[0], -scores[row[0], row[2], row[1]]))
    return np.array(rows, np.int64).reshape(-1, 3), np.array(len(rows))
