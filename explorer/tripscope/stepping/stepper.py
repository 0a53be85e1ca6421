"""A cursor that moves through a stage in the order in which it runs, and down through the stages."""

import bisect
import itertools
import os
from collections.abc import Callable, Iterable
from typing import Literal, get_args

import numpy as np

from tripscope.report.origins import call_of
from tripscope.report.stages import Node
from tripscope.stepping.breakpoints import ModulePath, ends_of_line, layers_at_fault, module_path
from tripscope.values.node_finder import Locator, NodeFinder
from tripscope.values.session import Session
from tripscope.values.statistics import Statistics
from tripscope_core.base.arguments import describe
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException

Stride = Literal["op", "line", "over", "into", "out"]
NON_FINITE = "non-finite"


def _check_flag(name: str, flag: object) -> None:
    if not isinstance(flag, int | np.bool_):
        raise TripyException(f"`{name}` must be True or False, not {describe(flag)}.")


class Stepper:
    """It stands on the op that has just run, so that op's value is there to see. It starts before the first op.

    Each move returns the new node. If there is nowhere to go, it returns None and stays.
    """

    def __init__(
        self, session: Callable[[], Session], stage: str, everything: bool, moved: Callable[[str, Node], None]
    ) -> None:
        _check_flag("everything", everything)
        self._session, self._everything, self._moved = session, everything, moved
        self._index = -1
        self._scope: ModulePath = ()  # the module whose children "over" takes as one step
        self._followed: list[int] = []  # the origins that `down` and `up` keep to
        self._enter(session().finder(stage))

    def _enter(self, finder: NodeFinder) -> None:
        self._finder = finder
        nodes = [index for index, node in enumerate(finder.records) if node.role != "input"]
        self._stops = nodes if self._everything else finder.ops_among(nodes)

    @property
    def stage(self) -> str:
        return self._finder.stage

    @property
    def node(self) -> Node | None:
        return self._finder.node(self._index) if self._index >= 0 else None

    def _started(self) -> int:
        if self._index < 0:
            raise TripyException("No op has run yet. Call step() first.")
        return self._index

    @property
    def value(self) -> Array:
        return self._session().value(self.stage, self._started(), 0)

    @property
    def operands(self) -> list[Array]:
        ports = self._finder.records[self._started()].operands
        return [self._session().value(self.stage, *port) for port in ports]

    @property
    def statistics(self) -> Statistics:
        return self._session().statistics(self.stage, self._started(), 0)

    def step(self, by: Stride = "op") -> Node | None:
        """Runs the next op; the next line; the next line or whole module ("over"); the first such step inside that
        module ("into"); or the rest of this module ("out")."""
        return self._stride(by, 1)

    def back(self, by: Stride = "op") -> Node | None:
        return self._stride(by, -1)

    def _module(self, index: int) -> ModulePath:
        return module_path(self._finder.records[index].module)

    def _line(self, index: int) -> object:
        """What the ops of one run of a line have in common."""
        origins = self._finder.records[index].origins
        if not origins or not (lines := self._finder.place(origins[0])):
            return index
        return lines, (call_of(self._finder.tables, origins[0]).visits or [])[:1]

    def _unit(self, index: int, by: Stride, scope: ModulePath) -> object:
        """What the ops of one step have in common."""
        if by in ("op", "into"):
            return index
        if by == "line":
            return self._line(index)
        module = self._module(index)
        return (module, self._line(index)) if module == scope[: len(module)] else module[: len(scope) + 1]

    def _stops_towards(self, direction: int) -> list[int]:
        """The nearest first."""
        if direction > 0:
            return self._stops[bisect.bisect_right(self._stops, self._index) :]
        return self._stops[: bisect.bisect_left(self._stops, self._index)][::-1]

    def _stride(self, by: Stride, direction: int) -> Node | None:
        if not isinstance(by, str) or by not in get_args(Stride):
            raise TripyException(f'A step is by "op", "line", "over", "into" or "out", not by {describe(by)}.')
        scope = self._scope[:-1] if by == "out" else self._scope
        if by == "out" and self._scope and direction > 0:  # which finishes the module
            return self._go(self._end_of_unit(self._index, by, scope), scope)
        here = self._unit(self._index, by, scope) if self._index >= 0 else None
        stop = next((each for each in self._stops_towards(direction) if self._unit(each, by, scope) != here), None)
        if stop is None:
            return None
        module = self._module(stop)
        scope = tuple(os.path.commonprefix([scope, module]))  # noqa: RUF071 - these are not files' paths
        if by == "into":
            scope, by = module[: len(scope) + 1], "over"
        if direction > 0:
            stop = self._end_of_unit(stop, by, scope)
        return self._go(stop, None if by in ("op", "line") else scope)

    def _end_of_unit(self, start: int, by: Stride, scope: ModulePath) -> int:
        """The last op of the step that the first stop from `start` on belongs to."""
        stops = self._stops[bisect.bisect_left(self._stops, start) :]
        for _, unit in itertools.groupby(stops, lambda each: self._unit(each, by, scope)):
            return max(unit)
        return start

    def _go(self, index: int, scope: ModulePath | None = None, follow: bool = True) -> Node:
        self._index, self._scope = index, self._module(index) if scope is None else scope
        if follow:
            self._followed = self._finder.records[index].origins
        node = self._finder.node(index)
        self._moved(self.stage, node)
        return node

    def run_to(self, *breakpoints: Locator, back: bool = False) -> Node | None:
        """Runs to the nearest of these: a node or its name, a line, or "non-finite" for an op that makes inf or NaN.

        A line stops it each time that it has run. With no breakpoint, it runs to the end.
        """
        _check_flag("back", back)
        hits = set() if breakpoints else set(self._stops[:1] if back else self._stops[-1:])
        for each in breakpoints:
            if isinstance(each, str) and each == NON_FINITE:
                hits.update(self._faults())
            elif isinstance(each, Node | str):
                hits.update(self._finder.matching(each))
            else:
                hits.update(ends_of_line(self._finder, self._stops, each))
        ahead = [index for index in hits if (index < self._index if back else index > self._index)]
        return self._go(max(ahead) if back else min(ahead)) if ahead else None

    def _faults(self) -> Iterable[int]:
        session = self._session()
        if self.stage != "engine" or session.first_stage == "engine":
            return session.faults(self.stage)
        first = session.first_stage
        return layers_at_fault(session.finder(first), session.faults(first), self._finder)

    def down(self) -> Node | None:
        """Goes to what this op became in the next stage that has anything of it."""
        return self._cross(1)

    def up(self) -> Node | None:
        return self._cross(-1)

    def _cross(self, direction: int) -> Node | None:
        self._started()
        for finder in self._session().finders_beyond(self.stage, direction):
            if found := finder.ops_among(finder.linked(self._followed)):
                reported = [index for index in found if not finder.records[index].inferred]
                self._enter(finder)
                return self._go((reported or found)[-1], follow=False)
        return None

    def __repr__(self) -> str:
        if (node := self.node) is None:
            return f"<Stepper at the start of {self.stage}>"
        where = [*filter(None, [node.module]), *(f"{file}:{line}" for file, line in node.lines[:1])]
        return f"<Stepper in {self.stage} at {', '.join([f'{node.name} {node.kind}', *where])}>"
