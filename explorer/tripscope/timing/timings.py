"""An exploration's times, as Python values."""

from collections.abc import Callable, Hashable
from numbers import Integral
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from tripscope.base.plain_text import duration, printable, shorten, table
from tripscope.report.node_names import module_steps
from tripscope.report.origins import call_of, innermost_line
from tripscope.report.schema.stages import StageNode
from tripscope.report.schema.tensors import short_name
from tripscope.report.schema.timing import Timing
from tripscope.report.tables import Tables
from tripscope.report.totals import linked_share, time_costs, total_by_layer, total_by_origin
from tripscope_core.base.errors import TripyException
from tripscope_core.listing.kernel_names import is_opaque

Key = TypeVar("Key", bound=Hashable)
_SHOWN = 8


class Latency(NamedTuple):
    """Of whole runs, in milliseconds. What a console log does not state is None."""

    median: float
    p5: float | None
    p95: float | None
    mean: float
    runs: int | None
    source: str


class Point(NamedTuple):
    """Of a sweep, in milliseconds."""

    size: int
    median: float
    p5: float
    p95: float


class LayerTime(NamedTuple):
    name: str
    ms: float
    kind: str | None  # None for a row of the profile that names no layer of the engine
    precision: str | None
    opaque: bool  # whether it is a whole compiled region, which TensorRT times as one


class Total(NamedTuple, Generic[Key]):
    key: Key | None  # None for the time with no known owner
    ms: float
    estimated: bool  # whether it holds a part of a shared layer, or a layer whose owner was inferred


def _precision(node: StageNode) -> str | None:
    return short_name(node.precision) if node.precision else None


class Timings:
    """Each `by_` method lists the slowest first, and its times add up to `total_ms`."""

    def __init__(self, timing: Timing, nodes: list[StageNode], tables: Tables, has_model: bool) -> None:
        self._has_model = has_model
        self._tables, self._layers = tables, timing.layers
        times, self._unmatched = (timing.layers.ms, timing.layers.unmatched) if timing.layers else ([], [])
        self._timed = [(node, ms) for node, ms in zip(nodes, times, strict=False) if ms is not None]
        self._untimed = sum(node.role != "input" for node in nodes) - len(self._timed)
        layers = [LayerTime(node.name, ms, node.kind, _precision(node), node.opaque) for node, ms in self._timed]
        layers += [LayerTime(row.name, row.ms, None, None, is_opaque(row.name)) for row in self._unmatched]
        #: The layers that were timed, the slowest first.
        self.layers = sorted(layers, key=lambda layer: -layer.ms)
        #: The sum of the layers. It is not the latency: timing each layer costs time, and layers may overlap.
        self.total_ms = timing.layers.total_ms if timing.layers else None
        self._costs = time_costs(nodes, timing.layers) if timing.layers else []
        self._share = linked_share(self._costs)
        #: The part of `total_ms`, from 0 to 1, that is linked to the model, and the part that is so by inference.
        self.linked = self._share.linked if timing.layers else None
        self.inferred = self._share.inferred if timing.layers else None
        whole, sweep = timing.latency, timing.sweep
        self.latency = (
            Latency(whole.median, whole.p5, whole.p95, whole.mean, whole.runs, whole.source) if whole else None
        )
        self.swept = sweep.dimension if sweep else None
        self.sweep = [Point(each.size, each.median, each.p5, each.p95) for each in sweep.points] if sweep else []
        #: The GPU and the versions, and each input's name, dtype and shape. Of trtexec's files, only a log has them.
        self.machine: dict[str, Any] | None = msgspec.to_builtins(timing.machine)
        self.inputs: list[dict[str, Any]] = msgspec.to_builtins(timing.inputs)

    def _by_origin(self, key: Callable[[int], Key | None]) -> list[Total[Key]]:
        return [Total(*each) for each in total_by_origin(self._costs, key)]

    def by_line(self) -> list[Total[tuple[str, int]]]:
        """By file and line. Each op counts for the innermost line of the user's code behind it."""
        return self._by_origin(lambda origin: innermost_line(self._tables, origin))

    def by_module(self, depth: int | None = None) -> list[Total[str]]:
        """By module path, cut to `depth` names. What is in no module is under ""."""
        if not isinstance(depth, Integral | None):
            raise TripyException(f"depth must be an int or None, not {depth!r:.60}.")
        return self._by_origin(lambda origin: ".".join(module_steps(call_of(self._tables, origin).module)[:depth]))

    def by_kind(self) -> list[Total[str]]:
        return [Total(*each) for each in total_by_layer(self._costs, lambda node: node.kind)]

    def by_precision(self) -> list[Total[str]]:
        return [Total(*each) for each in total_by_layer(self._costs, _precision)]

    def __repr__(self) -> str:
        lines = []
        if latency := self.latency:
            ends = [
                f"{name} {duration(ms)}" for name, ms in [("p5", latency.p5), ("p95", latency.p95)] if ms is not None
            ]
            spread = f" ({', '.join(ends)})" if ends else ""
            runs = f" in {latency.runs:,} runs" if latency.runs else ""
            lines.append(f"Latency {duration(latency.median)}{spread}{runs}: {printable(latency.source)}")
        for point in self.sweep:
            lines.append(f"  {printable(self.swept or '')} = {point.size}: {duration(point.median)}")
        if self._layers:
            source = f"{self._layers.statistic}s from {printable(self._layers.source)}"
            lines.append(f"{len(self.layers):,} layers add up to {duration(self.total_ms)}: {source}")
            lines += [f"  {line}" for line in table(list(map(self._row, self.layers[:_SHOWN])), figures=2)]
            if self._has_model:
                lines.append(f"Of that time, {self._share}.")
            if count := len(self._layers.unmatched):
                lines.append(f"{count:,} of them {'are' if count > 1 else 'is'} not among the engine's layers.")
            if count := self._untimed:
                lines.append(f"{count:,} of the engine's layers {'have' if count > 1 else 'has'} no time.")
        return "\n".join(lines) or "Nothing was timed."

    def _row(self, layer: LayerTime) -> list[str]:
        kind = "opaque" if layer.opaque else printable(layer.kind or "unmatched")
        return [duration(layer.ms), f"{layer.ms / (self.total_ms or 1):.1%}", kind, shorten(printable(layer.name), 70)]
