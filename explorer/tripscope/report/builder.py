"""Makes the Report of a lowering, a stage at a time."""

import threading

from tripscope.report.nodes import engine_nodes, mlir_nodes, network_nodes, trace_nodes
from tripscope.report.tables import Json, Tables
from tripscope_core.engine.bindings import product_name
from tripscope_core.errors import TripyException
from tripscope_core.lowering import Lowering, stage_names

FORMAT, VERSION = "tripscope-report", 1


class ReportBuilder:
    """Safe to use from the thread that ends a build."""

    def __init__(self, lowering: Lowering) -> None:
        self._lowering = lowering
        self._stages: dict[str, Json] = {}
        self._lock = threading.RLock()
        self.tables = Tables()
        graph = lowering.traced.trace.graph
        for op in (*graph.inputs, *graph.ops):  # numbers the origins, and reads the source before it can be edited
            self.tables.origin(op.origins[0])

    def stage(self, name: str) -> Json:
        """A stage that is there. For the engine, that means that its build has succeeded."""
        with self._lock:
            if name not in self._stages:
                self._stages[name] = {"name": name, "status": "ready", **self._contents(name)}
            return self._stages[name]

    def _contents(self, name: str) -> Json:
        lowering, network = self._lowering, self._lowering.network
        if name == "trace":
            summary = (
                "The ops recorded before the error." if lowering.traced.error else "The ops as nvtripy records them."
            )
            return {"summary": summary, **trace_nodes(lowering.traced.trace, self.tables)}
        if name in lowering.mlir:
            module, summary, applied = lowering.mlir[name]
            return {"summary": summary, "rules": dict(applied), **mlir_nodes(module, self.tables)}
        assert network and lowering.target
        if name == "network":
            nodes = network_nodes(lowering.readback, network.input_names, network.output_names, self.tables)
            return {"summary": f"The network as read back from {product_name()}.", **nodes}
        engine = lowering.target.engine()
        nodes = engine_nodes(engine, lowering.readback, self.stage("network"), network.output_names)
        summary = f"Built by {engine.builder} in {engine.seconds:.1f} s. Standard TensorRT may fuse differently."
        return {"summary": summary, "warnings": engine.warnings, **nodes}

    def _stage_or_absence(self, name: str) -> Json:
        lowering, made = self._lowering, self._lowering.made
        build = lowering.target.build if lowering.target else None
        if name not in made:
            failed = lowering.traced.error is None and name == stage_names()[len(made)]
            status, summary = ("failed", "This stage failed.") if failed else ("skipped", "An earlier stage failed.")
        elif name != "engine" or (build and build.engine):
            return self.stage(name)
        elif build is None:
            status, summary = "waiting", "The engine has not been built."
        elif build.error:
            status, summary = "failed", "The build failed."
        else:
            status, summary = "building", f"{product_name()} is building the engine."
        return {"name": name, "status": status, "summary": summary, "text": "", "nodes": [], "outputs": []}

    def _error(self, error: TripyException | None) -> Json | None:
        return None if error is None else {"message": error.message, "stack": self.tables.stack(error.stack)}

    def report(self) -> Json:
        """Everything as it stands now. It never waits for a build."""
        traced, tables = self._lowering.traced, self.tables
        with self._lock:
            return {
                "format": FORMAT,
                "version": VERSION,
                "name": traced.trace.graph.name,
                "stages": [self._stage_or_absence(name) for name in stage_names()],
                "error": self._error(self._lowering.error),
                "checks": [
                    {
                        "call": tables.call(check.call),
                        "passed": check.passed,
                        "requirements": tables.verdict(check.requirements),
                        "guarantees": tables.verdict(check.guarantees) if check.guarantees else None,
                    }
                    for check in traced.checks
                ],
                "findings": [
                    {"kind": kind, "message": message, "stack": tables.stack(stack)}
                    for kind, message, stack in traced.findings
                ],
                **{name: list(getattr(tables, name)) for name in ("sources", "frames", "calls", "origins", "verdicts")},
            }
