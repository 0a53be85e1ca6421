"""Turns the exported graph into ONNX with PyTorch's exporter, and keeps each node's link to the torch stage."""

import operator
import re
import traceback
from collections import defaultdict
from typing import Any, NamedTuple

import onnx_ir as ir
import torch
from onnx_ir.passes.common import InlinePass

from tripscope.base.background import Progress
from tripscope.model.exported import Exported
from tripscope.report.schema.stages import Port
from tripscope.sources.torch import failures
from tripscope.sources.torch.call import ModuleCall
from tripscope.sources.torch.dims import Dims
from tripscope.sources.torch.nesting import unique
from tripscope.sources.torch.optimizing import optimize
from tripscope.sources.torch.program import Program
from tripscope.sources.torch.recurrent import whole_recurrent_layers
from tripscope.sources.torch.sizes import check_other_sizes
from tripscope.sources.torch.stage import TorchGraph, without_root
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Stack

#: From opset 23 on, attention is one node, which TensorRT builds only in 16 bits. It fuses the older form too.
OPSET = 20
#: The exporter hands each node's stack trace on to all that it makes of the node, so this takes its place.
_TAG = "torch stage node {}"
_TAGGED = re.compile(_TAG.format(r"(\d+)"))
_STACK_KEY = "pkg.torch.onnx.stack_trace"
#: The exporter drops these where they change neither the dtype nor the shape.
_KEEP_VALUES = "alias clone contiguous detach detach_ dropout expand reshape slice to type_as view".split()


class Translation(NamedTuple):
    exported: Exported
    #: The name in ONNX of each result of the torch stage that is still there.
    value_names: dict[Port, str]
    #: For each buffer that the module writes to, the node of the torch stage that gives its new value.
    buffer_writers: dict[str, int]


def _tagged(text: str | None) -> int | None:
    found = _TAGGED.search(text or "")
    return int(found[1]) if found else None


def _source_of(node: object) -> int | None:
    if isinstance(node, torch.fx.Node):
        return _tagged(node.meta.get("stack_trace"))
    return _tagged(node.metadata_props.get(_STACK_KEY)) if isinstance(node, ir.Node) else None


def _failure(error: Exception, graph: TorchGraph, entry: Stack) -> TripyException:
    """The node that the exporter failed on is in its frames, or in the text that an interpreter added."""
    index = None
    for cause in failures.causes(error):
        if (own := _tagged(str(cause))) is not None:
            index = own
        for frame, _ in traceback.walk_tb(cause.__traceback__):
            if (own := _source_of(frame.f_locals.get("node"))) is not None:
                index = own
    if index is None:
        return failures.translation_failure(error, None, entry)
    return failures.translation_failure(error, graph.nodes[index].kind, graph.nodes[index].stack)


def _results_by_name(decomposed: torch.fx.Graph, graph: TorchGraph) -> dict[Port, str]:
    """The exporter breaks some ops into several, and names each ONNX value after the piece that makes it."""
    pieces: dict[int, list[torch.fx.Node]] = defaultdict(list)
    for fx in decomposed.nodes:
        if fx.op == "call_function" and (index := _source_of(fx)) is not None:
            pieces[index].append(fx)
    names = {}
    for index, own in pieces.items():
        node, inside = graph.nodes[index], set(own)
        for fx in own:
            is_a_result = len(node.types) == 1 or fx.target is operator.getitem
            if is_a_result and not node.is_conditional and not inside.issuperset(fx.users):
                result = 0 if len(node.types) == 1 else fx.args[1]
                if result < len(node.types) and graph.type_of(fx.meta.get("val")) == node.types[result]:
                    names[Port(index, result)] = fx.name
    return names


def _labelled(size: int | ir.SymbolicDim, graph: TorchGraph) -> int | str | None:
    if isinstance(size, int):
        return size
    return None if size.value is None else graph.with_labels(size.value)


def _name_values(model: ir.Model, program: Program, graph: TorchGraph, dims: Dims) -> dict[str, str]:
    """Inputs, outputs, weights and dynamic dims get the user's names. Gives each new name by the old one."""
    main = model.graph
    wanted = dict(zip(main.inputs, (node.name for node in graph.nodes), strict=False))
    for position, name in enumerate(program.notes.output_names):
        value = main.outputs[position]
        if value in wanted or value.is_initializer():  # it has a name of its own to keep
            main.append(copy := ir.node("Identity", [value], name=f"node_{name}"))
            copy.outputs[0].type, copy.outputs[0].shape = value.type, value.shape
            value = main.outputs[position] = copy.outputs[0]
        wanted[value] = name
    values = [*main.inputs, *main.initializers.values(), *(each for node in main.all_nodes() for each in node.outputs)]
    reserved = set(wanted.values())
    taken = reserved | {str(value.name) for value in values}
    for value in values:
        name = str(value.name)
        if value not in wanted and (name in reserved or without_root(name) != name):
            wanted[value] = unique(without_root(name), taken)
            taken.add(wanted[value])
        if value.shape is not None:
            value.shape = ir.Shape([_labelled(size, graph) for size in value.shape])
    renamed = {str(value.name): name for value, name in wanted.items()}
    for value, name in wanted.items():
        value.name = name
    for (position, axis), label in dims.labels.items():
        if (shape := main.inputs[position].shape) is not None:
            shape[axis] = label
    return renamed


