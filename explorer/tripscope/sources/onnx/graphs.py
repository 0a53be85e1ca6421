"""Walks an ONNX model's graphs, and says which of its types and tensors TensorRT can have."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import onnx
from google.protobuf.message import Message  # type: ignore[import-untyped,unused-ignore]
from onnx import TensorProto

from tripscope.sources.onnx.parser import Refusal
from tripscope_core.base import dtypes
from tripscope_core.trace.shape_rules import MAX_RANK

ELEMENTS: dict[int, dtypes.dtype] = {
    TensorProto.FLOAT: dtypes.float32,
    TensorProto.DOUBLE: dtypes.float32,  # as the parser narrows it
    TensorProto.FLOAT16: dtypes.float16,
    TensorProto.BFLOAT16: dtypes.bfloat16,
    TensorProto.FLOAT8E4M3FN: dtypes.float8,
    TensorProto.FLOAT4E2M1: dtypes.float4,
    TensorProto.INT4: dtypes.int4,
    TensorProto.INT8: dtypes.int8,
    TensorProto.UINT8: dtypes.uint8,
    TensorProto.INT32: dtypes.int32,
    TensorProto.INT64: dtypes.int64,
    TensorProto.BOOL: dtypes.bool_,
}
_OUR_NAMES = {"FLOAT": "float32", "DOUBLE": "float64", "FLOAT8E4M3FN": "float8", "FLOAT4E2M1": "float4"}
#: The messages that a tensor can lie within.
_HOLDERS = {"GraphProto", "FunctionProto", "TrainingInfoProto", "NodeProto", "AttributeProto", "SparseTensorProto"}


class Malformed(Exception):
    """Completes the sentence "Cannot open the model: ..."."""


def text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string field that is not UTF-8."""
    if isinstance(field, bytes):
        raise Malformed(f"the name {field[:60]!r} is not UTF-8")
    return field


class Attributes:
    """A node's plain attributes, their opset, and the names of its inputs. It keeps nothing of the model alive."""

    def __init__(self, node: onnx.NodeProto, opset: int) -> None:
        self.opset, self.inputs, self._values = opset, list(node.input), dict[str, Any]()
        for each in node.attribute:
            by_type = {each.INT: each.i, each.FLOAT: each.f, each.STRING: each.s, each.INTS: list(each.ints)}
            self._values[each.name] = by_type.get(each.type)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str, default: Any) -> Any:
        """The default also stands in for an attribute of another type than its own."""
        value = self._values.get(name)
        return value if isinstance(value, type(default)) else default


def element_name(element: int) -> str:
    name = TensorProto.DataType.Name(element) if element in TensorProto.DataType.values() else f"type {element}"
    return _OUR_NAMES.get(name) or name.lower()


def needed_bytes(tensor: TensorProto) -> int:
    """For a tensor of a type that TensorRT has."""
    bits = 64 if tensor.data_type == TensorProto.DOUBLE else int(8 * ELEMENTS[tensor.data_type].itemsize)
    return (math.prod(tensor.dims) * bits + 7) // 8


def tensor_fault(tensor: TensorProto, size: int | None) -> Refusal | None:
    """Why TensorRT cannot have a stored tensor, whose raw data, if it has any, takes `size` bytes."""
    if tensor.data_type not in ELEMENTS:
        return Refusal(None, "dtype", f"TensorRT has no type {element_name(tensor.data_type)}.")
    if len(tensor.dims) > MAX_RANK:
        return Refusal(None, "rank")
    if min(tensor.dims, default=0) < 0:
        return Refusal(None, "invalid", "Its shape has a negative size.")
    if size not in (None, needed := needed_bytes(tensor)):
        return Refusal(None, "invalid", f"It has {size:,} bytes of data, and its shape needs {needed:,}.")
    return None


def subgraphs(node: onnx.NodeProto) -> list[tuple[str, onnx.GraphProto]]:
    found = []
    for attribute in node.attribute:
        if attribute.HasField("g"):
            found.append((attribute.name, attribute.g))
        if attribute.graphs:
            found += [(attribute.name, graph) for graph in attribute.graphs]
    return found


def all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Each is followed by those of its subgraphs."""
    for node in nodes:
        yield node
        for _, graph in subgraphs(node):
            yield from all_nodes(graph.node)


def nodes_with_functions(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for body in (model.graph, *model.functions) for node in all_nodes(body.node)]


def all_graphs(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    return [graph, *(inner for node in all_nodes(graph.node) for _, inner in subgraphs(node))]


def all_tensors(within: Message) -> Iterator[TensorProto]:
    """Every tensor, wherever the format allows one."""
    for field, value in within.ListFields():
        kind = field.message_type.name if field.message_type else ""
        parts = [value] if isinstance(value, Message) else value
        if kind == "TensorProto":
            yield from parts
        elif kind in _HOLDERS:
            for part in parts:
                yield from all_tensors(part)


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list their initializers as inputs too."""
    stored = {each.name for each in graph.initializer} | {each.values.name for each in graph.sparse_initializer}
    return [each for each in graph.input if each.name not in stored]


def constant_tensors(node: onnx.NodeProto) -> list[TensorProto]:
    """The value of a Constant node, which is written as a tensor, a number or a list. A valid node has just one."""
    tensors = []
    for each in node.attribute:
        if each.HasField("t"):
            tensors.append(each.t)
        elif each.name in ("value_float", "value_floats"):
            values, dims = ([each.f], []) if each.HasField("f") else (list(each.floats), [len(each.floats)])
            tensors.append(TensorProto(data_type=TensorProto.FLOAT, dims=dims, float_data=values))
        elif each.name in ("value_int", "value_ints"):
            numbers, dims = ([each.i], []) if each.HasField("i") else (list(each.ints), [len(each.ints)])
            tensors.append(TensorProto(data_type=TensorProto.INT64, dims=dims, int64_data=numbers))
    return tensors
