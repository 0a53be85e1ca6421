"""Reads constants, and the layers that compute."""

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.mlir import forms
from tripscope_core.network.readback.reader import READERS, NotModelled, Reader, plain
from tripscope_core.reference.layers import attention, elementwise, picking, quantization, shaping, windows
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value

READERS.update(
    ELEMENTWISE=lambda r: r.emit(r.prim("op", forms.ELEMENT_WISE, elementwise.ELEMENT_WISE)),
    UNARY=lambda r: r.emit(r.prim("op", forms.UNARY, elementwise.UNARY)),
    PARAMETRIC_RELU=lambda r: r.emit(elementwise.PARAMETRIC_RELU),
    SELECT=lambda r: r.emit(p.WHERE),
    CAST=lambda r: r.emit(p.CAST),
    IDENTITY=lambda r: r.emit(p.IDENTITY),
    REDUCE=lambda r: r.emit(r.prim("op", forms.REDUCE), dim=r.axes(), keepdim=r["keep_dims"]),
    SOFTMAX=lambda r: r.emit(p.SOFTMAX, dim=r.axes()[0]),
    EINSUM=lambda r: r.emit(attention.EINSUM, **r.each("equation")),
    ROTARY_EMBEDDING=lambda r: r.emit(attention.ROTARY_EMBEDDING, **r.each("interleaved", "rotary_embedding_dim")),
    ATTENTION_OUTPUT=lambda r: r.emit(p.IDENTITY),
)


@READERS.register("CONSTANT")
def _constant(r: Reader) -> Op:
    of, weights, made_for = r.types[0][0], r.weights("weights", r.network.arrays), r.source.op.attrs
    data = (np.empty(0, of.numpy) if weights is None else weights).reshape(r["shape"])
    if data.dtype != of.numpy:
        raise NotModelled(f"weights of {data.dtype} in a constant of {of}")
    is_derived = data.size > 1 and issubclass(of, dtypes.floating)  # from a model's weights, by the parser
    return r.constant(data, made_for.get("weight", "weights" if is_derived else None))


@READERS.register("ACTIVATION")
def _activation(r: Reader) -> Op:
    prim = r.prim("type", forms.ACTIVATION, elementwise.ACTIVATIONS)
    return r.emit(prim, **r.each(*elementwise.ACTIVATION_SETTINGS.get(r["type"], ())))


@READERS.register("SCALE")
def _scale(r: Reader) -> Op:
    """(x * scale + shift) ** power. A part that has no weights is left out."""
    value, mode, axis = r.inputs[0], r["mode"], r["channel_axis"]
    r.require(mode != "ELEMENTWISE", "mode=ELEMENTWISE")
    sizes = [-1 if each == axis else 1 for each in range(value.rank)]
    for prim, name in ((p.MUL, "scale"), (p.ADD, "shift"), (p.POW, "power")):
        if (weights := r.weights(name)) is not None:
            value = r.emit(prim, value, r.constant(weights.reshape(sizes), name))
    return value.op if r.ops else r.emit(p.IDENTITY)


@READERS.register("FILL")
def _fill(r: Reader) -> Op:
    r.expect(operation="LINSPACE")
    of, dims = r.types[0]
    start = r.inputs.get(1) or r.constant(np.array(r["alpha"]).astype(of.numpy))
    r.require(2 in r.inputs or len(dims) == 1, "one step for several dims")
    steps = r.inputs.get(2) or r.constant(np.array([r["beta"]]).astype(of.numpy))
    return r.emit(p.LINSPACE, r.vector(0, "shape"), start, steps)


@READERS.register("MATRIX_MULTIPLY")
def _matrix_multiply(r: Reader) -> Op:
    of, ways = r.types[0][0], [plain(r.layer.op0), plain(r.layer.op1)]
    operands: list[Value] = []
    added = []  # the dims of size 1 that make matrices of a batch of vectors
    for position, value in r.inputs.items():
        if ways[position] == "TRANSPOSE":
            r.settings[f"op{position}"] = "TRANSPOSE"
            order = (*range(value.rank - 2), value.rank - 1, value.rank - 2)
            value = r.step(p.PERMUTE, [value], value.dtype, value.rank, permutation=order)
        elif ways[position] == "VECTOR" and value.rank > 1:
            r.settings[f"op{position}"] = "VECTOR"
            added.append(position - 2)
            value = r.step(shaping.UNSQUEEZE, [value, r.integers(added[-1:])], value.dtype, value.rank + 1)
        operands.append(value)
    if not added:
        return r.emit(p.MATRIX_MULTIPLY, *operands)
    return r.emit(shaping.SQUEEZE, r.step(p.MATRIX_MULTIPLY, operands, of, operands[0].rank), r.integers(added))


@READERS.register("NORMALIZATION")
def _normalization(r: Reader) -> Op:
    if r.has(num_groups=1):
        return r.emit(p.LAYER_NORM, axes=r.axes(), eps=r["epsilon"])
    r.expect(is_v2=True)
    return r.emit(windows.GROUP_NORM, axes=r.axes(), eps=r["epsilon"], groups=r["num_groups"])


@READERS.register("CUMULATIVE")
def _cumulative(r: Reader) -> Op:
    r.expect(op="SUM")
    if r.has(exclusive=False, reverse=False) and (axis := r.inputs[1].data) is not None:
        return r.emit(p.CUMULATIVE, r.inputs[0], dim=int(axis.item()))
    return r.emit(picking.CUMULATIVE, **r.each("exclusive", "reverse"))


@READERS.register("QUANTIZE", "DEQUANTIZE")
def _quantization(r: Reader) -> Op:
    x, scale, to = r.inputs[0], r.inputs[1], r.types[0][0]
    own, general = (
        (p.QUANTIZE, quantization.QUANTIZE) if r.kind == "QUANTIZE" else (p.DEQUANTIZE, quantization.DEQUANTIZE)
    )
    r.require(to is not dtypes.uint8, "quantizing to uint8")
    axis = r["axis"] if scale.rank == 1 else None
    is_plain = scale.dims != (1,) and (scale.rank < 2 or (scale.rank == 2 and scale.dims[1] == x.dims[1]))
    return r.emit(own if is_plain and len(r.inputs) == 2 and to in dtypes.ALL else general, dim=axis)


@READERS.register("ATTENTION_INPUT")
def _attention(r: Reader) -> Op:
    """The settings are on an object that this layer shares with the one that gives its result out."""
    r.layer = r.layer.attention
    r.expect(query_form="PADDED_BHND", key_value_form="PADDED_BHND")
    r.require(list(r.inputs) in ([0, 1, 2], [0, 1, 2, 3]), "attention that is quantized or has lengths")
    extras = r.setting("key_value_lengths"), r.setting("normalization_quantize_scale")
    r.require(all(extra is None for extra in extras), "this attention")
    return r.emit(attention.ATTENTION, **r.each("causal_kind", "norm_op"))
