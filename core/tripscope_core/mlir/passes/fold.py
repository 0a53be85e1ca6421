"""Constant and shape folding."""

import math

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.errors import TripyException
from tripscope_core.mlir.rewriter import Replacement, Rewriter, Rewritten, rule
from tripscope_core.reference.interpreter import apply
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value
from tripscope_core.trace.shape_rules import MAX_RANK

#: Anything larger is left to TensorRT, since folding it would copy weights.
MOST_ELEMENTS = 1024
#: TensorRT must see quantization to use quantized kernels.
_FOLDABLE = [prim for prim in p.ALL if prim not in (p.CONSTANT, p.QUANTIZE, p.DEQUANTIZE)]


def _is_small(value: Value, most: int = MOST_ELEMENTS) -> bool:
    return math.prod([math.inf if size is None else size for size in value.dims]) <= most


def divides_by_zero(op: Op) -> bool:
    """Whether `op` is an integer division by a constant that holds a 0, which has no value to fold to."""
    divisor = op.operands[1].data if op.prim in (p.DIV, p.FLOOR_DIV) else None
    return divisor is not None and divisor.dtype.kind == "i" and not divisor.all()


@rule([p.RESHAPE])
def reshape_constant(op: Op, rewriter: Rewriter) -> Replacement:
    """A view, so size is no object."""
    source = op.operands[0]
    sizes = [size for size in op.dims if size is not None]
    if source.data is None or len(sizes) != op.rank:
        return None
    return rewriter.constant(source.data.reshape(sizes), source.op.attrs["weight"])


@rule(_FOLDABLE)
def evaluate(op: Op, rewriter: Rewriter) -> Replacement:
    arrays = [data for operand in op.operands if (data := operand.data) is not None]
    if len(arrays) != len(op.operands) or not all(map(_is_small, (*op.operands, op.result))) or divides_by_zero(op):
        return None
    try:
        with np.errstate(all="ignore"):
            results = apply(op, arrays)
    except TripyException:  # an index out of range is an error only when it runs
        return None
    weight = next(filter(None, (operand.op.attrs["weight"] for operand in op.operands)), None)
    return [rewriter.constant(np.array(result, order="C"), weight) for result in results]


@rule([p.QUANTIZE])
def int4_scalar(op: Op, rewriter: Rewriter) -> Replacement:
    """As in `3 // x`. TensorRT could not hold it."""
    return evaluate.match(op, rewriter) if op.dtype is dtypes.int4 and not op.rank else None


@rule(_FOLDABLE)
def static_size(op: Op, rewriter: Rewriter) -> Replacement:
    shape, contents = rewriter.shapes[op.result]
    if contents is None or not all(isinstance(each, int) for each in contents):
        return None
    return rewriter.constant(np.array(contents, op.dtype.numpy).reshape(len(contents) if shape else ()))


@rule(_FOLDABLE)
def equal_size(op: Op, rewriter: Rewriter) -> Replacement:
    """A dynamic size that is provably one computed before."""
    facts = rewriter.shapes[op.result]
    if facts.contents is None or None in facts.contents:
        return None
    first = rewriter.seen.setdefault((op.dtype, facts), op)
    return None if first is op else first.result


def _is_folded_away(op: Op) -> bool:
    """Other unused ops, such as one whose shape alone was wanted, are dead code."""
    describes_shape = op.dtype in (dtypes.int32, dtypes.bool_) and op.rank <= 1 and _is_small(op, MAX_RANK)
    return op.prim is p.CONSTANT or describes_shape


def fold(graph: Graph) -> Rewritten:
    return Rewriter([reshape_constant, evaluate, int4_scalar, static_size, equal_size], _is_folded_away).run(graph)
