"""Reads weights from the model itself. That is needed only for the dtypes whose values TensorRT's bindings hide."""

from functools import cached_property

import onnx

from tripscope.sources.onnx.graphs import all_graphs, all_nodes, constant_tensors
from tripscope.sources.onnx.outline import Outline
from tripscope.sources.onnx.parser import key_number
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array


class StoredWeights:
    def __init__(self, model: bytes, lent: dict[str, Array], outline: Outline) -> None:
        self._model, self._lent, self._nodes = model, lent, outline.nodes

    @cached_property
    def _tensors(self) -> dict[int, onnx.TensorProto]:
        """By the index of their nodes in the outline."""
        graph = onnx.ModelProto.FromString(self._model).graph
        tensors = {key_number(tensor.doc_string): tensor for each in all_graphs(graph) for tensor in each.initializer}
        for node in all_nodes(graph.node):
            if node.op_type == "Constant" and len(values := constant_tensors(node)) == 1:
                tensors[key_number(node.name)] = values[0]
        return tensors

    def __call__(self, index: int, position: int | None) -> Array | None:
        """The result of a node or, given a position, that input of it."""
        maker = index if position is None else self._nodes[index].maker(position)
        if maker not in self._tensors:
            return None
        tensor = self._tensors[maker]
        if tensor.name in self._lent:
            data = self._lent[tensor.name].tobytes()
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        try:
            array = onnx.numpy_helper.to_array(tensor)
        except ValueError:  # the data does not fit the shape
            return None
        return array if array.dtype in dtypes.ANY_BY_NUMPY else None

    def release(self) -> None:
        vars(self).pop("_tensors", None)
