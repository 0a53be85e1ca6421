"""The TensorRT layer of each primitive."""

from collections.abc import Callable
from typing import Any

from tripscope_core.base.tables import Table
from tripscope_core.cuda.bindings import data_type
from tripscope_core.mlir import forms
from tripscope_core.network.writer import Writer
from tripscope_core.reference.spatial import CUBIC_COEFFICIENT
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value
from tripscope_core.trace.symbolic import differ

#: Gets the writer, the op and its operands. Returns a tensor, or a list of one for each result.
Layer = Callable[..., Any]
#: Constants are left out: the writer adds each where it is first needed.
LAYERS = Table[p.Prim, Layer]()

SAMPLE_MODES = {p.SLICE: "STRICT_BOUNDS", p.SLICE_FILL: "FILL", p.SLICE_REFLECT: "REFLECT"}
GATHER_MODES = {p.GATHER: "DEFAULT", p.GATHER_ELEMENTS: "ELEMENT", p.GATHER_ND: "ND"}
INTERPOLATIONS = {p.RESIZE_NEAREST: "NEAREST", p.RESIZE_LINEAR: "LINEAR", p.RESIZE_CUBIC: "CUBIC"}


def _mask(*axes: int) -> int:
    return sum(1 << axis for axis in axes)


@LAYERS.register(*p.BINARY)
def _element_wise(w: Writer, op: Op, a: Value, b: Value) -> Any:
    operation = getattr(w.trt.ElementWiseOperation, forms.ELEMENT_WISE[op.prim])
    return w.add(op, w.definition.add_elementwise(w[a], w[b], operation))


@LAYERS.register(*p.UNARY)
def _unary(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_unary(w[x], getattr(w.trt.UnaryOperation, forms.UNARY[op.prim])))


@LAYERS.register(*p.ACTIVATIONS)
def _activation(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_activation(w[x], getattr(w.trt.ActivationType, forms.ACTIVATION[op.prim])))


@LAYERS.register(p.WHERE)
def _select(w: Writer, op: Op, condition: Value, a: Value, b: Value) -> Any:
    return w.add(op, w.definition.add_select(w[condition], w[a], w[b]))


@LAYERS.register(p.CAST)
def _cast(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_cast(w[x], data_type(op.dtype)))


@LAYERS.register(p.IDENTITY)
def _identity(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_identity(w[x]))


@LAYERS.register(p.QUANTIZE, p.DEQUANTIZE)
def _quantize(w: Writer, op: Op, x: Value, scale: Value) -> Any:
    add = w.definition.add_quantize if op.prim is p.QUANTIZE else w.definition.add_dequantize
    axis: dict[str, Any] = {} if op.attrs["dim"] is None else {"axis": op.attrs["dim"]}
    return w.add(op, add(w[x], w[scale], data_type(op.dtype)), **axis)


@LAYERS.register(*p.REDUCTIONS)
def _reduce(w: Writer, op: Op, x: Value) -> Any:
    operation = getattr(w.trt.ReduceOperation, forms.REDUCE[op.prim])
    return w.add(op, w.definition.add_reduce(w[x], operation, _mask(*op.attrs["dim"]), op.attrs["keepdim"]))


@LAYERS.register(p.TOP_K_MAX, p.TOP_K_MIN)
def _top_k(w: Writer, op: Op, x: Value) -> Any:
    operation = getattr(w.trt.TopKOperation, forms.TOP_K[op.prim])
    layer = w.definition.add_topk(w[x], operation, op.attrs["k"], _mask(op.attrs["dim"]))
    return [w.add(op, layer), layer.get_output(1)]


@LAYERS.register(p.SOFTMAX)
def _softmax(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_softmax(w[x]), axes=_mask(op.attrs["dim"]))


@LAYERS.register(p.CUMULATIVE)
def _cumulative(w: Writer, op: Op, x: Value) -> Any:
    axis = w.integers(op, op.attrs["dim"], "give the axis as a tensor")
    return w.add(op, w.definition.add_cumulative(w[x], axis, w.trt.CumulativeOperation.SUM, False, False))


@LAYERS.register(p.MATRIX_MULTIPLY)
def _matrix_multiply(w: Writer, op: Op, a: Value, b: Value) -> Any:
    left, right = (w.trt.MatrixOperation.VECTOR if each.rank == 1 else w.trt.MatrixOperation.NONE for each in (a, b))
    return w.add(op, w.definition.add_matrix_multiply(w[a], left, w[b], right))


@LAYERS.register(p.LAYER_NORM, p.INSTANCE_NORM)
def _normalization(w: Writer, op: Op, x: Value, scale: Value, bias: Value) -> Any:
    layer = w.definition.add_normalization_v2(w[x], w[scale], w[bias], _mask(*op.attrs["axes"]))
    return w.add(op, layer, epsilon=op.attrs["eps"])


@LAYERS.register(p.SHAPE)
def _shape(w: Writer, op: Op, x: Value) -> Any:
    shape = w.add(op, w.definition.add_shape(w[x]))
    return w.add(op, w.definition.add_cast(shape, w.trt.int32), "narrow TensorRT's int64 shape to int32")


def _reshaped(w: Writer, op: Op, tensor: Any, sizes: list[int], inputs: dict[int, Any], note: str | None = None) -> Any:
    static: dict[str, Any] = {} if inputs else {"reshape_dims": sizes}
    return w.add(op, w.definition.add_shuffle(tensor), note, inputs, zero_is_placeholder=False, **static)


@LAYERS.register(p.RESHAPE)
def _reshape(w: Writer, op: Op, x: Value, shape: Value) -> Any:
    return _reshaped(w, op, w[x], w.static(shape), w.dynamic({1: shape}))


