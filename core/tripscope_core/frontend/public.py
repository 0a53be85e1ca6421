"""`public_op`, which gives an op its checks and gives the trace ops that it records their origin."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from tripscope_core import config, dtypes
from tripscope_core.arguments import Parameters
from tripscope_core.errors import TripyException
from tripscope_core.frontend.constraints import Constraint, Fetcher, GetInput, GetReturn, Mixed, OneOf, Verdict
from tripscope_core.frontend.data import infer_dtype, number_dtype
from tripscope_core.frontend.recording import Check, active
from tripscope_core.frontend.tensor import Tensor
from tripscope_core.trace.origins import Call, capture_stack, here

P = ParamSpec("P")
R = TypeVar("R")

INPUT = GetInput("input").dtype
DTYPE = GetInput("dtype")
RESULT = GetReturn(0).dtype

_CAST_ADVICE = "Nothing is promoted: change a dtype with tp.cast."


class Contract:
    """An op's two constraints, and their verdicts for each combination of dtypes met so far."""

    def __init__(self, parameters: Parameters, requires: Constraint, guarantees: Constraint, peers: Sequence[str]):
        self.parameters, self.requires, self.guarantees, self._peers = parameters, requires, guarantees, peers
        fetchers = {fetcher.label: fetcher for fetcher in (*requires.fetchers(), *guarantees.fetchers())}
        self._inputs = [fetcher for fetcher in fetchers.values() if isinstance(fetcher.source, str)]
        self._returns = [fetcher for fetcher in fetchers.values() if isinstance(fetcher.source, int)]
        self._required: dict[tuple[Any, ...], Verdict] = {}
        self._guaranteed: dict[tuple[Any, ...], Verdict] = {}

    def _fetch(self, fetcher: Fetcher, arguments: dict[Any, Any]) -> Any:
        value = arguments[fetcher.source]
        if not fetcher.of_dtype:
            return value
        if isinstance(value, Tensor):
            return value.dtype
        if isinstance(value, Sequence) and value and isinstance(value[0], Tensor):
            found = Mixed(dict.fromkeys(each.dtype for each in value))
            return found if len(found) > 1 else found[0]
        if fetcher.source in self._peers:
            for peer in self._peers:
                if isinstance(arguments[peer], Tensor):
                    return number_dtype(value, arguments[peer].dtype)
        return infer_dtype(value)

    def _evaluate(self, constraint: Constraint, values: Sequence[Any]) -> Verdict:
        labels = [fetcher.label for fetcher in (*self._inputs, *self._returns)]
        return constraint.evaluate(dict(zip(labels, values, strict=False)))

    def before(self, arguments: dict[str, Any]) -> tuple[tuple[Any, ...], Verdict]:
        key = tuple([self._fetch(fetcher, arguments) for fetcher in self._inputs])
        if key not in self._required:
            self._required[key] = self._evaluate(self.requires, key)
        return key, self._required[key]

    def after(self, key: tuple[Any, ...], results: Sequence[Any]) -> Verdict:
        key += tuple([results[int(fetcher.source)].dtype for fetcher in self._returns])
        if key not in self._guaranteed:
            self._guaranteed[key] = self._evaluate(self.guarantees, key)
        return self._guaranteed[key]

    def advice(self, arguments: dict[str, Any]) -> str:
        tensors = [arguments[peer] for peer in self._peers if isinstance(arguments[peer], Tensor)]
        for number in (arguments[peer] for peer in self._peers if not isinstance(arguments[peer], Tensor)):
            if tensors and number_dtype(number, tensors[0].dtype) is not tensors[0].dtype:
                return f"A Python {type(number).__name__} is not cast to {tensors[0].dtype}. {_CAST_ADVICE}"
        return _CAST_ADVICE

    def table(self) -> list[dict[str, Any]]:
        """Every accepted combination of dtypes, with the dtypes of the results, keyed by the fetchers' labels."""
        columns: list[Sequence[Any]] = []
        for fetcher in self._inputs:
            default = self.parameters.defaults.get(str(fetcher.source), NotImplemented)
            columns.append((True, False) if isinstance(default, bool) else (*dtypes.ALL, *[None] * (default is None)))
        labels = [fetcher.label for fetcher in (*self._inputs, *self._returns)]
        return [
            dict(zip(labels, inputs + results, strict=True))
            for inputs in itertools.product(*columns)
            if self._evaluate(self.requires, inputs).passed
            for results in itertools.product(dtypes.ALL, repeat=len(self._returns))
            if self._evaluate(self.guarantees, inputs + results).passed
        ]


def _checked_call(contract: Contract, call: Call, function: Callable[..., R], args: Any, kwargs: Any) -> R:
    arguments = contract.parameters.bind(args, kwargs)
    key, required = contract.before(arguments)
    guaranteed, recording = None, active.recording
    try:
        if not required.passed:
            raise TripyException(f"{call.name}: {required.why}.\n{contract.advice(arguments)}")
        result = function(*args, **kwargs)
        results = result if isinstance(result, (tuple, list)) else (result,)
        guaranteed = contract.after(key, results)
    finally:
        if recording:
            recording.checks.append(Check(call, required, guaranteed))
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
