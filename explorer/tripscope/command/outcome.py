"""What the command has found, as text and as JSON."""

from typing import Any, NamedTuple

import msgspec

from tripscope.api.comparing import Comparison
from tripscope.api.exploration import Exploration, report_behind
from tripscope.command.paths import ShownPaths
from tripscope.model.verdicts import Verdicts
from tripscope.report.findings import Finding
from tripscope_core.base.errors import TripyException
from tripscope_core.building.verdicts import TargetVerdict

Json = dict[str, Any]

FORMAT, VERSION = "tripscope-summary", 1
FAILED, FOUND = 1, 3  # exit statuses


class Failure(NamedTuple):
    status: int
    message: str


def _lines(remark: Any, paths: ShownPaths) -> list[Json]:
    return [{"file": paths.of_file(file), "line": line} for file, line in remark.lines]


def _conversion(x: Exploration, paths: ShownPaths) -> Json | None:
    record, kept = report_behind(x).sections.conversion, x.kept
    if record is None or kept is None:
        return None
    figures = {name: getattr(record, name) for name in ("dtype", "tolerance", "errors", "engine_error", "share")}
    nodes = [{"node": each.node.name, "reason": each.reason, "lines": _lines(each, paths)} for each in kept]
    return figures | {"kept": nodes}


def _remark(remark: TripyException | Finding, paths: ShownPaths) -> Json:
    return {"message": paths.in_message(remark.message), "lines": _lines(remark, paths)}


def _verdict(verdict: TargetVerdict, paths: ShownPaths) -> Json:
    memory = verdict.memory._asdict() if verdict.memory else None
    return {
        "target": verdict.target,
        "builds": verdict.builds,
        "layers": verdict.layers,
        "memory": memory,
        "error": _remark(verdict.error, paths) if verdict.error else None,
    }


class Outcome:
    def __init__(self) -> None:
        self.explorations: list[Exploration] = []  # those whose lowering has ended
        self.comparisons: dict[Exploration, Comparison] = {}  # with the baseline
        self.verdicts: dict[Exploration, Verdicts] = {}  # for every target
        self.written: list[str] = []
        self.failures: list[Failure] = []

    @property
    def status(self) -> int:
        """What could not be done outranks what was found."""
        return min((failure.status for failure in self.failures), default=0)

    def text(self) -> str:
        parts = []
        for x in self.explorations:
            parts.append(x.summary())
            if x.kept:
                parts.append(x.kept.by_line())
            if x in self.verdicts:
                parts.append(repr(self.verdicts[x]))
            if x in self.comparisons:
                parts.append(f"The baseline (a) and {x.name!r} (b):\n{self.comparisons[x]}")
        return "\n\n".join(filter(None, [*parts, "\n".join(f"Wrote {path}" for path in self.written)]))

    def _model(self, x: Exploration, paths: ShownPaths) -> Json:
        timings, comparison = x.timings, self.comparisons.get(x)
        engine = report_behind(x).snapshot().ready_stage("engine")
        return {
            "name": x.name,
            "stages": [
                {"name": stage.name, "status": stage.status, "nodes": stage.size if stage.is_ready else None}
                for stage in report_behind(x).snapshot().stages
            ],
            "error": _remark(x.error, paths) if x.error else None,
            "target": engine and engine.target,
            "memory": engine and msgspec.to_builtins(engine.memory),
            "targets": [_verdict(each, paths) for each in self.verdicts[x]] if x in self.verdicts else None,
            "findings": [{"kind": each.kind, "severity": each.severity} | _remark(each, paths) for each in x.findings],
            "conversion": _conversion(x, paths),
            "layers_ms": timings and timings.total_ms,
            "latency_ms": timings and timings.latency and timings.latency.median,
            "baseline": comparison
            and {
                "slowdown": comparison.slowdown,
                "timed_by": comparison.timed_by,
                "fused_differently": len(comparison.fused_differently),
                "changed_precision": len(comparison.changed_precision),
            },
        }

    def as_json(self) -> Json:
        paths = ShownPaths(list(map(report_behind, self.explorations)))
        return {
            "format": FORMAT,
            "version": VERSION,
            "status": self.status,
            "failures": [paths.in_message(failure.message) for failure in self.failures],
            "written": self.written,
            "models": [self._model(x, paths) for x in self.explorations],
        }
