"""Reads TensorRT's network object back, layer by layer, into a graph that the interpreter can run.

Only what TensorRT holds is used, so a setting that the writer got wrong or left at its default shows up as a wrong
value or a refusal, with no GPU.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.engine import layers
from tripscope_core.engine.bindings import DTYPES, tensorrt
from tripscope_core.engine.network import Network
from tripscope_core.engine.writer import Source
from tripscope_core.mlir import forms
from tripscope_core.reference.spatial import CUBIC_COEFFICIENT
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value, constant


class NetworkLayer(NamedTuple):
    name: str
    kind: str
    inputs: list[str]
    outputs: dict[str, Value]
    settings: dict[str, Any]
    source: Source


class Readback(NamedTuple):
    graph: Graph
    layers: list[NetworkLayer]


def _plain(setting: Any) -> Any:
    if setting is None or isinstance(setting, (bool, int, float)):
        return setting
    return setting.name if hasattr(setting, "name") else tuple(setting)


class _Reader:
    """Turns one layer into ops, and remembers the settings that it read."""

    def __init__(self, layer: Any, source: Source, values: Mapping[str, Value], ops: list[Op], array: Any) -> None:
        self.layer, self.source, self.array, self._ops = layer, source, array, ops
        tensors = map(layer.get_input, range(layer.num_inputs))
        self.input_names = {position: tensor.name for position, tensor in enumerate(tensors) if tensor is not None}
        self.inputs = {position: values[name] for position, name in self.input_names.items()}
        self.outputs = [layer.get_output(position) for position in range(layer.num_outputs)]
        self.settings: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        self.settings[name] = _plain(getattr(self.layer, name))
        return self.settings[name]

    def require(self, condition: bool, what: str) -> None:
        if not condition:
            raise self.source.op.error(f"The interpreter does not know {what}, in the layer {self.layer.name}.")

    def expect(self, **settings: Any) -> None:
        for name, wanted in settings.items():
            actual = _plain(getattr(self.layer, name))
            self.require(actual == wanted, f"{name}={actual}")

    def prim(self, name: str, family: Mapping[p.Prim, str]) -> p.Prim:
        matches = [prim for prim, case in family.items() if case == self[name]]
        self.require(bool(matches), f"{name}={self[name]}")
        return matches[0]

    def axes(self, name: str = "axes") -> tuple[int, ...]:
        mask = self[name]
        self.settings[name] = axes = tuple(axis for axis in range(mask.bit_length()) if mask >> axis & 1)
        return axes

    def constant(self, data: Any) -> Value:
        self._ops.append(constant(data, self.source.op.origins))
        return self._ops[-1].result

    def vector(self, position: int, name: str) -> Value:
        """A parameter that is an input if there is one at `position`, and else a setting."""
        return self.inputs.get(position) or self.constant(np.array(self[name], np.int64))

    def emit(self, prim: p.Prim, *operands: Value, **attrs: Any) -> Value:
        """Adds an op whose results are typed like the layer's. By default its operands are the layer's inputs."""
        types = [(DTYPES[tensor.dtype.name], (None,) * len(tensor.shape)) for tensor in self.outputs]
        self._ops.append(Op(prim, operands or list(self.inputs.values()), attrs, types, self.source.op.origins))
        return self._ops[-1].result


def _constant(r: _Reader) -> Value:
    weights = r.layer.weights  # opaque for the dtypes that NumPy lacks
    return r.constant((weights if isinstance(weights, np.ndarray) and weights.size else r.array).reshape(r["shape"]))


def _shuffle(r: _Reader) -> Value:
    def transposed(value: Value, name: str, rank: int) -> Value:
        order = _plain(getattr(r.layer, name))[:rank]  # eight entries unless it was set
        if order == tuple(range(rank)):
            return value
        r.settings[name] = order
        return r.emit(p.PERMUTE, value, permutation=order)

    value = transposed(r.inputs[0], "first_transpose", r.inputs[0].rank)
    if 1 in r.inputs or r.layer.reshape_dims is not None:
        r.expect(zero_is_placeholder=False)
        value = r.emit(p.RESHAPE, value, r.vector(1, "reshape_dims"))
    return transposed(value, "second_transpose", value.rank)


def _slice(r: _Reader) -> Value:
    vectors = [r.vector(position, name) for position, name in enumerate(("start", "shape", "stride"), 1)]
    prim = r.prim("mode", layers.SAMPLE_MODES)
    r.require(5 not in r.inputs and (4 in r.inputs) == (prim is p.SLICE_FILL), "this form of slice")
    return r.emit(prim, r.inputs[0], *vectors, *([r.inputs[4]] if prim is p.SLICE_FILL else []))


def _fill(r: _Reader) -> Value:
    r.expect(operation="LINSPACE")
    return r.emit(p.LINSPACE, r.vector(0, "shape"), r.inputs[1], r.inputs[2])


def _gather(r: _Reader) -> Value:
    prim = r.prim("mode", layers.GATHER_MODES)
    if prim is p.GATHER_ND:
        return r.emit(prim, batch_dims=r["num_elementwise_dims"])
    r.expect(num_elementwise_dims=0)
    return r.emit(prim, dim=r["axis"])


def _matrix_multiply(r: _Reader) -> Value:
    for position, value in r.inputs.items():
        r.expect(**{f"op{position}": "VECTOR" if value.rank == 1 else "NONE"})
    return r.emit(p.MATRIX_MULTIPLY)


def _normalization(r: _Reader) -> Value:
    r.expect(num_groups=1)
    return r.emit(p.LAYER_NORM, axes=r.axes(), eps=r["epsilon"])


def _cumulative(r: _Reader) -> Value:
    r.expect(op="SUM", exclusive=False, reverse=False)
    return r.emit(p.CUMULATIVE, r.inputs[0], dim=int(r.inputs[1].op.attrs["data"]))


def _quantization(prim: p.Prim) -> Callable[[_Reader], Value]:
    return lambda r: r.emit(prim, dim=r["axis"] if r.inputs[1].rank == 1 else None)


def _window(r: _Reader) -> dict[str, Any]:
    r.expect(padding_mode="EXPLICIT_ROUND_DOWN")
    return {"stride": r["stride_nd"], "pre_padding": r["pre_padding"], "post_padding": r["post_padding"]}


def _convolution(prim: p.Prim) -> Callable[[_Reader], Value]:
    return lambda r: r.emit(prim, groups=r["num_groups"], dilation=r["dilation_nd"], **_window(r))


def _pooling(r: _Reader) -> Value:
    prim, excludes = r.prim("type", forms.POOLING), r["average_count_excludes_padding"]
    return r.emit(prim, kernel_dims=r["window_size_nd"], avg_excludes_padding=excludes, **_window(r))


def _resize(r: _Reader) -> Value:
    r.expect(selector_for_single_pixel="FORMULA", nearest_rounding="FLOOR", cubic_coeff=CUBIC_COEFFICIENT)
    r.expect(exclude_outside=False)
    prim, align = r.prim("resize_mode", layers.INTERPOLATIONS), r["coordinate_transformation"] == "ALIGN_CORNERS"
    if 1 not in r.inputs and r.layer.scales:
        result = r.emit(prim, scales=r["scales"], align_corners=align)
    else:
        result = r.emit(prim, r.inputs[0], r.vector(1, "shape"), align_corners=align)
    r.expect(coordinate_transformation=forms.coordinate_transformation(result.op))
    return result


#: By layer type: the binding's class for it, and how to read it.
READERS: dict[str, tuple[str, Callable[[_Reader], Value]]] = {
    "CONSTANT": ("IConstantLayer", _constant),
    "ELEMENTWISE": ("IElementWiseLayer", lambda r: r.emit(r.prim("op", forms.ELEMENT_WISE))),
    "UNARY": ("IUnaryLayer", lambda r: r.emit(r.prim("op", forms.UNARY))),
    "ACTIVATION": ("IActivationLayer", lambda r: r.emit(r.prim("type", forms.ACTIVATION))),
    "SELECT": ("ISelectLayer", lambda r: r.emit(p.WHERE)),
    "CAST": ("ICastLayer", lambda r: r.emit(p.CAST)),
    "IDENTITY": ("IIdentityLayer", lambda r: r.emit(p.IDENTITY)),
    "QUANTIZE": ("IQuantizeLayer", _quantization(p.QUANTIZE)),
    "DEQUANTIZE": ("IDequantizeLayer", _quantization(p.DEQUANTIZE)),
    "REDUCE": ("IReduceLayer", lambda r: r.emit(r.prim("op", forms.REDUCE), dim=r.axes(), keepdim=r["keep_dims"])),
    "TOPK": ("ITopKLayer", lambda r: r.emit(r.prim("op", forms.TOP_K), dim=r.axes()[0], k=r["k"])),
    "SOFTMAX": ("ISoftMaxLayer", lambda r: r.emit(p.SOFTMAX, dim=r.axes()[0])),
    "CUMULATIVE": ("ICumulativeLayer", _cumulative),
    "MATRIX_MULTIPLY": ("IMatrixMultiplyLayer", _matrix_multiply),
    "NORMALIZATION": ("INormalizationLayer", _normalization),
    "SHAPE": ("IShapeLayer", lambda r: r.emit(p.SHAPE)),
    "SHUFFLE": ("IShuffleLayer", _shuffle),
    "CONCATENATION": ("IConcatenationLayer", lambda r: r.emit(p.CONCATENATE, dim=r["axis"])),
    "FILL": ("IFillLayer", _fill),
    "SLICE": ("ISliceLayer", _slice),
    "GATHER": ("IGatherLayer", _gather),
    "CONVOLUTION": ("IConvolutionLayer", _convolution(p.CONVOLUTION)),
    "DECONVOLUTION": ("IDeconvolutionLayer", _convolution(p.DECONVOLUTION)),
    "POOLING": ("IPoolingLayer", _pooling),
    "RESIZE": ("IResizeLayer", _resize),
}


def read_back(network: Network) -> Readback:
    trt, definition, inputs = tensorrt(), network.definition, network.inputs
    values = {definition.get_input(index).name: op.result for index, op in enumerate(inputs)}
    ops: list[Op] = []
    read = []
    for index, source in enumerate(network.sources):
        layer = definition.get_layer(index)
        kind = trt.ILayer.type.fget(layer).name  # some layers have a `type` of their own
        reader = _Reader(layer, source, values, ops, network.arrays.get(index))
        reader.require(kind in READERS, f"the layer type {kind}")
        interface, convert = READERS[kind]
        layer.__class__ = getattr(trt, interface)
        results = convert(reader).op.results
        outputs = {tensor.name: value for tensor, value in zip(reader.outputs, results, strict=True)}
        values |= outputs
        read.append(NetworkLayer(layer.name, kind, list(reader.input_names.values()), outputs, reader.settings, source))
    returned = [values[definition.get_output(index).name] for index in range(definition.num_outputs)]
    return Readback(Graph(network.name, inputs, ops, returned), read)
