"""Reads the JSON of trtexec's --exportLayerInfo, --exportProfile and --exportTimes, and Torch-TensorRT's like it."""

import math
import re
import statistics
from collections.abc import Callable
from typing import Annotated, Any

import msgspec

from tripscope.base.reading import converted
from tripscope.sources.trtexec.reading.records import LONGEST_MS, Export, Listing, Row, Rows, RunTimes
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath
from tripscope_core.base.json_text import parse_json
from tripscope_core.listing.inspection import read_inspection

_RAW_NAME = re.compile(r'^(, \{ "name" : "| {4}"name": ")(.*)(?=", "timeMs" : |",\r?$)', re.MULTILINE)
_COMMA_AFTER_LAST_FIELD = re.compile(r",(?=[ \t]*+\r?\n\s*+[}\]])")
_DEFAULT_WARM_UP_MS = 200


class _Row(msgspec.Struct, rename="camel"):
    """trtexec's first record has only `count`. Torch-TensorRT writes no such record, and no medians."""

    count: Annotated[int, msgspec.Meta(ge=0, le=2**53)] | None = None
    name: str | None = None
    time_ms: float | None = None
    average_ms: float | None = None
    median_ms: float | None = None
    percentage: float = math.nan


class _Run(msgspec.Struct, rename="camel"):
    compute_ms: Annotated[float, msgspec.Meta(ge=0, le=LONGEST_MS)]  # which also refuses NaN
    start_compute_ms: float = math.inf
    end_to_end_ms: float | None = None


def parse_export(data: bytes, text: str, path: StrPath) -> Any:
    """Parses JSON, and the near-JSON of profiles: names are not escaped, and Torch-TensorRT leaves a last comma."""
    try:
        return parse_json(data, path)
    except TripyException:
        mended = _RAW_NAME.sub(lambda found: found[1] + re.sub(r'["\\]', r"\\\g<0>", found[2]), text)
        mended = _COMMA_AFTER_LAST_FIELD.sub("", mended)
        if mended == text:
            raise
        return parse_json(mended.encode(errors="replace"), path)


def _read_layers(data: Any, path: StrPath) -> Export:
    try:
        layers, bindings = read_inspection(data)
    except ValueError as error:
        raise TripyException(f"{path} is damaged, or is not from trtexec --exportLayerInfo: {error!s:.300}.") from None
    return Export([path], listing=Listing(path, layers, bindings))


def _layer_ms(value: float | None, path: StrPath) -> float | None:
    if value is None or math.isnan(value):
        return None
    if not 0 <= value <= LONGEST_MS:
        raise TripyException(f"{path} is damaged: a layer's time is {value} ms.")
    return value


def _read_rows(data: Any, path: StrPath) -> Export:
    records = converted(data, list[_Row], path)
    runs, rows = records[0].count, []
    for record in records:
        if record.name is not None:
            mean = record.average_ms
            if mean is None and record.time_ms is not None and runs:
                mean = record.time_ms / runs
            rows.append(Row(record.name, _layer_ms(mean, path), _layer_ms(record.median_ms, path)))
        elif record.average_ms or record.time_ms:
            raise TripyException(f"{path} is damaged: row {len(rows) + 1:,} has a time and no name.")
    if all(row.ms is None for row in rows):
        raise TripyException(f"{path} times no layer. Run trtexec with --exportProfile and --separateProfileRun.")
    is_part = 1.5 < sum(record.percentage for record in records if record.name is not None) < 99.5
    return Export([path], rows=Rows(path, rows, runs, is_whole=not is_part))


def _read_runs(data: Any, path: StrPath) -> Export:
    runs = converted(data, list[_Run], path)
    if runs[0].end_to_end_ms is not None:  # the versions that write this field also write their warm-up runs
        runs = [run for run in runs if run.start_compute_ms >= _DEFAULT_WARM_UP_MS] or runs
    samples = [run.compute_ms for run in runs]
    times = RunTimes(path, statistics.median(samples), statistics.fmean(samples), runs=len(samples), samples=samples)
    return Export([path], run_times=times)


def _refuse_trace(data: Any, path: StrPath) -> Export:
    raise TripyException(
        f"{path} is a trace for Perfetto, which does not say how many runs its times add up. "
        "Have Torch-TensorRT write its profile in the `trex` format."
    )


#: By a key of the first record.
_READERS: dict[str, Callable[[Any, StrPath], Export]] = {
    "Name": _read_layers,
    **dict.fromkeys(("count", "averageMs", "timeMs"), _read_rows),
    "computeMs": _read_runs,
    "ph": _refuse_trace,
}


def read_json(data: Any, path: StrPath) -> Export | None:
    """Returns None for JSON of any other kind. No file states its kind, so this goes by the keys."""
    if isinstance(data, dict):
        return _read_layers(data, path) if "Layers" in data else None
    first = data[0] if isinstance(data, list) and data else None
    if isinstance(first, str):
        return _read_layers(data, path)
    for key, read in _READERS.items():
        if isinstance(first, dict) and key in first:
            return read(data, path)
    return None
