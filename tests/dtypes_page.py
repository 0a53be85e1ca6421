"""Writes docs/dtypes.md from the ops' constraints: `python tests/dtypes_page.py`."""

import itertools
from pathlib import Path

from tripscope import tp

PAGE = Path(__file__).parent.parent / "docs" / "dtypes.md"
_HEAD = """\
# Dtypes of each op

`python tests/dtypes_page.py` writes this page from the constraints that the ops check, and a test keeps it current.

A row accepts every combination of the values in its cells. `= name` is the dtype of that argument, and `None` is a
`dtype` that was left out. Ops with the same table share one. In Python, `tp.gather.dtype_table()` lists the
combinations one by one, and `.input_requirements` and `.output_guarantees` are the constraints themselves. An accepted
dtype may still be one that [TensorRT cannot build](nvtripy.md).
"""


def ops():
    """By name. A method that is also a function of `tp` comes once."""
    members = {f"tp.{name}": getattr(tp, name) for name in tp.__all__}
    members |= {f"Tensor.{name}": getattr(tp.Tensor, name) for name in dir(tp.Tensor) if name not in tp.__all__}
    return {name: op for name, op in members.items() if hasattr(op, "dtype_table") and op.dtype_table() != [{}]}


def condensed(table):
    """Rows with a list in each cell. A column that always equals an earlier one is just that one's label."""
    parts = [[row for row in table if (None in row.values()) is left_out] for left_out in (False, True)]
    return [row for part in parts if part for row in _merged(part)]


def _merged(table):
    free, copies = [], {}
    for label in table[0]:
        varying = (each for each in free if len({row[each] for row in table}) > 1)
        if same := next((each for each in varying if all(row[each] == row[label] for row in table)), None):
            copies[label] = same
        else:
            free.append(label)
    rows = [tuple((row[label],) for label in free) for row in table]
    for column in reversed(range(len(free))):
        merged = {}
        for row in rows:
            merged.setdefault((row[:column], row[column + 1 :]), []).extend(row[column])
        rows = [(*before, tuple(values), *after) for (before, after), values in merged.items()]
    return [{label: copies.get(label) or row[free.index(label)] for label in table[0]} for row in rows]


def expanded(row):
    lists = {label: cell for label, cell in row.items() if not isinstance(cell, str)}
    for values in itertools.product(*lists.values()):
        chosen = dict(zip(lists, values, strict=True))
        yield {label: chosen[cell if isinstance(cell, str) else label] for label, cell in row.items()}


def _markdown(table):
    def title(label):
        return label.removesuffix(".dtype").replace("return[0]", "result").replace("return[1]", "second result")

    def text(cell):
        return f"= {title(cell)}" if isinstance(cell, str) else ", ".join(map(str, cell))

    lines = [map(title, table[0]), ["---"] * len(table[0]), *(map(text, row.values()) for row in condensed(table))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def page():
    names = {}
    for name, op in ops().items():
        names.setdefault(_markdown(op.dtype_table()), []).append(f"`{name}`")
    return "\n".join([_HEAD, *(f"### {', '.join(each)}\n\n{table}\n" for table, each in names.items())])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
