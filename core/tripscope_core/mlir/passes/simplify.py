"""Simplification. Every rule gives the same bits as before, for inf, NaN and -0 too."""

from tripscope_core.base import dtypes
from tripscope_core.mlir.passes.fold import MOST_ELEMENTS
from tripscope_core.mlir.rewriter import Replacement, Rewriter, Rewritten, rule
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value

_EXACT_CASTS = {
    (dtypes.float16, dtypes.float32),
    (dtypes.bfloat16, dtypes.float32),
    (dtypes.int32, dtypes.int64),
    *((dtypes.int8, to) for to in dtypes.NUMBERS),
    *((dtypes.bool_, to) for to in dtypes.NUMBERS),
}


def _keeps_shape(op: Op, source: Value, rewriter: Rewriter) -> bool:
    return rewriter.shapes[op.result].shape == rewriter.shapes[source].shape


def _is_all(value: Value, number: int) -> bool:
    return value.data is not None and value.data.size <= MOST_ELEMENTS and bool((value.data == number).all())


@rule([p.RESHAPE, p.BROADCAST])
def same_shape(op: Op, rewriter: Rewriter) -> Replacement:
    return op.operands[0] if _keeps_shape(op, op.operands[0], rewriter) else None


@rule(p.SLICES)
def whole_slice(op: Op, rewriter: Rewriter) -> Replacement:
    source, start, _, stride, *_ = op.operands
    return source if _is_all(start, 0) and _is_all(stride, 1) and _keeps_shape(op, source, rewriter) else None


@rule([p.RESHAPE])
def reshape_of_reshape(op: Op, rewriter: Rewriter) -> Replacement:
    source, shape = op.operands
    return rewriter.again(op, source.op.operands[0], shape) if source.op.prim is p.RESHAPE else None


@rule([p.PERMUTE])
def same_order(op: Op, rewriter: Rewriter) -> Replacement:
    return op.operands[0] if op.attrs["permutation"] == tuple(range(op.rank)) else None


@rule([p.PERMUTE])
def transpose_of_transpose(op: Op, rewriter: Rewriter) -> Replacement:
    inner = op.operands[0].op
    if inner.prim is not p.PERMUTE:
        return None
    order = tuple(inner.attrs["permutation"][axis] for axis in op.attrs["permutation"])
    return rewriter.again(op, *inner.operands, permutation=order)


@rule([p.CAST])
def cast_and_back(op: Op, rewriter: Rewriter) -> Replacement:
    inner = op.operands[0].op
    if inner.prim is not p.CAST or inner.operands[0].dtype is not op.dtype:
        return None
    return inner.operands[0] if (op.dtype, inner.dtype) in _EXACT_CASTS else None


@rule([p.NOT, p.NEG])
def double_negation(op: Op, rewriter: Rewriter) -> Replacement:
    inner = op.operands[0].op
    return inner.operands[0] if inner.prim is op.prim else None


@rule([p.ADD, p.SUB, p.MUL, p.DIV])
def neutral_operand(op: Op, rewriter: Rewriter) -> Replacement:
    neutral = 0 if op.prim in (p.ADD, p.SUB) else 1
    if neutral == 0 and op.dtype in dtypes.FLOATS:  # -0.0 + 0.0 is 0.0
        return None
    left, right = op.operands
    for kept, other in [(left, right), (right, left)] if op.prim in (p.ADD, p.MUL) else [(left, right)]:
        if _is_all(other, neutral) and _keeps_shape(op, kept, rewriter):
            return kept
    return None


_RULES = [
    same_shape,
    whole_slice,
    reshape_of_reshape,
    same_order,
    transpose_of_transpose,
    cast_and_back,
    double_negation,
    neutral_operand,
]


def simplify(graph: Graph) -> Rewritten:
    return Rewriter(_RULES).run(graph)
