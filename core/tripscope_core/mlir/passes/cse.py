"""Common subexpression elimination."""

from tripscope_core.mlir.rewriter import Replacement, Rewriter, Rewritten, rule
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op


def _earlier(op: Op, rewriter: Rewriter, *identity: object) -> Replacement:
    first = rewriter.seen.setdefault((op.prim, op.dtype, *identity), op)
    return None if first is op else first.results


@rule([p.CONSTANT])
def same_constant(op: Op, rewriter: Rewriter) -> Replacement:
    """Weights are the same only if they are the same memory, so that the picture does not depend on their values."""
    data = op.attrs["data"]
    return _earlier(op, rewriter, data.shape, data.ctypes.data if op.attrs["weight"] else data.tobytes())


@rule([prim for prim in p.ALL if prim is not p.CONSTANT])
def same_op(op: Op, rewriter: Rewriter) -> Replacement:
    return _earlier(op, rewriter, *op.operands, *op.attrs.items())


def cse(graph: Graph) -> Rewritten:
    return Rewriter([same_constant, same_op]).run(graph)
