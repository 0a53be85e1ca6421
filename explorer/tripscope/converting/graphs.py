"""What the converter needs to know of ONNX's ops and values."""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from tripscope_core.base.dtypes import Array

PRODUCTS = frozenset({"MatMul", "Gemm", "Conv", "ConvTranspose", "Einsum", "Attention", "LSTM", "GRU", "RNN"})
QUANTIZING = frozenset({"QuantizeLinear", "DequantizeLinear"})
#: Each element of their result is an element of an operand.
MOVING = frozenset(
    {"Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Expand", "Tile", "Identity", "Dropout", "Cast"}
    | {"Concat", "Split", "Slice", "Pad", "Trilu", "Where", "Gather", "GatherElements", "GatherND", "CastLike"}
    | {"ScatterND", "ScatterElements", "DepthToSpace", "SpaceToDepth", "ConstantOfShape", "If"}
)


def is_float32(value: ir.Value | None) -> bool:
    return value is not None and isinstance(value.type, ir.TensorType) and value.dtype == ir.DataType.FLOAT


def inputs_of(node: ir.Node) -> list[ir.Value]:
    """Without the optional ones that are left out."""
    return [value for value in node.inputs if value is not None]


def floats_taken(node: ir.Node) -> list[ir.Value]:
    return [value for value in inputs_of(node) if is_float32(value)]


def ends_of(graph: ir.Graph) -> list[ir.Value]:
    return [*graph.inputs, *graph.outputs]


def all_values(model: ir.Model) -> list[ir.Value]:
    given = [value for graph in model.graphs() for value in (*graph.inputs, *graph.initializers.values())]
    return given + [value for node in model.graph.all_nodes() for value in node.outputs]


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    return (attr.as_graph() for attr in node.attributes.values() if attr.type == ir.AttributeType.GRAPH)


def is_stored(value: ir.Value) -> bool:
    """Whether it is an initializer or the result of a Constant node."""
    producer = value.producer()
    return producer.op_type == "Constant" if producer else value.is_initializer()


def stored_array(value: ir.Value) -> Array | None:
    tensor = ir.convenience.get_const_tensor(value) if is_stored(value) else None
    return None if tensor is None else np.asarray(tensor.numpy())


def finite_peak(array: Array) -> float:
    """The finite element that is farthest from zero, with its sign."""
    if not array.size:
        return 0.0
    least, most = float(array.min()), float(array.max())
    if not np.isfinite([least, most]).all():
        return finite_peak(array[np.isfinite(array)])
    return most if most >= -least else least
