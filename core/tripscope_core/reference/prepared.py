"""Runs one graph many times, with the results that `interpret` gives, and without repeating work.

Two things are saved. What follows from the weights and the inputs' shapes alone is computed once for those shapes.
And float16 and bfloat16 values are carried as rounded float32, since NumPy casts float16 slowly.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.reference import on_cupy
from tripscope_core.reference.fast_math import round_in_place
from tripscope_core.reference.interpreter import interpret, own_outputs, run_kernel, walk, weight_ids
from tripscope_core.reference.layers import control, shaping
from tripscope_core.reference.limits import checked_shape
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value, ancestors
from tripscope_core.trace.shapes import array_facts

Shape = tuple[Any, ...]
#: The most memory that is kept between runs. Most of it goes to float32 copies of narrow weights.
MOST_KEPT_BYTES = 1 << 30
_NARROW = (dtypes.float16, dtypes.bfloat16)
#: Each element of their result is an element of an operand, or its negative, or zero.
_NEVER_ROUNDING = frozenset(
    {p.RESHAPE, p.PERMUTE, p.COLLAPSE_RANK, p.STATIC_SLICE, p.BROADCAST, p.CONCATENATE, p.WHERE}
    | {p.RELU, p.NEG, p.ABS, p.MAX, p.MIN, p.MAX_POOLING, p.REDUCE_MAX, p.REDUCE_MIN}
    | {shaping.SHUFFLE, shaping.SQUEEZE, shaping.UNSQUEEZE, *p.SLICES, *p.GATHERS}
)
#: These compute in their operands' own dtypes.
_NEVER_WIDENED = frozenset({p.CONSTANT, p.SHAPE, p.LINSPACE, control.LOOP, control.CONDITIONAL})


def _widened(value: Value, array: Array) -> Array:
    return array.astype(np.float32, copy=False) if value.dtype in _NARROW else array


def as_declared(value: Value, array: Array) -> Array:
    return array.astype(value.dtype.numpy, copy=False)


def writable(result: Array, operands: Sequence[Array]) -> Array:
    """The result itself if the op has just allocated it and it has no gaps, and otherwise a copy."""
    is_dense = result.flags.c_contiguous or result.flags.owndata
    is_new = result.flags.writeable and not any(np.may_share_memory(result, operand) for operand in operands)
    return result if is_dense and is_new else result.copy("K")


def _run_wide(op: Op, shape: Shape, operands: Sequence[Array]) -> list[Array]:
    """Like `run_kernel`, but a narrow float may come, and may go, as float32."""
    if op.prim in _NEVER_WIDENED or len(op.results) > 1:
        declared = operands if op.prim is p.SHAPE else list(map(as_declared, op.operands, operands))
        return run_kernel(op, shape, declared, op.dtype)
    if op.dtype not in _NARROW:
        return run_kernel(op, shape, operands, op.dtype)
    changes_nothing = op.prim in (p.CAST, p.IDENTITY) and op.operands[0].dtype is op.dtype
    if changes_nothing or op.prim in _NEVER_ROUNDING:
        if all(array.dtype != np.float32 for array in operands):  # so a table is not widened to pick a row of it
            return run_kernel(op, shape, operands, op.dtype)
        return run_kernel(op, shape, list(map(_widened, op.operands, operands)), dtypes.float32)
    result = writable(run_kernel(op, shape, operands, dtypes.float32)[0], operands)
    round_in_place(result, op.dtype)
    return [result]


def apply_wide(op: Op, operands: Sequence[Array]) -> list[Array]:
    """Like `apply`, for a caller that can take float16 and bfloat16 values as rounded float32."""
    return _run_wide(op, checked_shape(op, operands), operands)


class _Step(NamedTuple):
    op: Op
    ruled: Shape | None  # what its rule gave, unless that may depend on the inputs' values
    shapes: list[Shape]  # of its results
    freed: list[Value]


class _Plan(NamedTuple):
    """What is left to do for inputs of certain shapes."""

    input_shapes: list[Shape]
    fixed: dict[Value, Array]
    steps: list[_Step]
    held: set[int]  # the ids of the arrays that outlive a run

    def follow(self, given: dict[Value, Array]) -> dict[Value, Array] | None:
        """Gives None if a shape has changed, because it depends on the inputs' values."""
        values = self.fixed | given
        for op, ruled, shapes, freed in self.steps:
            operands = [values[operand] for operand in op.operands]
            results = _run_wide(op, checked_shape(op, operands) if ruled is None else ruled, operands)
            if [result.shape for result in results] != shapes:
                return None
            values.update(zip(op.results, results, strict=True))
            for value in freed:
                del values[value]
        return values


