"""The language in which ops state what they accept and return.

    OneOf(GetInput("a").dtype, [float32, float16]) & (GetInput("b").dtype == GetInput("a").dtype)

A constraint sees only the values of its fetchers, so one evaluation serves every call with the same dtypes.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from tripscope_core.base.arguments import describe, members
from tripscope_core.base.errors import TripyException

Values = Mapping[str, Any]  # by the label of a fetcher


def _require(is_fit: bool, taker: str, wanted: str, given: object) -> None:
    if not is_fit:
        raise TripyException(f"{taker} takes {wanted}, not {describe(given)}.")


class Verdict(NamedTuple):
    """How one clause came out."""

    kind: str  # "test", or how its clauses combine: "all", "any", "not" or "if"
    text: str
    passed: bool
    values: dict[str, str]  # what a test saw
    clauses: tuple["Verdict", ...]  # of an "if": the condition, then the branch taken
    why: str  # in words; empty if it passed


class Mixed(tuple[Any, ...]):
    """The dtypes of a sequence of tensors that have more than one."""

    def __str__(self) -> str:
        return "a mix of " + " and ".join(map(str, self))


class Fetcher:
    """An argument or a result of the call, or its dtype."""

    def __init__(self, source: str | int, of_dtype: bool = False) -> None:
        self.source = source
        self.of_dtype = of_dtype
        name = source if isinstance(source, str) else f"return[{source}]"
        self.label = f"{name}.dtype" if of_dtype else name

    @property
    def dtype(self) -> "Fetcher":
        return Fetcher(self.source, of_dtype=True)

    def __eq__(self, other: object) -> "Constraint":  # type: ignore[override]
        return _Comparison(self, other, equal=True)

    def __ne__(self, other: object) -> "Constraint":  # type: ignore[override]
        return _Comparison(self, other, equal=False)

    def __str__(self) -> str:
        return self.label


class GetInput(Fetcher):
    def __init__(self, name: str) -> None:
        _require(isinstance(name, str), "GetInput", "a parameter's name", name)
        super().__init__(name)


class GetReturn(Fetcher):
    def __init__(self, index: int) -> None:
        _require(isinstance(index, int), "GetReturn", "a result's position", index)
        super().__init__(index)


class Constraint:
    """Combine constraints with `&`, `|` and `~`."""

    parts: tuple[Any, ...]

    def evaluate(self, values: Values) -> Verdict:
        raise NotImplementedError

    def fetchers(self) -> Iterator[Fetcher]:
        for part in self.parts:
            if isinstance(part, Fetcher):
                yield part
            elif isinstance(part, Constraint):
                yield from part.fetchers()

    def _seen(self, values: Values) -> dict[str, str]:
        return {fetcher.label: str(values[fetcher.label]) for fetcher in self.fetchers()}

    def _but(self, values: Values) -> str:
        return ", but " + " and ".join(f"{label} is {value}" for label, value in self._seen(values).items())

    def _test(self, passed: bool, values: Values, demand: str) -> Verdict:
        return Verdict("test", str(self), passed, self._seen(values), (), "" if passed else demand + self._but(values))

    def _combined(self, kind: str, passed: bool, clauses: Iterable[Verdict], why: str) -> Verdict:
        return Verdict(kind, str(self), passed, {}, tuple(clauses), "" if passed else why)

    def __and__(self, other: "Constraint") -> "Constraint":
        return All(self, other)

    def __or__(self, other: "Constraint") -> "Constraint":
        return _Any(self, other)

    def __invert__(self) -> "Constraint":
        return _Not(self)

    def __bool__(self) -> bool:
        raise TypeError("A constraint has no truth value. Combine constraints with &, | and ~.")

    def __repr__(self) -> str:
        return str(self)


class OneOf(Constraint):
    def __init__(self, fetcher: Fetcher, options: Iterable[Any]) -> None:
        _require(isinstance(fetcher, Fetcher), "OneOf", "a fetcher, such as tp.GetInput('x').dtype", fetcher)
        listed = members(options)
        _require(listed is not None, "OneOf", "a list of options", options)
        self.parts, self._options = (fetcher,), listed or []

    def evaluate(self, values: Values) -> Verdict:
        label, listed = self.parts[0].label, ", ".join(map(str, self._options))
        demand = f"{label} must be one of {listed}" if len(self._options) > 1 else f"{label} must be {listed}"
        return self._test(values[label] in self._options, values, demand)

    def __str__(self) -> str:
        return f"{self.parts[0]} in {self._options}"


class _Comparison(Constraint):
    def __init__(self, left: Fetcher, right: Any, equal: bool) -> None:
        self.parts, self._equal = (left, right), equal

    def evaluate(self, values: Values) -> Verdict:
        left, right = (values[part.label] if isinstance(part, Fetcher) else part for part in self.parts)
        demand = f"{self.parts[0]} must {'equal' if self._equal else 'differ from'} {self.parts[1]}"
        return self._test(bool(left == right) == self._equal, values, demand)

    def __str__(self) -> str:
        return f"{self.parts[0]} {'==' if self._equal else '!='} {self.parts[1]}"


class _Junction(Constraint):
    def __init__(self, *parts: Constraint) -> None:
        for part in parts:
            _require(isinstance(part, Constraint), "Each side of & or |", "a constraint", part)
        self.parts = tuple(each for part in parts for each in (part.parts if type(part) is type(self) else [part]))

    def _joined(self, word: str) -> str:
        return word.join(f"({part})" if isinstance(part, (_Junction, If)) else str(part) for part in self.parts)


class All(_Junction):
    """What `&` makes. With no parts, it accepts anything."""

    def evaluate(self, values: Values) -> Verdict:
        clauses = [part.evaluate(values) for part in self.parts]
        failures = [clause.why for clause in clauses if not clause.passed]
        return self._combined("all", not failures, clauses, "; ".join(failures))

    def __str__(self) -> str:
        return self._joined(" and ") or "anything"


class _Any(_Junction):
    def evaluate(self, values: Values) -> Verdict:
        clauses = [part.evaluate(values) for part in self.parts]
        why = f"at least one must hold of {self._joined(', ')}{self._but(values)}"
        return self._combined("any", any(clause.passed for clause in clauses), clauses, why)

    def __str__(self) -> str:
        return self._joined(" or ")


class _Not(Constraint):
    def __init__(self, inner: Constraint) -> None:
        self.parts = (inner,)

    def evaluate(self, values: Values) -> Verdict:
        clause = self.parts[0].evaluate(values)
        return self._combined("not", not clause.passed, [clause], f"{self.parts[0]} is not allowed{self._but(values)}")

    def __str__(self) -> str:
        return f"not ({self.parts[0]})"


class If(Constraint):
    """Holds if `then` does when `condition` does, and `otherwise`, if given, when it does not."""

    def __init__(self, condition: Constraint, then: Constraint, otherwise: Constraint | None = None) -> None:
        for part in (condition, then, then if otherwise is None else otherwise):
            _require(isinstance(part, Constraint), "If", "constraints", part)
        self.parts = (condition, then, otherwise)

    def evaluate(self, values: Values) -> Verdict:
        condition = self.parts[0].evaluate(values)
        branch = self.parts[1 if condition.passed else 2]
        if branch is None:
            return self._combined("if", True, [condition], "")
        taken = branch.evaluate(values)
        why = f"{'when' if condition.passed else 'unless'} {self.parts[0]}, {taken.why}"
        return self._combined("if", taken.passed, [condition, taken], why)

    def __str__(self) -> str:
        condition, then, otherwise = self.parts
        return f"if {condition} then {then}" + ("" if otherwise is None else f" else {otherwise}")
