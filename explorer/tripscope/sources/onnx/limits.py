"""Holds a model to the limits of size and nesting, before any work that grows with them."""

import graphlib
from collections.abc import Sequence

import onnx

from tripscope.sources.onnx.functions import FunctionKey, callee, function_key
from tripscope.sources.onnx.graphs import Malformed, all_nodes, subgraphs

MOST_BYTES = 2**31 - 1  # protobuf's own limit; a larger model keeps its weights as external data
MOST_NODES = 200_000  # with inputs and initializers, and with each call of a function counted as its body
DEEPEST = 16  # subgraphs and function calls within each other


def _entries(graph: onnx.GraphProto) -> int:
    return len(graph.input) + len(graph.initializer) + len(graph.sparse_initializer)


def _check_count(count: int) -> None:
    if count > MOST_NODES:
        raise Malformed(f"it has more than {MOST_NODES:,} nodes, which is the limit")


def check_size(model: onnx.ModelProto) -> None:
    """A few nested functions can stand for billions of nodes, so each is measured once."""
    functions = {function_key(each): each for each in model.functions}
    measured: dict[FunctionKey, tuple[int, int]] = {}

    def measure(nodes: Sequence[onnx.NodeProto], entries: int = 0) -> tuple[int, int]:
        """How many nodes these stand for, and how deep they nest."""
        count, deepest = entries + len(nodes), 0
        _check_count(count)
        for node in nodes:
            within = [measure(graph.node, _entries(graph)) for _, graph in subgraphs(node)]
            if callee(node) in measured:
                within.append(measured[callee(node)])
            for inner, depth in within:
                count, deepest = count + inner, max(deepest, depth + 1)
                _check_count(count)
        if deepest > DEEPEST:
            raise Malformed(f"its subgraphs and functions nest more than {DEEPEST} deep, which is the limit")
        return count, deepest

    if len(functions) != len(model.functions):
        raise Malformed("two of its functions have the same name and overload")
    _check_count(len(functions) + sum(len(each.node) for each in functions.values()))
    calls = {key: set(map(callee, all_nodes(each.node))) & functions.keys() for key, each in functions.items()}
    try:
        for key in graphlib.TopologicalSorter(calls).static_order():
            measured[key] = measure(functions[key].node)
    except graphlib.CycleError as error:
        raise Malformed(f"its function {error.args[1][0][1]!r} calls itself") from None
    measure(model.graph.node, _entries(model.graph))
