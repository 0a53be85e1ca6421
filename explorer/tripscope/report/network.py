"""The network stage: a node for each layer."""

from collections.abc import Sequence

from tripscope.report.described import Described
from tripscope.report.tables import Json, Tables
from tripscope_core.engine.readback import Readback
from tripscope_core.trace import prims as p


def network_nodes(readback: Readback, input_names: Sequence[str], output_names: Sequence[str], tables: Tables) -> Json:
    graph, layers = readback
    described = Described(graph, tables)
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
