"""Shape inference."""

from collections import Counter

from tripscope_core.base.errors import TripyException
from tripscope_core.mlir.rewriter import Rewriter, Rewritten
from tripscope_core.trace.graph import Graph
from tripscope_core.trace.inputs import DimensionInputInfo
from tripscope_core.trace.shapes import Shapes


def _check_at_opt(graph: Graph) -> None:
    """TensorRT builds for the `opt` shapes, and often cannot say which layer does not fit them."""
    shapes = Shapes(at_opt=True)
    try:
        for op in (*graph.inputs, *graph.ops):
            shapes.add(op)
    except TripyException as error:
        raise TripyException(
            f"{error.message} These are the sizes when the inputs are at `opt`.", error.stack
        ) from None


def infer_shapes(graph: Graph) -> Rewritten:
    typed = Rewriter([]).run(graph)  # the rewriter types every op that it places
    if any(None in op.dims or isinstance(op.attrs["info"], DimensionInputInfo) for op in graph.inputs):
        _check_at_opt(graph)
    pairs = zip(graph.ops, typed.graph.ops, strict=True)
    return typed._replace(applied=Counter("refine-type" for old, new in pairs if old.dims != new.dims))
