"""Dead code elimination."""

from collections import Counter

from tripscope_core.mlir.rewriter import Rewritten
from tripscope_core.trace.graph import Graph, ancestors


def dce(graph: Graph) -> Rewritten:
    live = set(ancestors(graph.outputs))
    ops = [op for op in graph.ops if op in live]
    return Rewritten(graph._replace(ops=ops), Counter("unused" for op in graph.ops if op not in live))
