"""The op to blame for a wrong result, and how it is found."""

from collections.abc import Mapping
from typing import NamedTuple

from tripscope.report.stages import Node
from tripscope.values.node_finder import NodeFinder
from tripscope_core.base.origins import Stack


class Divergence(NamedTuple):
    """True if a stage differs. `node` is then its first wrong op, and `expected` what that came from."""

    compared: list[str]
    stage: str | None = None
    node: Node | None = None
    expected: Node | None = None
    difference: str = ""
    stack: Stack | None = None  # the line at which an export went wrong, which may have left no node

    def __bool__(self) -> bool:
        return self.stage is not None

    @property
    def lines(self) -> list[tuple[str, int]]:
        if self.stack is not None:
            return self.stack.lines
        node = self.expected or self.node
        return node.lines if node else []

    @property
    def message(self) -> str:
        if len(self.compared) == 1:
            return f"There is nothing to compare {self.compared[0]} with, because no later stage can be run here."
        if self.stage is None:
            unrun = "" if "engine" in self.compared else " The engine was not run."
            return f"These stages agree: {', '.join(self.compared)}.{unrun}"
        before = self.compared[self.compared.index(self.stage) - 1]
        node = f" at {self.node.name} ({self.node.kind})" if self.node else ""
        expected = f", which was {self.expected.name} ({self.expected.kind})" if self.expected else ""
        return f"{self.stage} first differs from {before}{node}{expected}: {self.difference}"

    def __repr__(self) -> str:
        return self.message + "".join(f"\n  {file}:{line}" for file, line in self.lines[:1])


def first_wrong(finder: NodeFinder, start: int, verdicts: Mapping[int, str]) -> int:
    """The earliest node that differs and that leads to `start` through no node that is known to agree."""
    seen, pending = {start}, [start]
    while pending:
        operands = {node for node, _ in finder.records[pending.pop()].operands if verdicts.get(node) != ""}
        pending += operands - seen
        seen |= operands
    return min((node for node in seen if verdicts.get(node)), default=start)
