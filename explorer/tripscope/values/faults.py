"""An op that spoils some elements of its result. How grave that is depends on where they go."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tripscope.report.findings import Private
from tripscope.values.evaluating import spoiled_by, stray_indices
from tripscope.values.families import ELEMENTWISE
from tripscope_core.base.dtypes import Array
from tripscope_core.reference.numerics import floats
from tripscope_core.trace.graph import Op


@dataclass(eq=False)
class Fault:
    kind: str
    op: Op
    message: str
    figures: Private = ()
    #: An infinity stands for a very large number, and may do its job. NaN and the other faults stand for nothing.
    is_infinity: bool = False
    #: Whether it only makes -inf on the way into a softmax or an exponential.
    only_masks: bool = False
    #: The first op that turns its infinities into NaN.
    becomes_nan: Op | None = None


def held_by_operands(op: Op, operands: Sequence[Array]) -> tuple[Array, Array]:
    """Which elements of the result got NaN, and which got inf. For an op that mixes elements, it is all or none."""
    nan, inf = np.array(False), np.array(False)
    for each in map(floats, operands):
        if op.prim in ELEMENTWISE:
            nan, inf = nan | np.isnan(each), inf | np.isinf(each)
        else:
            nan, inf = nan | np.isnan(each).any(), inf | np.isinf(each).any()
    return np.asarray(nan), np.asarray(inf)


def spoiled_elements(fault: Fault, operands: Sequence[Array], result: Array) -> Array:
    """Bools that broadcast to the result. They may all be false, since an op in a loop need not fail at each trip."""
    op = fault.op
    if fault.kind == "division-by-zero":
        return np.asarray(operands[1] == 0)
    if fault.kind == "index-out-of-range":
        stray = stray_indices(op, operands[0].shape, operands[1])
        return spoiled_by(op, stray, result.ndim) if stray else np.array(False)
    wide = floats(result)
    if fault.kind == "nan-input":
        return np.asarray(np.isnan(wide))
    had_nan, had_inf = held_by_operands(op, operands)
    return np.asarray((np.isnan(wide) & ~had_nan) | (np.isinf(wide) & ~had_inf))
