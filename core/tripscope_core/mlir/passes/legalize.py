"""Legalising for TensorRT. What no rewrite can save is refused at the user's line."""

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.mlir.passes.fold import MOST_ELEMENTS, evaluate
from tripscope_core.mlir.passes.refusals import refuse
from tripscope_core.mlir.rewriter import Replacement, Rewriter, Rewritten, rule
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value
from tripscope_core.trace.symbolic import low

_NOT_DEQUANTIZE = [prim for prim in p.ALL if prim is not p.DEQUANTIZE]
_NOT_QUANTIZATION = [prim for prim in _NOT_DEQUANTIZE if prim not in (p.QUANTIZE, p.CONSTANT)]


@rule([p.MATRIX_MULTIPLY], "sum with a cumulative layer, because TensorRT has no integer matrix product")
def integer_cumsum(op: Op, rewriter: Rewriter) -> Replacement:
    if not op.attrs["cumsum"] or op.dtype in dtypes.FLOATS:
        return None
    return rewriter.emit(p.CUMULATIVE, op.operands[0], dim=op.rank - 1)


@rule([p.MATRIX_MULTIPLY], "make the vector a matrix, because TensorRT wants equal numbers of batch dims")
def batched_vector(op: Op, rewriter: Rewriter) -> Replacement:
    left, right = op.operands
    if min(left.rank, right.rank) != 1 or max(left.rank, right.rank) <= 2:
        return None
    if right.rank == 1:
        right, added = rewriter.reshape(right, [*[1] * (left.rank - 2), rewriter.size(right, 0), 1]), left.rank - 1
    else:
        left, added = rewriter.reshape(left, [*[1] * (right.rank - 1), rewriter.size(left, 0)]), right.rank - 2
    (product,) = rewriter.again(op, left, right)
    return rewriter.reshape(product, [rewriter.size(product, axis) for axis in range(product.rank) if axis != added])


def _is_wrapped(index: Value, rewriter: Rewriter) -> bool:
    if index.data is not None:
        return bool((index.data >= 0).all())
    contents = rewriter.shapes[index].contents or [None]
    return ("wrapped", index) in rewriter.seen or all(each is not None and low(each) >= 0 for each in contents)


@rule(p.GATHERS, "count a negative index from the end, which TensorRT does not always do")
def negative_indices(op: Op, rewriter: Rewriter) -> Replacement:
    data, index = op.operands
    if _is_wrapped(index, rewriter):
        return None
    if op.prim is p.GATHER_ND:
        axes = range(op.attrs["batch_dims"], op.attrs["batch_dims"] + (index.dims[-1] or 0))
    else:
        axes = range(op.attrs["dim"], op.attrs["dim"] + 1)
    shape = ([1] * index.rank + [len(axes)])[1:]
    if all(data.dims[axis] is not None for axis in axes):
        length = rewriter.constant(np.array([data.dims[axis] for axis in axes], index.dtype.numpy).reshape(shape))
    else:
        whole = rewriter.emit(p.SHAPE, data, to=dtypes.int32)
        sizes = rewriter.emit(p.STATIC_SLICE, whole, start=(axes[0],), size=(len(axes),), stride=(1,))
        length = rewriter.reshape(rewriter.cast(sizes, index.dtype), shape)

    def if_negative(tested: Value, then: Value, otherwise: Value) -> Value:
        negative = rewriter.emit(p.LESS, tested, rewriter.scalar(0, index.dtype, index.rank), to=dtypes.bool_)
        return rewriter.emit(p.WHERE, negative, then, otherwise, to=index.dtype)

    # An index below -length is left as it is, so that it stays out of range.
    shifted = rewriter.emit(p.ADD, index, length)
    wrapped = if_negative(index, if_negative(shifted, index, shifted), index)
    rewriter.seen["wrapped", wrapped] = wrapped.op
    return rewriter.again(op, data, wrapped)


@rule([p.SLICE], "start the empty slice at 0, because TensorRT refuses a start that is out of range even then")
def empty_slice(op: Op, rewriter: Rewriter) -> Replacement:
    source, start, size, _ = op.operands
    if 0 not in op.dims or (start.data is not None and not start.data.any()):
        return None
    zeros, ones = (rewriter.constant(np.full(source.rank, each, np.int32)) for each in (0, 1))
    return rewriter.again(op, source, zeros, size, ones)


@rule([p.QUANTIZE, p.DEQUANTIZE])
def negative_axis(op: Op, rewriter: Rewriter) -> Replacement:
    axis = op.attrs["dim"]
    return rewriter.again(op, *op.operands, dim=axis + op.rank) if (axis or 0) < 0 else None


@rule([p.QUANTIZE, p.DEQUANTIZE], "give the scalar a dim, because TensorRT does not quantize at rank 0")
def quantize_scalar(op: Op, rewriter: Rewriter) -> Replacement:
    source, scale = op.operands
    if source.rank:
        return None
    if source.data is not None:
        source = rewriter.constant(source.data.reshape(1), source.op.attrs["weight"])
    elif source.op.prim is p.RESHAPE and source.op.operands[0].rank:
        source = source.op.operands[0]
    else:
        source = rewriter.reshape(source, [1])
    return rewriter.reshape(rewriter.again(op, source, scale)[0], [])


@rule([p.DEQUANTIZE], "cast, because TensorRT dequantizes only what it knows to be quantized")
def dequantize_by_one(op: Op, rewriter: Rewriter) -> Replacement:
    source, scale = op.operands
    if source.dtype is not dtypes.int8 or source.op.prim in (p.QUANTIZE, p.CONSTANT):
        return None
    return rewriter.cast(source, op.dtype) if scale.data is not None and (scale.data == 1).all() else None


