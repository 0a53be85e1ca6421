"""Leaves a few cheap nodes in float32 too, where that saves casts around the nodes that must stay.

Each node pays for staying in float32, and each tensor pays if it needs a cast. The cheapest choice is a minimum cut
between the nodes that must stay and those that must not.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import onnx_ir as ir
from scipy import sparse
from scipy.sparse import csgraph

from tripscope.converting.graphs import MOVING, PRODUCTS, floats_taken, inputs_of, is_float32, is_stored
from tripscope.converting.ports import Ports, is_indifferent

_CAST, _COMPUTING, _MOVING, _NEVER = 24, 16, 1, 1 << 20
_LARGE_WEIGHT = 1 << 16  # elements
_WIDE, _NARROW = 0, 1  # the two ends of the cut


def _price_of_float32(node: ir.Node) -> int:
    weights = [value.const_value for value in floats_taken(node) if value.const_value is not None]
    if node.op_type in PRODUCTS or any(math.prod(weight.shape.numpy()) >= _LARGE_WEIGHT for weight in weights):
        return _NEVER
    return _MOVING if node.op_type in MOVING else _COMPUTING


def _tensors(
    graph: ir.Graph, vertex: Mapping[ir.Node, int], ports: Mapping[ir.Node, Ports], outside: int
) -> Iterator[set[int]]:
    """For each tensor, the vertices that make or take it. It needs a cast unless they are all on one side."""
    for value in [*graph.inputs, *(value for node in graph.all_nodes() for value in node.outputs)]:
        if is_float32(value) and not is_stored(value):
            producer = value.producer()
            ends = {vertex.get(producer, _WIDE) if producer else outside}
            for user, position in value.uses():
                if not is_indifferent(user, position):
                    ends.add(vertex[user] if user in vertex and position in ports[user].inputs else _WIDE)
            yield ends | {outside} if value in graph.outputs else ends


def _wide_side(capacities: Counter[tuple[int, int]], size: int) -> set[int]:
    """The smallest set of vertices that a minimum cut leaves with `_WIDE`."""
    rows, columns = np.array(list(capacities), np.int32).T
    network = sparse.csr_array((np.array(list(capacities.values()), np.int32), (rows, columns)), (size, size))
    unused = network - csgraph.maximum_flow(network, _WIDE, _NARROW).flow
    return set(csgraph.breadth_first_order(unused > 0, _WIDE, return_predecessors=False).tolist())


def _reached_from(kept: set[ir.Node], candidates: set[ir.Node]) -> set[ir.Node]:
    found, pending = set[ir.Node](), list(kept)
    while pending:
        node = pending.pop()
        for value in filter(is_float32, (*inputs_of(node), *node.outputs)):
            for other in [] if is_stored(value) else [value.producer(), *value.consumers()]:
                if other and other in candidates and other not in found:
                    found.add(other)
                    pending.append(other)
    return found


def cheaper_in_float32(
    graph: ir.Graph,
    narrow_groups: Sequence[Sequence[ir.Node]],
    kept: set[ir.Node],
    ports: Mapping[ir.Node, Ports],
    converts_ends: bool,
) -> set[ir.Node]:
    """Only nodes beside one that is `kept` are given up. The casts of the model's inputs and outputs are no reason."""
    if not kept or not narrow_groups:
        return set()
    vertex = {node: index for index, group in enumerate(narrow_groups, 2) for node in group}
    capacities = Counter[tuple[int, int]]()
    for index, group in enumerate(narrow_groups, 2):
        capacities[index, _NARROW] = min(sum(map(_price_of_float32, group)), _NEVER)
    size = len(narrow_groups) + 2
    for ends in _tensors(graph, vertex, ports, _NARROW if converts_ends else _WIDE):
        if len(ends) > 1:  # every way from one of its ends to another leads over one edge, which costs a cast
            capacities[size, size + 1] = _CAST
            for end in ends:
                capacities[end, size] = capacities[size + 1, end] = _NEVER
            size += 2
    wide = _wide_side(capacities, size)
    return _reached_from(kept, {node for node, index in vertex.items() if index in wide})
