"""The shape analysis: real sizes, static or symbolic, and the contents of the small tensors that compute them."""

from collections.abc import Callable, MutableMapping
from weakref import WeakKeyDictionary

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value, ancestors
from tripscope_core.trace.inputs import DimensionInputInfo
from tripscope_core.trace.shape_rules import MAX_RANK, RULES, Contents, Facts, SymbolicShape, stated
from tripscope_core.trace.symbolic import Dim, differ, floor_divide, high, low, maximum, minimum, product, symbol

_RANGES = {dtypes.int32: (-(2**31), 2**31 - 1), dtypes.int64: (-(2**63), 2**63 - 1), dtypes.bool_: (0, 1)}


def _less(a: Dim, b: Dim) -> int | None:
    gap = a - b
    return 1 if high(gap) < 0 else 0 if low(gap) >= 0 else None


_SCALAR_RULES: dict[p.Prim, Callable[..., Dim | None]] = {
    p.ADD: lambda a, b: a + b,
    p.SUB: lambda a, b: a - b,
    p.MUL: lambda a, b: a * b,
    p.FLOOR_DIV: lambda a, b: None if b == 0 else floor_divide(a, b),
    p.DIV: lambda a, b: floor_divide(a, b) if low(a) >= 0 and low(b) > 0 else None,
    p.MAX: maximum,
    p.MIN: minimum,
    p.NEG: lambda a: -a,
    p.ABS: lambda a: maximum(a, -a),
    p.LESS: _less,
    p.GREATER: lambda a, b: _less(b, a),
    p.EQUAL: lambda a, b: 1 if a == b else 0 if differ(a, b) else None,
    p.NOT: lambda a: 1 - a,
    p.LOGICAL_OR: maximum,
    p.WHERE: lambda condition, a, b: a if condition == 1 else b if condition == 0 else None,
    p.CAST: lambda a: a,  # dropped below unless it fits the new dtype
}


def array_facts(array: Array) -> Facts:
    if array.ndim <= 1 and array.dtype.kind in "ib" and array.size <= 4 * MAX_RANK:
        return Facts(array.shape, tuple(map(int, array.ravel().tolist())))
    return Facts(array.shape)


def _picked(prim: p.Prim, source: Contents, parameters: list[Facts], count: int) -> Contents | None:
    """What a gather or a slice with known parameters takes from a vector."""
    ints = [[each for each in facts.contents or () if isinstance(each, int)] for facts in parameters]
    if prim is p.GATHER:
        indices = [index + len(source) if index < 0 else index for index in ints[0]]
    else:
        indices = [start + stride * step for start in ints[0] for stride in ints[2] for step in range(count)]
    is_known = len(indices) == count and all(0 <= index < len(source) for index in indices)
    return tuple([source[index] for index in indices]) if is_known else None


def _contents(op: Op, operands: list[Facts], count: int) -> Contents | None:
    prim = op.prim
    if isinstance(prim, p.NetworkPrim):
        return prim.contents(op, *operands) if prim.contents else None
    if prim is p.SHAPE:
        return operands[0].shape
    if prim is p.CONCATENATE:
        return tuple([each for facts in operands for each in facts.contents or (None,) * low(facts.shape[0])])
    first = operands[0].contents
    if first is None:
        return None
    if prim in (p.RESHAPE, p.COLLAPSE_RANK, p.IDENTITY):
        return first
    if prim is p.GET_DIMENSION_SIZE:
        return (first[op.attrs["dim"]],)
    if prim is p.STATIC_SLICE:
        return first[op.attrs["start"][0] :: op.attrs["stride"][0]][:count]
    if prim in (p.GATHER, p.SLICE):
        return _picked(prim, first, operands[1:], count)
    if prim is p.PROD:
        sizes = tuple(each for each in first if each is not None)
        fits = len(sizes) == len(first) and count == 1 and low(product(sizes)) >= 0
        return (product(sizes),) if fits and high(product(sizes)) <= _RANGES[op.dtype][1] else None
    if rule := _SCALAR_RULES.get(prim):
        columns = [facts.contents or (None,) for facts in operands]
        rows = zip(*(column * count if len(column) == 1 else column for column in columns), strict=False)
        least, most = _RANGES[op.dtype]
        results = [None if None in row else rule(*row) for row in rows]
        return tuple(
            [each if each is not None and least <= low(each) <= high(each) <= most else None for each in results]
        )
    return None


class Shapes:
    """Facts about values, worked out on demand. Raises at the op whose sizes cannot fit.

    With `at_opt`, the inputs have their `opt` sizes and values in place of symbols. An analysis that is `lasting`
    does not keep ops alive.
    """

    def __init__(self, at_opt: bool = False, lasting: bool = False) -> None:
        self._at_opt = at_opt
        self._facts: MutableMapping[Op, Facts] = WeakKeyDictionary() if lasting else {}

    def __getitem__(self, value: Value) -> Facts:
        if value.op not in self._facts:
            for op in ancestors([value], known=self._facts.__contains__):
                self.add(op)
        return self._known(value)

    def _known(self, value: Value) -> Facts:
        """All results of an op have one shape, unless it is one that only a network has."""
        op = value.op
        return Facts(stated(value)) if value is not op and isinstance(op.prim, p.NetworkPrim) else self._facts[op]

    def add(self, op: Op) -> Facts:
        """Analyses an op whose operands have been analysed."""
        if op.prim is p.INPUT:
            facts = self._input(op)
        elif op.prim is p.CONSTANT:
            facts = array_facts(op.attrs["data"]) if op.dtype in _RANGES else Facts(op.attrs["data"].shape)
        else:
            operands = [self._known(operand) for operand in op.operands]
            shape = RULES[op.prim](op, *operands)
            count = shape[0] if shape else 1
            small = len(shape) <= 1 and isinstance(count, int) and count <= 4 * MAX_RANK
            facts = Facts(shape, _contents(op, operands, low(count)) if small and op.dtype in _RANGES else None)
        self._facts[op] = facts
        return facts

    def _input(self, op: Op) -> Facts:
        name, info = op.attrs["name"], op.attrs["info"]
        if isinstance(info, DimensionInputInfo):
            bounds = info.value_bounds
            return Facts((), bounds.opt if self._at_opt else (symbol(name, bounds.min[0], bounds.max[0]),))
        bounds = info.shape_bounds
        labels = [info.dimension_names.get(axis) for axis in range(len(bounds.opt))]
        names = [f"{name}.shape[{axis}]" if label is None else _dimension(label) for axis, label in enumerate(labels)]
        return Facts(bounds.opt if self._at_opt else tuple(map(symbol, names, bounds.min, bounds.max)))


def _dimension(name: str) -> str:
    return name if name.isidentifier() else repr(name)


def known_dims(shape: SymbolicShape) -> tuple[int | None, ...]:
    """What a type can say of a shape."""
    return tuple([size if isinstance(size, int) else None for size in shape])
