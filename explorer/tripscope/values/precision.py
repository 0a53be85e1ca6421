"""Runs a model beside its float32 twin, and measures how far apart they are after each op."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from tripscope.base.background import Progress
from tripscope.report.schema.values import PrecisionRecord
from tripscope.report.stages import Node
from tripscope.values.bodies import with_inner_ops
from tripscope.values.evaluating import evaluate, in_float32, is_narrow_float
from tripscope.values.families import EXACT, MOVING, QUANTIZING, REARRANGING
from tripscope.values.masks import maskable
from tripscope.values.node_finder import NodeFinder
from tripscope_core.base.arguments import describe
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.reference.interpreter import walk
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value

CAVEAT = (
    "The interpreter rounds after every op. The engine may compute a fused op in higher precision, and so be closer "
    "to float32 than this."
)
#: Scores that are this low in both runs are masked. They would swamp the norm of the others.
_MASKED = -9000.0
_PIECE = 1 << 16


def _computes_narrow(outer: Op) -> bool:
    return any(
        op.prim in QUANTIZING or any(is_narrow_float(each.dtype) for each in (*op.results, *op.operands))
        for op in with_inner_ops([outer])
    )


def has_twin(graph: Graph) -> bool:
    """Whether anything in it is narrower than float32."""
    return any(map(_computes_narrow, (*graph.inputs, *graph.ops)))


def relative_error(got: Array, want: Array, masked: bool = False) -> float:
    """The norm of the difference over that of `want`, at most 1. An inf or a NaN that `want` lacks makes it 1."""
    if got.shape != want.shape:
        return 1.0
    apart = whole = 0.0
    flags: list[str] = ["external_loop", "buffered", "zerosize_ok"]
    for pair in np.nditer([got, want], flags, buffersize=_PIECE):  # type: ignore[arg-type]
        a, b = (each.astype(np.float64) for each in pair)
        with np.errstate(invalid="ignore"):
            gap = a - b
        if masked or not np.isfinite(gap).all():
            agreed = (~np.isfinite(b) & (a == b)) | (np.isnan(a) & np.isnan(b))
            counted = ~(agreed | ((a <= _MASKED) & (b <= _MASKED)) if masked else agreed)
            gap, b = gap[counted], b[counted]
        apart, whole = apart + float(gap @ gap), whole + float(b @ b)
    if apart == 0:
        return 0.0
    return math.sqrt(apart / whole) if apart < whole else 1.0


def _compare_with_twin(
    graph: Graph, inputs: Sequence[Array], progress: Progress
) -> tuple[dict[Value, float], dict[Op, float]]:
    """The error of each value, and by how much each op's exceeds the largest of its operands'."""
    errors: dict[Value, float] = dict.fromkeys(graph.inputs, 0.0)
    added: dict[Op, float] = dict.fromkeys(graph.inputs, 0.0)
    masks = maskable(graph)
    current: list[Array] = []

    def twin(op: Op, operands: Sequence[Array]) -> list[Array]:
        is_exact = all(ours is theirs for ours, theirs in zip(operands, current, strict=False))
        if is_exact and (op.prim in MOVING or op.prim in (p.CONSTANT, p.SHAPE) or not _computes_narrow(op)):
            return current[len(operands) :]  # so weights are widened only when they are used
        return in_float32(op, operands)

    twins = walk(graph.ops, dict(zip(graph.inputs, inputs, strict=True)), twin)
    with np.errstate(all="ignore"):
        for op, operands, results in walk(graph.ops, dict(zip(graph.inputs, inputs, strict=True)), evaluate):
            current[:] = [*operands, *results]
            for value, got, want in zip(op.results, results, next(twins)[2], strict=True):
                if op.prim in REARRANGING:
                    errors[value] = errors[op.operands[0]]
                else:
                    errors[value] = 0.0 if got is want else relative_error(got, want, value in masks)
            inherited = max((errors[operand] for operand in op.operands), default=0.0)
            added[op] = 0.0 if op.prim in EXACT else max(max(errors[value] for value in op.results) - inherited, 0.0)
            progress(len(added) / (len(graph.inputs) + len(graph.ops)), "Comparing with float32")
    return errors, added


def _rounded(error: float) -> float:
    return float(f"{error:.3g}")


def precision_record(
    stage: str,
    graph: Graph,
    node_values: Sequence[Sequence[Value]],
    node_of: Mapping[Op, int],
    inputs: Sequence[Array],
    progress: Progress,
) -> PrecisionRecord:
    """Compares the graph with its twin, and gives the errors to the nodes of its stage."""
    errors, added = _compare_with_twin(graph, inputs, progress)
    growth = [0.0] * len(node_values)
    for op, node in node_of.items():
        growth[node] = min(growth[node] + added[op], 1.0)
    return PrecisionRecord(
        stage,
        errors=[_rounded(max(errors.get(each, 0) for each in values)) if values else None for values in node_values],
        added=list(map(_rounded, growth)),
        outputs=[_rounded(errors[value]) for value in graph.outputs],
    )


class OpError(NamedTuple):
    node: Node
    error: float
    added: float


class Precision(NamedTuple):
    """Relative errors against the float32 twin, from 0 to 1."""

    stage: str
    outputs: list[float]
    ops: list[OpError]  # in the order in which they run. A loop or a conditional stands for the ops inside it.
    file_labels: dict[str, str]  # by path

    @classmethod
    def from_record(cls, record: PrecisionRecord, finder: NodeFinder) -> "Precision":
        listed = [
            OpError(finder.node(index), error, record.added[index])
            for index, error in enumerate(record.errors)
            if error is not None and finder.records[index].role != "input"
        ]
        return cls(
            record.stage, list(record.outputs), listed, {each.path: each.label for each in finder.tables.sources}
        )

    def worst(self, count: int = 5) -> list[OpError]:
        """The ops that add most."""
        if not isinstance(count, Integral) or count < 0:
            raise TripyException(f"`count` must be a number of ops, not {describe(count)}.")
        return sorted((each for each in self.ops if each.added), key=lambda each: -each.added)[:count]

    def __repr__(self) -> str:
        lines = [f"Relative error of the outputs against float32: {', '.join(f'{each:.2g}' for each in self.outputs)}"]
        for node, _, added in self.worst():
            where = [
                *filter(None, [node.module]),
                *(f"{self.file_labels[file]}:{line}" for file, line in node.lines[:1]),
            ]
            lines.append(f"  +{added:<8.2g} {node.name} {node.kind}, {', '.join(where)}".removesuffix(", "))
        return "\n".join([*lines, CAVEAT])