class _Planner:
    """Runs every op, and keeps those results that other inputs of the same shapes would give too."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._room = graph, MOST_KEPT_BYTES
        self._varying: set[Op] = set(graph.inputs)
        #: The values that a varying op takes, and whether one of those computes with all of it in float32.
        self._needed = dict.fromkeys(graph.outputs, False)
        for op in graph.ops:
            if op.prim is not p.SHAPE and any(operand.op in self._varying for operand in op.operands):
                self._varying.add(op)
                computes = op.prim not in _NEVER_WIDENED and op.prim not in p.GATHERS
                for operand in op.operands:
                    self._needed[operand] = computes or self._needed.get(operand, False)
        self._fixed: dict[Value, Array] = {}
        self._borrowed: set[Op] = set()  # the weights, and views of them
        self._steps: dict[Op, _Step] = {}

    def _kept(self, op: Op, operands: Sequence[Array], result: Array) -> Array:
        if not operands or (op.operands[0] in self._borrowed and np.may_share_memory(result, operands[0])):
            self._borrowed.add(op)
        if op not in self._needed:
            return result
        widens = self._needed[op] and op.dtype in _NARROW and result.dtype != np.float32
        cost = 0 if op in self._borrowed else result.nbytes
        if widens:
            cost = 4 * result.size
        if cost <= self._room:
            self._room -= cost
            self._fixed[op] = result = _widened(op, result) if widens else result
        return result

    def run(self, op: Op, operands: Sequence[Array]) -> list[Array]:
        shape = checked_shape(op, operands)
        results = _run_wide(op, shape, operands)
        varying = (array for value, array in zip(op.operands, operands, strict=True) if value.op in self._varying)
        may_vary = op in self._varying and any(array_facts(array).contents is not None for array in varying)
        self._steps[op] = _Step(op, None if may_vary else shape, [result.shape for result in results], [])
        return results if op in self._varying or len(results) > 1 else [self._kept(op, operands, results[0])]

    def plan(self, input_shapes: list[Shape]) -> _Plan:
        """A tensor whose shape alone is used is still computed, to see that its shape is the same."""
        graph, fixed = self._graph, self._fixed
        measured = [op.operands[0] for op in graph.ops if op.prim is p.SHAPE and op.operands[0].op in self._varying]
        left = set(ancestors([*graph.outputs, *measured], lambda op: op in fixed or op.prim is p.INPUT))
        steps = [self._steps[op] for op in graph.ops if op in left]
        last_steps = {value: step for step in steps for value in (*step.op.results, *step.op.operands)}
        for value in last_steps.keys() - set(graph.outputs):
            last_steps[value].freed.append(value)
        return _Plan(input_shapes, fixed, steps, weight_ids(graph) | set(map(id, fixed.values())))


class Prepared:
    """The graph's weights must not change while this is in use."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._plan: _Plan | None = None

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The graph's outputs, as contiguous NumPy arrays of their own."""
        graph, plan, shapes = self.graph, self._plan, [array.shape for array in inputs]
        if on_cupy.is_wanted():
            return interpret(graph, inputs)
        given = dict[Value, Array](zip(graph.inputs, inputs, strict=True))
        with np.errstate(all="ignore"):
            values = plan.follow(given) if plan and plan.input_shapes == shapes else None
            if plan is None or values is None:
                self._plan = plan = None  # which frees its memory first
                planner, values = _Planner(graph), given
                deque(walk(graph.ops, values, planner.run, graph.outputs), maxlen=0)
                self._plan = plan = planner.plan(shapes)
            outputs = [as_declared(value, values[value]) for value in graph.outputs]
        return own_outputs(graph, outputs, plan.held | set(map(id, inputs)))
