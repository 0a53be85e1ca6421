"""Watches a run for inf and NaN, the dtype's limit, saturation, stray indices and integers divided by zero."""

from collections.abc import Mapping, Sequence

import numpy as np

from tripscope.report.findings import Private
from tripscope.report.kinds import Severity
from tripscope.values.bodies import has_body, with_inner_ops
from tripscope.values.causes import LARGEST, why_inf, why_nan
from tripscope.values.evaluating import Stray, in_steps, stray_indices
from tripscope.values.families import MOVING, QUANTIZING
from tripscope.values.faults import Fault, held_by_operands
from tripscope.values.masks import maskable
from tripscope.values.remarks import Remark, share, title
from tripscope.values.statistics import Statistics
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array, dtype
from tripscope_core.reference.layers.control import ITERATOR, RECURRENCE
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value

#: The lowest and the highest step, and how far beyond those a value still rounds to them.
_STEPS = {"int8": (-128, 127, 0.5), "uint8": (0, 255, 0.5), "int4": (-8, 7, 0.5), "float8": (-448, 448, 16)}
_NEAR = 0.5  # of the limit
#: Calibration clips a few outliers on purpose. More than this share is a warning, and less a note.
_MUCH_SATURATION = 0.01


def describe_stray(op: Op, stray: Stray, when: str = "") -> str:
    others = int(stray.where.sum()) - 1
    return (
        f"{title(op)} gets the index {stray.first}{f' and {others:,} more' if others else ''} out of range for dim "
        f"{stray.axis}, of size {stray.length}{when}. The GPU gives 0 for such an index, and says nothing. "
        "Check where the indices come from, or clamp them."
    )


def stray_figures(stray: Stray) -> Private:
    return ((f"gets the index {stray.first}", "gets an index"),)


def _divides_integers(op: Op) -> bool:
    return op.prim in (p.DIV, p.FLOOR_DIV) and issubclass(op.dtype, dtypes.integer)


