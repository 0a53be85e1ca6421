"""Running ops one at a time, for those who watch them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tripscope_core import dtypes
from tripscope_core.dtypes import Array
from tripscope_core.reference.interpreter import apply
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value

#: The result holds each element of the first operand once.
REARRANGING = frozenset({p.RESHAPE, p.PERMUTE, p.IDENTITY, p.COLLAPSE_RANK})
#: Each element of the result is an element of an operand.
MOVING = REARRANGING | p.SLICES | p.GATHERS | {p.STATIC_SLICE, p.BROADCAST, p.CONCATENATE, p.WHERE}
ELEMENTWISE = p.BINARY | p.UNARY | p.ACTIVATIONS | {p.CAST}


class Stray(NamedTuple):
    """The indices of a gather that are out of range."""

    where: Array  # bools, shaped like the index
    first: int
    axis: int
    length: int


def stray_indices(op: Op, shape: Sequence[int], index: Array) -> Stray | None:
    """`shape` is that of the tensor which `op` gathers from."""
    start = op.attrs["batch_dims"] if op.prim is p.GATHER_ND else op.attrs["dim"]
    lengths = np.array(shape[start : start + index.shape[-1]] if op.prim is p.GATHER_ND else shape[start])
    where = np.asarray((index < -lengths) | (index >= lengths))
    if not where.any():
        return None
    position = int(where.argmax())
    axis = start + position % lengths.size
    return Stray(where, int(index.flat[position]), axis, shape[axis])


def evaluate(op: Op, operands: Sequence[Array]) -> list[Array]:
    """Like `apply`, but any index out of range gives 0 in silence, as on the GPU, since a finding reports it."""
    stray = stray_indices(op, operands[0].shape, operands[1]) if op.prim in p.GATHERS else None
    if stray is None or not stray.length:
        return apply(op, operands)
    (picked,) = apply(op, [operands[0], np.where(stray.where, 0, operands[1])])
    lost = stray.where.any(-1) if op.prim is p.GATHER_ND else stray.where
    trailing = picked.ndim - lost.ndim - (op.attrs["dim"] if op.prim is p.GATHER else 0)
    return [np.where(lost.reshape(lost.shape + (1,) * trailing), np.zeros((), picked.dtype), picked)]


def in_steps(op: Op, operands: Sequence[Array]) -> Array:
    """What the op `quantize` has before it rounds and saturates: its operand over its scale."""
    inverse = Op(p.DEQUANTIZE, op.operands[:2], op.attrs, [(dtypes.float32, op.dims)], op.origins)
    (scales,) = apply(inverse, [np.ones(operands[0].shape, np.int8), operands[1]])
    return np.asarray(operands[0].astype(np.float32) / scales)


def walk(
    ops: Sequence[Op],
    known: dict[Value, Array],
    keep: Iterable[Value] = (),
    run: Callable[[Op, Sequence[Array]], list[Array]] = evaluate,
) -> Iterator[tuple[Op, list[Array], list[Array]]]:
    """Yields each op with its operands and results. `known` gains each value, and loses it after its last use."""
    last_user: dict[Value, Op | None] = {value: op for op in ops for value in (*op.results, *op.operands)}
    last_user |= dict.fromkeys(keep)
    for op in ops:
        operands = [known[operand] for operand in op.operands]
        results = run(op, operands)
        known.update(zip(op.results, results, strict=True))
        for value in (*op.operands, *op.results):
            if last_user[value] is op:
                known.pop(value, None)
        yield op, operands, results
