"""Gives each fault its severity, from what it does to the outputs, and says how wrong they are."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tripscope.base.background import Progress
from tripscope.report.kinds import Severity
from tripscope.report.tables import Tables
from tripscope.values.bodies import has_body
from tripscope.values.evaluating import in_float32, outputs_of
from tripscope.values.faults import Fault, spoiled_elements
from tripscope.values.reach import follow
from tripscope.values.remarks import Remark, at_line, call_name, percentage
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.reference.layers.control import with_runner
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op

#: Rounding alone can move a healthy float16 model's outputs by about 1%. A relative error above this is the fault's.
_WRONG = 0.02
#: What takes the place of an infinity that float32 has too. Sums of many of these still fit.
_LARGE = 1e30
#: Outputs count as at least this large, so that 0 in place of `1 / (1 + exp(20))` is not wrong by 100%.
_LEAST_SIZE = {"float16": 2.0**-14}
_LEAST_WIDE_SIZE = 1e-12


def _error(got: Array, want: Array, reached: Array) -> float:
    """The relative error of the elements that are `reached`, which count as no smaller than the typical one."""
    if got.shape != want.shape:
        return 1.0
    wide = want.astype(np.float64)
    finite, gap = wide[np.isfinite(wide)], got[reached].astype(np.float64) - wide[reached]
    if not np.isfinite(gap).all():
        return 1.0
    sizes = [math.sqrt(np.mean(each**2)) for each in (wide[reached], finite)]
    return min(math.sqrt(np.mean(gap**2)) / max(*sizes, _LEAST_SIZE.get(got.dtype.name, _LEAST_WIDE_SIZE)), 1.0)


class _Judge:
    def __init__(self, graph: Graph, inputs: Sequence[Array], faults: Sequence[Fault], progress: Progress) -> None:
        self._graph, self._inputs, self._progress = graph, inputs, progress
        self._infinities = {fault.op: fault for fault in faults if fault.is_infinity}
        self._also_in_float32: set[Fault] = set()
        self._reach = follow(graph, inputs, faults, progress)

    def _without_infinities(self, op: Op, operands: Sequence[Array]) -> list[Array]:
        if op.prim is p.CONSTANT:  # a weight is widened only when it is used
            return [op.attrs["data"]]
        results = in_float32(with_runner(op, self._without_infinities) if has_body(op) else op, operands)
        if fault := self._infinities.get(op):
            infinite = spoiled_elements(fault, operands, results[0]) & np.isinf(results[0])
            if infinite.any():
                self._also_in_float32.add(fault)
                results[0] = np.where(infinite, np.copysign(np.float32(_LARGE), results[0]), results[0])
        return results

    @cached_property
    def _reference(self) -> list[Array] | None:
        """The outputs of the float32 twin, with a large number for each infinity that the twin makes too."""
        label = "Measuring how wrong the outputs are"
        try:
            return outputs_of(self._graph, self._inputs, self._without_infinities, self._progress, label)
        except TripyException:
            return None

    def verdict(self, fault: Fault) -> tuple[Severity, str]:
        outputs, marks = self._reach.outputs, self._reach.marks
        if not any(fault in each for each in marks):
            return "note", "For these examples those elements are discarded, and no output depends on them."
        if not outputs:
            return "error", "The run fails before the outputs, so their error is not known."
        reached = [np.broadcast_to(each.get(fault, False), out.shape) for each, out in zip(marks, outputs, strict=True)]
        size, count = sum(out.size for out in outputs), sum(int(mask.sum()) for mask in reached)
        pairs = zip(outputs, reached, strict=True)
        if broken := sum(int((~np.isfinite(out[mask].astype(np.float32))).sum()) for out, mask in pairs):
            return "error", f"It leaves inf or NaN in {broken:,} of the outputs' {size:,} elements."
        if fault.only_masks:
            return "warning", "It only masks, and the outputs are finite, but a row that is masked whole gives NaN."
        elements = f"{count:,} of the outputs' {size:,} elements"
        if not fault.is_infinity or fault in self._reach.cast_to_integers or self._reference is None:
            return "error", f"It reaches {elements}, which are finite and so do not show it."
        error = max(_error(*each) for each in zip(outputs, self._reference, reached, strict=True) if each[2].any())
        against = "the float32 twin"
        if fault in self._also_in_float32:
            against = f"a float32 run with {_LARGE:g} in place of inf"
        figure = f"their relative error against {against} is {percentage(error)}"
        if error > _WRONG:
            return "error", f"It reaches {elements}, which are finite but wrong: {figure}."
        return "warning", f"It reaches {elements}, and does them little harm for these examples: {figure}."


def judged(
    graph: Graph, inputs: Sequence[Array], faults: Sequence[Fault], tables: Tables, progress: Progress
) -> list[Remark]:
    """It costs one more run if there is a fault, and another if an infinity leaves the outputs finite."""
    if not faults:
        return []
    remarks = []
    with np.errstate(all="ignore"):
        judge = _Judge(graph, inputs, faults, progress)
        for fault in faults:
            severity, consequence = judge.verdict(fault)
            if later := fault.becomes_nan:
                consequence = f"It becomes NaN in `{call_name(later)}`{at_line(later, tables)}. {consequence}"
            remarks.append(Remark(severity, fault.kind, fault.op, f"{fault.message} {consequence}", fault.figures))
    return remarks
