"""One finding for all the ops of an expression that have the same cause, which names them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tripscope.report.findings import Finding
from tripscope.report.kinds import Severity
from tripscope.values.remarks import Remark, title
from tripscope.values.session import Session
from tripscope_core.trace.graph import Op

_MOST_NAMED = 12


class Advice(NamedTuple):
    severity: Severity
    op: Op
    cause: str  # words that follow the op's name
    mend: str = ""
    #: Ops with the same are reported together. By default it is the cause, which then must name no other op.
    topic: str = ""


def _others(session: Session, ops: list[Op]) -> str:
    """Each goes by its node in the first stage. A trace only numbers those, so modules are better if they differ."""
    names = [op.origins[0].call.module for op in ops]
    if session.first_stage != "trace" or not all(names) or len(set(names)) < len(names):
        records = session.finder(session.first_stage).records
        by_origin = {node.origins[0]: node.name for node in records if node.origins}
        names = [by_origin.get(session.report.tables.origin(op.origins[0]), op.prim.name) for op in ops]
    listed = ", ".join(f"`{name}`" for name in names[:_MOST_NAMED])
    more = f" and {len(names) - _MOST_NAMED:,} others" if len(names) > _MOST_NAMED else ""
    return f"The same holds for {len(names):,} more: {listed}{more}."


def findings_from(session: Session, kind: str, advice: Iterable[Advice]) -> list[Finding]:
    groups: dict[tuple[str, object], list[Advice]] = {}
    for each in advice:
        groups.setdefault((f"{each.topic or each.cause} {each.mend}", each.op.stack.frames[:1]), []).append(each)
    remarks = []
    for first, *others in groups.values():
        lines = [f"{title(first.op)} {first.cause}", first.mend]
        if others:
            lines.append(_others(session, [each.op for each in others]))
        remarks.append(Remark(first.severity, kind, first.op, "\n".join(filter(None, lines))))
    placed = session.placed("network", remarks)
    return [replace(finding, topic=topic) for finding, (topic, _) in zip(placed, groups, strict=True)]
