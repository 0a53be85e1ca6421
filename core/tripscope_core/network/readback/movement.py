"""Reads the layers that move or choose elements."""

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.mlir import forms
from tripscope_core.network import layers
from tripscope_core.network.readback.reader import READERS, Reader, plain
from tripscope_core.reference.layers import picking, shaping
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value

READERS.update(
    SHAPE=lambda r: r.emit(p.SHAPE),
    CONCATENATION=lambda r: r.emit(p.CONCATENATE, dim=r["axis"]),
    SQUEEZE=lambda r: r.emit(shaping.SQUEEZE),
    UNSQUEEZE=lambda r: r.emit(shaping.UNSQUEEZE),
    ONE_HOT=lambda r: r.emit(picking.ONE_HOT, dim=r["axis"]),
    NON_ZERO=lambda r: r.emit(picking.NON_ZERO),
    REVERSE_SEQUENCE=lambda r: r.emit(picking.REVERSE_SEQUENCE, **r.each("batch_axis", "sequence_axis")),
)


@READERS.register("SHUFFLE")
def _shuffle(r: Reader) -> Op:
    def order(name: str, rank: int) -> tuple[int, ...] | None:
        permutation: tuple[int, ...] = plain(getattr(r.layer, name))[:rank]  # eight entries unless it was set
        if permutation == tuple(range(rank)):
            return None
        r.settings[name] = permutation
        return permutation

    value, rank = r.inputs[0], len(r.types[0][1])
    if first := order("first_transpose", value.rank):
        value = r.step(p.PERMUTE, [value], value.dtype, value.rank, permutation=first)
    if 1 in r.inputs or r.layer.reshape_dims is not None:
        sizes, copies = r.vector(1, "reshape_dims"), r.layer.zero_is_placeholder
        is_plain = sizes.data is not None and bool((sizes.data >= copies).all())
        if copies and not is_plain:
            r.settings["zero_is_placeholder"] = True
        prim = p.RESHAPE if is_plain else shaping.SHUFFLE
        value = r.step(prim, [value, sizes], value.dtype, rank, zero_is_placeholder=copies)
    if second := order("second_transpose", rank):
        return r.emit(p.PERMUTE, value, permutation=second)
    if not r.ops:
        return r.emit(p.IDENTITY)
    last = r.ops.pop()
    return r.emit(last.prim, *last.operands, **last.attrs)


@READERS.register("SLICE")
def _slice(r: Reader) -> Op:
    x = r.inputs[0]
    vectors: list[Value] = [r.vector(position, name) for position, name in enumerate(("start", "shape", "stride"), 1)]
    if 5 in r.inputs or r.layer.axes:
        axes = r.vector(5, "axes")
        wholes = r.integers([0] * x.rank), r.step(p.SHAPE, [x], dtypes.int64, 1), r.integers([1] * x.rank)
        pairs = zip(wholes, vectors, strict=True)
        vectors = [r.step(shaping.SPREAD, [whole, part, axes], dtypes.int64, 1) for whole, part in pairs]
    prim = r.prim("mode", layers.SAMPLE_MODES, shaping.SAMPLE_MODES)
    if prim is p.SLICE_FILL:
        vectors.append(r.inputs.get(4) or r.constant(np.zeros((), x.dtype.numpy)))
    return r.emit(prim, x, *vectors)


@READERS.register("GATHER")
def _gather(r: Reader) -> Op:
    prim = r.prim("mode", layers.GATHER_MODES)
    if prim is p.GATHER_ND:
        return r.emit(prim, batch_dims=r["num_elementwise_dims"])
    r.expect(num_elementwise_dims=0)
    return r.emit(prim, dim=r["axis"])


@READERS.register("SCATTER")
def _scatter(r: Reader) -> Op:
    return r.emit(picking.SCATTER_ND) if r["mode"] == "ND" else r.emit(picking.SCATTER_ELEMENTS, dim=r["axis"])


@READERS.register("TOPK")
def _top_k(r: Reader) -> Op:
    prim, axis = r.prim("op", forms.TOP_K), r.axes()[0]
    return r.emit(picking.TOP_K[prim], dim=axis) if 1 in r.inputs else r.emit(prim, dim=axis, k=r["k"])


@READERS.register("KV_CACHE_UPDATE")
def _kv_cache_update(r: Reader) -> Op:
    r.expect(cache_mode="LINEAR", update_form="PADDED_BHND")
    return r.emit(picking.KV_CACHE_UPDATE, r.inputs[0], r.inputs[1], r.inputs[2])


@READERS.register("NMS")
def _nms(r: Reader) -> Op:
    thresholds = [r.inputs.get(position) or r.constant(np.zeros((), np.float32)) for position in (3, 4)]
    return r.emit(picking.NMS, r.inputs[0], r.inputs[1], r.inputs[2], *thresholds, **r.each("bounding_box_format"))
