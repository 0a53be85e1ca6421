"""Figures and tables as text."""

from collections.abc import Sequence


def duration(ms: float | None) -> str:
    if ms is None:
        return "not measured"
    value, unit = (ms / 1000, "s") if abs(ms) >= 999.5 else (ms, "ms") if abs(ms) >= 0.9995 else (ms * 1000, "µs")
    return f"{value:.{0 if abs(value) >= 99.95 or not value else 1 if abs(value) >= 9.995 else 2}f} {unit}"


def shorten(text: str, most: int) -> str:
    """Keeps both ends, since the names of layers often differ only at the far one."""
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def table(rows: Sequence[Sequence[str]], figures: int) -> list[str]:
    """Lines of aligned columns. The first `figures` are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if index < figures else cell.ljust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
