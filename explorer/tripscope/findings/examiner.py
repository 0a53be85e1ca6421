"""Decides what is analysed and when, and puts the results into the report."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tripscope.base.background import Abandoned, Progress, Tasks, unwatched
from tripscope.findings.analyses import ANALYSES, Analysis, Need
from tripscope.findings.blaming import Divergence
from tripscope.findings.divergence import divergence_findings, find_divergence
from tripscope.findings.failures import BuildFailure
from tripscope.model.model import Model
from tripscope.report.findings import Finding, merged, ranked
from tripscope.report.live import LiveReport
from tripscope.report.schema.kernel import DebuggerState
from tripscope.report.schema.report import Report
from tripscope.report.schema.stages import StageRecord
from tripscope.report.stages import Stages
from tripscope.values.precision import has_twin
from tripscope.values.session import Session
from tripscope.values.store import DEFAULT_BUDGET
from tripscope.values.survey import Surveyor
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import OnceEach

Results = OnceEach[Analysis, list[Finding]]


@dataclass
class _ForExamples:
    """All that other examples make void."""

    session: Session
    results: Results = field(default_factory=Results)
    divergence: list[Finding] = field(default_factory=list)
    verdict: str | None = None
    is_examined: bool = False


class Examiner:
    """With no model it analyses nothing, and the report keeps the findings that it came with."""

    def __init__(self, report: LiveReport, model: Model | None, tasks: Tasks) -> None:
        self._report, self._model, self._tasks = report, model, tasks
        self.stages = Stages(report, self._stage)
        self.value_budget: int = DEFAULT_BUDGET
        self.failure = BuildFailure(report, model)
        self._surveyor = Surveyor()
        self._for_examples = self._new_session()
        self._for_model = Results()
        self._for_engine: tuple[StageRecord | None, Results] = None, Results()
        self._publishing = threading.RLock()
        self._is_shown = False
        self._is_model_followed = False
        self._followed_engine: StageRecord | BuildFailure | None = None

    def _stage(self, name: str) -> StageRecord:
        """If TensorRT named no layer of a failed build, this bisects to find it, so that the error has its line."""
        try:
            return self._report.stage(name)
        except TripyException as error:
            if error is not self.failure.error:
                raise
        self.failure.locate(unwatched)
        return self._report.stage(name)

    def _new_session(self) -> _ForExamples:
        return _ForExamples(Session(self._report, self._model, self.stages, self._surveyor, lambda: self.value_budget))

    @property
    def session(self) -> Session:
        return self._for_examples.session

    def take_new_examples(self) -> None:
        self._for_examples = self._new_session()
        self.publish()
        if self._is_shown:
            self.start()

    # Analysing

    def findings(self) -> list[Finding]:
        """Waits for every analysis, and so for the build, unless one from elsewhere is attached."""
        if self._model:
            is_own = not self._report.has_attached_engine
            if is_own:
                with suppress(TripyException):
                    self._model.start_build()  # which goes on meanwhile
            self.examine_model()
            self._model.finish(build=is_own)
            self._examine_engine(unwatched)
        self.publish()
        return list(self._report.findings_so_far())

    def complete(self) -> Report:
        """Makes all that a saved report holds, and returns the report."""
        self.findings()
        if self._model:
            self._report.update(trtexec=self._model.trtexec_command())
        session = self.session
        if session.has_examples():
            self._compare_with_twin(session, unwatched)
            for stage in session.model.interpreted_stages:
                if stage in self._report.reached():
                    session.survey(stage)
            self.publish()
        return self._report.snapshot()

    def _run(self, need: Need, results: Results, session: Session, progress: Progress) -> None:
        for analysis in ANALYSES:
            if analysis.needs == need:
                results[analysis].get(lambda: list(analysis.run(session, progress)))  # noqa: B023 - called at once
        self.publish()

    def examine_model(self, progress: Progress = unwatched) -> None:
        """Runs the analyses that need no engine."""
        current = self._for_examples
        session = current.session
        if session.has_examples():
            self._run("examples", current.results, session, progress)
        if session.model.can_be_interpreted():
            self._run("model", self._for_model, session, progress)
        current.is_examined = True

    def _examine_engine(self, progress: Progress) -> None:
        if not self._report.has_attached_engine:
            self.failure.locate(progress, crashes=True)
        is_readable = "network" in self._report.reached() and self.session.model.can_be_interpreted()
        if self._report.engine_so_far() and is_readable:  # an attached build may be of a model with no weights
            self._run("engine", self._engine_results(), self.session, progress)

    def _engine_results(self) -> Results:
        with self._publishing:
            if (engine := self._report.engine_so_far()) is not self._for_engine[0]:
                self._for_engine = engine, Results()
            return self._for_engine[1]

    def _compare_with_twin(self, session: Session, progress: Progress) -> None:
        if session.has_examples() and has_twin(session.model.graph(session.first_stage)):
            with suppress(TripyException):  # a finding says why the examples cannot be run
                session.precision(session.first_stage, progress)

    def divergence(self, given: Sequence[Any], tolerance: float | None, progress: Progress = unwatched) -> Divergence:
        current = self._for_examples
        result = find_divergence(current.session, given, tolerance, progress)
        current.divergence, current.verdict = divergence_findings(current.session, result), result.message
        self.publish()
        return result

    # Publishing

    def publish(self) -> None:
        """Puts what is known so far into the report."""
        if not (model := self._model):
            return
        with self._publishing:
            current = self._for_examples
            made = current.results.results() | self._for_model.results() | self._engine_results().results()
            found = [finding for analysis in ANALYSES for finding in made.get(analysis, [])] + current.divergence
            self._report.update(
                findings=ranked([*model.own_findings(), *self.failure.findings(), *merged(_without_repeats(found))]),
                statistics=current.session.statistics_so_far(),
                precision=current.session.precision_so_far(),
            )
            if self._is_shown:
                self._report.update_kernel(debugger=_state(model, current))

    # In the background

    def start(self) -> None:
        """Examines the model as soon as it is exported, and each engine when it is there."""
        if not self._model:
            return
        if not self._is_shown:
            self._report.listeners.append(self._follow)
        self._is_shown, self._is_model_followed, self._followed_engine = True, False, None
        self.publish()
        self._follow()

    def stop(self) -> None:
        if self._is_shown:
            self._is_shown = False
            self._report.listeners.remove(self._follow)

    def _follow(self) -> None:
        if not self._is_model_followed and not self.session.model.awaits_export():
            self._is_model_followed = True
            self.in_background(
                "Examining the model", lambda _, progress: self.examine_model(progress), self._compare_with_twin
            )
        ending = self._report.engine_so_far() or (self.failure if self.failure.error else None)
        if ending and ending is not self._followed_engine:
            self._followed_engine = ending
            self.in_background("Examining the engine", lambda _, progress: self._examine_engine(progress))

    def in_background(self, label: str, *steps: Callable[[Session, Progress], object]) -> None:
        """Does nothing if work with this label is under way for the present examples. Other examples end it."""
        session = self.session

        def work(tell: Progress) -> None:
            def progress(done: float | None, label: str) -> None:
                if session is not self.session:
                    raise Abandoned
                tell(done, label)

            for step in steps:
                progress(None, label)
                step(session, progress)
                self.publish()

        self._tasks.start(f"{label} ({session.number})", work)


def _state(model: Model, current: _ForExamples) -> DebuggerState:
    number, verdict = current.session.number, current.verdict
    if model.awaits_export():
        return DebuggerState(number, model.examples.lacking, [], False, verdict)
    if not model.can_be_interpreted():
        return DebuggerState(number, [], [], True, verdict)
    return DebuggerState(number, model.examples.lacking, model.interpreted_stages, current.is_examined, verdict)


def _without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """A run and the analysis of sizes may find the same fault."""
    first: dict[object, Finding] = {}
    for finding in findings:
        kind = "invalid-shape" if finding.kind == "run-failed" else finding.kind
        first.setdefault((kind, finding.topic, finding.place), finding)
    return list(first.values())
