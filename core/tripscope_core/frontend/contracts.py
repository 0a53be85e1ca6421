"""What follows from an op's two constraints: verdicts, tables of dtypes, and the casts that would mend a call."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tripscope_core.base import dtypes
from tripscope_core.base.arguments import Parameters
from tripscope_core.frontend.constraints import Constraint, Fetcher, Mixed, Verdict
from tripscope_core.frontend.data import infer_dtype, number_dtype
from tripscope_core.frontend.recording import DtypeGrid
from tripscope_core.frontend.tensor import Tensor
from tripscope_core.frontend.wording import Wording

_Key = tuple[Any, ...]  # the value of each fetcher
_Change = dict[int, dtypes.dtype]  # new dtypes, by position in a key
_PREFERRED = (dtypes.float32, dtypes.int32, dtypes.float16, dtypes.int64, dtypes.bfloat16, dtypes.bool_, dtypes.int8)


def _harm(of: Any, to: dtypes.dtype) -> int:
    """How much a cast loses."""
    if isinstance(of, Mixed):
        return max(_harm(each, to) for each in of)
    if of is None or of is to:
        return 0
    if issubclass(of, dtypes.floating) != issubclass(to, dtypes.floating):
        return 4 if issubclass(of, dtypes.floating) else 1
    return 0 if to.itemsize > of.itemsize else 3 if to is dtypes.bool_ else 2


class Case:
    """The calls of one op whose arguments have the same dtypes."""

    def __init__(self, contract: "Contract", key: _Key) -> None:
        self._contract, self.key = contract, key
        self.required = contract.evaluate(contract.requires, key)
        self._dtypes = [index for index, each in enumerate(contract.inputs) if contract.options(each)[0] is not True]
        self._guaranteed: dict[_Key, Verdict] = {}

    def guaranteed(self, results: Sequence[Any]) -> Verdict:
        contract = self._contract
        found = tuple([results[int(fetcher.source)].dtype for fetcher in contract.returns])
        if found not in self._guaranteed:
            self._guaranteed[found] = contract.evaluate(contract.guarantees, self.key + found)
        return self._guaranteed[found]

    def _with(self, changes: dict[int, Any]) -> _Key:
        return tuple(changes.get(index, value) for index, value in enumerate(self.key))

    def _mends(self, positions: Sequence[int]) -> list[_Change]:
        """The least harmful dtypes for each smallest set of these arguments that can be cast to mend the call."""

        def harm(change: _Change) -> int:
            return sum(_harm(self.key[index], to) for index, to in change.items())

        for size in range(1, len(positions) + 1):
            found = []
            for chosen in itertools.combinations(positions, size):
                changes = [dict(zip(chosen, to, strict=True)) for to in itertools.product(_PREFERRED, repeat=size)]
                found += sorted((each for each in changes if self._contract.accepts(self._with(each))), key=harm)[:1]
            if found:
                return sorted(found, key=harm)
        return []

    def mend(self, arguments: dict[str, Any], words: Wording) -> str:
        """What to do about a call that failed its requirements."""
        inputs, peers, notes = self._contract.inputs, self._contract.peers, []
        numbers = {peer: arguments[peer] for peer in peers if not isinstance(arguments[peer], Tensor)}
        if len(numbers) == 1:
            (number,), (tensor,) = numbers.values(), (arguments[peer] for peer in peers if peer not in numbers)
            if number_dtype(number, tensor.dtype) is not tensor.dtype:
                notes.append(f"A Python {type(number).__name__} is not cast to {tensor.dtype}.")

        def step(fetcher: Fetcher, to: dtypes.dtype) -> str:
            source = str(fetcher.source)
            if source in words.modules:
                return f"make {words.modules[source]} with dtype=tp.{to}"
            each = "each tensor of " if isinstance(arguments.get(source), (list, tuple)) else ""
            return f"cast {each}{words.name(source)} to tp.{to}" if fetcher.of_dtype else f"pass {source}=tp.{to}"

        def steps(change: _Change) -> str:
            # A number follows the tensor beside it.
            listed = [step(inputs[index], to) for index, to in change.items() if inputs[index].source not in numbers]
            return " and ".join(dict.fromkeys(listed))

        castable = [index for index in self._dtypes if inputs[index].source not in numbers]
        ways = list(filter(None, map(steps, self._mends(castable) or self._mends(self._dtypes))))
        advice = f"To mend it, {', or '.join(ways[:2])}." if ways else "No cast mends it."
        return " ".join([*notes, advice])

    @cached_property
    def grid(self) -> DtypeGrid | None:
        """The slice of the op's table through this call, along two arguments: those at fault, or else the last."""
        contract = self._contract
        faulty = [] if self.required.passed else self._mends(self._dtypes)
        ranked = dict.fromkeys([*(index for change in faulty for index in change), *self._dtypes[::-1]])
        axes = sorted(list(ranked)[:2])
        if not axes:
            return None
        options = [contract.options(contract.inputs[axis]) for axis in axes]
        cells = [
            contract.result_text(self._with(dict(zip(axes, values, strict=True))))
            for values in itertools.product(*options)
        ]
        return DtypeGrid(
            {contract.inputs[axis].label: list(map(str, each)) for axis, each in zip(axes, options, strict=True)},
            cells,
            {each.label: str(value) for each, value in zip(contract.inputs, self.key, strict=True)},
        )


