"""`public_op`, which gives an op its checks and gives the trace ops that it records their origin."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from tripscope_core.base import config, dtypes
from tripscope_core.base.arguments import Parameters
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import Call, capture_stack, here
from tripscope_core.frontend.constraints import Constraint, GetInput, GetReturn, OneOf
from tripscope_core.frontend.contracts import Contract
from tripscope_core.frontend.recording import Check, active
from tripscope_core.frontend.tensor import Tensor
from tripscope_core.frontend.wording import wording

P = ParamSpec("P")
R = TypeVar("R")

INPUT = GetInput("input").dtype
DTYPE = GetInput("dtype")
RESULT = GetReturn(0).dtype


def _checked_call(contract: Contract, call: Call, function: Callable[..., R], args: Any, kwargs: Any) -> R:
    arguments = contract.parameters.bind(args, kwargs)
    case = contract.case(arguments)
    guaranteed, mend, recording = None, "", active.recording
    try:
        if not case.required.passed:
            words = wording(call, list(contract.parameters.signature.parameters), arguments, contract.is_reflected)
            is_function = words.heading == call.name and "." in call.name  # whose parameters the user knows by name
            why = case.required.why if is_function else words.reworded(case.required.why)
            mend = case.mend(arguments, words)
            raise TripyException(f"{words.heading}: {why}.\n{mend}")
        result = function(*args, **kwargs)
        results = result if isinstance(result, (tuple, list)) else (result,)
        guaranteed = case.guaranteed(results)
    finally:
        if recording:
            recording.checks.append(Check(call, case.required, guaranteed, mend, case))
    if not guaranteed.passed:
        raise TripyException(f"{call.name} broke its own guarantee, which is a bug in tripscope: {guaranteed.why}.")
    if recording:
        recording.results += [each._value for each in results if isinstance(each, Tensor)]
    return result


def _publish(wrapper: Any, contract: Contract) -> None:
    wrapper.contract = contract
    wrapper.input_requirements, wrapper.output_guarantees = contract.requires, contract.guarantees
    wrapper.dtype_table = contract.table


def public_op(
    input_requirements: Constraint, output_guarantees: Constraint, name: str = "", peers: Sequence[str] = ()
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Declares an op that users call. A Python number among the `peers` takes the dtype of a tensor among them.

    Only the outermost call is checked and recorded, so the constraints must cover the ops that this one uses.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        label = name or f"tp.{function.__name__}"
        contract = Contract(Parameters(function, label), input_requirements, output_guarantees, peers)

        @functools.wraps(function)
        def op(*args: P.args, **kwargs: P.kwargs) -> R:
            if here.call:
                return function(*args, **kwargs)
            here.call = call = Call(label, capture_stack(), here.module)
            try:
                if config.enable_input_validation:
                    return _checked_call(contract, call, function, args, kwargs)
                return function(*args, **kwargs)
            finally:
                here.call = None

        _publish(op, contract)
        return op

    return decorate


def keeps_dtype(accepted: Sequence[dtypes.dtype], of: str = "input") -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`public_op` for the usual case: one tensor of an accepted dtype in, and that dtype out."""
    return public_op(OneOf(GetInput(of).dtype, accepted), RESULT == GetInput(of).dtype)


def declared_like(op: Any) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Shows the constraints of `op` on a function that only chooses among public ops."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        _publish(function, op.contract)
        return function

    return decorate


def overloaded(name: str, *overloads: Any, first_wins: bool = False) -> Callable[..., Any]:
    """One op made of several public ones. A call must fit exactly one of them, unless the first wins."""

    @declared_like(overloads[0])
    def dispatch(*args: Any, **kwargs: Any) -> Any:
        fitting, objections = [], []
        for overload in overloads:
            try:
                overload.contract.parameters.bind(args, kwargs)
                fitting.append(overload)
            except TripyException as error:
                objections.append(error.message)
        if not fitting:
            raise TripyException("\n  ".join([f"No overload of tp.{name} fits this call:", *objections]))
        if len(fitting) > 1 and not first_wins:
            raise TripyException(f"This call fits more than one overload of tp.{name}. Name the arguments.")
        return fitting[0](*args, **kwargs)

    dispatch.__name__ = dispatch.__qualname__ = name
    dispatch.__doc__ = "\n\n".join(
        f"{name}({', '.join(each.contract.parameters.signature.parameters)})\n{each.__doc__}" for each in overloads
    )
    return dispatch