class Watcher:
    """Sees each op of one run, once `statistics` has its operands and results. It reports an op in a loop only once."""

    def __init__(self, graph: Graph, statistics: Mapping[Value, Statistics]) -> None:
        self._statistics = statistics
        self._maskable = maskable(graph)
        self._faults: dict[tuple[str, Op], Fault] = {}
        self._remarks: dict[tuple[str, Op], Remark] = {}
        self._blame: dict[Value, Fault] = {}  # for each value with inf or NaN that goes back to a fault
        self._large: set[Value] = set()  # near their limit for a reason that is reported, or needs no report

    @property
    def faults(self) -> list[Fault]:
        return list(self._faults.values())

    @property
    def remarks(self) -> list[Remark]:
        """They are about the ops that spoil nothing."""
        broken = {fault.op for fault in self._faults.values()}  # at a later trip of a loop
        return [each for each in self._remarks.values() if each.kind != "near-limit" or each.op not in broken]

    def _add_fault(self, fault: Fault) -> Fault:
        return self._faults.setdefault((fault.kind, fault.op), fault)

    def _add_remark(self, remark: Remark) -> None:
        self._remarks.setdefault((remark.kind, remark.op), remark)

    def is_worth_seeing(self, op: Op, operands: Sequence[Array], result: Array) -> bool:
        """A quick test that spares most ops in a loop their statistics. It is false if `see` would learn nothing."""
        if has_body(op):
            return True
        if op in self._blame or ("saturation", op) in self._remarks or ("index-out-of-range", op) in self._faults:
            return False
        if op.prim in QUANTIZING or (op.prim in p.GATHERS and stray_indices(op, operands[0].shape, operands[1])):
            return True
        if _divides_integers(op):
            return ("division-by-zero", op) not in self._faults and not operands[1].all()
        if op.dtype not in LARGEST or not result.size:
            return False
        magnitude = float(np.abs(result.astype(np.float32, copy=False)).max())
        return not magnitude < (np.inf if op in self._large else _NEAR * LARGEST[op.dtype])

    def see(self, op: Op, operands: Sequence[Array], results: Sequence[Array]) -> None:
        if has_body(op):
            self._after_body(op)
            return
        if op.prim in p.GATHERS and (stray := stray_indices(op, operands[0].shape, operands[1])):
            self._add_fault(Fault("index-out-of-range", op, describe_stray(op, stray), stray_figures(stray)))
        if _divides_integers(op):
            self._integer_division(op, results[0])
        if op.prim in QUANTIZING:
            self._saturation(op, operands)
        if op.dtype in LARGEST:
            if not self._statistics[op].is_finite:
                self._non_finite(op, operands, results[0])
            self._near_limit(op)

    def _after_body(self, op: Op) -> None:
        """The ops inside have been seen, so whatever its results hold is explained."""
        sources = [*with_inner_ops([op]), *op.operands]
        if fault := next((self._blame[each] for each in sources if each in self._blame), None):
            self._blame.update({value: fault for value in op.results if not self._statistics[value].is_finite})
        if not self._large.isdisjoint(sources):
            self._large.update(op.results)

    def _inherited(self, op: Op) -> Fault | None:
        for operand in op.operands:
            if operand in self._blame:
                return self._blame[operand]
            if operand.op.prim in (RECURRENCE, ITERATOR) and not self._statistics[operand].is_finite:
                return next(reversed(self._blame.values()), None)  # from before the loop, or from an earlier trip
        return None

    def _non_finite(self, op: Op, operands: Sequence[Array], result: Array) -> None:
        own = self._statistics[op]
        if not op.operands:
            if own.nan:
                holder = f"The input {op.attrs['name']!r}" if op.prim is p.INPUT else "This constant"
                message = f"{holder} holds NaN in {share(own.nan, own.size)} already. Check where it comes from."
                self._add_fault(Fault("nan-input", op, message))
            return
        inherited = self._inherited(op)
        if op.prim not in MOVING and (fault := self._made(op, operands, result, inherited is not None)):
            self._blame[op] = self._add_fault(fault)
        elif inherited:
            self._blame[op] = inherited
            if own.nan and not any(self._statistics[operand].nan for operand in op.operands):
                inherited.becomes_nan = inherited.becomes_nan or op

    def _made(self, op: Op, operands: Sequence[Array], result: Array, is_downstream: bool) -> Fault | None:
        """What the op did wrong, unless it only passed on what it got or the fault is an earlier op's."""
        result, own = result.astype(np.float32), self._statistics[op]
        had_nan, had_inf = held_by_operands(op, operands)
        inf = np.isinf(result) & ~had_inf
        if op in self._maskable and op.prim in (p.ADD, p.SUB) and any(map(self._holds_mask, op.operands)):
            inf &= result > 0  # the lowest number plus a negative score is -inf, which masks as well
        nan = np.isnan(result) & ~had_nan & ~(had_inf & is_downstream)
        if inf.any():
            made, cause = f"inf in {share(int(inf.sum()), inf.size)}", why_inf(op, operands, np.asarray(inf))
        elif nan.any():
            made, cause = f"NaN in {share(int(nan.sum()), nan.size)}", why_nan(op, bool((nan & had_inf).any()))
        else:
            return None
        return Fault(
            "non-finite",
            op,
            f"{title(op)} makes {made}: {cause.text}.",
            cause.figures,
            is_infinity=not nan.any(),
            only_masks=op in self._maskable and not own.nan and not own.positive_inf,
        )

    def _holds_mask(self, value: Value) -> bool:
        return value in self._maskable and (self._statistics[value].min or 0) <= -_NEAR * LARGEST[value.dtype]

    def _near_limit(self, op: Op) -> None:
        of, own = op.dtype, self._statistics[op]
        magnitude = (own.max or 0) if op in self._maskable else own.magnitude
        if magnitude < _NEAR * LARGEST[of] or not op.from_input or op.prim is p.INPUT:
            return
        explained = any(operand in self._large for operand in op.operands)
        if op.prim in MOVING:
            explained = explained or any(self._is_written_large(operand, of) for operand in op.operands)
        elif not explained and not own.inf:
            advice = "Cast to float32 for this step, or scale" if of is dtypes.float16 else "Scale"
            figure = f"reaches {magnitude:.5g}, which is {magnitude / LARGEST[of]:.0%} of"
            message = f"{title(op)} {figure} the largest {of}. Other inputs may overflow. {advice} the operands down."
            self._add_remark(Remark("warning", "near-limit", op, message, ((figure, "passes half of"),)))
        if explained or op.prim not in MOVING:
            self._large.add(op)

    def _is_written_large(self, value: Value, of: dtype) -> bool:
        is_written = not value.from_input or (value.op.prim is p.BROADCAST and not value.op.operands[0].from_input)
        return is_written and value.dtype is of and self._statistics[value].magnitude >= _NEAR * LARGEST[of]

    def _integer_division(self, op: Op, result: Array) -> None:
        divisor = self._statistics[op.operands[1]]
        if divisor.zero and result.size:
            message = (
                f"{title(op)} divides integers, and its divisor is 0 in {share(divisor.zero, divisor.size)}. That has "
                "no defined result, and nothing marks it. Keep the divisor from 0."
            )
            self._add_fault(Fault("division-by-zero", op, message))

    def _saturation(self, op: Op, operands: Sequence[Array]) -> None:
        to, own = op.dtype, self._statistics[op]
        low, high, slack = _STEPS.get(to.name, (-np.inf, np.inf, 0))
        if own.min is None or own.max is None or (low < own.min and own.max < high):
            return
        steps = in_steps(op, operands)
        clipped = np.abs(steps[(steps > high + slack) | (steps < low - slack)])
        if clipped.size:
            figure = (
                f"The largest would be {clipped.max():.5g}, so a scale {clipped.max() / high:.3g} times as large "
                "would hold it."
            )
            message = f"{title(op)} clips {share(clipped.size, own.size)} to the range of {to}, {low:g} to {high:g}."
            severity: Severity = "warning" if clipped.size > _MUCH_SATURATION * own.size else "note"
            figures = ((figure, "A larger scale would hold them."),)
            self._add_remark(Remark(severity, "saturation", op, f"{message} {figure}", figures))
