"""Applies rules to a graph in one forward sweep, and sees to it that no origin is lost."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array, dtype
from tripscope_core.base.origins import Origin
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value, constant
from tripscope_core.trace.shapes import Shapes, known_dims

Replacement = Value | Sequence[Value] | None
Match = Callable[[Op, "Rewriter"], Replacement]


class Rule(NamedTuple):
    name: str
    prims: Iterable[p.Prim]
    reason: str  # the note on each op that the rule adds
    match: Match


class Rewritten(NamedTuple):
    graph: Graph
    applied: Counter[str]  # how often each rule matched
    originals: Mapping[Op, Op] = {}  # the op that each copy was made from
    blamed: Mapping[Op, str] = {}  # the rule that added a new op, or removed an original one


def rule(prims: Iterable[p.Prim], reason: str = "") -> Callable[[Match], Rule]:
    """Declares a function that returns what is to replace an op's results, or None to leave the op alone."""
    return lambda match: Rule(match.__name__.replace("_", "-"), prims, reason, match)


class Rewriter:
    """Copies a graph op by op. A rule sees ops whose operands are already rewritten, those that rules emit too.

    A replaced op gives its origins to its replacement. So does an op that this leaves unused, if `absorbs` it.
    """

    def __init__(self, rules: Sequence[Rule], absorbs: Callable[[Op], bool] = lambda op: True) -> None:
        self.shapes = Shapes()
        self.shapes_at_opt = Shapes(at_opt=True)  # worked out only if a rule asks
        self.seen: dict[Any, Op] = {}  # for rules to remember earlier ops in
        self._rules: dict[p.Prim, list[Rule]] = {}
        for each in rules:
            for prim in each.prims:
                self._rules.setdefault(prim, []).append(each)
        self._absorbs = absorbs
        self._ops: list[Op] = []
        self._replaced: dict[Op, Op] = {}
        self._applied: Counter[str] = Counter()
        self._cause: tuple[tuple[Origin, ...], str | None] = ((), None)
        self._rule: str | None = None  # the one that is running
        self._added_by: dict[Op, str] = {}
        self._removed_by: dict[Op, str] = {}

    def run(self, graph: Graph) -> Rewritten:
        values: dict[Value, Value] = {}
        originals: dict[Op, Op] = {}
        for op in (*graph.inputs, *graph.ops):
            copy = Op(op.prim, [values[operand] for operand in op.operands], op.attrs, op.types, op.origins, op.note)
            originals[copy] = op
            values.update(zip(op.results, self._place(copy), strict=True))
        outputs = [values[value] for value in graph.outputs]
        kept = self._sweep(outputs)
        count = len(graph.inputs)
        blamed = self._added_by | {originals[op]: name for op, name in self._removed_by.items() if op in originals}
        return Rewritten(Graph(graph.name, kept[:count], kept[count:], outputs), self._applied, originals, blamed)

    def emit(self, prim: p.Prim, *operands: Value, to: dtype | None = None, **attrs: Any) -> Value:
        """Adds an op of one result, whose dtype is `to` or else the first operand's."""
        return self._place(Op(prim, operands, attrs, [(to or operands[0].dtype, ())], *self._cause))[0]

    def again(self, op: Op, *operands: Value, to: dtype | None = None, **attrs: Any) -> Sequence[Value]:
        """Adds an op like `op`, with other operands and perhaps another dtype or other attributes."""
        types = [(to or op.dtype, op.dims), *op.types[1:]]
        return self._place(Op(op.prim, operands, op.attrs | attrs, types, op.origins[:1], op.note))

    def constant(self, data: Array, weight: str | None = None) -> Value:
        op = constant(data, self._cause[0], weight)
        op.note = self._cause[1]
        return self._place(op)[0]

    def scalar(self, number: float, of: dtype, rank: int = 0) -> Value:
        return self.constant(np.full((1,) * rank, number, of.numpy))

    def cast(self, value: Value, to: dtype) -> Value:
        return value if value.dtype is to else self.emit(p.CAST, value, to=to)

    def size(self, value: Value, axis: int) -> Value:
        """The size of one dim, as a vector of one element."""
        if (size := value.dims[axis]) is not None:
            return self.scalar(size, dtypes.int32, 1)
        shape = self.emit(p.SHAPE, value, to=dtypes.int32)
        return self.emit(p.STATIC_SLICE, shape, start=(axis,), size=(1,), stride=(1,))

    def reshape(self, value: Value, sizes: Sequence[int | Value]) -> Value:
        """Each size is an int, or a vector of one element."""
        if all(isinstance(size, int) for size in sizes):
            return self.emit(p.RESHAPE, value, self.constant(np.array(sizes, np.int32)))
        parts = [self.scalar(size, dtypes.int32, 1) if isinstance(size, int) else size for size in sizes]
        return self.emit(p.RESHAPE, value, self.emit(p.CONCATENATE, *parts, dim=0))

    def _place(self, op: Op) -> Sequence[Value]:
        dims = known_dims(self.shapes.add(op).shape)
        for value in op.results:
            value.dims = dims
        self._ops.append(op)
        if self._rule:
            self._added_by[op] = self._rule
        outer = self._cause, self._rule
        for each in self._rules.get(op.prim, ()):
            self._cause, self._rule = (op.origins[:1], each.reason or None), each.name
            replacement = each.match(op, self)
            self._cause, self._rule = outer
            if replacement is not None:
                results = [replacement] if isinstance(replacement, Value) else replacement
                self._replaced[op], self._removed_by[op] = results[0].op, each.name
                self._applied[each.name] += 1
                return results
        return op.results

    def _sweep(self, outputs: list[Value]) -> list[Op]:
        """Drops the replaced and the absorbed ops, and hands their origins to ops that stay."""
        used = {value.op for value in outputs}
        last_user: dict[Op, Op] = {}
        heirs: dict[Op, Op] = {}
        for op in reversed(self._ops):
            if op in self._replaced:
                heirs[op] = target = self._replaced[op]
                if target not in last_user:
                    used.add(target)
            elif op not in used and op in last_user and op.prim is not p.INPUT and self._absorbs(op):
                heirs[op] = last_user[op]
                if last_user[op] in self._removed_by:
                    self._removed_by[op] = self._removed_by[last_user[op]]
            else:
                used.update([operand.op for operand in op.operands])
            for operand in op.operands:
                last_user.setdefault(operand.op, op)

        inherited: dict[Op, list[Origin]] = {}
        for op, heir in heirs.items():
            while heir in heirs:
                heir = heirs[heir]
            heirs[op] = heir  # later ops come first here, so chains stay short
            inherited.setdefault(heir, []).extend(op.origins)
        for heir, origins in inherited.items():
            heir.origins = tuple({origin.serial: origin for origin in (*heir.origins, *origins)}.values())
        return [op for op in self._ops if op not in heirs]
