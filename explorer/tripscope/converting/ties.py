"""Groups the nodes that must have one dtype, because a cast between them would break what TensorRT fuses."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import onnx_ir as ir
from scipy.cluster.hierarchy import DisjointSet

from tripscope.converting.graphs import MOVING, PRODUCTS, floats_taken, inputs_of, is_float32, is_stored, subgraphs

_WITHIN_ATTENTION = (MOVING - {"If", "Gather"}) | {"Add", "Sub", "Mul", "Div", "Tanh", "Max"}
_EPILOGUES = frozenset({"Relu", "LeakyRelu", "Clip", "BatchNormalization"})
_BEFORE_QUANTIZING = _EPILOGUES | {"Add", "Mul", "Reshape", "Transpose"}
_LONGEST_PATH = 8

Neighbours = Callable[[ir.Node], Iterable[ir.Node]]


def _producers(node: ir.Node) -> list[ir.Node]:
    return [producer for value in floats_taken(node) if (producer := value.producer())]


def _consumers(node: ir.Node) -> list[ir.Node]:
    return [user for value in node.outputs if is_float32(value) for user in value.consumers()]


def _path_to_product(start: ir.Node, neighbours: Neighbours, through: Collection[str]) -> list[ir.Node]:
    """The shortest one, without `start`. It is empty if there is none."""
    paths, seen = [[start]], {start}
    for _ in range(_LONGEST_PATH):
        longer = []
        for path in paths:
            for node in neighbours(path[-1]):
                if node.op_type in PRODUCTS:
                    return [*path[1:], node]
                if node.op_type in through and node not in seen:
                    seen.add(node)
                    longer.append([*path, node])
        paths = longer
    return []


def _attention(softmax: ir.Node) -> list[ir.Node]:
    """From the product of queries and keys to the product with the values. A product with a weight is neither."""
    halves = [_path_to_product(softmax, way, _WITHIN_ATTENTION) for way in (_producers, _consumers)]
    is_attention = all(half and not any(map(is_stored, inputs_of(half[-1]))) for half in halves)
    return [*halves[0], *halves[1]] if is_attention else []


def _tied_to(node: ir.Node) -> Iterator[ir.Node]:
    if node.op_type == "Softmax":
        yield from _attention(node)
    elif node.op_type == "QuantizeLinear":
        yield from _path_to_product(node, _producers, _BEFORE_QUANTIZING)
        yield from node.outputs[0].consumers()  # TensorRT cancels a pair only if both have the same scale
    elif node.op_type == "DequantizeLinear":
        yield from _consumers(node)
        yield from _path_to_product(node, _consumers, MOVING)
    elif node.op_type in _EPILOGUES:
        path = _path_to_product(node, _producers, _EPILOGUES)
        if all(len(each.outputs[0].consumers()) == 1 for each in path):
            yield from path
    elif node.op_type in ("Loop", "Scan"):  # or each trip would cast what it carries
        yield from filter(None, (value.producer() for body in subgraphs(node) for value in body.outputs))


def tied_groups(nodes: Sequence[ir.Node]) -> list[list[ir.Node]]:
    """Each of the nodes is in one group. The groups and their nodes are in the order of `nodes`."""
    groups = DisjointSet(nodes)
    for node in nodes:
        for other in _tied_to(node):
            if other in groups:
                groups.merge(node, other)
    ordered: dict[ir.Node, list[ir.Node]] = {}
    for node in nodes:
        ordered.setdefault(groups[node], []).append(node)
    return list(ordered.values())