def _clear_records(model: ir.Model) -> None:
    """The exporter's own records name our wrapper, and hold the paths of the user's machine."""
    for graph in model.graphs():
        graph.metadata_props.clear()
        for value in (*graph.inputs, *graph.initializers.values(), *graph.outputs):
            value.metadata_props.clear()
        for node in graph:
            node.metadata_props.clear()
            for value in node.outputs:
                value.metadata_props.clear()


def _refuse_projections(graph: TorchGraph) -> None:
    """The exporter takes a projection's weights for those of the next layer, and says nothing."""
    for node in (each for each in graph.nodes if each.kind == "aten.lstm"):
        _, hidden, cell = node.types
        if hidden != cell:
            raise TripyException(
                "This LSTM has a proj_size, and ONNX's LSTM has no projection. Write its step with linear ops, in a "
                "loop over a sequence of fixed length.",
                node.stack,
            )


def _run_exporter(call: ModuleCall, program: Program, graph: TorchGraph, dims: Dims, progress: Progress) -> Any:
    """Breaking an op into pieces may take a side on a size, as the module's own code may."""
    for fx, ports in graph.ports.items():
        if ports and fx.op == "call_function":
            fx.meta["stack_trace"] = _TAG.format(ports[0].node)
    known = len(program.notes.conditions)
    try:
        # As in the export. With gradients, attention's result would have other strides than the graph relies on.
        with torch.no_grad(), whole_recurrent_layers():
            result = torch.onnx.export(program.exported, (), opset_version=OPSET, optimize=False, verbose=False)
    except Exception as error:
        raise _failure(error, graph, call.entry) from None
    conditions = []
    for each in program.notes.conditions[known:]:
        index = _tagged(each.node_trace)
        conditions.append(each._replace(stack=call.entry if index is None else graph.nodes[index].stack))
    if conditions:
        check_other_sizes(call, program.rewritten(result.exported_program), dims, conditions, progress)
    return result


def _values_of(model: ir.Model, pieces: torch.fx.Graph, program: Program, graph: TorchGraph) -> dict[Port, ir.Value]:
    by_name = {value.name: value for node in model.graph for value in node.outputs}
    values = {port: by_name[name] for port, name in _results_by_name(pieces, graph).items() if name in by_name}
    inputs = iter(model.graph.inputs)
    for fx, weight in program.placeholders():
        found = next(inputs) if weight is None else model.graph.initializers.get(weight)
        if found is not None and fx in graph.ports:
            values[graph.ports[fx][0]] = found
    return values


def translate(call: ModuleCall, program: Program, graph: TorchGraph, dims: Dims, progress: Progress) -> Translation:
    """The caller must have PyTorch alone."""
    progress(None, "Translating to ONNX")
    _refuse_projections(graph)
    result = _run_exporter(call, program, graph, dims, progress)
    progress(None, "Simplifying the ONNX graph")
    model: ir.Model = result.model
    InlinePass()(model)
    for name, value in model.graph.initializers.items():
        if name in program.weights and program.weights[name].dtype.kind != "c":  # a complex one is now pairs
            value.const_value = ir.Tensor(program.weights[name], name=name)
    values = _values_of(model, result.exported_program.graph, program, graph)
    names = {port: str(value.name) for port, value in values.items()}

    sources = {node: _source_of(node) for node in model.graph.all_nodes()}
    of_values = {name: port.node for port, name in names.items() if graph.nodes[port.node].kind in ("input", "weight")}
    weights = {name: value.const_value for name, value in model.graph.initializers.items()}
    try:
        indices = optimize(model, sources, of_values)
    except Exception as error:
        raise _failure(error, graph, call.entry) from None
    # A convolution's weight keeps its name when a batch normalization is folded into it.
    folded = {
        name for name, now in model.graph.initializers.items() if weights.get(name) not in (None, now.const_value)
    }
    renamed = _name_values(model, program, graph, dims)
    names = {port: renamed.get(name, name) for port, name in names.items() if name not in folded}
    _clear_records(model)
    origins = {
        renamed.get(name, name): tuple(graph.origins[index] for index in own) for name, own in indices.items() if own
    }
    for value, port in zip(model.graph.outputs, graph.outputs, strict=False):
        if maker := value.producer():  # which may be an Identity of ours
            origins.setdefault(str(maker.name), (graph.origins[port.node],))
    writers = _buffer_writers(result.exported_program)
    return Translation(Exported(model, origins), _remaining(names, model, graph), writers)


def _buffer_writers(decomposed: torch.export.ExportedProgram) -> dict[str, int]:
    buffers = decomposed.graph_signature.buffers_to_mutate
    sources = {buffers[fx.name]: _source_of(fx) for fx in decomposed.graph.nodes if fx.name in buffers}
    return {name: index for name, index in sources.items() if index is not None}


def _remaining(names: dict[Port, str], model: ir.Model, graph: TorchGraph) -> dict[Port, str]:
    main = model.graph
    present = {value.name for value in (*main.inputs, *main.initializers.values())}
    present |= {value.name for node in main for value in node.outputs}
    remaining = {port: name for port, name in names.items() if name in present}
    for index, node in enumerate(graph.nodes):
        is_dropped = node.kind.removeprefix("aten.") in _KEEP_VALUES and Port(index, 0) not in remaining
        if is_dropped and (source := node.operands[0]) in remaining:
            is_known = None not in (node.types[0].shape or [])
            if is_known and node.types[0] == graph.nodes[source.node].types[source.result]:
                remaining[Port(index, 0)] = remaining[source]
    return remaining
