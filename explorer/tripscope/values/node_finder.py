"""Finds a stage's nodes by their name or their line. A node is its index in the report, where the inputs come first."""

import os
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral

from tripscope.report import origins as query
from tripscope.report.live import LiveReport
from tripscope.report.origins import FileLine
from tripscope.report.stages import Node, Stage, node_at, origins_of, record_of, stage_of
from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException

#: A line's number, or a file and a number, as in `node.lines`.
Line = int | FileLine
#: A node, its name, or a line, which stands for the last op that it records.
Locator = Node | str | Line


def file_and_number(line: Line) -> tuple[str | None, int]:
    file, number = line if isinstance(line, tuple) and len(line) == 2 else (None, line)
    if not isinstance(number, Integral) or isinstance(number, bool) or not isinstance(file, str | os.PathLike | None):
        raise TripyException(f"A line is its number or (file, number), and not {describe(line)}.")
    return None if file is None else os.fspath(file), int(number)


class NodeFinder:
    def __init__(self, stage: Stage, report: LiveReport) -> None:
        self._stage, self._report = stage, report
        self.stage, self.tables = stage.name, report.tables
        self.records, self.outputs = record_of(stage).nodes, record_of(stage).outputs

    def node(self, index: int) -> Node:
        return node_at(self._stage, index)

    def place(self, origin: int) -> list[FileLine]:
        """The lines of an origin's stack, innermost first."""
        return [query.line_of_frame(self.tables, frame) for frame in query.call_of(self.tables, origin).stack]

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {node.name: index for index, node in enumerate(self.records)}

    def linked(self, origins: Iterable[int]) -> list[int]:
        return query.nodes_with_origins(self.records, origins)

    def origins_on(self, line: Line) -> set[int]:
        """The nodes of the first stage that the line recorded, itself or through what it called."""
        file, number = file_and_number(line)
        if not (origins := query.origins_on_line(self.tables, number, file)):
            raise TripyException(f"Line {number}{f' of {file}' if file else ''} records no op that the outputs need.")
        return origins

    def matching(self, wanted: Locator) -> list[int]:
        """A line matches its ops if it has any, and else its constants and sizes."""
        if isinstance(wanted, (Node, str)):
            name = wanted if isinstance(wanted, str) else wanted.name
            if name not in self._indices:
                raise TripyException(f"The stage {self.stage!r} has no node named {name!r}.")
            if isinstance(wanted, Node):
                self._check_same_op(wanted, self._indices[name])
            return [self._indices[name]]
        if not isinstance(wanted, Integral) and not (isinstance(wanted, tuple) and len(wanted) == 2):
            raise TripyException(
                f"Expected a node, its name, a line's number or (file, number), not {describe(wanted)}."
            )
        if not (found := self.linked(self.origins_on(wanted))):
            raise TripyException(f"Nothing is left of line {wanted} in the stage {self.stage!r}.")
        return self.ops_among(found)

    def _check_same_op(self, node: Node, index: int) -> None:
        """A pass numbers its ops anew, so the name of another stage's node may stand for any op here."""
        record, own_stage = self.records[index], stage_of(node, self._report)
        is_same = record.kind == node.kind and not set(record.origins).isdisjoint(origins_of(node))
        if own_stage not in (None, self.stage) and not is_same:
            raise TripyException(
                f"This {node.name} is a node of the stage {own_stage!r}, and {self.stage!r} has another op of that "
                "name. Give a node of that stage, or a line."
            )

    def ops_among(self, indices: list[int]) -> list[int]:
        return [index for index in indices if self.records[index].role == "op"] or indices
