"""A comparison as text, and as HTML that needs no script and takes its colours from the page."""

import re
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from tripscope.comparing.builds import Layer
from tripscope.comparing.comparison import Comparison, Group, Summary
from tripscope.report.layers import printable
from tripscope.timing.figures import duration, shorten, table

_SHOWN = 10
_MOST = 500  # rows of a section in HTML
_STYLE = """
.tripscope-comparison { font: 13px/1.5 system-ui, sans-serif; overflow-x: auto; }
.tripscope-comparison.tripscope-comparison :is(table, tbody tr, thead) { background: none; font-size: inherit; }
.tripscope-comparison.tripscope-comparison table { border-collapse: collapse; margin: 2px 0 8px; table-layout: auto; }
.tripscope-comparison.tripscope-comparison :is(th, td) {
  padding: 2px 14px 2px 0; text-align: left; vertical-align: top; border-bottom: 1px solid #8883; }
.tripscope-comparison.tripscope-comparison .figure {
  text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
.tripscope-comparison.tripscope-comparison p { margin: 4px 0; opacity: 0.75; }
.tripscope-comparison summary { cursor: pointer; margin-top: 6px; }
.tripscope-comparison > details > summary { font-weight: 600; }
.tripscope-comparison .bar { display: block; position: relative; width: 120px; height: 10px; margin-top: 5px; }
.tripscope-comparison .bar::after {
  content: ""; position: absolute; inset: -7px auto -7px 50%; border-left: 1px solid #888; }
.tripscope-comparison .bar i { position: absolute; height: 100%; }
"""


class Section(NamedTuple):
    title: str
    heads: list[str]
    figures: int  # the columns, from the left, that are numbers
    rows: list[tuple[list[str], Group]]


def _change(ms: float) -> str:
    return f"{'+' if ms > 0 else '-'}{duration(abs(ms))}"


def _layers(layers: Sequence[Layer]) -> str:
    labels = Counter(
        shorten(printable(layer.label), 40) for layer in layers if layer.kind != "NoOp" or len(layers) == 1
    )
    return ", ".join(label if times == 1 else f"{label} ×{times}" for label, times in labels.items()) or "none"


def _alike(groups: Sequence[Group], cells: Sequence[list[str]]) -> list[tuple[list[str], Group]]:
    """Rows that differ only in a block's number become one, with a count."""
    merged: dict[tuple[str, ...], list[tuple[list[str], Group]]] = {}
    for group, row in zip(groups, cells, strict=True):
        where = re.sub(r"(?<=\.)\d+(?=[. ]|$)", "*", printable(group.where))
        merged.setdefault((where, *row), []).append(([printable(group.where), *row], group))
    return [([f"{len(same)}×", *(key if len(same) > 1 else same[0][0])], same[0][1]) for key, same in merged.items()]


def _sections(c: Comparison) -> list[Section]:
    def times(group: Group) -> list[str]:
        sides = [(group.a, group.a_ms), (group.b, group.b_ms)]
        return [_change(group.delta_ms), *(duration(ms) if layers else "none" for layers, ms in sides)]

    def both(group: Group) -> list[str]:
        return [_layers(group.a), _layers(group.b)]

    def counted(groups: Sequence[Group]) -> str:
        return f"{len(groups)} of {len(c.groups)} groups"

    moved = [([*times(group), printable(group.where), *both(group)], group) for group in c.moved]
    fused, changed = c.fused_differently, c.changed_precision
    precisions = [[" → ".join(group.precisions), *both(group)] for group in changed]
    sides = ["layers of a", "layers of b"]
    return [
        *[Section("Where the time moved", ["change", "a", "b", "where", *sides], 3, moved)] * bool(moved),
        Section(
            f"Fused differently: {counted(fused)}", ["", "where", *sides], 1, _alike(fused, list(map(both, fused)))
        ),
        Section(
            f"Changed precision: {counted(changed)}", ["", "where", "precision", *sides], 1, _alike(changed, precisions)
        ),
    ]


