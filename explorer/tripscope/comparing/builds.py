"""One side of a comparison: an engine's layers, and what can be recognised of them in another build."""

from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from tripscope.base.plain_text import printable
from tripscope.report.live import LiveReport
from tripscope.report.operations import IDLE_KINDS
from tripscope.report.schema.stages import StageNode
from tripscope.report.schema.tables import FrameRecord, SourceRecord
from tripscope.report.schema.tensors import short_name
from tripscope.report.schema.timing import NO_TIMING
from tripscope.report.totals import shares
from tripscope.sources.trtexec.linking.model_graph import NodeNames

_SETTINGS = ("Kernel", "Stride", "Dilation", "Groups", "WindowSize", "PoolingType")
_INDEX_DTYPES = {"int32", "int64", "bool"}
_COPIES = ("Reformat", "MyelinReformat", *IDLE_KINDS)


class Layer(NamedTuple):
    name: str
    label: str
    kind: str
    precision: str | None
    time_ms: float | None


class ComparedBuild:
    """A layer is an index into `nodes`, and a call one into the report's `calls`."""

    def __init__(self, report: LiveReport) -> None:
        self.name, self._engine, self._tables = report.name, report.stage("engine"), report.tables
        self.nodes, self.timing = self._engine.nodes, report.sections.timing or NO_TIMING
        self._model = report.exported_stage()
        self.indices = [index for index, node in enumerate(self.nodes) if node.role != "input"]
        #: For each layer, its calls, the one with most of its work first.
        self.calls = {index: self._calls_of(self.nodes[index]) for index in self.indices}
        self.linked = sorted({call for calls in self.calls.values() for call in calls})
        #: The calls that the lowering saw, in order, whether or not a layer is linked to them.
        self.traced = list(dict.fromkeys(self._tables.origins))

    def _calls_of(self, node: StageNode) -> list[int]:
        heaviest_first = sorted(shares(node), key=lambda pair: -pair[1])
        return list(dict.fromkeys(self._tables.origins[origin] for origin, _ in heaviest_first))

    def layer(self, index: int) -> Layer:
        node, times = self.nodes[index], self.timing.layers
        ms = times.ms[index] if times else None
        return Layer(node.name, node.label, node.kind, short_name(node.precision) if node.precision else None, ms)

    def precisions(self, indices: Iterable[int]) -> list[str]:
        """The dtypes that these layers compute in. Those of indices and masks count only if there are no others."""
        found = {precision for index in self.without_copies(indices) if (precision := self.nodes[index].precision)}
        return sorted(found - _INDEX_DTYPES or found, key=short_name)

    def is_copy(self, index: int) -> bool:
        """Whether TensorRT added the layer itself, or it only moves data."""
        node = self.nodes[index]
        return node.added or node.kind in _COPIES

    def without_copies(self, indices: Iterable[int]) -> list[int]:
        return [index for index in indices if not self.is_copy(index)]

    def _frame(self, call: int) -> FrameRecord | None:
        stack = self._tables.calls[call].stack
        return self._tables.frames[stack[0]] if stack else None

    def call_keys(self, call: int) -> list[Hashable]:
        """From the most telling to the least. None has a file or a line, which editing would change."""
        entry, frame, text = self._tables.calls[call], self._frame(call), ""
        if frame:
            end = frame.end_column if frame.end_line == frame.line else None
            text = self._tables.sources[frame.source].line(frame.line)[frame.column : end]
        return [(entry.module, entry.name, text), (entry.module, entry.name), entry.name]

    def onnx_names(self) -> dict[int, str]:
        """For the calls that are nodes of an ONNX file, the names that they have there."""
        if not self._model:
            return {call: self._tables.calls[call].name for call in self.traced}
        nodes = self._model.nodes if self._model.name == "onnx" else []
        return {self._tables.origins[node.origins[0]]: node.name for node in nodes if node.origins}

    def calls_named(self, names: Mapping[int, str]) -> dict[int, int]:
        """For each of another build's calls, the call here that an ONNX file of this model gives that name."""
        if not self._model:
            return {}
        lookup, nodes = NodeNames(self._model), self._model.nodes
        found = {call: node for call, name in names.items() if (node := lookup.node(name)) is not None}
        return {call: self._tables.origins[nodes[at].origins[0]] for call, at in found.items() if nodes[at].origins}

    def is_untimed(self, index: int) -> bool:
        """Whether the profile lacks a layer that takes time."""
        times = self.timing.layers
        return times is not None and times.ms[index] is None and self.nodes[index].kind not in IDLE_KINDS

    def shape_keys(self, index: int) -> list[Hashable]:
        """What a layer is called and does. Then that whatever its name and precision, and at last its batch size."""
        node = self.nodes[index]
        tensors = [*map(self._engine.type_of, node.operands[:1]), *node.tensors[:1]]
        shapes = [tensor.shape or [] for tensor in tensors]
        settings = [node.attributes.get("ParameterType", node.kind), *map(node.attributes.get, _SETTINGS)]
        if not node.tensors:  # a bare name
            return [node.name] * 3
        batchless = [shape[1:] for shape in shapes]
        return [repr((node.name, settings, shapes)), repr((settings, shapes)), repr((settings, batchless))]

    def module(self, index: int) -> str:
        calls = self.calls[index]
        module = self._tables.calls[calls[0]].module if calls else ""
        return printable(module or self.nodes[index].module)

    def lines(self, index: int) -> list[tuple[SourceRecord, int]]:
        """The innermost line of each of a layer's calls."""
        frames = filter(None, map(self._frame, self.calls[index]))
        return [(self._tables.sources[frame.source], frame.line) for frame in frames]
