"""A PyTorch module as something to explore."""

import itertools
import threading
from collections.abc import Sequence
from typing import NamedTuple

from tripscope.base.background import Progress, unwatched
from tripscope.model.model import Step
from tripscope.report.findings import Finding
from tripscope.report.schema.stages import Port, StageRecord
from tripscope.report.tables import Tables
from tripscope.sources.onnx.imported import ImportedOnnx
from tripscope.sources.onnx.in_memory import import_ir
from tripscope.sources.onnx.inputs import Given
from tripscope.sources.onnx.model import OnnxModel
from tripscope.sources.torch.call import ModuleCall
from tripscope.sources.torch.dims import Dims
from tripscope.sources.torch.exclusive import having_pytorch_alone
from tripscope.sources.torch.exporting import export
from tripscope.sources.torch.findings import state_findings, training_findings
from tripscope.sources.torch.program import Program
from tripscope.sources.torch.running import InPyTorch
from tripscope.sources.torch.sizes import assumptions_of
from tripscope.sources.torch.stage import TorchGraph, without_root
from tripscope.sources.traced.to_onnx.recording import record_origins
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import Once
from tripscope_core.base.origins import Call, Stack
from tripscope_core.network.definition import Options, buildable_target
from tripscope_core.trace.graph import Value


class _Watcher(threading.local):
    """Whoever follows the work of this thread."""

    def __init__(self) -> None:
        self.progress: Progress = unwatched


class _Export(NamedTuple):
    program: Program
    graph: TorchGraph
    stage: StageRecord


class TorchModel(OnnxModel):
    stages_without_graph = ("torch", "onnx")

    def __init__(self, call: ModuleCall, options: Options, tables: Tables, notes: Sequence[Finding] = ()) -> None:
        self._notes = notes
        self._call, self._options, self._dims = call, options, Dims(call.infos)
        self._watcher = _Watcher()
        self._exported = Once[_Export]()
        self._value_names: dict[Port, str] = {}
        self._state: dict[str, Stack] = {}
        steps = [Step("torch", self._export, lambda: self._export().stage)]
        super().__init__(call.name, tables, call.examples, self._translate, steps)
        self.submodules = call.submodules

    def for_target(self, target: str) -> "TorchModel":
        options = self._options._replace(target=buildable_target(target))
        return TorchModel(self._call, options, self.tables, self._notes)

    def finish(self, progress: Progress = unwatched, build: bool = True) -> None:
        self._watcher.progress = progress
        try:
            super().finish(progress, build)
        finally:
            self._watcher.progress = unwatched

    def _export(self) -> _Export:
        return self._exported.get(self._new_export)

    def _new_export(self) -> _Export:
        call, progress = self._call, self._watcher.progress
        try:
            with having_pytorch_alone(progress):
                program = export(call, self._dims, progress)
        except TripyException as error:
            self.tables.expect_code_of([error.stack, call.entry])
            self.tables.call(Call("explore", call.entry, ""))  # a saved page leaves out the code around this one
            raise
        graph = TorchGraph(program, list(self.examples.infos), call.entry)
        return _Export(program, graph, graph.describe(self.tables))  # which numbers the origins before ONNX's can

    def _translate(self) -> ImportedOnnx:
        self.stage("torch")  # so that it is shown meanwhile
        program, graph, _ = self._export()
        with having_pytorch_alone(self._watcher.progress):
            from tripscope.sources.torch.translating import translate  # this loads onnxscript

            translation = translate(self._call, program, graph, self._dims, self._watcher.progress)
        exported, self._value_names, written = translation
        replaced = {name: program.notes.places[index].stack for name, index in program.notes.replaced.items()}
        state = replaced | {name: graph.nodes[index].stack for name, index in written.items()}
        self._state = {without_root(name): stack for name, stack in state.items()}
        nodes = [node for node in exported.model.graph.all_nodes() if node.name in exported.origins]
        record_origins(nodes, exported.origins, self.tables.sources)
        relations = [f"{total} = {terms}" for total, terms in assumptions_of(program, self._dims).relations.items()]
        given = Given(list(self.examples.infos.values()), self.examples.arrays, relations)
        return import_ir(exported, self.name, self.tables, self._options, given)

    def awaits_export(self) -> bool:
        return not (self._made["onnx"].is_made or self.error_so_far())

    def own_findings(self) -> list[Finding]:
        nodes = self._export().graph.nodes if self.status("torch") == "ready" else []
        training = training_findings(self._call.training, nodes, self._call.entry)
        # In training mode every batch normalization changes its buffers, which is no news.
        return [*self._notes, *(training or state_findings(self._state)), *super().own_findings()]

    def eager(self) -> InPyTorch:
        self.require("torch")
        program, graph, _ = self._export()
        return InPyTorch(self._call, program, graph)

    def node_values(self, stage: str) -> list[Sequence[Value]]:
        """An op of the torch stage shows the network's value. It has none if the exporter merged it into the next."""
        if stage != "torch":
            return super().node_values(stage)
        pairs = zip(self.imported().outline.nodes, super().node_values("onnx"), strict=True)
        by_name = {name: value for node, values in pairs for name, value in zip(node.outputs, values, strict=False)}
        results: list[Sequence[Value]] = []
        for index, node in enumerate(self._export().graph.nodes):
            names = [self._value_names.get(Port(index, result), "") for result in range(len(node.types))]
            results.append([by_name[name] for name in itertools.takewhile(by_name.__contains__, names)])
        return results
