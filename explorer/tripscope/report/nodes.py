"""The nodes and the text of each kind of stage."""

import itertools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from tripscope.report.tables import Json, Tables
from tripscope_core import dtypes
from tripscope_core.engine.build import Engine
from tripscope_core.engine.links import link_layers
from tripscope_core.engine.log import EngineLayer, EngineTensor
from tripscope_core.engine.readback import Readback
from tripscope_core.errors import TripyException
from tripscope_core.mlir.codec import is_printed
from tripscope_core.mlir.forms import FORMS, Case, dialect_attributes
from tripscope_core.mlir.module import Module
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value
from tripscope_core.trace.shape_rules import MAX_RANK
from tripscope_core.trace.shapes import Shapes
from tripscope_core.trace.trace import Trace, shown_attributes

_LONGEST_SIZE = 24
_REARRANGES = (p.CAST, p.RESHAPE, p.PERMUTE)
_ENGINE_DTYPES = {
    "Float": "f32",
    "Half": "f16",
    "BFloat16": "bf16",
    "Bool": "b",
    "Int8": "i8",
    "Int32": "i32",
    "Int64": "i64",
}


def _type(of: str, sizes: Sequence[Any]) -> str:
    texts = [
        "?" if size in (None, -1) or "?" in str(size) or len(str(size)) > _LONGEST_SIZE else str(size) for size in sizes
    ]
    return f"{of}[{', '.join(texts)}]"


class _Described:
    """The real type of each value of a graph, and the role of each op."""

    def __init__(self, graph: Graph, tables: Tables) -> None:
        self._tables = tables
        self.types: dict[Value, str] = {}
        self.roles: dict[Op, str] = {}
        shapes, shapeless = Shapes(), set[Op]()
        for op in (*graph.inputs, *graph.ops):
            sizes: Sequence[Any] = op.result.dims
            try:
                if any(operand.op in shapeless for operand in op.operands):
                    shapeless.add(op)
                else:
                    sizes = shapes.add(op).shape
            except TripyException:  # the lowering has reported it
                shapeless.add(op)
            self.types |= {value: _type(value.dtype.short, sizes) for value in op.results}
            self.roles[op] = self._role(op, sizes)

    def _role(self, op: Op, sizes: Sequence[Any]) -> str:
        if op.prim in (p.INPUT, p.CONSTANT, p.SHAPE):
            return op.prim.name
        sources = {self.roles[operand.op] for operand in op.operands}
        if op.prim in _REARRANGES and self.roles[op.operands[0].op] == "constant":
            return "constant"
        is_short = len(sizes) <= 1 and all(isinstance(size, int) and size <= MAX_RANK for size in sizes)
        is_size = is_short and op.result.dtype in (*dtypes.INDICES, dtypes.bool_)
        return "shape" if is_size and "shape" in sources and sources <= {"shape", "constant"} else "op"

    def node(self, op: Op, name: str, kind: str, attributes: Mapping[str, Any], note: str | None = None) -> Json:
        shown = {key: value.case if isinstance(value, Case) else str(value) for key, value in attributes.items()}
        label = op.prim.name
        if op.prim is p.INPUT:
            label, shown = op.attrs["name"], {"accepts": str(op.attrs["info"])}
        elif op.prim is p.CONSTANT:
            weight, dims = op.attrs["weight"], op.result.dims
            if weight is None and is_printed(op.attrs["data"], weight):
                label = shown["value"] = str(op.attrs["data"]).replace("\n", "") if dims else str(op.attrs["data"][()])
            label = op.result.name or weight or label
        node = {
            "name": name,
            "kind": kind,
            "label": label,
            "role": self.roles[op],
            "module": op.origins[0].call.module,
            "types": [self.types[value] for value in op.results],
            "attributes": shown,
            "origins": [self._tables.origin(origin) for origin in op.origins],
        }
        reason = note or op.note or op.origins[0].reason
        return node | {"reason": reason} if reason else node


def _connected(graph: Graph, nodes: list[Json], text: str) -> Json:
    ops = [*graph.inputs, *graph.ops]
    ports = {value: [index, port] for index, op in enumerate(ops) for port, value in enumerate(op.results)}
    for op, node in zip(ops, nodes, strict=True):
        node["operands"] = [ports[operand] for operand in op.operands]
    return {"text": text, "nodes": nodes, "outputs": [ports[value] for value in graph.outputs]}


def trace_nodes(trace: Trace, tables: Tables) -> Json:
    described, lines, nodes = _Described(trace.graph, tables), trace.lines(), []
    for number, (_, op) in enumerate(lines):
        if op:
            name = trace.names[op.result]
            node = described.node(op, name, op.prim.name, shown_attributes(op)) | {"text_line": number}
            nodes.append(node if name.startswith("%t") else node | {"label": name})
    return _connected(trace.graph, nodes, "\n".join(text for text, _ in lines))


