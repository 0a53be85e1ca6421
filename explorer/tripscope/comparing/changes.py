"""Sorts what differs between two builds into regressions, improvements and other changes, for the explorer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from tripscope.comparing.builds import Layer
from tripscope.comparing.contents import layer_labels, notes, verdict
from tripscope.comparing.differences import Differences, Group
from tripscope.report.operations import IDLE_KINDS
from tripscope.report.schema.comparison import ChangeRecord, ComparisonRecord, GroupRecord

Direction = Literal["worse", "better", "other"]

_ORDER: tuple[Direction, ...] = ("worse", "better", "other")


def _kernels(layers: Sequence[Layer]) -> int:
    return sum(layer.kind not in IDLE_KINDS for layer in layers)


def _what(group: Group) -> str:
    before, after = _kernels(group.a), _kernels(group.b)
    parts = [" → ".join(group.precisions)] if group.changed_precision else []
    if before != after:
        parts.append(f"{before} → {after} layer{'' if after == 1 else 's'}")
    elif group.fused_differently:
        parts.append("fused differently")
    return ", ".join(parts)


def _cost(group: Group, is_timed: bool) -> float:
    """Above 0 for a regression. With no times, that is more layers for the same work, or a wider precision."""
    if is_timed:
        return group.delta_ms if group.is_comparable else 0
    added_layers = _kernels(group.b) - _kernels(group.a)
    if group.added_bytes > 0:
        return max(added_layers, 0) + 0.5
    return added_layers or (-0.5 if group.added_bytes else 0)


def _changes(differences: Differences) -> list[ChangeRecord]:
    groups, is_timed = differences.groups, differences.has_layer_times
    alike: dict[tuple[Direction, str, str, str, str], list[int]] = defaultdict(list)
    for index, group in enumerate(groups):
        cost, what = _cost(group, is_timed), _what(group)
        if cost or what:
            direction: Direction = "worse" if cost > 0 else "better" if cost < 0 else "other"
            key = direction, group.pattern, what, layer_labels(group.a), layer_labels(group.b)
            alike[key].append(index)
    ranked = []
    for (direction, pattern, what, *labels), indices in alike.items():
        total = math.fsum(_cost(groups[index], is_timed) for index in indices)
        where = pattern if len(indices) > 1 else groups[indices[0]].where
        change = ChangeRecord(direction, indices, where, what, labels, total if is_timed else None)
        ranked.append(((_ORDER.index(direction), -abs(total)), change))
    return [change for _, change in sorted(ranked, key=lambda pair: pair[0])]


def comparison_record(differences: Differences, error: float | None) -> ComparisonRecord:
    groups = [GroupRecord(*nodes) for nodes in differences.nodes_of_groups]
    remarks = notes(differences)
    if not differences.has_layer_times:
        remarks.insert(0, "Unless both builds are timed, a regression is more layers or a wider precision.")
    if error is not None:
        remarks.append("The output error is the interpreter's, on the examples.")
    return ComparisonRecord(verdict(differences), remarks, error, groups, _changes(differences))
