"""A traced function."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from tripscope.model.examples import Examples
from tripscope.model.exported import Exported
from tripscope.model.model import Model, Step
from tripscope.model.ops import describe_mlir, describe_trace
from tripscope.refusals.case import Case
from tripscope.refusals.teaching import teach
from tripscope.report.findings import Finding
from tripscope.report.schema.stages import Change, Changes, StageRecord
from tripscope.report.tables import Tables
from tripscope_core.base.errors import TripyException, Unbuildable
from tripscope_core.building.compilation import Compilation
from tripscope_core.compiling.lowering import Lowering
from tripscope_core.trace.graph import Graph


class TracedFunction(Model):
    def __init__(self, lowering: Lowering) -> None:
        self._lowering, self._traced = lowering, lowering.traced
        graph = self._traced.trace.graph
        steps = [Step("trace", lambda: None, self._trace_stage)]
        for name in lowering.mlir_names:
            make = partial(self._explaining, partial(lowering.mlir, name))
            steps.append(Step(name, make, partial(self._mlir_stage, name)))
        super().__init__(graph.name, steps, Tables(), Examples(graph.infos, self._traced.examples))
        self.checks, self.submodules = self._traced.checks, self._traced.submodules
        stacks = [op.stack for op in (*graph.inputs, *graph.ops)] + [check.call.stack for check in self.checks]
        self.tables.expect_code_of([*stacks, self._traced.error.stack] if self._traced.error else stacks)
        for op in (*graph.inputs, *graph.ops):  # numbers the origins, and reads the source before it can be edited
            self.tables.origin(op.origins[0])
        for check in self.checks:
            self.tables.check(check)
        if self._traced.error:
            self.reached()  # which stops at once, so that the report has the error from the start

    def for_target(self, target: str) -> "TracedFunction":
        return TracedFunction(self._lowering.for_target(target))

    def own_findings(self) -> list[Finding]:
        return [Finding.of_kind(*note) for note in self._traced.notes] + super().own_findings()

    def _explaining(self, make: Callable[[], object]) -> None:
        """Adds the lesson to what the lowering refuses on TensorRT's behalf."""
        try:
            make()
        except Unbuildable as error:
            case = Case("lowering", f"`{error.call}`", stack=error.stack, fault=error.fault, said=error.said)
            self.adopt(taught := teach([case]))
            raise TripyException(f"{error.summary}\n{taught.text}", error.stack) from None

    def _make_network(self) -> None:
        self._explaining(super()._make_network)

    def _new_compilation(self) -> Compilation:
        return self._lowering.compilation()

    @property
    def examples(self) -> Examples:
        self._require_whole_trace()
        return super().examples

    def _require_whole_trace(self) -> None:
        if error := self._traced.error:
            raise error.with_traceback(None)

    def graph(self, stage: str) -> Graph:
        self.require(stage)
        self._require_whole_trace()
        if stage == "trace":
            return self._traced.trace.graph
        if stage in self._lowering.mlir_names:
            return self._lowering.mlir(stage).module.graph
        return super().graph(stage)

    def to_onnx(self, source: bool = True) -> Exported:
        from tripscope.sources.traced.to_onnx.exporting import to_onnx  # this loads onnx

        return to_onnx(self.graph(self._lowering.mlir_names[-1]), self.tables.sources if source else [])

    def save_onnx(self, path: Path, source: bool) -> None:
        from tripscope.sources.onnx.ir_form import source_of  # these load onnx
        from tripscope.sources.onnx.saving import write_source

        write_source(source_of(self.to_onnx(source).model, share=False), path)

    def _trace_stage(self) -> StageRecord:
        summary = "The ops recorded before the error." if self._traced.error else "The ops as nvtripy records them."
        return describe_trace(self._traced.trace, summary, self.tables)

    def _mlir_stage(self, name: str) -> StageRecord:
        module, summary, applied, changes = self._lowering.mlir(name)
        if changes is None:
            return describe_mlir(module, name, summary, self.tables)
        if applied:
            stage = describe_mlir(module, name, summary, self.tables)
        else:
            stage = self.stage(self.stage_names[self.stage_names.index(name) - 1])
        listed = {kind: [Change(*each) for each in rules.items()] for kind, rules in changes._asdict().items()}
        return replace(stage, name=name, summary=summary, rules=dict(applied), changes=Changes(**listed))