def mlir_nodes(module: Module, tables: Tables) -> Json:
    graph, lines = module.graph, module.text.split("\n")
    described = _Described(graph, tables)
    header = next(number for number, line in enumerate(lines) if line.startswith("  func.func"))
    nodes = [described.node(op, f"%arg{i}", "input", {}) | {"text_line": header} for i, op in enumerate(graph.inputs)]
    for index, op in enumerate(graph.ops):  # MLIR prints one op to a line, and numbers them in order
        node = described.node(op, f"%{index}", FORMS[op.prim].name, dialect_attributes(op))
        nodes.append(node | {"text_line": header + 1 + index})
    return _connected(graph, nodes, module.text)


def network_nodes(readback: Readback, input_names: Sequence[str], output_names: Sequence[str], tables: Tables) -> Json:
    graph, layers = readback
    described = _Described(graph, tables)
    nodes: list[Json] = []
    lines: list[str] = []
    ports = {}
    for op, name in zip(graph.inputs, input_names, strict=True):
        ports[name] = [len(nodes), 0]
        nodes.append(described.node(op, name, "input", {}) | {"operands": [], "text_line": len(lines)})
        lines.append(f"input {name} : {described.types[op.result]}")
    for layer in layers:
        made, source = next(iter(layer.outputs.values())).op, layer.source.op
        is_copy = made.prim is p.CONSTANT  # whether its values may be shown is known only to the op that it came from
        node = described.node(made, layer.name, layer.kind, layer.settings, layer.source.note)
        if is_copy and source.prim is p.CONSTANT and source.attrs["weight"]:
            node["attributes"].pop("value", None)
            node["label"] = source.attrs["weight"]
        ports |= {name: [len(nodes), port] for port, name in enumerate(layer.outputs)}
        nodes.append(node | {"operands": [ports[name] for name in layer.inputs], "text_line": len(lines)})
        arguments = [*layer.inputs, *(f"{key}={value}" for key, value in node["attributes"].items())]
        lines.append(f"{', '.join(layer.outputs)} = {layer.kind}({', '.join(arguments)}) : {', '.join(node['types'])}")
    lines.append(f"output {', '.join(output_names)}")
    return {"text": "\n".join(lines), "nodes": nodes, "outputs": [ports[name] for name in output_names]}


def _engine_type(tensor: EngineTensor) -> str:
    return _type(_ENGINE_DTYPES.get(tensor.dtype, tensor.dtype), tensor.shape)


def _common_module(nodes: Sequence[Json]) -> str:
    steps = zip(*(node["module"].split(".") for node in nodes), strict=False)
    return ".".join(step[0] for step in itertools.takewhile(lambda step: len(set(step)) == 1, steps))


def _engine_label(layer: EngineLayer) -> str:
    """The name without the numbers that make it unique. TensorRT joins the names of merged layers with +."""
    parts = Counter(re.sub(r"^(__myl_|op\d+_|_+)|_myl\d+_\d+$", "", part) for part in layer.name.split("+"))
    label = " + ".join(part if times == 1 else f"{part} ×{times}" for part, times in parts.items())
    return label if layer.outputs else layer.kind


def engine_nodes(engine: Engine, readback: Readback, network: Json, output_names: Sequence[str]) -> Json:
    """`network` is that stage's part of the report."""
    count = len(readback.graph.inputs)
    nodes, lines = network["nodes"][:count], network["text"].split("\n")[:count]
    ports = {node["name"]: [index, 0] for index, node in enumerate(nodes)}
    for layer, link in zip(engine.layers, link_layers(engine.layers, readback.layers), strict=True):
        fused = [network["nodes"][count + index] for index in link.layers]
        computing = [node for node in fused if node["role"] == "op"] or fused
        attributes = {
            "tactic": layer.tactic,
            "formats": ", ".join(dict.fromkeys(tensor.format for tensor in layer.outputs)),
            "constants": ", ".join(map(_engine_type, layer.constants)),
        }
        node = {
            "name": layer.name,
            "kind": layer.kind,
            "label": _engine_label(layer),
            "role": "op",
            "module": _common_module(computing),
            "types": [_engine_type(tensor) for tensor in layer.outputs],
            "attributes": {key: value for key, value in attributes.items() if value},
            # A constant that many lines share would tie this layer to all of them.
            "origins": list(dict.fromkeys(origin for each in computing for origin in each["origins"])),
            "fused": [count + index for index in link.layers],
            "operands": [ports[tensor.name] for tensor in layer.inputs if tensor.name in ports],
            "text_line": len(lines),
        }
        ports |= {tensor.name: [len(nodes), port] for port, tensor in enumerate(layer.outputs)}
        nodes.append(node | {"inferred": link.inferred} if link.inferred else node)
        sides = (", ".join(map(_engine_type, tensors)) for tensors in (layer.inputs, layer.outputs))
        grounds = "inferred from" if link.inferred else "from"
        made_of = f"  // {grounds} {', '.join(each['name'] for each in computing)}" * bool(fused)
        lines.append("{} = {}({}) : {}".format(layer.name, layer.kind, *sides).removesuffix(" : ") + made_of)
    outputs = [ports[name] for name in output_names if name in ports]
    return {"text": "\n".join(lines), "nodes": nodes, "outputs": outputs}
