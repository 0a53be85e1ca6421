"""One function's lowering, to look at and to run."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tripscope.report.tables import Json
from tripscope.stages import Stage, Stages
from tripscope_core.dtypes import Array
from tripscope_core.engine import gpu
from tripscope_core.errors import TripyException
from tripscope_core.files import StrPath, replacing
from tripscope_core.frontend.recording import Check, Finding
from tripscope_core.frontend.signature import as_array
from tripscope_core.reference.interpreter import interpret
from tripscope_core.trace.graph import Graph
from tripscope_core.trace.inputs import check_inputs

if TYPE_CHECKING:  # these load MLIR or Jupyter, so they are imported when first used
    from tripscope_core.engine.target import Target
    from tripscope_core.lowering import Lowering
    from tripscope_widgets.widget import Explorer


class UnknownStage(TripyException, KeyError):
    __str__ = TripyException.__str__  # a KeyError would quote it


class Exploration:
    """What `explore` returns. In a notebook it displays as the explorer."""

    def __init__(self, lowering: "Lowering") -> None:
        from tripscope.report.builder import ReportBuilder

        self._lowering = lowering
        self._builder = ReportBuilder(lowering)
        self.name = lowering.traced.trace.graph.name
        #: "trace", "mlir", "mlir:<pass>"..., "network", "engine". The last waits for the build.
        self.stages = Stages(lowering.made, self._stage)
        self.checks: list[Check] = lowering.traced.checks
        self.findings: list[Finding] = lowering.traced.findings

    @property
    def error(self) -> TripyException | None:
        """What stopped the lowering, if anything has so far."""
        return self._lowering.error

    def _require(self, stage: str) -> None:
        from tripscope_core.lowering import stage_names

        if stage not in stage_names():
            raise UnknownStage(f"There is no stage {stage!r}. The stages are {', '.join(stage_names())}.")
        if stage not in self.stages:
            assert self._lowering.stopped
            raise self._lowering.stopped.with_traceback(None)

    @property
    def _target(self) -> "Target":
        self._require("engine")
        assert self._lowering.target
        return self._lowering.target

    def _stage(self, name: str) -> Stage:
        self._require(name)
        if name == "engine":
            self._target.engine()
        return Stage(self._builder.stage(name), self._builder.tables)

    def _graph(self, stage: str) -> Graph:
        lowering = self._lowering
        if stage == "trace":
            return lowering.traced.trace.graph
        return lowering.readback.graph if stage == "network" else lowering.mlir[stage].module.graph

    def _inputs(self, given: Sequence[Any]) -> list[gpu.AnyArray]:
        infos, examples = self._graph("trace").infos, self._lowering.traced.examples
        if given:
            names = [*infos, *["extra"] * len(given)]
            arrays = [as_array(value, name) for value, name in zip(given, names, strict=False)]
        elif lacking := [name for name, example in zip(infos, examples, strict=True) if example is None]:
            raise TripyException(
                f"There are no example values for {', '.join(lacking)}. Pass the inputs, as in run({', '.join(infos)})."
            )
        else:
            arrays = [example for example in examples if example is not None]
        check_inputs(infos, arrays)
        return arrays

    def run(self, *inputs: Any, stage: str = "engine") -> tuple[Array, ...]:
        """The outputs as NumPy arrays, by default for the example inputs.

        The engine runs on the GPU. Any other stage runs on the interpreter.
        """
        self._require(stage)
        if error := self._lowering.traced.error:
            raise error.with_traceback(None)
        if stage == "engine" and (lack := gpu.missing()):
            raise TripyException(
                f'The engine cannot run here, because {lack}. Use run(stage="network") to run the same TensorRT '
                "network on the interpreter."
            )
        arrays = self._inputs(inputs)
        if stage == "engine":
            return tuple(map(gpu.to_host, self._target.run(arrays)))
        return tuple(interpret(self._graph(stage), list(map(gpu.to_host, arrays))))

    def report(self) -> Json:
        """The Report, once the engine's build has ended. A failed build is part of it."""
        if "engine" in self.stages:
            self._target.start_build().join()
        return self._builder.report()

    def save(self, path: StrPath) -> None:
        """Writes the explorer (.html), the Report (.json), the last MLIR (.mlir) or the plan (.engine)."""
        suffix = Path(path).suffix.lower()
        content: Any
        if suffix == ".html":
            from tripscope_widgets.page import render_page

            content = render_page([self.report()]).encode()
        elif suffix == ".json":
            content = json.dumps(self.report(), separators=(",", ":")).encode()
        elif suffix == ".mlir":
            self._require("mlir")
            content = list(self._lowering.mlir.values())[-1].module.text.encode()
        elif suffix == ".engine":
            content = self._target.engine().plan
        else:
            raise TripyException(
                f"Cannot save as {suffix or 'a file with no suffix'}: use .html, .json, .mlir or .engine."
            )
        with replacing(path) as file:
            file.write(content)

    @cached_property
    def widget(self) -> "Explorer":
        """The ipywidget. It follows the build."""
        from tripscope_widgets.widget import Explorer

        widget = Explorer()
        if "engine" in self.stages:
            self._target.listeners.append(lambda: widget.refresh(self._builder.report))
            self._target.start_build()
        widget.refresh(self._builder.report)
        return widget

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        if "engine" in self.stages:
            self._target.start_build()  # again, if it was interrupted
        return {"text/plain": repr(self), "application/vnd.jupyter.widget-view+json": view}

    def __repr__(self) -> str:
        lowering = self._lowering
        counts = {"trace": len(self._graph("trace").ops)}
        counts |= {name: len(stage.module.graph.ops) for name, stage in list(lowering.mlir.items())[-1:]}
        if lowering.network:
            counts["network"] = len(lowering.network.sources)
        if lowering.target and lowering.target.build and lowering.target.build.engine:
            counts["engine"] = len(lowering.target.build.engine.layers)
        lines = [f"{self.name}: " + " -> ".join(f"{name.partition(':')[0]} {count}" for name, count in counts.items())]
        for finding in self.findings:
            place = "".join(f"{file}:{line}: " for file, line in finding.lines[:1])
            lines.append(f"{place}{finding.kind}: {finding.message}")
        return "\n".join(lines + [f"error: {self.error}"] * bool(self.error))
