"""Goes between a source and onnx-ir's form of a model, in which exporters give it and converters edit it."""

import numpy as np
import onnx
import onnx_ir as ir

from tripscope.model.exported import Exported
from tripscope.sources.onnx.files import serialized
from tripscope.sources.onnx.graphs import Malformed, all_graphs, all_nodes, all_tensors
from tripscope.sources.onnx.limits import check_size
from tripscope.sources.onnx.outline import Outline
from tripscope.sources.onnx.source import LEAST_BYTES, OnnxSource, new_token
from tripscope_core.base.dtypes import Array, bytes_of
from tripscope_core.base.errors import TripyException
from tripscope_core.building.shared import SharedFile, is_shared


def _bytes(tensor: ir.TensorProtocol) -> Array:
    """As ONNX stores them. They are no copy if the tensor is contiguous and its elements are whole bytes."""
    if isinstance(tensor, ir.PackedTensor):
        return bytes_of(tensor.numpy_packed())
    return bytes_of(tensor.numpy()) if tensor.dtype.bitwidth >= 8 else np.frombuffer(tensor.tobytes(), np.uint8)


def _with_token(tensor: ir.TensorProtocol, token: bytes) -> ir.TensorProtocol:
    proto = onnx.TensorProto(data_type=tensor.dtype.value, dims=tensor.shape.numpy(), raw_data=token)
    if tensor.doc_string:
        proto.doc_string = tensor.doc_string
    stand_in = ir.serde.TensorProtoTensor(proto)
    stand_in.metadata_props.update(tensor.metadata_props)
    return stand_in


def _is_set_apart(tensor: ir.TensorProtocol) -> bool:
    return isinstance(tensor, ir.ExternalTensor) or (
        tensor.dtype != ir.DataType.STRING and tensor.nbytes >= LEAST_BYTES
    )


def source_of(model: ir.Model, share: bool = True) -> OnnxSource:
    """Leaves the model as it was. Without `share`, the weights are not copied, which is enough for saving."""
    stored = {value: value.const_value for graph in model.graphs() for value in graph.initializers.values()}
    large = {value: tensor for value, tensor in stored.items() if tensor is not None and _is_set_apart(tensor)}
    copies, weights = SharedFile(sum(tensor.nbytes for tensor in large.values()), len(large)), {}
    try:
        for value, tensor in large.items():
            if tensor.nbytes < LEAST_BYTES:
                token = tensor.tobytes()
            else:
                token, data = new_token(), _bytes(tensor)
                weights[token] = copies.add(data) if share and not is_shared(data) else data
            value.const_value = _with_token(tensor, token)
        proto = ir.serde.serialize_model(model)
    finally:
        for value, tensor in large.items():
            value.const_value = tensor
    check_size(proto)
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in all_tensors(proto)):
        raise Malformed("an attribute of one of its nodes is external data that has not been loaded")
    return OnnxSource(serialized(proto), weights)


def _view(tensor: ir.TensorProtocol, data: Array) -> ir.TensorProtocol:
    shape = ir.Shape(tensor.shape.numpy())
    if data.size != tensor.nbytes:
        raise TripyException(f"The data of the initializer {tensor.name!r} does not fit its shape.")
    view: ir.Tensor[Array] | ir.PackedTensor[Array]
    if tensor.dtype.bitwidth < 8:
        view = ir.PackedTensor(data, tensor.dtype, shape=shape, name=tensor.name)
    else:
        view = ir.Tensor(data.view(tensor.dtype.numpy()).reshape(shape.numpy()), tensor.dtype, name=tensor.name)
    view.doc_string = tensor.doc_string
    view.metadata_props.update(tensor.metadata_props)
    return view


def exported(source: OnnxSource, outline: Outline) -> Exported:
    """The source must have all its weights."""
    proto, names = source.model(), outline.exported_names()
    if any(graph.sparse_initializer for graph in all_graphs(proto.graph)):
        raise TripyException("This model has sparse initializers, which cannot be edited. Make them dense.")
    for index, node in zip(outline.in_model_order, all_nodes(proto.graph.node), strict=True):
        node.name = names[index]
    initializers = {tensor.raw_data for graph in all_graphs(proto.graph) for tensor in graph.initializer}
    for tensor in all_tensors(proto):
        tensor.ClearField("external_data")
        if (data := source.data_of(tensor)) is not None and tensor.raw_data not in initializers:
            tensor.raw_data = data.tobytes()
    model = ir.serde.deserialize_model(proto)
    for value in (value for graph in model.graphs() for value in graph.initializers.values()):
        stand_in = value.const_value
        if isinstance(stand_in, ir.serde.TensorProtoTensor) and (data := source.data_of(stand_in.raw)) is not None:
            value.const_value = _view(stand_in, data)
    origins = {name: node.origins for name, node in zip(names, outline.nodes, strict=True)}
    origins |= {names[index]: outline.nodes[index].origins for index in outline.in_model_order}  # over a value's
    return Exported(model, origins)
