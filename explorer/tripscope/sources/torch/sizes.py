"""Makes sure that the exported graph is right at all sizes within the bounds, and not only at the one it was made at.

Where Python branches on a size, the export takes one side and notes the condition. ONNX drops the note, so the engine
would take that side at every size. Most such branches are short cuts that change no result. So each condition that
can be false is tried at a size where it is, against eager PyTorch.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from tripscope.base.background import Progress
from tripscope.sources.torch.call import ModuleCall
from tripscope.sources.torch.dims import Assumptions, Dims, Sizes
from tripscope.sources.torch.program import Condition, Program
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Stack
from tripscope_core.cuda.gpu import to_host

#: Of the largest output. Both sides are PyTorch's, but they may choose other kernels.
_TOLERANCES = {"float32": 1e-4, "float16": 2e-2, "bfloat16": 1e-1}


class WrongAtOtherSizes(TripyException):
    def __init__(self, message: str, stack: Stack, sizes: Sizes) -> None:
        super().__init__(message, stack)
        self.sizes = sizes  # at which the graph is wrong


def inputs_at(call: ModuleCall, dims: Dims, sizes: Sizes) -> list[Array]:
    """The examples, cut or repeated to these sizes. An input that has none gets made-up values."""
    random, arrays = np.random.default_rng(0), []
    for info, given, shape in zip(call.examples.infos.values(), call.examples.arrays, dims.shapes(sizes), strict=True):
        if given is not None and (example := to_host(given)).size:
            for axis, size in enumerate(shape):
                example = example.take(np.arange(size), axis, mode="wrap")
            arrays.append(example)
        elif info.dtype in dtypes.FLOATS:
            arrays.append(random.standard_normal(shape, np.float32).astype(info.dtype.numpy))
        else:
            arrays.append(np.ones(shape, info.dtype.numpy))
    return arrays


def _differs(got: Array, want: Array) -> bool:
    if got.shape != want.shape or want.dtype.name not in _TOLERANCES:
        return not np.array_equal(got, want)
    tolerance, got, want = _TOLERANCES[want.dtype.name], got.astype(np.float32), want.astype(np.float32)
    allowed = tolerance * np.abs(want[np.isfinite(want)]).max(initial=0)
    return not np.allclose(got, want, 0, allowed, equal_nan=True)


def _is_wrong(call: ModuleCall, program: Program, inputs: list[Array]) -> bool:
    try:
        wanted = call.run(inputs)
    except Exception:  # the module does not take these sizes, so there is no right answer
        return False
    try:
        got = program.run(inputs)
    except Exception:
        return True
    return len(got) != len(wanted) or any(map(_differs, got, wanted))


def _written(condition: sympy.Basic) -> str:
    if isinstance(condition, sympy.core.relational.Relational):
        return f"{condition.lhs} {condition.rel_op} {condition.rhs}"
    return str(condition)


def assumptions_of(program: Program, dims: Dims) -> Assumptions:
    notes = program.notes
    return Assumptions(dims, notes.sample, notes.symbols, [each.expression for each in notes.conditions])


def _refuse_frozen_dims(program: Program, dims: Dims, conditions: Sequence[tuple[Any, Stack]], entry: Stack) -> None:
    inputs = [node.meta["val"] for node, weight in program.placeholders() if weight is None]
    for (position, axis), label in dims.labels.items():
        size, dim = inputs[position].shape[axis], dims.by_label[label]
        if isinstance(size, int) or size.node.expr.is_number:
            about_it = [stack for each, stack in conditions if label in map(str, each.free_symbols)]
            sample = program.notes.sample
            other = sample[label] + 1 if sample[label] < dim.max else sample[label] - 1
            raise WrongAtOtherSizes(
                f"This line fixes the dynamic dim {label} at {size}, though it may be from {dim.min} to {dim.max}. "
                "Python makes a plain number of a size in int(), len() and range(), and in a loop over a tensor: use "
                "x.shape[i] as it is, and work on whole tensors. If it is an op or a weight that demands one size, "
                "give the dim that size.",
                about_it[-1] if about_it else entry,
                sample | {label: other},
            )


def check_other_sizes(
    call: ModuleCall, program: Program, dims: Dims, conditions: Sequence[Condition], progress: Progress
) -> None:
    """Raises at the line behind the first of these conditions that makes the graph wrong within the bounds."""
    assumptions, tried = assumptions_of(program, dims), list[Sizes]()
    labelled = [(assumptions.labelled(each.expression), each.stack) for each in conditions]
    _refuse_frozen_dims(program, dims, labelled, call.entry)
    for condition, stack in labelled:
        is_tried = not all(assumptions.holds(condition, sizes) for sizes in tried)
        if not is_tried and (sizes := assumptions.counterexample(condition)):
            progress(None, "Trying the graph at other sizes")
            tried.append(sizes)
            if not _is_wrong(call, program, inputs_at(call, dims, sizes)):
                continue
            if _is_wrong(call, program, inputs_at(call, dims, program.notes.sample)):
                return  # the size is not to blame: the module is random, or `divergence` will name the fault
            where = ", ".join(f"{label} = {sizes[label]}" for label in sorted(map(str, condition.free_symbols)))
            raise WrongAtOtherSizes(
                f"What this line does depends on a dynamic size, and the export recorded only the case "
                f"{_written(condition)}. At {where}, the graph does not give the module's result. Narrow the bounds "
                "to one case, or write the line so that it does the same at every size.",
                stack,
                sizes,
            )
