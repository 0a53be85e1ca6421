"""The graph that every stage is read into."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array, dtype
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import NO_STACK, Origin, Stack
from tripscope_core.trace import prims

Shape = tuple[int, ...]
#: What a type says of a shape: None for a size that it does not know.
Dims = tuple[int | None, ...]
Attributes = dict[str, Any]


class Value:
    """One result of an op."""

    __slots__ = ("dims", "dtype", "from_input", "name")

    dtype: dtype
    dims: Dims
    from_input: bool
    name: str | None  # only if the user gave one

    @property
    def op(self) -> "Op":
        raise NotImplementedError

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def data(self) -> Array | None:
        """The array of a constant."""
        return self.op.attrs["data"] if self.op.prim is prims.CONSTANT else None


class _LaterResult(Value):
    __slots__ = ("_op",)

    def __init__(self, op: "Op", of: dtype, dims: Dims) -> None:
        self._op, self.dtype, self.dims, self.from_input, self.name = op, of, dims, op.from_input, None

    @property
    def op(self) -> "Op":
        return self._op


class Op(Value):
    """An application of a primitive. `note` is the reason for an op that a pass added.

    An op is its own first result. So the two form no cycle, and an evaluated tensor's memory is freed with the tensor.
    """

    __slots__ = ("__weakref__", "_later", "attrs", "note", "operands", "origins", "prim")

    def __init__(
        self,
        prim: prims.Prim,
        operands: Sequence[Value],
        attrs: Attributes,
        types: Sequence[tuple[dtype, Dims]],
        origins: tuple[Origin, ...] = (),
        note: str | None = None,
    ) -> None:
        self.prim = prim
        self.operands = operands
        self.attrs = attrs
        self.origins = origins
        self.note = note
        self.name = None
        self.dtype, self.dims = types[0]
        self.from_input = prim is prims.INPUT
        for operand in operands:
            self.from_input |= operand.from_input
        self._later = tuple(_LaterResult(self, *each) for each in types[1:]) if len(types) > 1 else ()

    @property
    def op(self) -> "Op":
        return self

    @property
    def result(self) -> Value:
        return self

    @property
    def results(self) -> tuple[Value, ...]:
        return (self, *self._later)

    @property
    def types(self) -> list[tuple[dtype, Dims]]:
        return [(value.dtype, value.dims) for value in self.results]

    @property
    def stack(self) -> Stack:
        return self.origins[0].call.stack if self.origins else NO_STACK

    def error(self, message: str) -> TripyException:
        """An exception at the line that made this op."""
        return TripyException(message, self.stack)


def constant(data: Array, origins: tuple[Origin, ...] = (), weight: str | None = None) -> Op:
    """A constant that refers to `data`. One with a `weight` name never has its values printed."""
    types = [(dtypes.ANY_BY_NUMPY[data.dtype], data.shape)]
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
