"""Makes the records of a report's `timing` from rows and samples that were measured."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from tripscope.report.schema.stages import StageNode, StageRecord
from tripscope.report.schema.timing import LatencyHistogram, LatencyRecord, LayerTimes, TimedRow, Work
from tripscope.sources.trtexec.reading.records import Row

_BINS = 40


def layer_names(engine: StageRecord) -> list[str]:
    return [node.name for node in engine.nodes if node.role != "input"]


def numbered(names: Iterable[str]) -> list[tuple[str, int]]:
    """Each name, with how often it came before."""
    seen, keys = Counter[str](), []
    for name in names:
        keys.append((name, seen[name]))
        seen[name] += 1
    return keys


def layer_times(
    nodes: Sequence[StageNode],
    rows: Sequence[Row],
    source: str,
    statistic: Literal["median", "mean"],
    runs: int | None,
    work: list[Work] | None,
) -> LayerTimes:
    """Gives each row to the engine's layer of that name. Where a name repeats, they pair off in order."""
    layers = [index for index, node in enumerate(nodes) if node.role != "input"]
    places = dict(zip(numbered(nodes[index].name for index in layers), layers, strict=True))
    ms: list[float | None] = [None] * len(nodes)
    medians, unmatched = list(ms), []
    for key, row in zip(numbered(row.name for row in rows), rows, strict=True):
        if key in places:
            ms[places[key]], medians[places[key]] = row.ms, row.median
        elif row.ms is not None:
            unmatched.append(TimedRow(row.name, row.ms))
    has_medians = any(each is not None for each in medians)
    return LayerTimes(source, statistic, runs, ms, medians if has_medians else None, unmatched, work)


def quantiles(samples: Sequence[float]) -> dict[str, float]:
    return dict(zip(("p5", "median", "p95"), np.percentile(samples, [5, 50, 95]).tolist(), strict=True))


def latency(samples: Sequence[float], source: str) -> LatencyRecord:
    """The histogram ends at the 99th percentile, so that a few slow runs do not squeeze the rest into one bar."""
    ms = np.array(samples, float)
    start, end = float(ms.min()), float(np.percentile(ms, 99, method="higher"))
    inside, bins = ms[ms <= end], _BINS if end > start else 1
    positions = ((inside - start) / (end - start or 1) * bins).astype(int).clip(0, bins - 1)
    counts = np.bincount(positions, minlength=bins).tolist()
    histogram = LatencyHistogram(start, end, counts, above=len(ms) - len(inside))
    return LatencyRecord(source, len(ms), float(ms.mean()), histogram=histogram, **quantiles(samples))
