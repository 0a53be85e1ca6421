"""The network stage: a node for each layer."""

from msgspec.structs import replace

from tripscope.model.described import Described
from tripscope.report.schema.stages import Port, StageNode, StageRecord
from tripscope.report.tables import Tables
from tripscope_core.cuda.bindings import product_name
from tripscope_core.network.definition import Network
from tripscope_core.network.readback import NetworkLayer, Readback


def _layer_node(layer: NetworkLayer, described: Described, operands: list[Port], text_line: int) -> StageNode:
    results = list(layer.outputs.values())
    op = results[0].op if results else layer.source.op
    node = described.node(op, layer.name, layer.kind, layer.settings, operands, text_line)
    return replace(
        node,
        label=node.label if results and "refusal" not in op.attrs else layer.kind.lower(),
        tensors=[described.types[value] for value in results],
        reason=layer.source.note or node.reason,
    )


def describe_network(network: Network, readback: Readback, tables: Tables) -> StageRecord:
    graph = readback.graph
    described = Described(graph._replace(ops=[op for layer in readback.layers for op in layer.ops]), tables)
    nodes: list[StageNode] = []
    lines: list[str] = []
    ports: dict[str, Port] = {}
    for op, name in zip(graph.inputs, network.input_names, strict=True):
        ports[name] = Port(len(nodes), 0)
        nodes.append(described.node(op, name, "input", {}, [], len(lines)))
        lines.append(f"input {name} : {described.types[op.result]}")
    for layer in readback.layers:
        operands = [ports[name] for name in layer.inputs if name in ports]  # a loop's edges back are only in the text
        node = _layer_node(layer, described, operands, len(lines))
        ports |= {name: Port(len(nodes), result) for result, name in enumerate(layer.outputs)}
        nodes.append(node)
        arguments = [*layer.inputs, *(f"{key}={value}" for key, value in node.attributes.items())]
        call = f"{layer.kind}({', '.join(arguments)})"
        lines.append(f"{', '.join(layer.outputs)} = {call} : {', '.join(node.types)}" if layer.outputs else call)
    lines.append(f"output {', '.join(network.output_names)}")
    summary = f"The network as read back from {product_name()}."
    outputs = [ports[name] for name in network.output_names]
    return StageRecord("network", "ready", summary, "\n".join(lines), nodes, outputs)