class Contract:
    """An op's two constraints. If one of the two `peers` is a Python number, it takes the other's dtype."""

    def __init__(self, parameters: Parameters, requires: Constraint, guarantees: Constraint, peers: Sequence[str]):
        self.parameters, self.requires, self.guarantees, self.peers = parameters, requires, guarantees, peers
        fetchers = {fetcher.label: fetcher for fetcher in (*requires.fetchers(), *guarantees.fetchers())}
        self.inputs = [fetcher for fetcher in fetchers.values() if isinstance(fetcher.source, str)]
        self.returns = [fetcher for fetcher in fetchers.values() if isinstance(fetcher.source, int)]
        self._labels = [fetcher.label for fetcher in (*self.inputs, *self.returns)]
        self.is_reflected = False  # true of an operator whose tensor stands on the right, as in `2 - x`
        self._cases: dict[_Key, Case] = {}
        self._accepted: dict[_Key, bool] = {}

    def _fetch(self, fetcher: Fetcher, arguments: dict[Any, Any]) -> Any:
        value = arguments[fetcher.source]
        if not fetcher.of_dtype:
            return value
        if isinstance(value, Tensor):
            return value.dtype
        if isinstance(value, Sequence) and value and isinstance(value[0], Tensor):
            found = Mixed(dict.fromkeys(each.dtype for each in value))
            return found if len(found) > 1 else found[0]
        if fetcher.source in self.peers:
            for peer in self.peers:
                if isinstance(arguments[peer], Tensor):
                    return number_dtype(value, arguments[peer].dtype)
        return infer_dtype(value)

    def case(self, arguments: dict[str, Any]) -> Case:
        key = tuple([self._fetch(fetcher, arguments) for fetcher in self.inputs])
        if key not in self._cases:
            self._cases[key] = Case(self, key)
        return self._cases[key]

    def evaluate(self, constraint: Constraint, values: Sequence[Any]) -> Verdict:
        return constraint.evaluate(dict(zip(self._labels, values, strict=False)))

    def accepts(self, key: _Key) -> bool:
        if key not in self._accepted:  # each search for a mend tries hundreds
            self._accepted[key] = self.evaluate(self.requires, key).passed
        return self._accepted[key]

    def options(self, fetcher: Fetcher) -> Sequence[Any]:
        default = self.parameters.defaults.get(str(fetcher.source), NotImplemented)
        if isinstance(default, bool):
            return True, False
        return (*dtypes.ALL, None) if default is None else dtypes.ALL

    def _results(self, key: _Key) -> list[_Key]:
        candidates = itertools.product(dtypes.ALL, repeat=len(self.returns)) if self.accepts(key) else ()
        return [results for results in candidates if self.evaluate(self.guarantees, key + results).passed]

    def result_text(self, key: _Key) -> str | None:
        """The dtypes that a call gives, empty if the constraints leave them open, or None if it is refused."""
        results = self._results(key)
        if not results:
            return None
        return ", ".join(map(str, results[0])) if len(results) == 1 else ""

    def table(self) -> list[dict[str, Any]]:
        """Every accepted combination of dtypes, with the dtypes of the results, keyed by the fetchers' labels."""
        return [
            dict(zip(self._labels, key + results, strict=True))
            for key in itertools.product(*map(self.options, self.inputs))
            for results in self._results(key)
        ]