def _build(side: str, build: Summary) -> list[str]:
    total = "" if build.total_ms is None else f"add up to {duration(build.total_ms)}"
    latency = "" if build.latency_ms is None else f"latency {duration(build.latency_ms)}"
    figures = ", ".join(filter(None, [f"{build.layers:,} layers {total}".strip(), latency]))
    return [side, printable(build.name), figures, printable(build.source or "not timed")]


def _notes(c: Comparison) -> list[str]:
    notes = [
        "Layers are aligned by the code or the ONNX nodes that they came from."
        if c.aligned_by == "origin"
        else "The builds have too few origins in common, so layers are aligned by their shapes and settings."
    ]
    if not any(group.a and group.b for group in c.groups):
        notes = ["No layer of one build was found in the other. They may be different models."]
    if c.slowdown is not None:
        by = {"latency": "latency", "layers": "the sum of the layers"}[c.timed_by or ""]
        verdict = f"takes {abs(c.slowdown):.1%} {'more' if c.slowdown > 0 else 'less'} time than"
        notes.insert(0, f"By {by}, b {verdict if c.slowdown else 'takes as long as'} a.")
    if c.b.total_ms is None or c.a.total_ms is None:
        notes.append("Time the layers of both builds to see where the time moved.")
    if c.a.conditions and c.b.conditions and c.a.conditions != c.b.conditions:
        notes.append("They were timed on different GPUs or shapes.")
    return notes


def as_text(c: Comparison) -> str:
    lines = [*table([_build("a", c.a), _build("b", c.b)], figures=0), *_notes(c)]
    for title, heads, figures, rows in _sections(c):
        cells = [[shorten(cell, 44) for cell in row] for row, _ in rows[:_SHOWN]]
        lines += ["", title, *(f"  {line}" for line in table([heads, *cells], figures) if cells)]
        lines += [f"  and {len(rows) - _SHOWN} more"] * (len(rows) > _SHOWN)
    return "\n".join(lines)


def _bar(ms: float, largest: float) -> str:
    side, colour = ("left", "#d9622b") if ms > 0 else ("right", "#2f7fd1")
    style = f"{side}:50%;width:{50 * abs(ms) / largest:.1f}%;background:{colour}"
    return f'<td><span class="bar"><i style="{style}"></i></span></td>'


def _html_table(section: Section, rows: Sequence[tuple[list[str], Group]], largest: float) -> str:
    def cells(tag: str, texts: Sequence[str], group: Group | None) -> str:
        sides = [group.a, group.b] if group else []
        titles = {
            len(texts) - 2 + index: "\n".join(printable(each.name) for each in side[:20])
            for index, side in enumerate(sides)
        }
        made = [
            f'<{tag} class="{"figure" * (index < section.figures)}" title="{escape(titles.get(index, ""))}">'
            f"{escape(shorten(text, 160))}</{tag}>"
            for index, text in enumerate(texts)
        ]
        bar = (_bar(group.delta_ms, largest) if group else "<td></td>") if largest else ""
        return f"<tr>{made[0]}{bar}{''.join(made[1:])}</tr>"

    body = "".join(cells("td", *row) for row in rows)
    return f"<table><thead>{cells('th', section.heads, None)}</thead><tbody>{body}</tbody></table>" if rows else ""


def as_html(c: Comparison) -> str:
    builds = "".join(
        f"<tr><th>{side}</th>{''.join(f'<td>{escape(text)}</td>' for text in texts)}</tr>"
        for side, *texts in (_build("a", c.a), _build("b", c.b))
    )
    parts = [f"<style>{_STYLE}</style><table>{builds}</table><p>{escape(' '.join(_notes(c)))}</p>"]
    for section in _sections(c):
        rows = section.rows
        largest = abs(rows[0][1].delta_ms) if section.heads[0] == "change" else 0
        more = _html_table(section, rows[_SHOWN:_MOST], largest)
        rest = f"<details><summary>{min(len(rows), _MOST) - _SHOWN} more</summary>{more}</details>" if more else ""
        first = _html_table(section, rows[:_SHOWN], largest)
        parts.append(f"<details open><summary>{section.title}</summary>{first}{rest}</details>")
    return f'<div class="tripscope-comparison tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
