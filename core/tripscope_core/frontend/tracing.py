"""Runs a function on lazy inputs, and keeps what it did, even if it failed."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from tripscope_core.base.arguments import describe
from tripscope_core.base.collector import no_full_collections
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Stack, Submodule, capture_stack, here, new_visits
from tripscope_core.cuda.gpu import AnyArray
from tripscope_core.frontend.left_operands import refused_operator
from tripscope_core.frontend.modules.module import Module
from tripscope_core.frontend.recording import Check, Note, Recording, active
from tripscope_core.frontend.signature import Arguments, Place
from tripscope_core.frontend.tensor import Tensor
from tripscope_core.trace.graph import Value, ancestors
from tripscope_core.trace.trace import Trace


class Traced(NamedTuple):
    trace: Trace  # after an error, the program up to there
    error: TripyException | None
    checks: list[Check]
    notes: list[Note]
    places: list[Place]
    examples: list[AnyArray | None]
    returns_sequence: bool
    entry: Stack  # the line that asked for the trace
    submodules: list[Submodule]


def _outputs(returned: Any) -> list[Value]:
    tensors = list(returned) if isinstance(returned, (list, tuple)) else [returned]
    if not tensors or not all(isinstance(each, Tensor) for each in tensors):
        raise TripyException(f"The function must return a tensor or a sequence of them, not {describe(returned)}.")
    return [tensor._value for tensor in tensors]


def _refuse_evaluated(trace: Trace) -> None:
    for op in trace.graph.ops:
        if stack := op.attrs.get("evaluated_at"):
            raise TripyException(
                "This tensor depends on an input, and was evaluated while compiling and then used. "
                "It would always have the value that it had for inputs of all ones.",
                stack,
            )


def _loose_ends(results: list[Value]) -> list[Value]:
    used = {operand for op in ancestors(results) for operand in op.operands}
    return [value for value in dict.fromkeys(results) if value not in used]


def _call(function: Callable[..., Any], arguments: Arguments, recording: Recording, entry: Stack) -> Any:
    outer = active.recording, here.boundary, here.entry, here.module, here.visits
    active.recording, here.boundary, here.entry, here.module = recording, sys._getframe(), entry, ""
    here.visits = new_visits()
    try:
        return function(*arguments.bound.args, **arguments.bound.kwargs)
    except TypeError as error:
        if refused := refused_operator(error):
            raise refused from None
        raise
    finally:
        active.recording, here.boundary, here.entry, here.module, here.visits = outer


@no_full_collections()
def trace_function(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], examples: bool
) -> Traced:
    """Raises only if there is nothing to trace, or for an exception that is not ours."""
    if not callable(function):
        raise TripyException(f"Expected a function or a tp.Module, but got {describe(function)}.")
    entry, recording = capture_stack(), Recording()
    name = getattr(function, "__name__", type(function).__name__)
    described, weights = function, {}
    if isinstance(root := getattr(function, "__self__", function), Module):
        root._enrol(recording, "")
        weights = {each._value: key for key, each in reversed(root.state_dict().items()) if isinstance(each, Tensor)}
        described = root.forward if root is function and type(root).forward is not Module.forward else function
    arguments = Arguments(described, args, kwargs, examples)

    returned, error = None, None
    try:
        returned = _call(function, arguments, recording, entry)
        trace = Trace.of(name, arguments.inputs, _outputs(returned), weights)
        _refuse_evaluated(trace)
    except TripyException as raised:
        error = raised
        trace = Trace.of(name, arguments.inputs, _loose_ends(recording.results), weights, strict=False)
    notes, is_sequence = list(recording.notes.values()), isinstance(returned, (list, tuple))
    submodules = [Submodule.of(*each) for each in recording.module_paths.values()]
    return Traced(
        trace, error, recording.checks, notes, arguments.places, arguments.examples, is_sequence, entry, submodules
    )
