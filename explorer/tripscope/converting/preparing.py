"""Puts a model into the form that the converter works on, without changing what it computes."""

import itertools
from typing import NamedTuple

import onnx
import onnx.version_converter
import onnx_ir as ir
from onnx_ir.passes import common as passes

from tripscope.converting.formats import Format
from tripscope.converting.graphs import all_values, ends_of, inputs_of
from tripscope.converting.ports import computes_in_float32, ports_of
from tripscope.converting.widening import format_of, widen
from tripscope.model.exported import Exported

_CALL = "tripscope.inlined_from"
_LARGEST_SETTING = 64  # elements. ONNX's version converter may need to read a tensor this small.


class Names:
    """Makes names that no node or value of a model has."""

    def __init__(self, model: ir.Model) -> None:
        self._taken = {node.name for node in model.graph.all_nodes()} | {value.name for value in all_values(model)}

    def fresh(self, wanted: str) -> str:
        candidates = itertools.chain([wanted], (f"{wanted}_{number}" for number in itertools.count(2)))
        name = next(each for each in candidates if each not in self._taken)
        self._taken.add(name)
        return name


def _inline_functions(source: Exported) -> None:
    """Two calls of a function may need different dtypes. The node that gives a call's result takes the call's name."""
    model = source.model
    calls = [node for node in model.graph.all_nodes() if node.op_identifier() in model.functions]
    results = {(node.name, node.outputs[0].name) for node in calls}
    for node in calls:
        node.metadata_props[_CALL] = str(node.name)
    for function in model.functions.values():  # ONNX requires that an op means the same in both opsets
        function.opset_imports.update(model.opset_imports)
    names = Names(model)
    passes.InlinePass()(model)
    model.functions.clear()  # those that nothing calls
    for node in model.graph.all_nodes():
        if call := node.metadata_props.pop(_CALL, None):
            gives_result = any((call, value.name) in results for value in node.outputs)
            node.name = call if gives_result else names.fresh(f"{call}/{node.op_type}")
            source.origins[node.name] = source.origins.get(call, ())


def _infer_dtypes(model: ir.Model) -> None:
    """Shapes stay as they were, since inference makes up names for dims."""
    values = all_values(model)
    if any(value.name and value.type is None for value in values):
        shapes = [value.shape for value in values]
        passes.ShapeInferencePass(check_type=False, strict_mode=False, data_prop=False)(model)
        for value, shape in zip(values, shapes, strict=True):
            value.shape = shape


def _needs_later_opset(model: ir.Model, to: Format) -> bool:
    opset = model.opset_imports[""]
    return opset < to.full_opset and any(
        computes_in_float32(node) and not ports_of(node, opset, to) and ports_of(node, to.full_opset, to)
        for node in model.graph.all_nodes()
    )


def _in_opset(source: Exported, opset: int) -> Exported:
    """ONNX's converter takes one protobuf and drops what it does not know. So it gets no weights, and we restore."""
    skeleton = source.model.clone()
    weights = {}
    for name, value in list(skeleton.graph.initializers.items()):
        if value.const_value is not None and value.const_value.size > _LARGEST_SETTING:
            weights[name] = skeleton.graph.initializers.pop(name).const_value
            skeleton.graph.inputs.append(value)
    try:
        model = ir.from_proto(onnx.version_converter.convert_version(ir.to_proto(skeleton), opset))
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError):
        return source  # the nodes that needed it stay in float32, and say why
    for value in [value for value in model.graph.inputs if value.name in weights]:
        model.graph.inputs.remove(value)
        value.const_value = weights[str(value.name)]
        model.graph.register_initializer(value)
    for value, original in zip(ends_of(model.graph), ends_of(source.model.graph), strict=True):
        value.shape = original.shape
    model.ir_version = max(model.ir_version, onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)]))
    model.metadata_props.update(source.model.metadata_props)
    model.graph.metadata_props.update(source.model.graph.metadata_props)
    _restore_nodes(model, source)
    return Exported(model, source.origins)


def _restore_nodes(model: ir.Model, source: Exported) -> None:
    """A node that ONNX's converter added takes the origins of a neighbour."""
    originals, names = {node.name: node for node in source.model.graph.all_nodes()}, Names(model)
    nodes = list(model.graph.all_nodes())
    stands_for = {node: originals[node.name] for node in nodes if node.name in originals}
    for node in [*reversed(nodes), *nodes]:
        neighbours = [user for value in node.outputs for user in value.consumers()]
        neighbours += filter(None, (value.producer() for value in inputs_of(node)))
        if node not in stands_for and (known := [each for each in neighbours if each in stands_for]):
            stands_for[node] = original = stands_for[known[0]]
            node.name = names.fresh(f"{original.name}/{node.op_type}")
            source.origins[node.name] = source.origins.get(str(original.name), ())
    for node, original in stands_for.items():
        node.metadata_props.update(original.metadata_props)


class Source(NamedTuple):
    exported: Exported
    widened_from: Format | None  # the format that the model was in, if that was not float32
    end_dtypes: dict[str, ir.DataType | None]  # that the model's inputs and outputs had, by their names


def prepared(source: Exported, to: Format) -> Source:
    """A float32 copy that has no functions, a dtype on every value, and an opset in which its ops take the format."""
    result = Exported(source.model.clone(), dict(source.origins))
    model = result.model
    model.opset_imports.setdefault("", model.opset_imports.get("ai.onnx", to.full_opset))
    # TensorRT takes an input that has an initializer for a constant, and so it is converted as one.
    passes.RemoveInitializersFromInputsPass()(model)
    model.ir_version = max(model.ir_version, 4)
    if model.functions:
        _inline_functions(result)
    passes.NameFixPass()(model)
    _infer_dtypes(model)
    end_dtypes = {str(value.name): value.dtype for value in ends_of(model.graph)}
    if widened_from := format_of(model):
        widen(model)
    if _needs_later_opset(model, to):
        result = _in_opset(result, to.full_opset)
        _infer_dtypes(result.model)
    return Source(result, widened_from, end_dtypes)
