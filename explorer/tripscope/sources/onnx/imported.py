"""All that is derived from an ONNX source before TensorRT sees it: the outline, the inputs and the parser's copy."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import onnx

from tripscope.model.examples import Examples
from tripscope.model.relations import Triple
from tripscope.model.suspicions import Evidence, Suspicion
from tripscope.report.findings import Finding, Place
from tripscope.report.live import WeightsAbsent
from tripscope.report.schema.tensors import TensorType
from tripscope.report.tables import Tables
from tripscope.sources.onnx.blueprint import OnnxBlueprint, Owners
from tripscope.sources.onnx.departures import departures
from tripscope.sources.onnx.departures_by_value import RULES
from tripscope.sources.onnx.files import serialized
from tripscope.sources.onnx.functions import rename_apart
from tripscope.sources.onnx.graphs import true_inputs
from tripscope.sources.onnx.inputs import Given, Input, settle_inputs, unusable, write_shapes
from tripscope.sources.onnx.lending import can_do_without_weights, lend_weights
from tripscope.sources.onnx.outline import OnnxNode, Outline, Port, stated_type
from tripscope.sources.onnx.parsing import OnnxCompilation
from tripscope.sources.onnx.source import OnnxSource
from tripscope.sources.onnx.stored import StoredWeights
from tripscope_core.base import dtypes
from tripscope_core.base.origins import NO_STACK, Call, Origin, Stack, new_serial
from tripscope_core.cuda.gpu import to_host
from tripscope_core.network.definition import Options
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op
from tripscope_core.trace.inputs import Info, check_inputs

_NODE = p.Prim("onnx_node", "onnx_node", ())
_LONGEST_SHAPE_INPUT = 64


class Provenance(NamedTuple):
    """Where the nodes came from. A node takes its origins by name, or else has one of its own with its stack."""

    tables: Tables
    origins: Mapping[str, tuple[Origin, ...]]
    stack_of: Callable[[onnx.NodeProto], Stack] = lambda node: NO_STACK


class ImportedOnnx:
    """Making one raises Malformed for a model that is not valid, and TripyException for inputs that do not fit."""

    def __init__(self, source: OnnxSource, name: str, provenance: Provenance, options: Options, given: Given) -> None:
        self.source, self.absence = source, _absence(source.absent)
        model = source.model()  # which becomes the parser's copy
        self.outline = outline = Outline(model, provenance.stack_of, provenance.origins)
        self.findings = departures(model, outline)
        rename_apart(model)
        declared = true_inputs(model.graph)
        self.inputs, self.relations, defaults = settle_inputs(model.graph, given)
        self.users_relations = given.relations
        write_shapes(model.graph, self.inputs)
        self.examples = _examples(self.inputs, given.admitted)
        for node, each in zip(outline.nodes, declared, strict=False):
            node.refusal = unusable(each)

        #: For each node of the outline, an op that carries its origins.
        self.owners = [_owner(index, node, provenance.tables) for index, node in enumerate(outline.nodes)]
        by_name = dict(zip((each.name for each in declared), self.owners, strict=False))
        inputs = [_input_op(each, by_name[each.name]) for each in self.inputs]
        makers = {name: self.owners[index] for name, (index, _) in outline.makers().items()}

        self.has_true_shapes = not source.absent or can_do_without_weights(model)
        lent = lend_weights(model, source)
        data = serialized(model)
        self.weights = StoredWeights(data, lent, outline)
        owners = Owners(self.owners, makers, self.weights)
        blueprint = OnnxBlueprint(name, data, lent, inputs, _shape_values(self.inputs), owners)
        self.compilation = OnnxCompilation(blueprint, options, outline, self.weights)
        self.compilation.obstacle = self.absence

        self.summary = _summary(model, outline.opset)
        if stated := _stated_defaults(defaults):
            self.summary += f" {stated}"
            advice = "To choose them, give shapes or examples, or --shape on the command line."
            self.findings.insert(0, Finding.of_kind("default-shape", f"{stated} {advice}"))

    def suspicions(self) -> list[Suspicion]:
        return [
            Suspicion(Place("onnx", index), node.stack, node.inputs, partial(_judge, node))
            for index, node in enumerate(self.outline.nodes)
            if node.settings and node.kind in RULES
        ]

    def inferred_types(self) -> dict[Port, TensorType]:
        """What ONNX's own inference makes of the nodes' results. The dims that it makes up a name for get none."""
        inferred, found = self.compilation.inferred(), {}
        for name, (index, result) in self.outline.makers().items():
            if name in inferred and self.outline.nodes[index].kind not in ("input", "initializer"):
                for dim in inferred[name].tensor_type.shape.dim:
                    if isinstance(dim.dim_param, bytes) or dim.dim_param.startswith("unk__"):
                        dim.Clear()
                found[index, result] = stated_type(inferred[name])
        return found


def _judge(node: OnnxNode, evidence: Evidence) -> str | None:
    assert node.settings
    words = RULES[node.kind](node.settings, evidence)
    return f"{node.name} ({node.kind}): NVIDIA's parser {words}." if words else None


def _absence(files: Sequence[str]) -> WeightsAbsent | None:
    if not files:
        return None
    others = f" and {len(files) - 1} more file(s)" if len(files) > 1 else ""
    return WeightsAbsent(
        f"The model's weights are in {files[0]!r}{others}, which its folder lacks. Without them there are no "
        "values, and no engine can be built here. Copy them beside the model, or attach trtexec's files.",
        NO_STACK,
    )


def _owner(index: int, node: OnnxNode, tables: Tables) -> Op:
    if not node.origins:
        name = node.name if node.kind in node.name.rpartition("/")[2] else f"{node.kind} {node.name}"
        node.origins = (Origin(Call(name, node.stack, node.module), None, new_serial()),)
    for origin in node.origins:
        tables.origin(origin)
    attrs: dict[str, Any] = {"node": index}
    if node.kind in ("initializer", "Constant"):
        attrs["weight"] = "".join(node.outputs) if node.is_weight else None
    return Op(_NODE, (), attrs, [(dtypes.float32, ())], node.origins)


def _input_op(each: Input, owner: Op) -> Op:
    return Op(p.INPUT, (), {"name": each.name, "info": each.info}, [(each.info.dtype, each.info.dims)], owner.origins)


def _examples(inputs: Sequence[Input], admitted: Sequence[Info]) -> Examples:
    infos = {each.name: each.admitted for each in inputs}
    for each, wider in zip(inputs, admitted, strict=False):
        infos[each.name] = copy.copy(wider)
        infos[each.name].dtype = each.info.dtype
    given = [each for each in inputs if each.example is not None]
    check_inputs({each.name: infos[each.name] for each in given}, [each.example for each in given])
    return Examples(infos, [each.example for each in inputs])


def _shape_values(inputs: Sequence[Input]) -> dict[str, list[int]]:
    short = {each.name: each.example for each in inputs if each.example is not None and len(each.example.shape) <= 1}
    arrays = {name: to_host(array) for name, array in short.items() if array.dtype.kind in "ib"}
    return {name: list(map(int, array.flat)) for name, array in arrays.items() if array.size <= _LONGEST_SHAPE_INPUT}


def _summary(model: onnx.ModelProto, opset: int) -> str:
    parts = ["The model's nodes"]
    if opset:
        parts.append(f"in opset {opset}")
    if producer := f"{model.producer_name[:80]} {model.producer_version[:40]}".strip():
        parts.append(f"from {producer}")
    return f"{', '.join(parts)}."


def _stated_defaults(defaults: Mapping[str, Triple]) -> str:
    sizes = [
        f"{dim} = {opt}" if low == high else f"{dim} = {opt} (from {low} to {high})"
        for dim, (low, opt, high) in defaults.items()
    ]
    return f"Dynamic dims got default sizes: {', '.join(sizes)}." if sizes else ""
