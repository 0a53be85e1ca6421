"""Loops and conditionals. Each is one op, which holds the ops inside it, and whose operands are all that those take."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.reference import limits
from tripscope_core.reference.interpreter import Runner, apply, walk
from tripscope_core.reference.layers.declaring import as_first, primitive
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Shape, Value
from tripscope_core.trace.shape_rules import Facts, SymbolicShape


class Block(NamedTuple):
    ops: list[Op]
    outputs: list[Value]

    def run(self, outer: dict[Value, Array], runner: Runner) -> list[Array]:
        """A value is freed after its last use, since a branch may hold a whole model."""
        values = dict(outer)
        for _, _, results in walk(self.ops, values, runner, self.outputs):
            limits.count_op(results)
        return [values[value] for value in self.outputs]


class LoopOutput(NamedTuple):
    kind: str
    value: Value
    axis: int
    length: Value | None


class Loop(NamedTuple):
    trips: Value | None
    condition: Block | None  # tried before each iteration
    recurrences: list[Op]
    iterators: list[Op]
    body: Block  # gives the next value of each recurrence, and then the value of each output
    outputs: list[LoopOutput]


def with_runner(op: Op, runner: Runner) -> Op:
    """A copy of a loop or a conditional, whose inner ops go through `runner` in place of `apply`."""
    return Op(op.prim, op.operands, op.attrs | {"runner": runner}, op.types, op.origins)


def _given(op: Op, shape: Shape, *operands: Array) -> Any:
    raise op.error(f"A {op.prim.name} has a value only while its loop runs.")


def _iterator_rule(op: Op, x: Facts) -> SymbolicShape:
    return tuple(size for axis, size in enumerate(x.shape) if axis != op.attrs["axis"])


RECURRENCE = primitive("recurrence", as_first)(_given)
ITERATOR = primitive("iterator", _iterator_rule)(_given)


def _results(arrays: Sequence[Array]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


@primitive("conditional")
def CONDITIONAL(op: Op, shape: Shape, condition: Array, *others: Array) -> Any:
    """Only the branch that is taken runs."""
    branch: Block = op.attrs["branches"][0 if condition.item() else 1]
    values = dict(zip(op.operands, (condition, *others), strict=True))
    return _results(branch.run(values, op.attrs.get("runner", apply)))


def _collected(op: Op, output: LoopOutput, parts: list[Array], length: int) -> Array:
    """TensorRT leaves undefined what lies past the last iteration. Here it is 0."""
    shape = parts[0].shape if parts else [size or 0 for size in output.value.dims]
    limits.check_size(op, (length, *shape))
    result = np.zeros((length, *shape), parts[0].dtype if parts else output.value.dtype.numpy)
    for index, part in enumerate(parts[:: -1 if output.kind == "REVERSE" else 1]):
        result[index] = part
    return np.moveaxis(result, 0, output.axis)


def _can_end_early(loop: Loop) -> bool:
    """Whether the condition can still change after the first trip. ONNX gives a `for` loop one that cannot."""
    if loop.condition is None:
        return False
    (flag,) = loop.condition.outputs
    if flag.op not in loop.recurrences:
        return True
    following = loop.body.outputs[loop.recurrences.index(flag.op)]
    while following.op.prim is p.IDENTITY:
        following = following.op.operands[0]
    return following is not flag and following.op.prim is not p.CONSTANT


def _take_trip(op: Op, step: int, values: dict[Value, Array], parts: list[list[Array]]) -> None:
    """Moves the recurrences in `values` on, and adds to the `parts` of each output that is collected."""
    loop: Loop = op.attrs["loop"]
    for each in loop.iterators:
        whole = np.moveaxis(values[each.operands[0]], each.attrs["axis"], 0)
        values[each] = whole[-1 - step if each.attrs["reverse"] else step, ...]
    made = loop.body.run(values, op.attrs.get("runner", apply))
    values.update(zip(loop.recurrences, made, strict=False))
    for output, kept, array in zip(loop.outputs, parts, made[len(loop.recurrences) :], strict=True):
        if output.length:
            limits.check_size(op, (step + 1, *array.shape))
            kept.append(array)


@primitive("loop")
def LOOP(op: Op, shape: Shape, *operands: Array) -> Any:
    loop: Loop = op.attrs["loop"]
    values = dict(zip(op.operands, operands, strict=True))
    values |= {each: values[each.operands[0]] for each in loop.recurrences}
    parts: list[list[Array]] = [[] for _ in loop.outputs]
    trips = int(values[loop.trips].item()) if loop.trips else None
    with limits.looping(op) as spent:
        for step in itertools.count() if trips is None else range(trips):
            if loop.condition and not loop.condition.run(values, op.attrs.get("runner", apply))[0].item():
                break
            ops_before, work_before = spent.ops, spent.work
            _take_trip(op, step, values, parts)
            spent.ops += 1  # a body may have no ops
            spent.check()
            if step == 1 and trips is not None and not _can_end_early(loop):  # the other trips will be like this one
                spent.check((trips - 2) * (spent.ops - ops_before), (trips - 2) * (spent.work - work_before))
    return _results(
        [
            _collected(op, output, kept, int(values[output.length].item())) if output.length else values[output.value]
            for output, kept in zip(loop.outputs, parts, strict=True)
        ]
    )
