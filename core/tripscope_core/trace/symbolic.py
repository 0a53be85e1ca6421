"""Sizes as polynomials over dynamic dims, with the bounds that the inputs promise.

Whatever a polynomial cannot express becomes a new atom, named by its expression so that equal ones compare equal.
"""

import math
from collections import Counter
from typing import NamedTuple

_MOST_TERMS = _HIGHEST_DEGREE = 8
_LONGEST_NAME = 60
UNBOUNDED = 2**63


class Atom(NamedTuple):
    text: str
    low: int
    high: int


Terms = dict[tuple[Atom, ...], int]  # a sorted product of atoms -> its coefficient


def _product_range(a: tuple[int, int], b: tuple[int, int]) -> tuple[int, int]:
    corners = [x * y for x in a for y in b]
    return min(corners), max(corners)


class Sym:
    """A size that is not a plain int. It lies from `low` to `high`."""

    __slots__ = ("_hash", "high", "low", "terms")

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.low = self.high = 0
        for atoms, coefficient in terms.items():
            span = (coefficient, coefficient)
            for atom in atoms:
                span = _product_range(span, (atom.low, atom.high))
            self.low += span[0]
            self.high += span[1]
        self._hash = hash(frozenset(terms.items()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sym) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __repr__(self) -> str:
        text = ""
        for atoms, coefficient in sorted(self.terms.items(), key=lambda term: (not term[0], term[0])):
            factors = [atom.text for atom in atoms]
            if abs(coefficient) != 1 or not atoms:
                factors.insert(0, str(abs(coefficient)))
            text += ("-" if coefficient < 0 else "+") + "*".join(factors)
        return text.removeprefix("+")

    def __add__(self, other: "Dim") -> "Dim":
        terms = dict(self.terms)
        for atoms, coefficient in _terms(other).items():
            terms[atoms] = terms.get(atoms, 0) + coefficient
        return _from_terms(terms)

    def __mul__(self, other: "Dim") -> "Dim":
        terms: Terms = {}
        for left, a in self.terms.items():
            for right, b in _terms(other).items():
                atoms = tuple(sorted(left + right))
                terms[atoms] = terms.get(atoms, 0) + a * b
        return _from_terms(terms)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Dim":
        return self * -1

    def __sub__(self, other: "Dim") -> "Dim":
        return self + -other

    def __rsub__(self, other: "Dim") -> "Dim":
        return -self + other


Dim = int | Sym


def _terms(dim: Dim) -> Terms:
    return {(): dim} if isinstance(dim, int) else dim.terms


def _from_terms(terms: Terms) -> Dim:
    terms = {atoms: coefficient for atoms, coefficient in terms.items() if coefficient}
    if not any(terms):
        return terms.get((), 0)
    result = Sym(terms)
    if len(terms) > _MOST_TERMS or max(map(len, terms)) > _HIGHEST_DEGREE:
        return symbol(f"({result})", result.low, result.high)
    return result


def symbol(text: str, low: int, high: int) -> Dim:
    if low == high:
        return low
    if len(text) > _LONGEST_NAME:
        import hashlib  # which loads OpenSSL

        text = "?" + hashlib.blake2s(text.encode(), digest_size=6).hexdigest()
    return Sym({(Atom(text, low, high),): 1})


def low(dim: Dim) -> int:
    return dim if isinstance(dim, int) else dim.low


def high(dim: Dim) -> int:
    return dim if isinstance(dim, int) else dim.high


def product(dims: tuple[Dim, ...]) -> Dim:
    return math.prod(dims)


def differ(a: Dim, b: Dim) -> bool:
    """Whether the two can never be equal."""
    gap = a - b
    return low(gap) > 0 or high(gap) < 0


def maximum(a: Dim, b: Dim) -> Dim:
    gap = a - b
    if low(gap) >= 0:
        return a
    if high(gap) <= 0:
        return b
    return symbol(f"max({a},{b})", max(low(a), low(b)), max(high(a), high(b)))


def minimum(a: Dim, b: Dim) -> Dim:
    gap = a - b
    if low(gap) >= 0:
        return b
    if high(gap) <= 0:
        return a
    return symbol(f"min({a},{b})", min(low(a), low(b)), min(high(a), high(b)))


def _exact_quotient(a: Dim, b: Dim) -> Dim | None:
    if len(_terms(b)) != 1:
        return None
    ((divisors, factor),) = _terms(b).items()
    terms: Terms = {}
    for atoms, coefficient in _terms(a).items():
        if coefficient % factor or not Counter(divisors) <= Counter(atoms):
            return None
        terms[tuple(sorted((Counter(atoms) - Counter(divisors)).elements()))] = coefficient // factor
    return _from_terms(terms)


def floor_divide(a: Dim, b: Dim) -> Dim:
    """`b` must not be the int 0."""
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if (exact := _exact_quotient(a, b)) is not None:
        return exact
    if low(b) > 0 or high(b) < 0:
        corners = [x // y for x in (low(a), high(a)) for y in (low(b), high(b))]
    else:
        corners = [low(a), high(a), -low(a), -high(a)]
    return symbol(f"({_grouped(a)}//{_grouped(b)})", min(corners), max(corners))


def _grouped(dim: Dim) -> str:
    text = str(dim)
    return f"({text})" if isinstance(dim, Sym) and any(sign in text for sign in "+-*") else text