@LAYERS.register(p.COLLAPSE_RANK)
def _collapse_rank(w: Writer, op: Op, x: Value) -> Any:
    return _reshaped(w, op, w[x], [], {})


@LAYERS.register(p.PERMUTE)
def _permute(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_shuffle(w[x]), first_transpose=op.attrs["permutation"])


@LAYERS.register(p.BROADCAST)
def _broadcast(w: Writer, op: Op, x: Value, shape: Value) -> Any:
    """A slice with a stride of 0 along each dim that grows."""
    tensor, rank, ones = w[x], op.rank, [1] * op.rank
    if x.rank < rank:
        if x.rank:
            raise op.error("Invalid MLIR: only a scalar may gain dims in a broadcast.")
        tensor = _reshaped(w, op, tensor, ones, {}, "give the scalar the rank of the result")
    before, after = w.shapes[x].shape or ones, w.shapes[op.result].shape
    strides = [
        0 if old == 1 else 1 if old == new or differ(old, 1) else None for old, new in zip(before, after, strict=True)
    ]
    inputs = w.dynamic({2: shape})
    if None in strides:
        note = "compute the strides, min(size - 1, 1), because a dim may or may not be 1"
        inputs[3], one = w.add(op, w.definition.add_shape(tensor), note), w.integers(op, ones, note)
        for operation in (w.trt.ElementWiseOperation.SUB, w.trt.ElementWiseOperation.MIN):
            inputs[3] = w.add(op, w.definition.add_elementwise(inputs[3], one, operation), note)
    layer = w.definition.add_slice(tensor, [0] * rank, w.static(shape), [stride or 0 for stride in strides])
    return w.add(op, layer, inputs=inputs)


@LAYERS.register(p.CONCATENATE)
def _concatenate(w: Writer, op: Op, *parts: Value) -> Any:
    return w.add(op, w.definition.add_concatenation([w[part] for part in parts]), axis=op.attrs["dim"])


@LAYERS.register(p.LINSPACE)
def _linspace(w: Writer, op: Op, shape: Value, start: Value, step: Value) -> Any:
    inputs = w.dynamic({0: shape}) | {1: w[start], 2: w[step]}
    layer = w.definition.add_fill(w.static(shape), w.trt.FillOperation.LINSPACE, data_type(op.dtype))
    return w.add(op, layer, inputs=inputs)


@LAYERS.register(*p.SLICES)
def _slice(w: Writer, op: Op, x: Value, start: Value, size: Value, stride: Value, fill: Value | None = None) -> Any:
    inputs = w.dynamic({1: start, 2: size, 3: stride}) | ({4: w[fill]} if fill else {})
    layer = w.definition.add_slice(w[x], w.static(start), w.static(size), w.static(stride))
    return w.add(op, layer, inputs=inputs, mode=getattr(w.trt.SampleMode, SAMPLE_MODES[op.prim]))


@LAYERS.register(p.STATIC_SLICE)
def _static_slice(w: Writer, op: Op, x: Value) -> Any:
    return w.add(op, w.definition.add_slice(w[x], op.attrs["start"], op.attrs["size"], op.attrs["stride"]))


@LAYERS.register(*p.GATHERS)
def _gather(w: Writer, op: Op, x: Value, index: Value) -> Any:
    layer = w.definition.add_gather_v2(w[x], w[index], getattr(w.trt.GatherMode, GATHER_MODES[op.prim]))
    if op.prim is p.GATHER_ND:
        return w.add(op, layer, num_elementwise_dims=op.attrs["batch_dims"])
    return w.add(op, layer, axis=op.attrs["dim"])


def _window(op: Op) -> dict[str, Any]:
    attrs = op.attrs
    return {"stride_nd": attrs["stride"], "pre_padding": attrs["pre_padding"], "post_padding": attrs["post_padding"]}


@LAYERS.register(p.CONVOLUTION, p.DECONVOLUTION)
def _convolution(w: Writer, op: Op, x: Value, kernel: Value, bias: Value | None = None) -> Any:
    if None in kernel.dims:
        raise op.error(f"TensorRT cannot build a convolution whose kernel has the dynamic shape {kernel.dims}.")
    inputs = {1: w[kernel]} | ({2: w[bias]} if bias else {})
    add = w.definition.add_convolution_nd if op.prim is p.CONVOLUTION else w.definition.add_deconvolution_nd
    layer = add(w[x], op.dims[1], kernel.dims[2:], w.trt.Weights(), w.trt.Weights())
    return w.add(
        op, layer, None, inputs, num_groups=op.attrs["groups"], dilation_nd=op.attrs["dilation"], **_window(op)
    )


@LAYERS.register(p.MAX_POOLING, p.AVG_POOLING)
def _pooling(w: Writer, op: Op, x: Value) -> Any:
    kind = getattr(w.trt.PoolingType, forms.POOLING[op.prim])
    layer = w.definition.add_pooling_nd(w[x], kind, op.attrs["kernel_dims"])
    return w.add(op, layer, average_count_excludes_padding=bool(op.attrs["avg_excludes_padding"]), **_window(op))


@LAYERS.register(*p.RESIZES)
def _resize(w: Writer, op: Op, x: Value, shape: Value | None = None) -> Any:
    inputs = w.dynamic({1: shape}) if shape else {}
    size: dict[str, Any] = {} if inputs else {"shape": w.static(shape)} if shape else {"scales": op.attrs["scales"]}
    return w.add(
        op,
        w.definition.add_resize(w[x]),
        inputs=inputs,
        resize_mode=getattr(w.trt.InterpolationMode, INTERPOLATIONS[op.prim]),
        coordinate_transformation=getattr(w.trt.ResizeCoordinateTransformation, forms.coordinate_transformation(op)),
        cubic_coeff=CUBIC_COEFFICIENT,
        **size,
    )
