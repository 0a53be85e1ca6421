"""Gets a network past the ops that only TensorRT-RTX lacks, so that the model still has values and findings.

In a second copy for the parser, each such node gives way to a new input of its result's type. When the network is read
back, one of our own kernels takes that input's place. Such a network is never built.
"""

from collections.abc import Mapping
from dataclasses import replace

import onnx
from onnx.helper import make_node

from tripscope.sources.onnx import gap_kernels
from tripscope.sources.onnx.blueprint import OnnxBlueprint, stand_in_name
from tripscope.sources.onnx.graphs import ELEMENTS, all_graphs
from tripscope.sources.onnx.outline import OnnxNode, Outline
from tripscope.sources.onnx.parser import key_number
from tripscope_core.network.definition import StandIn

KERNELS = {
    "NonZero": gap_kernels.NON_ZERO,
    "ScatterElements": gap_kernels.SCATTER_REDUCE,
    "RoiAlign": gap_kernels.ROI_ALIGN,
    "DeformConv": gap_kernels.DEFORMABLE_CONVOLUTION,
}


def _is_gap(node: OnnxNode) -> bool:
    if not node.settings or node.kind not in KERNELS or len(node.outputs) != 1:
        return False
    return node.kind != "ScatterElements" or node.settings.get("reduction", b"") in (b"add", b"mul", b"max", b"min")


def gaps_in(outline: Outline) -> list[int]:
    return [index for index, node in enumerate(outline.nodes) if _is_gap(node)]


def _usable(of: onnx.TypeProto | None) -> onnx.TypeProto | None:
    """With no names for its dims, which TensorRT would take as promises."""
    if of is None or of.tensor_type.elem_type not in ELEMENTS or not of.tensor_type.HasField("shape"):
        return None
    sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in of.tensor_type.shape.dim]
    return onnx.helper.make_tensor_type_proto(of.tensor_type.elem_type, sizes)


def with_stand_ins(blueprint: OnnxBlueprint, outline: Outline, types: Mapping[str, onnx.TypeProto]) -> OnnxBlueprint:
    """A node whose result's type is not in `types` stays, and the parser then refuses it."""
    model, gaps, stand_ins = onnx.ModelProto.FromString(blueprint.model), set(gaps_in(outline)), {}
    for graph in all_graphs(model.graph):
        for position, node in reversed(list(enumerate(graph.node))):
            index = key_number(node.name)
            if index not in gaps or (of := _usable(types.get(node.output[0]))) is None:
                continue
            # An Identity of each operand makes sure that the network has a tensor for it, and has it in time.
            operands = {place: stand_in_name(index, place) for place, name in enumerate(node.input) if name}
            added = [make_node("Identity", [node.input[place]], [name], node.name) for place, name in operands.items()]
            added.append(make_node("Identity", [stand_in_name(index)], node.output[:1], node.name))
            model.graph.input.add(name=stand_in_name(index), type=of)
            attrs = {"settings": outline.nodes[index].settings, "positions": list(operands)}
            stand_ins[index] = StandIn(node.op_type, KERNELS[node.op_type], list(operands.values()), attrs)
            del graph.node[position]
            for each in reversed(added):
                graph.node.insert(position, each)
    return replace(blueprint, model=model.SerializeToString(), stand_ins=stand_ins)
