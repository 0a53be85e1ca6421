"""Runs the float32 network on the examples, and notes each node's range of values and its work."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from tripscope.converting.graphs import finite_peak
from tripscope.values.bodies import has_body, with_inner_ops
from tripscope.values.evaluating import evaluate
from tripscope.values.families import ELEMENTWISE, MOVING, REARRANGING
from tripscope.values.privacy import FEW
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.reference.interpreter import walk
from tripscope_core.reference.layers import control, elementwise
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value

_MOST_KEPT_BYTES = 1 << 30  # of one example's values
_SAMPLE = 256  # elements
_EXPONENTIAL = (p.EXP, elementwise.UNARY["SINH"], elementwise.UNARY["COSH"])


@dataclass
class Observed:
    """What one node took and gave, over all the examples."""

    peak: float = 0.0  # the computed value that is farthest from zero
    exponential_peak: float = 0.0  # likewise, of those that grow as the result of an `exp` does
    stored_peak: float = 0.0  # likewise, of its constants
    faintest: float = math.inf  # how small its computed values get, leaving zeros and rare ones aside
    multiply_adds: int = 0
    is_private: bool = False  # whether its figures may give away a few of the user's own numbers


class _Range(NamedTuple):
    peak: float
    small: float  # about one in twenty of the elements that are not zero is smaller
    is_stored: bool
    is_exponential: bool
    is_private: bool


def _range_of(op: Op, array: Array, operands: Sequence[_Range] = ()) -> _Range:
    """The range of a few numbers is those numbers, and so is that of a large tensor which they scale or shift."""
    sample = np.abs(array.flat[:: array.size // _SAMPLE | 1])
    sample = np.sort(sample[sample > 0])
    is_literal = op.prim is p.CONSTANT and op.attrs["weight"] is None
    holds_few = np.count_nonzero(sample[1:] > sample[:-1]) + 1 < FEW and not is_literal
    is_shifted = (op.prim in ELEMENTWISE or op.prim in MOVING) and any(each.is_private for each in operands)
    small = float(sample[len(sample) // 20]) if sample.size else math.inf
    peak = finite_peak(array)
    follows_exp = any(each.is_exponential and 2 * abs(peak) >= abs(each.peak) for each in operands)
    is_exponential = op.prim in _EXPONENTIAL or follows_exp
    return _Range(peak, small, op.prim is p.CONSTANT, is_exponential, bool(holds_few or is_shifted))


def _multiply_adds(op: Op, operands: Sequence[Array], result: Array) -> int:
    """Of a product. A network's primitives and those of `tp` share these names."""
    if op.prim is p.MATRIX_MULTIPLY:
        return result.size * int(operands[0].shape[-1])
    if op.prim.name in ("convolution", "deconvolution"):
        return (result if op.prim.name == "convolution" else operands[0]).size * math.prod(operands[1].shape[1:])
    if op.prim.name == "attention":
        return (operands[0].size + result.size) * int(operands[1].shape[2])
    if op.prim.name == "einsum" and len(operands) == 2:
        terms = op.attrs["equation"].replace(" ", "").partition("->")[0].split(",")
        pairs = (zip(term, operand.shape, strict=False) for term, operand in zip(terms, operands, strict=True))
        return math.prod({label: size for each in pairs for label, size in each}.values())
    return 0


def _works_on_data(op: Op, node: ir.Node) -> bool:
    """The parser works out a Resize's sizes in float32, whatever the dtype of its data."""
    has_floats = any(value.dtype is dtypes.float32 for value in (*op.operands, *op.results))
    is_size = node.op_type in ("Resize", "Upsample") and op.rank <= 1
    return has_floats and not is_size and op.prim not in (p.CONSTANT, p.SHAPE)


