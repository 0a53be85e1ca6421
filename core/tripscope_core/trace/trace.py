"""The trace: the ops that a function's outputs need, with nothing folded or merged."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from tripscope_core.trace import prims
from tripscope_core.trace.graph import Graph, Op, Value, ancestors
from tripscope_core.trace.inputs import DimensionInputInfo


def _program_order(ops: list[Op]) -> list[Op]:
    """In the order of recording, but with each constant just ahead of its first use."""
    constants = {op for op in ops if op.prim is prims.CONSTANT}
    ordered = []
    for op in sorted((op for op in ops if op not in constants), key=lambda op: op.origins[0].serial):
        for operand in op.operands:
            if operand.op in constants:
                constants.remove(operand.op)
                ordered.append(operand.op)
        ordered.append(op)
    return ordered + [op for op in ops if op in constants]


def _type(value: Value) -> str:
    op = value.op
    on_host = op.prim is prims.GET_DIMENSION_SIZE or isinstance(op.attrs.get("info"), DimensionInputInfo)
    dims = "".join(f"{'?' if size is None else size}x" for size in value.dims)
    return f"tensor<{dims}{value.dtype.short}:{'cpu' if on_host else 'gpu'}:0>"


def shown_attributes(op: Op) -> dict[str, Any]:
    implied = {"dtype": op.dtype, "shape": op.dims, "device": f"{op.attrs.get('device', 'cpu')}:0"}
    return {key: implied[key] if key in implied else op.attrs[key] for key in op.prim.shown}


def _one_line(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]


def _listed(items: list[str]) -> list[str]:
    """A line for each item, with a comma after all but the last."""
    return [f"    {item}," for item in items[:-1]] + [f"    {item}" for item in items[-1:]]


class Trace:
    """`str()` gives the text that nvtripy prints."""

    def __init__(self, graph: Graph, names: dict[Value, str]) -> None:
        self.graph, self.names = graph, names

    @classmethod
    def of(
        cls, name: str, inputs: list[Op], outputs: Sequence[Value], given: Mapping[Value, str], strict: bool = True
    ) -> "Trace":
        """`given` names tensors for this trace alone, as a module does its weights.

        A trace that is not `strict` is only for showing, and puts up with what would make it invalid.
        """
        ops = _program_order(ancestors(outputs, known=set(inputs).__contains__))
        names: dict[Value, str] = {}
        numbered = (f"%t{number}" for number in itertools.count())
        taken = set()
        for index, op in enumerate([*inputs, *ops]):
            if strict and op.prim is prims.INPUT and index >= len(inputs):
                raise op.error(f"This function uses {op.attrs['name']!r}, which is an input of another trace.")
            for value in op.results:
                label = given.get(value) or value.name or next(numbered)
                if strict and label in taken:
                    raise op.error(f"Two tensors of one trace are named {label!r}.")
                names[value] = next(numbered) if label in taken else label
                taken.add(label)
        return cls(Graph(name, inputs, ops, list(outputs)), names)

    def _typed(self, value: Value) -> str:
        return f"{self.names[value]} : {_type(value)}"

    def _statement(self, op: Op) -> str:
        arguments = [*map(self._typed, op.operands), *(f"{key}={value}" for key, value in shown_attributes(op).items())]
        types = ", ".join(map(_type, op.results))
        results = ", ".join(self.names[value] for value in op.results)
        return f"{results} = {op.prim.name}({', '.join(arguments)}) : {types if len(op.results) == 1 else f'({types})'}"

    def lines(self) -> list[tuple[str, Op | None]]:
        """Each line of the text, with the op or input that it defines."""
        name, inputs, ops, outputs = self.graph
        lines: list[tuple[str, Op | None]] = [(f"def {name}(" if inputs else f"def {name}() -> (", None)]
        lines += zip(_listed([f"{self._typed(op)} : {op.attrs['info']}" for op in inputs]), inputs, strict=True)
        if inputs:
            lines.append((") -> (", None))
        lines += [(text, None) for text in _listed([self._typed(value) for value in outputs])]
        lines.append(("):", None))
        lines += [(f"    {self._statement(op)}", op) for op in ops]
        lines.append((f"    return {', '.join(self.names[value] for value in outputs)}", None))
        return [(_one_line(text), op) for text, op in lines]

    def __str__(self) -> str:
        return "\n".join(text for text, _ in self.lines())

    __repr__ = __str__
