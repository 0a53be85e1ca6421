"""Finds the nodes that add no error of their own, such as a transpose. Their dtype follows from their neighbours'.

Rounding before such a node gives what rounding after it does. Searching among them would count that rounding twice,
and keep some in float32 between two casts for nothing.
"""

from collections.abc import Collection, Sequence

import onnx_ir as ir

from tripscope.converting.graphs import MOVING, floats_taken, is_stored

_EXACT = (MOVING - {"If", "ScatterND", "ScatterElements"}) | {"Relu", "Neg", "Abs", "MaxPool"}


def is_follower(node: ir.Node) -> bool:
    taken = floats_taken(node)
    return node.op_type in _EXACT and len(taken) == 1 and not is_stored(taken[0])


def between_wide_nodes(followers: Sequence[ir.Node], kept: Collection[ir.Node]) -> set[ir.Node]:
    """The followers that would round a value on its way to or from a node that is `kept`, where nothing else does.

    They must be in the order in which they run. A graph's own inputs and outputs count as float32.
    """
    wide_source: dict[ir.Node, ir.Node | None] = {}  # None stands for an input
    for node in followers:
        producer = floats_taken(node)[0].producer()
        if producer in wide_source:
            wide_source[node] = wide_source[producer]
        elif producer is None or producer in kept:
            wide_source[node] = producer
    found: set[ir.Node] = set()
    for node, source in reversed(wide_source.items()):
        users = [user for value in node.outputs for user in value.consumers()]
        gives_output = source is not None and any(value.is_graph_output() for value in node.outputs)
        if gives_output or any(user in kept or user in found for user in users):
            found.add(node)
    return found
