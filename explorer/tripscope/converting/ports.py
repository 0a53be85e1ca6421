"""Which of a node's inputs and outputs change their dtype when the node is converted. ONNX's schemas tell."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import onnx
import onnx_ir as ir

from tripscope.converting.formats import Format
from tripscope.converting.graphs import is_float32

#: The attribute that gives the dtype of an op's result, where no input does.
DTYPE_ATTRIBUTES = {"Cast": "to", "DequantizeLinear": "output_dtype", "ConstantOfShape": "value"} | dict.fromkeys(
    ["EyeLike", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"], "dtype"
)
#: The first input of these may have any dtype, whatever their result has.
_INDIFFERENT = frozenset({"Shape", "Size", "Cast", "CastLike"})
#: Inputs that are settings, and not data.
_SETTINGS = {"Resize": {1, 2}, "Upsample": {1}, "OneHot": {0, 1}, "Dropout": {1}}
#: ONNX allows these, and TensorRT does not build them.
_NOT_BUILT = {"float16": {"Range"}, "bfloat16": {"Range", "ConvTranspose"}}


class Ports(NamedTuple):
    """Positions among a node's inputs and outputs."""

    inputs: frozenset[int]
    outputs: frozenset[int]


def is_indifferent(node: ir.Node, position: int) -> bool:
    """Whether this input may be given in either dtype, so that it never needs a cast."""
    return position == 0 and node.op_type in _INDIFFERENT


def _data_inputs(node: ir.Node) -> list[int]:
    """The positions of the inputs whose dtype the node computes in."""
    settings = _SETTINGS.get(node.op_type, ())
    return [at for at in range(len(node.inputs)) if at not in settings and not is_indifferent(node, at)]


def computes_in_float32(node: ir.Node) -> bool:
    data = [node.inputs[position] for position in _data_inputs(node)]
    return node.op_type != "Constant" and any(map(is_float32, [*data, *node.outputs]))


@functools.cache
def _schema(op_type: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        return None


def _type_variables(
    formals: Sequence[onnx.defs.OpSchema.FormalParameter], values: Sequence[ir.Value | None]
) -> dict[int, str]:
    """That of each float32 value, by its position. The last formal parameter may stand for many."""
    positions = [position for position, value in enumerate(values) if is_float32(value)]
    return {position: formals[min(position, len(formals) - 1)].type_str for position in positions}


def ports_of(node: ir.Node, opset: int, to: Format) -> Ports | None:
    """None if the node cannot compute in that format, or if a dtype around it is not known."""
    schema = _schema(node.op_type, opset) if node.domain == "" else None
    named = [value for value in (*node.inputs, *node.outputs) if value is not None and value.name]
    is_plain = all(isinstance(value.type, ir.TensorType) for value in named)
    if schema is None or not is_plain or node.op_type in _NOT_BUILT[to.name]:
        return None
    allowed = {
        each.type_param_str for each in schema.type_constraints if f"tensor({to.name})" in each.allowed_type_strs
    }
    taken = _type_variables(schema.inputs, node.inputs)
    inputs = {position: taken[position] for position in _data_inputs(node) if taken.get(position) in allowed}
    sets_its_own = node.op_type in DTYPE_ATTRIBUTES or node.op_type in ("If", "Loop", "Scan")
    outputs = {
        position: variable
        for position, variable in _type_variables(schema.outputs, node.outputs).items()
        if variable in allowed and (sets_its_own or variable in inputs.values())
    }
    leaves_result = is_float32(node.outputs[0]) and 0 not in outputs
    return None if leaves_result or not (inputs or outputs) else Ports(frozenset(inputs), frozenset(outputs))
