"""Evaluates a graph, of whichever stage."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array, dtype
from tripscope_core.base.errors import TripyException
from tripscope_core.reference import limits, on_cupy
from tripscope_core.reference.kernels import KERNELS
from tripscope_core.reference.numerics import convert
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value

Runner = Callable[[Op, Sequence[Array]], list[Array]]
_Block = tuple[Op, int]  # the op that allocated it, and its bytes
_COUNTED_ELEMENTS = 1 << 18  # smaller results are left out of the memory that is alive


def _out_of_memory(op: Op, shape: object) -> TripyException:
    return op.error(f"There is not enough memory for a {op.dtype} result of shape {shape}.")


def apply(op: Op, operands: Sequence[Array]) -> list[Array]:
    """The results of one op. Call it under `np.errstate(all="ignore")`: inf and NaN are values here."""
    return run_kernel(op, limits.checked_shape(op, operands), operands, op.dtype)


def run_kernel(op: Op, shape: tuple[Any, ...], operands: Sequence[Array], to: dtype) -> list[Array]:
    """`shape` must be what the op's rule gives. `to` is the dtype for its result, if it has only one."""
    try:
        results = KERNELS[op.prim](op, shape, *operands)
        if len(op.results) == 1:
            return [convert(np.asarray(results), to)]
        return [convert(array, value.dtype) for array, value in zip(results, op.results, strict=True)]
    except MemoryError:
        raise _out_of_memory(op, shape) from None


def _apply_anywhere(op: Op, operands: Sequence[Any]) -> list[Any]:
    """Takes and gives arrays of NumPy or of CuPy."""
    result = on_cupy.attempt(op, limits.checked_shape(op, operands), operands)
    return apply(op, list(map(on_cupy.fetched, operands))) if result is None else [result]


def _memory_of(op: Op, result: Array, operands: Sequence[Array], blocks: dict[Value, _Block]) -> _Block | None:
    """The block of new memory that a result keeps alive. A weight, an input and the views of those have none."""
    if op.prim is p.CONSTANT or not isinstance(result, np.ndarray):
        return None
    for value, operand in zip(op.operands, operands, strict=True):
        if isinstance(operand, np.ndarray) and np.may_share_memory(result, operand):
            return blocks.get(value)
    return op, result.nbytes


def walk(
    ops: Sequence[Op],
    known: dict[Value, Array],
    run: Runner,
    keep: Iterable[Value] = (),
) -> Iterator[tuple[Op, list[Array], list[Array]]]:
    """Yields each op with its operands and results. `known` gains each value, and loses it after its last use."""
    last_user: dict[Value, Op | None] = {value: op for op in ops for value in (*op.results, *op.operands)}
    last_user |= dict.fromkeys(keep)
    blocks: dict[Value, _Block] = {}  # of the large results that are alive
    for op in ops:
        operands = [known[operand] for operand in op.operands]
        results = run(op, operands)
        known.update(zip(op.results, results, strict=True))
        is_large = results[0].size >= _COUNTED_ELEMENTS or not blocks.keys().isdisjoint(op.operands)
        if is_large and (block := _memory_of(op, results[0], operands, blocks)):
            blocks[op] = block
            if block[0] is op:
                limits.check_live(op, sum(size for _, size in set(blocks.values())))
        for value in (*op.operands, *op.results):
            if last_user[value] is op:
                known.pop(value, None)
                blocks.pop(value, None)
        yield op, operands, results


def interpret(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """The graph's outputs, as contiguous NumPy arrays of their own. A value is freed after its last use."""
    values = {op.result: array for op, array in zip(graph.inputs, inputs, strict=True)}
    run = _apply_anywhere if on_cupy.is_wanted() else apply
    with np.errstate(all="ignore"):
        deque(walk(graph.ops, values, run, graph.outputs), maxlen=0)  # which holds on to no step
    outputs = [on_cupy.fetched(values[value]) for value in graph.outputs]
    return own_outputs(graph, outputs, {*map(id, inputs), *weight_ids(graph)})


def weight_ids(graph: Graph) -> set[int]:
    return {id(op.attrs.get("data")) for op in graph.ops}


def own_outputs(graph: Graph, arrays: Sequence[Array], held: set[int]) -> list[Array]:
    """Copies each output that is a view or another output, or whose id is among those that are `held` elsewhere."""
    taken = set(held)
    outputs = []
    for value, array in zip(graph.outputs, arrays, strict=True):
        is_shared = id(array) in taken or not array.flags.owndata
        try:
            outputs.append(np.array(array, order="C", copy=is_shared or None))
        except MemoryError:
            raise _out_of_memory(value.op, array.shape) from None
        taken.add(id(array))
    return outputs
