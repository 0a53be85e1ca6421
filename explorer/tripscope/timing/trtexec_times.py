"""Makes a report's `timing` from what trtexec measured."""

import math

from tripscope.base.plain_text import duration
from tripscope.report.layers import dtype_name
from tripscope.report.schema.stages import StageRecord
from tripscope.report.schema.timing import LatencyRecord, Machine, TimedInput, Timing, Work
from tripscope.sources.trtexec.reading.merging import OtherBuild
from tripscope.sources.trtexec.reading.records import Export, RunTimes, Setting, file_names
from tripscope.timing.joining import latency, layer_times
from tripscope_core.base.files import StrPath

#: Two runs of one engine differ by less than this factor, even on a GPU whose clocks are not locked.
_LARGEST_FACTOR = 1.6
#: Timing a layer adds up to this many milliseconds to it, and a gap of half as much may lie between two layers.
_OVERHEAD_MS = 0.01


def _source(path: StrPath, setting: Setting) -> str:
    files = f"trtexec's {file_names(path)}"
    return f"{files} ({setting.gpu})" if setting.gpu else files


def _latency(times: RunTimes, setting: Setting) -> LatencyRecord:
    source = _source(times.path, setting)
    if times.samples:
        return latency(times.samples, source)
    return LatencyRecord(source, times.runs, times.mean, times.median, None, times.p95, None)


def _machine(setting: Setting) -> Machine | None:
    if not setting.gpu:
        return None
    return Machine(setting.gpu, setting.compute_capability or "", 0, "", setting.tensorrt or "", "")


def check_latency(timing: Timing | None, engine: StageRecord, setting: Setting) -> None:
    """Times of whole runs name no layer. All that tells another build's is that they are far from the layers' sum."""
    if not (timing and timing.layers and timing.latency):
        return
    layers, whole = timing.layers, timing.latency
    streams = {node.attributes.get("StreamId", "0") for node in engine.nodes if node.role != "input"}
    sums = [layers.total_ms]
    if layers.medians:
        sums.append(math.fsum([*filter(None, layers.medians), *(row.ms for row in layers.unmatched)]))
    overhead = _OVERHEAD_MS * len(layers.ms)
    least = (min(sums) - overhead) / _LARGEST_FACTOR / max(len(streams), 1)
    most = (max(sums) * _LARGEST_FACTOR + overhead / 2) * (setting.inference_streams or 1)
    if not least <= whole.median <= most:
        raise OtherBuild(
            f"The times in {whole.source} are of another engine, or of other shapes: a run takes "
            f"{duration(whole.median)}, where the layers in {layers.source} add up to {duration(layers.total_ms)}. "
            "Export both from one call of trtexec, or attach only one of them."
        )


def timing_of(export: Export, engine: StageRecord, work: list[Work] | None) -> Timing | None:
    setting, rows = export.setting, export.rows
    if not rows and not export.run_times:
        return None
    inputs = [
        TimedInput(name, dtype_name(dtype), list(shape), None)
        for name, (shape, dtype) in setting.inputs.items()
        if all(0 <= size <= 2**53 for size in shape)
    ]
    return Timing(
        layers=rows and layer_times(engine.nodes, rows.rows, _source(rows.path, setting), "mean", rows.runs, work),
        latency=export.run_times and _latency(export.run_times, setting),
        sweep=None,
        machine=_machine(setting),
        inputs=inputs,
        made_up=False,
    )
