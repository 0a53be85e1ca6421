"""Settles how each large tensor reaches NVIDIA's parser, which can be lent those of the main graph by name."""

import math
from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto

from tripscope.sources.onnx.graphs import ELEMENTS, all_graphs, all_tensors, needed_bytes, tensor_fault
from tripscope.sources.onnx.source import LEAST_BYTES, OnnxSource
from tripscope_core.base.dtypes import Array
from tripscope_core.building.shared import SharedArrays, SharedFile
from tripscope_core.trace.shape_rules import MAX_RANK

_MOST_SCALES = 1 << 20
_ALIGNMENT = 64


def _is_absent(tensor: TensorProto) -> bool:
    return bool(tensor.data_location == TensorProto.EXTERNAL)


def can_do_without_weights(model: onnx.ModelProto) -> bool:
    """Whether placeholders give the network its true shapes. A short vector may hold sizes, pads or scales."""
    absent = [tensor for tensor in all_tensors(model) if _is_absent(tensor)]
    if any(tensor_fault(tensor, None) for tensor in absent):
        return False
    return not any(len(tensor.dims) <= 1 and math.prod(tensor.dims) <= 2 * MAX_RANK for tensor in absent)


class _Placeholders:
    """Bytes for absent tensors. A vector gets ones, since it may hold scales. The others' zeros take no memory."""

    def __init__(self, model: onnx.ModelProto) -> None:
        sizes = [needed_bytes(each) for each in all_tensors(model) if _is_absent(each) and not tensor_fault(each, None)]
        self._zeros = SharedFile(max(sizes, default=0) + _ALIGNMENT * len(sizes), 1).zeros()

    def __call__(self, tensor: TensorProto) -> Array:
        if tensor_fault(tensor, None):
            return self._zeros[:0]
        is_float = tensor.data_type in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)
        if is_float and len(tensor.dims) == 1 and tensor.dims[0] <= _MOST_SCALES:
            return np.ones(tensor.dims[0], ELEMENTS[tensor.data_type].numpy).view(np.uint8)
        self._zeros = self._zeros[_ALIGNMENT:]  # TensorRT takes weights at one address for the same weights
        return self._zeros[: needed_bytes(tensor)]


def _lift_from_subgraphs(model: onnx.ModelProto, source: OnnxSource) -> None:
    """Moves large initializers to the main graph, where their names allow it."""
    graphs = all_graphs(model.graph)
    if len(graphs) == 1:
        return
    names = Counter(each.name for graph in graphs for each in (*graph.input, *graph.initializer))
    names.update(name for graph in graphs for node in graph.node for name in node.output)
    for graph in graphs[1:]:
        returned = {each.name for each in graph.output}
        for position, tensor in reversed(list(enumerate(graph.initializer))):
            is_large = source.data_of(tensor) is not None or _is_absent(tensor)
            if is_large and names[tensor.name] == 1 and tensor.name not in returned:
                model.graph.initializer.append(tensor)
                del graph.initializer[position]


def lend_weights(model: onnx.ModelProto, source: OnnxSource) -> SharedArrays:
    """Takes the tokens out of the parser's copy. Gives the data that it then lacks, by name, and puts the rest in."""
    lent = SharedArrays()
    if not (source.weights or source.absent):
        return lent
    _lift_from_subgraphs(model, source)
    tensors, placeholder = list(all_tensors(model)), _Placeholders(model) if source.absent else None
    names = Counter(tensor.name for tensor in tensors)
    lendable = {each.name for each in model.graph.initializer if names[each.name] == 1 and each.name}
    for tensor in tensors:
        data = placeholder(tensor) if placeholder and _is_absent(tensor) else source.data_of(tensor)
        if data is None:
            continue
        for field in ("raw_data", "data_location", "external_data"):
            tensor.ClearField(field)
        name = tensor.name
        if name in lendable and "\0" not in name and data.size >= LEAST_BYTES and not tensor_fault(tensor, data.size):
            lent[name] = data
        else:
            tensor.raw_data = data.tobytes()
    return lent
