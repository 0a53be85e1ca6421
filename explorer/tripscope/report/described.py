"""What the report says of an op, in whichever stage."""

from collections.abc import Mapping, Sequence
from typing import Any

from tripscope.report.tables import Json, Tables
from tripscope_core import dtypes
from tripscope_core.errors import TripyException
from tripscope_core.mlir.codec import is_printed
from tripscope_core.mlir.forms import Case
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value
from tripscope_core.trace.shape_rules import MAX_RANK
from tripscope_core.trace.shapes import Shapes

_LONGEST_SIZE = 24
_REARRANGES = (p.CAST, p.RESHAPE, p.PERMUTE)


def type_text(of: str, sizes: Sequence[Any]) -> str:
    texts = [
        "?" if size in (None, -1) or "?" in str(size) or len(str(size)) > _LONGEST_SIZE else str(size) for size in sizes
    ]
    return f"{of}[{', '.join(texts)}]"


class Described:
    """The real type of each value of a graph, and the role of each op."""

    def __init__(self, graph: Graph, tables: Tables) -> None:
        self._tables = tables
        self.types: dict[Value, str] = {}
        self.roles: dict[Op, str] = {}
        shapes, shapeless = Shapes(), set[Op]()
        for op in (*graph.inputs, *graph.ops):
            sizes: Sequence[Any] = op.result.dims
            try:
                if any(operand.op in shapeless for operand in op.operands):
                    shapeless.add(op)
                else:
                    sizes = shapes.add(op).shape
            except TripyException:  # the lowering has reported it
                shapeless.add(op)
            self.types |= {value: type_text(value.dtype.short, sizes) for value in op.results}
            self.roles[op] = self._role(op, sizes)

    def _role(self, op: Op, sizes: Sequence[Any]) -> str:
        if op.prim in (p.INPUT, p.CONSTANT, p.SHAPE):
            return op.prim.name
        sources = {self.roles[operand.op] for operand in op.operands}
        if op.prim in _REARRANGES and self.roles[op.operands[0].op] == "constant":
            return "constant"
        is_short = len(sizes) <= 1 and all(isinstance(size, int) and size <= MAX_RANK for size in sizes)
        is_size = is_short and op.result.dtype in (*dtypes.INDICES, dtypes.bool_)
        return "shape" if is_size and "shape" in sources and sources <= {"shape", "constant"} else "op"

    def node(self, op: Op, name: str, kind: str, attributes: Mapping[str, Any], note: str | None = None) -> Json:
        shown = {key: value.case if isinstance(value, Case) else str(value) for key, value in attributes.items()}
        label = op.prim.name
        if op.prim is p.INPUT:
            label, shown = op.attrs["name"], {"accepts": str(op.attrs["info"])}
        elif op.prim is p.CONSTANT:
            weight, dims = op.attrs["weight"], op.result.dims
            if weight is None and is_printed(op.attrs["data"], weight):
                label = shown["value"] = str(op.attrs["data"]).replace("\n", "") if dims else str(op.attrs["data"][()])
            label = op.result.name or weight or label
        node = {
            "name": name,
            "kind": kind,
            "label": label,
            "role": self.roles[op],
            "module": op.origins[0].call.module,
            "types": [self.types[value] for value in op.results],
            "attributes": shown,
            "origins": [self._tables.origin(origin) for origin in op.origins],
        }
        reason = note or op.note or op.origins[0].reason
        return node | {"reason": reason} if reason else node