class Reference:
    """The original's outputs for each set of examples, and what its nodes were seen to do on the way.

    `keep_alive` is called after each op, and raises if the conversion has been cancelled.
    """

    def __init__(
        self,
        graph: Graph,
        node_of: Callable[[Op], ir.Node | None],
        examples: Sequence[Sequence[Array]],
        keep_alive: Callable[[], None],
    ) -> None:
        self.graph, self.examples, self.keep_alive = graph, examples, keep_alive
        owners = {op: node_of(op) for op in with_inner_ops(graph.ops)}
        #: The ops that would change if their node were converted.
        self.float_ops = {op: node for op, node in owners.items() if node and _works_on_data(op, node)}
        #: Only of the nodes that an example has reached.
        self.observed: dict[ir.Node, Observed] = defaultdict(Observed)
        self.elements = 0  # of all results, for one set of examples
        #: Of the products that the model itself has in float16 or bfloat16.
        self.narrow_multiply_adds = Counter[dtypes.dtype]()
        self._ranges: dict[Value, _Range] = {}
        self._kept_example, self._kept = -1, dict[Value, Array]()
        self.outputs = [self._run(index, self._observe) for index in reversed(range(len(examples)))][::-1]
        self.observed, self.elements = dict(self.observed), self.elements // len(examples)

    def _observe(self, op: Op, operands: Sequence[Array]) -> list[Array]:
        results = evaluate(control.with_runner(op, self._observe) if has_body(op) else op, operands)
        if op.prim is not p.CONSTANT:
            for value in op.results:
                self._ranges.pop(value, None)  # from another example, or another trip of a loop
        if node := self.float_ops.get(op):
            seen = self.observed[node]
            for value, array in zip((*op.operands, *op.results), (*operands, *results), strict=True):
                if value.dtype is dtypes.float32:
                    self._note(seen, self._range(value, array))
            seen.multiply_adds += _multiply_adds(op, operands, results[0])
            self.elements += results[0].size
        elif op.results[0].dtype in (dtypes.float16, dtypes.bfloat16):
            self.narrow_multiply_adds[op.results[0].dtype] += _multiply_adds(op, operands, results[0])
        return results

    def _range(self, value: Value, array: Array) -> _Range:
        op = value.op
        is_given = op.prim in (p.INPUT, control.RECURRENCE, control.ITERATOR)  # so no run has dropped its old range
        if is_given or value not in self._ranges:
            same = self._ranges.get(op.operands[0]) if op.prim in REARRANGING else None
            operands = [self._ranges[operand] for operand in op.operands if operand in self._ranges]
            self._ranges[value] = same or _range_of(op, array, operands)
        return self._ranges[value]

    @staticmethod
    def _note(seen: Observed, found: _Range) -> None:
        seen.is_private |= found.is_private
        if found.is_stored:
            seen.stored_peak = max(seen.stored_peak, found.peak, key=abs)
        else:
            seen.peak, seen.faintest = max(seen.peak, found.peak, key=abs), min(seen.faintest, found.small)
        if found.is_exponential:
            seen.exponential_peak = max(seen.exponential_peak, found.peak, key=abs)

    def _run(self, example: int, run: Callable[[Op, Sequence[Array]], list[Array]]) -> list[Array]:
        graph, room = self.graph, _MOST_KEPT_BYTES
        values = dict[Value, Array](zip(graph.inputs, self.examples[example], strict=True))
        self._kept_example, self._kept = example, dict(values)
        with np.errstate(all="ignore"):
            for op, _, results in walk(graph.ops, values, run, graph.outputs):
                size = sum(result.nbytes for result in results) if op.from_input else 0
                if size <= max(room, 256):
                    room -= size
                    self._kept.update(zip(op.results, results, strict=True))
                self.keep_alive()
        return [values[value] for value in graph.outputs]

    def focus_on(self, example: int) -> None:
        """Keeps that example's values, as far as there is room, so that later runs of it can start from them."""
        if example != self._kept_example:
            self._run(example, evaluate)

    def known_values(self, example: int) -> dict[Value, Array]:
        if example == self._kept_example:
            return dict(self._kept)
        return dict(zip(self.graph.inputs, self.examples[example], strict=True))
