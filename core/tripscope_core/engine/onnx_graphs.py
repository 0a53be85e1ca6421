"""Walks an ONNX model's graphs, and says which of its types TensorRT has."""

from collections.abc import Iterable, Iterator

import onnx
from onnx import TensorProto

from tripscope_core import dtypes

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


def subgraphs(node: onnx.NodeProto) -> list[tuple[str, onnx.GraphProto]]:
    found = []
    for attribute in node.attribute:
        found += [(attribute.name, graph) for graph in [attribute.g] * attribute.HasField("g") + [*attribute.graphs]]
    return found


def all_nodes(nodes: Iterable[onnx.NodeProto], depth: int = 0) -> Iterator[tuple[onnx.NodeProto, int]]:
    """With those of their subgraphs, and how deep each lies."""
    for node in nodes:
        yield node, depth
        for _, graph in subgraphs(node):
            yield from all_nodes(graph.node, depth + 1)


def all_graphs(graph: onnx.GraphProto) -> list[onnx.GraphProto]:
    return [graph, *(inner for node, _ in all_nodes(graph.node) for _, inner in subgraphs(node))]


def true_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Older files list their initializers as inputs too."""
    stored = {each.name for each in graph.initializer} | {each.values.name for each in graph.sparse_initializer}
    return [each for each in graph.input if each.name not in stored]
