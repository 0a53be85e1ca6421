"""Gives the nodes that a model suspects of being mistranslated the shapes and values that decide it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from tripscope.base.background import Progress
from tripscope.findings.size_ranges import static_shape
from tripscope.model.suspicions import Suspicion
from tripscope.report.findings import Finding
from tripscope.values.session import Session
from tripscope.values.statistics import Statistics
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.trace.graph import Value
from tripscope_core.trace.shapes import Shapes


@dataclass
class _Evidence:
    session: Session
    suspicion: Suspicion
    shapes_at_opt: Shapes
    uses_examples: bool

    def _port(self, position: int | None) -> tuple[int, int] | None:
        if position is None:
            return self.suspicion.place.node, 0
        return self.suspicion.operands[position] if position < len(self.suspicion.operands) else None

    def _tensor(self, position: int | None) -> Value | None:
        port = self._port(position)
        results = self.session.node_values(self.suspicion.place.stage)[port[0]] if port else ()
        return results[port[1]] if port and port[1] < len(results) else None

    def constant(self, position: int) -> Array | None:
        tensor = self._tensor(position)
        return tensor.data if tensor else None

    def value(self, position: int) -> Array | None:
        if self.constant(position) is None and self.uses_examples and (port := self._port(position)):
            with suppress(TripyException):  # it is in a loop, or the run failed before it
                return self.session.value(self.suspicion.place.stage, *port)
        return self.constant(position)

    def counts(self, position: int | None) -> Statistics | None:
        tensor = self._tensor(position) if self.uses_examples else None
        return self.session.survey(self.suspicion.place.stage).statistics.get(tensor) if tensor else None

    def shape(self, position: int) -> tuple[int, ...] | None:
        if statistics := self.counts(position):
            return statistics.shape
        tensor = self._tensor(position)
        return static_shape(self.shapes_at_opt, tensor) if tensor else None


def _departures(session: Session, uses_examples: bool) -> Iterator[Finding]:
    shapes = Shapes(at_opt=True)
    for each in session.model.suspicions():
        if message := each.judge(_Evidence(session, each, shapes, uses_examples)):
            yield Finding.of_kind("departure", message, each.stack, each.place)


def find_departures_in_values(session: Session, progress: Progress) -> Iterator[Finding]:
    return _departures(session, uses_examples=True)


def find_departures_in_shapes(session: Session, progress: Progress) -> Iterator[Finding]:
    return _departures(session, uses_examples=False)