@rule([p.DEQUANTIZE], "dequantize ahead of time, because TensorRT packs int4 values in pairs")
def odd_int4_constant(op: Op, rewriter: Rewriter) -> Replacement:
    data = op.operands[0].data
    is_odd = data is not None and data.dtype == dtypes.int4.numpy and data.size % 2 == 1
    return evaluate.match(op, rewriter) if is_odd else None


def _as_bool(value: Value) -> Value | None:
    """The bools, or the constant of zeros and ones, that an int8 value stands for."""
    if value.op.prim is p.CAST and value.op.operands[0].dtype is dtypes.bool_:
        return value.op.operands[0]
    data = value.data
    return value if data is not None and data.size <= MOST_ELEMENTS and np.isin(data, (0, 1)).all() else None


@rule(p.BINARY, "compute with bools as int32, because TensorRT cannot work out a shape in int8")
def bool_arithmetic(op: Op, rewriter: Rewriter) -> Replacement:
    sources = [source for each in op.operands if each.dtype is dtypes.int8 and (source := _as_bool(each))]
    if len(sources) != 2:
        return None
    wide = [
        rewriter.cast(each, dtypes.int32)
        if each.data is None
        else rewriter.constant(each.data.astype(np.int32), each.op.attrs["weight"])
        for each in sources
    ]
    if op.prim in p.COMPARISONS:
        return rewriter.again(op, *wide)
    (result,) = rewriter.again(op, *wide, to=dtypes.int32)
    narrow = rewriter.cast(result, dtypes.int8)
    rewriter.seen["exactly", narrow] = result.op
    return narrow


@rule([p.CAST], "cast the int32 result itself, which every dtype on the way holds exactly")
def bool_arithmetic_result(op: Op, rewriter: Rewriter) -> Replacement:
    wide = rewriter.seen.get(("exactly", op.operands[0]))
    if wide is None:
        return None
    result = rewriter.cast(wide, op.dtype)
    if result.dtype in dtypes.FLOATS:
        rewriter.seen["exactly", result] = wide
    return result


def _dequantized(value: Value, rewriter: Rewriter) -> Value:
    unit = rewriter.scalar(1, dtypes.float32)
    return rewriter.emit(p.DEQUANTIZE, value, unit, to=dtypes.float32, dim=None)


@rule(_NOT_QUANTIZATION, "work in float32, because TensorRT only quantizes to and dequantizes from int4 and float8")
def narrow_operand(op: Op, rewriter: Rewriter) -> Replacement:
    narrow = [operand for operand in op.operands if operand.dtype in dtypes.QUANTIZED_ONLY]
    if not narrow or (op.prim in (p.RESHAPE, p.SHAPE) and narrow[0].data is None):
        return None
    operands = [_dequantized(operand, rewriter) if operand in narrow else operand for operand in op.operands]
    if op.dtype not in dtypes.QUANTIZED_ONLY:
        return rewriter.again(op, *operands)
    (wide,) = rewriter.again(op, *operands, to=dtypes.float32)
    return rewriter.emit(p.QUANTIZE, wide, rewriter.scalar(1, dtypes.float32), to=op.dtype, dim=None)


@rule([p.POW, p.TANH, p.SIGMOID, p.GELU_ERF], "work in a wider dtype, because TensorRT has no int8 form of this op")
def int8_function(op: Op, rewriter: Rewriter) -> Replacement:
    if op.dtype is not dtypes.int8:
        return None
    wide = dtypes.int32 if op.prim is p.POW else dtypes.float32
    (result,) = rewriter.again(op, *(rewriter.cast(operand, wide) for operand in op.operands), to=wide)
    return rewriter.cast(result, dtypes.int8)


def _int8_from_constant(value: Value, rewriter: Rewriter) -> Value:
    if value.data is None or value.dtype is not dtypes.int8:
        return value
    if value.data.size > MOST_ELEMENTS:  # widening would copy the weights
        return rewriter.cast(_dequantized(value, rewriter), dtypes.int8)
    return rewriter.cast(rewriter.constant(value.data.astype(np.int32), value.op.attrs["weight"]), dtypes.int8)


@rule(_NOT_DEQUANTIZE, "cast from a wider dtype, because TensorRT takes an int8 constant only to dequantize it")
def int8_constant(op: Op, rewriter: Rewriter) -> Replacement:
    operands = [_int8_from_constant(operand, rewriter) for operand in op.operands]
    return None if operands == list(op.operands) else rewriter.again(op, *operands)


_RULES = [
    refuse,
    integer_cumsum,
    batched_vector,
    negative_indices,
    empty_slice,
    negative_axis,
    odd_int4_constant,
    dequantize_by_one,
    quantize_scalar,
    narrow_operand,
    bool_arithmetic,
    bool_arithmetic_result,
    int8_function,
    int8_constant,
]


def _with_computed_outputs(graph: Graph) -> Graph:
    """Puts an identity after each narrow constant that is an output, so that the rules above see a user of it."""
    note = "compute the output, because TensorRT cannot return a constant of this dtype"
    copies = {
        value: Op(p.IDENTITY, [value], {}, [(value.dtype, value.dims)], value.op.origins[:1], note)
        for value in graph.outputs
        if value.data is not None and value.dtype in (dtypes.int8, *dtypes.QUANTIZED_ONLY)
    }
    outputs = [copies[value].result if value in copies else value for value in graph.outputs]
    return graph._replace(ops=[*graph.ops, *copies.values()], outputs=outputs)


def legalize(graph: Graph) -> Rewritten:
    return Rewriter(_RULES).run(_with_computed_outputs(graph))
