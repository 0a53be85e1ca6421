"""Gives layers that are bare names the edges and the shapes of the nodes that they run."""

from msgspec.structs import replace

from tripscope.report.schema.stages import Port, StageRecord
from tripscope.report.schema.tensors import UNKNOWN_TYPE, TensorType
from tripscope.sources.trtexec.linking.links import Links


def _result(links: Links, position: int) -> TensorType:
    """Its dtype is not known, since the builder may have chosen another than the model's."""
    graph, link = links.graph, links.of[position]
    last = link.nodes[-1]
    if link.serves or links.holders[last][-1] != position or not graph.results(last):
        return UNKNOWN_TYPE
    return TensorType(UNKNOWN_TYPE.dtype, graph.engine_shape(graph.results(last)[0]))


def with_model_edges(stage: StageRecord, links: Links) -> StageRecord:
    """The stage has the model's inputs, in the model's order."""
    graph, inputs = links.graph, links.graph.inputs
    nodes = stage.nodes[: len(inputs)]
    latest = {node: index for index, node in enumerate(inputs)}  # the last layer so far that touched each node
    for position, node in enumerate(stage.nodes[len(inputs) :]):
        own = [each for each in links.of[position].nodes if graph.live[each]]
        if not own:
            nodes.append(replace(node, operands=[]))
            continue
        earlier = [latest[each] for each in own if each in latest]
        fresh = [each for each in own if each not in latest]
        latest |= dict.fromkeys(own, len(nodes))
        earlier += [latest[source] for each in fresh for source in graph.nearest(each, graph.sources, latest)]
        operands = [Port(each, 0) for each in dict.fromkeys(earlier) if each != len(nodes)]
        nodes.append(replace(node, operands=operands, tensors=node.tensors or [_result(links, position)]))
    ends = [
        source
        for port in graph.stage.outputs
        for source in ([port.node] if port.node in latest else graph.nearest(port.node, graph.sources, latest))
    ]
    return replace(stage, nodes=nodes, outputs=[Port(each, 0) for each in dict.fromkeys(latest[end] for end in ends)])
