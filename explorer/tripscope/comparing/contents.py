"""What is shown of a comparison, whether as text or as HTML."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tripscope.base.plain_text import duration, printable
from tripscope.comparing.builds import Layer
from tripscope.comparing.differences import Differences, Group, Summary


class Row(NamedTuple):
    figures: list[str]
    where: str
    a: str
    b: str
    group: Group


class Section(NamedTuple):
    title: str
    remark: str
    heads: list[str]  # of the rows' figures
    rows: list[Row]
    is_timed: bool = False  # whether the figures are times, of which the last is the change


def layer_labels(layers: Sequence[Layer]) -> str:
    labels = Counter(printable(layer.label) for layer in layers if layer.kind != "NoOp" or len(layers) == 1)
    return ", ".join(label if times == 1 else f"{label} ×{times}" for label, times in labels.items()) or "none"


def _row(group: Group, *figures: str) -> Row:
    return Row(list(figures), printable(group.where), layer_labels(group.a), layer_labels(group.b), group)


def _timed(group: Group) -> Row:
    change = f"{'+' if group.delta_ms > 0 else '-'}{duration(abs(group.delta_ms))}"
    sides = [(group.a, group.a_ms), (group.b, group.b_ms)]
    return _row(group, *(duration(ms) if layers else "none" for layers, ms in sides), change)


def _alike(rows: Sequence[Row]) -> list[Row]:
    """Rows that differ only in a block's number become one, with a count."""
    merged: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        merged.setdefault((printable(row.group.pattern), row.a, row.b, *row.figures), []).append(row)
    return [
        same[0]._replace(where=f"{key[0]} ×{len(same)}".strip()) if len(same) > 1 else same[0]
        for key, same in merged.items()
    ]


def sections(c: Differences) -> list[Section]:
    def counted(groups: Sequence[Group]) -> str:
        return f"{len(groups):,} of {len(c.groups):,} groups"

    moved, fused, changed = c.moved, c.fused_differently, c.changed_precision
    precisions = [_row(group, " → ".join(group.precisions)) for group in changed]
    found = [
        Section("Where the time moved", counted(moved), ["a", "b", "change"], list(map(_timed, moved)), True),
        Section("Fused differently", counted(fused), [], _alike(list(map(_row, fused)))),
        Section("Changed precision", counted(changed), ["precision"], _alike(precisions)),
    ]
    return found if moved else found[1:]


def builds(c: Differences) -> list[list[str]]:
    """For each: its letter, its name, its figures and their source."""

    def described(side: str, build: Summary) -> list[str]:
        total = "" if build.total_ms is None else f"add up to {duration(build.total_ms)}"
        latency = "" if build.latency_ms is None else f"latency {duration(build.latency_ms)}"
        figures = ", ".join(filter(None, [f"{build.layers:,} layers {total}".strip(), latency]))
        return [side, printable(build.name), figures, printable(build.source or "not timed")]

    return [described("a", c.a), described("b", c.b)]


def verdict(c: Differences) -> str | None:
    if c.slowdown is None:
        return None
    by = "latency" if c.timed_by == "latency" else "the sum of the layers"
    change = f"takes {abs(c.slowdown):.1%} {'more' if c.slowdown > 0 else 'less'} time than"
    return f"By {by}, b {change if c.slowdown else 'takes as long as'} a."


def notes(c: Differences) -> list[str]:
    if not any(group.a and group.b for group in c.groups):
        found = ["No layer of one build was found in the other. They may be different models."]
    elif c.aligned_by == "origin":
        found = ["Layers are grouped by the code or the ONNX nodes that they came from."]
    else:
        found = ["The builds have too few origins in common, so layers are grouped by their shapes and settings."]
    if not c.has_layer_times:
        found.append("Time the layers of both builds to see where the time moved.")
    if groups := c.incomparable:
        found.append(f"One profile lacks layers, so {len(groups):,} of the groups are left out of the times compared.")
    if c.a.conditions and c.b.conditions and c.a.conditions != c.b.conditions:
        found.append("They were timed on different GPUs or shapes.")
    return found
