"""The graph that every stage is read into."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tripscope_core import dtypes
from tripscope_core.dtypes import Array, dtype
from tripscope_core.errors import TripyException
from tripscope_core.trace import prims
from tripscope_core.trace.origins import NO_STACK, Origin, Stack

#: What a type says of a shape: None for a size that it does not know.
Dims = tuple[int | None, ...]
Attributes = dict[str, Any]


class Value:
    """One result of an op."""

    __slots__ = ("dims", "dtype", "from_input", "name", "op")

    def __init__(self, op: "Op", dtype: dtype, dims: Dims, from_input: bool) -> None:
        self.op = op
        self.dtype = dtype
        self.dims = dims
        self.from_input = from_input
        self.name: str | None = None  # only if the user gave one

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def data(self) -> Array | None:
        """The array of a constant."""
        return self.op.attrs["data"] if self.op.prim is prims.CONSTANT else None


class Op:
    """An application of a primitive. `note` is the reason for an op that a pass added."""

    __slots__ = ("attrs", "note", "operands", "origins", "prim", "results")

    def __init__(
        self,
        prim: prims.Prim,
        operands: Sequence[Value],
        attrs: Attributes,
        types: Iterable[tuple[dtype, Dims]],
        origins: tuple[Origin, ...] = (),
        note: str | None = None,
    ) -> None:
        self.prim = prim
        self.operands = operands
        self.attrs = attrs
        self.origins = origins
        self.note = note
        from_input = prim is prims.INPUT
        for operand in operands:
            from_input |= operand.from_input
        self.results = [Value(self, dtype, dims, from_input) for dtype, dims in types]

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def stack(self) -> Stack:
        return self.origins[0].call.stack if self.origins else NO_STACK

    def error(self, message: str) -> TripyException:
        """An exception at the line that made this op."""
        return TripyException(message, self.stack)


def constant(data: Array, origins: tuple[Origin, ...] = (), weight: str | None = None) -> Op:
    """A constant that refers to `data`. One with a `weight` name never has its values printed."""
    types = [(dtypes.BY_NUMPY[data.dtype], data.shape)]
    return Op(prims.CONSTANT, (), {"data": data, "weight": weight}, types, origins)


class Graph(NamedTuple):
    """A function. `ops` are in an order in which they can run."""

    name: str
    inputs: list[Op]  # with the attributes `name` and `info`
    ops: list[Op]
    outputs: list[Value]

    @property
    def infos(self) -> dict[str, Any]:
        """The InputInfo or DimensionInputInfo of each input, by name."""
        return {op.attrs["name"]: op.attrs["info"] for op in self.inputs}


def ancestors(values: Iterable[Value], known: Callable[[Op], bool] = lambda op: False) -> list[Op]:
    """The ops that `values` need, operands first. The search stops short of any op that is `known`."""
    order: list[Op] = []
    seen: set[Op] = set()
    pending = [(value.op, False) for value in reversed(list(values))]
    while pending:
        op, expanded = pending.pop()
        if expanded:
            order.append(op)
        elif op not in seen and not known(op):
            seen.add(op)
            pending.append((op, True))
            pending += [(operand.op, False) for operand in reversed(op.operands)]
    return order
