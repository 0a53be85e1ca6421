"""Running ops one at a time, for those who watch them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tripscope.base.background import Progress
from tripscope.values.bodies import has_body
from tripscope.values.families import QUANTIZING
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.reference.interpreter import Runner, apply, walk
from tripscope_core.reference.layers.control import with_runner
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value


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


def spoiled_by(op: Op, stray: Stray, rank: int) -> Array:
    """Bools that broadcast to a gather's result, which has this rank, and mark what the stray indices picked."""
    lost = np.asarray(stray.where.any(-1)) if op.prim is p.GATHER_ND else stray.where
    trailing = rank - lost.ndim - (op.attrs["dim"] if op.prim is p.GATHER else 0)
    return lost.reshape(lost.shape + (1,) * trailing)


def _with_default_runner(op: Op, runner: Runner) -> Op:
    return with_runner(op, runner) if has_body(op) and "runner" not in op.attrs else op


def evaluate(op: Op, operands: Sequence[Array], apply: Runner = apply) -> list[Array]:
    """Like `apply`, but any index out of range gives 0 in silence, as on the GPU, since a finding reports it."""
    stray = stray_indices(op, operands[0].shape, operands[1]) if op.prim in p.GATHERS else None
    if stray is None or not stray.length:
        return apply(_with_default_runner(op, evaluate), operands)
    (picked,) = apply(op, [operands[0], np.where(stray.where, 0, operands[1])])
    return [np.where(spoiled_by(op, stray, picked.ndim), np.zeros((), picked.dtype), picked)]


def outputs_of(graph: Graph, inputs: Sequence[Array], run: Runner, progress: Progress, label: str) -> list[Array]:
    known = dict[Value, Array](zip(graph.inputs, inputs, strict=True))
    for done, _ in enumerate(walk(graph.ops, known, run, graph.outputs)):
        progress(done / len(graph.ops), label)
    return [known[value] for value in graph.outputs]


def watching(
    see: Callable[[Op, Sequence[Array], Sequence[Array]], None],
    enter: Callable[[Op], None] = lambda op: None,
    apply: Runner = apply,
) -> Runner:
    """Like `evaluate`, but `see` gets each op with its operands and results, also inside loops and conditionals.

    `enter` gets a loop or a conditional before the ops inside it run.
    """

    def run(op: Op, operands: Sequence[Array]) -> list[Array]:
        if has_body(op):
            enter(op)
        results = evaluate(_with_default_runner(op, run), operands, apply)
        see(op, operands, results)
        return results

    return run


def in_steps(op: Op, operands: Sequence[Array]) -> Array:
    """What a `quantize` has before it rounds and saturates: its operand over its scale, plus any zero point."""
    inverse = Op(QUANTIZING[op.prim], op.operands, op.attrs, [(dtypes.float32, op.dims)], op.origins)
    x, scale, *zero = operands
    (scales,) = apply(inverse, [np.ones(x.shape, np.int8), scale])
    shift = apply(inverse, [np.zeros(x.shape, np.int8), np.ones_like(scale), *zero])[0] if zero else 0
    return np.asarray(x.astype(np.float32) / scales - shift)


def is_narrow_float(of: dtypes.dtype) -> bool:
    return issubclass(of, dtypes.floating) and of is not dtypes.float32


def in_float32(op: Op, operands: Sequence[Array]) -> list[Array]:
    """The op with no rounding to a narrower dtype. What would be quantized stays a float32 count of steps.

    The same holds for the ops inside a loop or a conditional.
    """
    if op.prim in QUANTIZING:
        return [in_steps(op, operands)]
    pairs = list(zip(op.operands, operands, strict=True))
    wide = {value.dtype for value, array in pairs if array.dtype == np.float32}
    wide |= {value.dtype for value in (*op.operands, *op.results) if is_narrow_float(value.dtype)}
    types = [(dtypes.float32 if value.dtype in wide else value.dtype, value.dims) for value in op.results]
    widened = [array.astype(np.float32, copy=False) if value.dtype in wide else array for value, array in pairs]
    return evaluate(_with_default_runner(Op(op.prim, op.operands, op.attrs, types, op.origins), in_float32), widened)
