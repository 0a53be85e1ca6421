"""Runs the float32 network as if some nodes were narrow, by rounding what they take and give.

That needs no new model and no parsing, and only what comes after the first narrow node is run again.
"""

from collections.abc import Collection, Sequence

import numpy as np
import onnx_ir as ir

from tripscope.converting.errors import output_errors
from tripscope.converting.formats import HEADROOM, Format
from tripscope.converting.masks import Masks, clipped
from tripscope.converting.rewriting import fitted
from tripscope.converting.surveying import Reference
from tripscope.values.bodies import has_body, with_inner_ops
from tripscope.values.evaluating import evaluate
from tripscope.values.families import EXACT
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.reference.fast_math import round_in_place
from tripscope_core.reference.interpreter import walk
from tripscope_core.reference.layers import control
from tripscope_core.reference.prepared import writable
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value, ancestors

_MOST_BYTES_OF_WEIGHTS = 2 << 30  # that are kept rounded


class Simulation:
    def __init__(self, reference: Reference, masks: Masks, to: Format) -> None:
        self._reference, self._masks, self._to = reference, masks, to
        self._weights: dict[tuple[Value, float | None], Array] = {}
        self._room = _MOST_BYTES_OF_WEIGHTS

    def _weight(self, value: Value, array: Array, user: ir.Node) -> Array:
        limit = self._masks.limit(user, self._to)
        if (rounded := self._weights.get((value, limit))) is None:
            rounded = np.array(fitted(array, limit, user, self._to))
            round_in_place(rounded, self._to.dtype)
            if rounded.nbytes <= self._room:
                self._room -= rounded.nbytes
                self._weights[value, limit] = rounded
        return rounded

    def errors(self, nodes: Collection[ir.Node], example: int, underflows: bool = True) -> list[float]:
        """Of each output. To leave room for other inputs, computed values underflow sooner than they really would."""
        reference, to = self._reference, self._to
        narrow = {op: node for op, node in reference.float_ops.items() if node in nodes}
        smallest_normal = to.smallest_normal * HEADROOM if underflows else 2.0**-100

        def entering(value: Value, array: Array, node: ir.Node) -> Array:
            if value.dtype is not dtypes.float32 or value.op in narrow:
                return array
            if value.op.prim is p.CONSTANT:
                return self._weight(value, array, node)
            rounded = clipped(array, self._masks.level) if node in self._masks.carriers else array.copy("K")
            round_in_place(rounded, to.dtype, smallest_normal)
            return rounded

        def run(op: Op, operands: Sequence[Array]) -> list[Array]:
            if has_body(op):
                results = evaluate(control.with_runner(op, run), operands)
            elif op in narrow:
                operands = [entering(*pair, narrow[op]) for pair in zip(op.operands, operands, strict=True)]
                results = evaluate(op, operands)
            else:
                return evaluate(op, operands)
            if op in narrow and op.prim not in EXACT:
                results = [writable(result, operands) for result in results]
                for result in results:
                    if result.dtype == np.float32:
                        round_in_place(result, to.dtype, smallest_normal)
            return results

        graph, known = reference.graph, reference.known_values(example)
        changed = _changed_ops(graph.ops, narrow)
        ops = ancestors(graph.outputs, lambda op: op not in changed and all(each in known for each in op.results))
        try:
            with np.errstate(all="ignore"):
                for _ in walk(ops, known, run, graph.outputs):
                    reference.keep_alive()
        except TripyException:  # rounding has changed a size or an index
            return [1.0] * len(graph.outputs)
        return output_errors([known[value] for value in graph.outputs], reference.outputs[example])


def _changed_ops(ops: Sequence[Op], narrow: Collection[Op]) -> set[Op]:
    """Those whose results may differ from the reference's. Shapes are taken to stay as they were."""
    changed: set[Op] = set()
    for op in ops:
        rounds = any(each in narrow for each in with_inner_ops([op]))
        if op.prim is not p.SHAPE and (rounds or any(operand.op in changed for operand in op.operands)):
            changed.add(op)
    return changed
