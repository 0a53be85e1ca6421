"""A comparison as text, and as HTML that needs no script and takes its colours from the page."""

from collections.abc import Sequence
from html import escape

from tripscope.base.plain_text import printable, shorten, table
from tripscope.comparing.builds import Layer
from tripscope.comparing.contents import Row, Section, builds, notes, sections, verdict
from tripscope.comparing.differences import Differences

_SHOWN = 8
_MOST = 500  # rows of a section in HTML
_HEADS = ["where", "layers of a", "layers of b"]
_WIDTHS = {"a": 64, "b": 64, "change": 164, "precision": 110}
# The class is doubled to outweigh JupyterLab's rules for tables.
_STYLE = """
& { min-width: 640px; max-width: 1200px; padding: 4px 0; }
& { font: 12px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; }
& :is(table, thead, tbody tr) { background: none; font-size: inherit; }
& table { width: 100%; margin: 0; border-collapse: collapse; table-layout: fixed; }
& table.builds { width: auto; margin-bottom: 4px; table-layout: auto; }
& :is(th, td) { padding: 3px 14px 3px 0; text-align: left; vertical-align: baseline; }
& details td { overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
& details :is(th, td) { border-bottom: 1px solid #8883; }
& thead { border: 0; }
& thead th, & p, & small, & details details > summary { color: color-mix(in srgb, currentColor 65%, transparent); }
& thead th, & small { font-size: 11px; font-weight: 400; }
& .builds :is(th, td) { padding-block: 1px; }
& .figure { text-align: right; white-space: nowrap; }
& .name { font: 11px/1.6 ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace; }
& p { margin: 0; }
& .verdict { margin-bottom: 6px; font-size: 15px; font-weight: 600; }
& summary { margin: 14px 0 2px; cursor: pointer; }
& summary small { margin-left: 8px; }
& details details > summary { margin: 3px 0; font-size: 11px; }
& .bar { display: inline-block; position: relative; width: 72px; height: 8px; margin-left: 10px; }
& .bar i { position: absolute; min-width: 1px; height: 100%; }
& .bar .more { background: #e5803a; }
& .bar .less { background: #4a8fdc; }
& thead .bar { height: 0; }
""".replace("&", ".tripscope-comparison.tripscope-comparison")


def as_text(c: Differences) -> str:
    lines = [*table(builds(c), figures=0), *filter(None, [verdict(c)]), *notes(c)]
    for title, remark, heads, rows, _ in sections(c):
        cells = [[*row.figures, *(shorten(text, 44) for text in (row.where, row.a, row.b))] for row in rows[:_SHOWN]]
        lines += ["", f"{title}: {remark}"]
        lines += [f"  {line}" for line in table([[*heads, *_HEADS], *cells], len(heads)) if cells]
        if len(rows) > _SHOWN:
            lines.append(f"  and {len(rows) - _SHOWN:,} more")
    return "\n".join(lines)


def _bars(rows: Sequence[Row]) -> list[str]:
    """Savings point left and losses right, from a zero that leaves room for the largest of each."""
    changes = [row.group.delta_ms for row in rows]
    low, high = min([0, *changes]), max([0, *changes])
    scale = 100 / (high - low)
    return [
        f'<span class="bar"><i class="{"more" if ms > 0 else "less"}" '
        f'style="left:{scale * (min(ms, 0) - low):.1f}%;width:{scale * abs(ms):.1f}%"></i></span>'
        for ms in changes
    ]


def _names(text: str, layers: Sequence[Layer] = ()) -> str:
    title = "\n".join(printable(layer.name) for layer in layers[:20]) or text
    return f'<td class="name" title="{escape(title)}">{escape(shorten(text, 200))}</td>'


def _html_section(section: Section) -> str:
    title, remark, heads, rows, is_timed = section
    shown = rows[:_MOST]

    def figures(tag: str, texts: Sequence[str], bar: str) -> str:
        cells = [escape(text).replace("-", "−") for text in texts]
        if is_timed:
            cells[-1] += bar
        return "".join(f'<{tag} class="{"figure" if is_timed else ""}">{cell}</{tag}>' for cell in cells)

    body = [
        f"<tr>{_names(row.where)}{_names(row.a, row.group.a)}{_names(row.b, row.group.b)}"
        f"{figures('td', row.figures, bar)}</tr>"
        for row, bar in zip(shown, _bars(shown) if is_timed else [""] * len(shown), strict=True)
    ]
    widths = "".join(f'<col style="width:{_WIDTHS[head]}px">' for head in heads)
    columns = f'<colgroup><col style="width:20%"><col style="width:22%"><col>{widths}</colgroup>'
    head = "".join(f"<th>{text}</th>" for text in _HEADS) + figures("th", heads, '<span class="bar"></span>')
    html = f"<details open><summary><b>{title}</b><small>{remark}</small></summary>"
    if rows:
        html += f"<table>{columns}<thead><tr>{head}</tr></thead><tbody>{''.join(body[:_SHOWN])}</tbody></table>"
    if len(rows) > _SHOWN:
        left_out = f"of the other {len(rows) - _SHOWN:,}" if len(rows) > _MOST else "more"
        html += f"<details><summary>{len(shown) - _SHOWN} {left_out}</summary>"
        html += f"<table>{columns}<tbody>{''.join(body[_SHOWN:])}</tbody></table></details>"
    return f"{html}</details>"


def as_html(c: Differences) -> str:
    sides = "".join(
        f"<tr><th>{side}</th>{_names(name)}<td>{figures}</td><td><small>{escape(source)}</small></td></tr>"
        for side, name, figures, source in builds(c)
    )
    parts = [
        f"<style>{_STYLE}</style>",
        *(f'<div class="verdict">{text}</div>' for text in filter(None, [verdict(c)])),
        f'<table class="builds">{sides}</table><p>{" ".join(notes(c))}</p>',
        *map(_html_section, sections(c)),
    ]
    return f'<div class="tripscope-comparison tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
