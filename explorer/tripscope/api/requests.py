"""What the views ask of the kernel. Each answer comes at once, and long work goes to the background."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from tripscope.base.background import Abandoned, Progress, Tasks
from tripscope.findings.examiner import Examiner
from tripscope.model.model import Model
from tripscope.report.live import LiveReport
from tripscope.report.schema.kernel import RunState
from tripscope.timing.inputs import DEFAULT_RUNS, dimensions, specs_of
from tripscope.timing.profiling import profile_model
from tripscope.values.slices import describe_slice
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException

_SECONDS_OF_PATIENCE = 0.1
_NAMES = ("resume", "cancel", "survey", "slice", "divergence", "bisect", "profile", "dimensions", "convert")
_numbers = itertools.count(1)


class Requests:
    """Each request takes keyword arguments, and returns data for JSON."""

    def __init__(
        self,
        report: LiveReport,
        model: Model | None,
        examiner: Examiner,
        tasks: Tasks,
        convert: Callable[[str, Progress], None],
    ) -> None:
        """`convert` takes the name of a dtype."""
        self._convert = convert
        self._report, self._model, self._examiner, self._tasks = report, model, examiner, tasks
        self._wanted_tensor: object = None
        self._tensor: Future[Array | TripyException] = Future()

    def table(self) -> dict[str, Callable[..., Any]]:
        return {name: getattr(self, name) for name in _NAMES}

    def resume(self) -> None:
        """Starts making, in the background, whatever the widget should show and is not there yet."""
        if model := self._model:
            if model.status("engine") != "ready":
                self._tasks.start("lowering", partial(self._lower, model))
            else:
                self._report.update(trtexec=model.trtexec_command())
            if not self._report.kernel.runnable:
                self._tell_run_button(running=False)
            self._report.update_kernel(convertible=True)
            self._examiner.start()

    def _lower(self, model: Model, progress: Progress) -> None:
        model.finish(progress, build=not self._report.has_attached_engine)
        self._report.update(trtexec=model.trtexec_command())
        button = self._report.kernel.runnable
        self._tell_run_button(running=bool(button and button.running))  # the build may have found that it cannot run

    def cancel(self) -> None:
        self._tasks.cancel()
        if self._model:
            self._model.cancel_build()

    def survey(self, stage: str) -> None:
        self._examiner.in_background(f"Running {stage}", lambda session, progress: session.survey(stage, progress))

    def divergence(self) -> None:
        examiner = self._examiner
        examiner.in_background("Comparing the stages", lambda _, progress: examiner.divergence((), None, progress))

    def bisect(self) -> None:
        self._examiner.in_background("Bisecting", lambda _, progress: self._examiner.failure.reproduce(progress))

    def slice(
        self,
        stage: str,
        node: int,
        result: int,
        rows: int,
        columns: int,
        index: Sequence[int],
        corner: Sequence[int] | None,
    ) -> dict[str, Any] | None:
        """None while the tensor is being recomputed, and the view then asks again."""
        if self._wanted_tensor != (self._examiner.session, stage, node, result):
            self._recompute(stage, node, result)
        if not wait([self._tensor], _SECONDS_OF_PATIENCE).done:
            return None
        is_cancelled = self._tensor.cancelled()
        found = TripyException("Recomputing the value was cancelled.") if is_cancelled else self._tensor.result()
        if isinstance(found, TripyException):
            self._wanted_tensor = None
            raise found
        return describe_slice(found, rows, columns, index, corner)

    def _recompute(self, stage: str, node: int, result: int) -> None:
        session = self._examiner.session
        self._wanted_tensor = wanted = (session, stage, node, result)

        def work(tell: Progress) -> Array | TripyException:
            def progress(done: float | None, label: str) -> None:
                if self._wanted_tensor is not wanted:
                    raise Abandoned
                tell(done, label)

            try:
                return session.value(stage, node, result, progress)
            except TripyException as error:  # for the view that asked, and not for the list of failed tasks
                return error

        self._tensor = self._tasks.start(f"Recomputing a value ({next(_numbers)})", work)

    def _tell_run_button(self, running: bool) -> None:
        reason = self._examiner.session.model.why_it_cannot_run(wait=False)
        self._report.update_kernel(runnable=RunState(reason, running))

    def profile(self, sweep: str | None = None) -> None:
        model = self._examiner.session.model

        def work(progress: Progress) -> None:
            self._tell_run_button(running=True)
            try:
                self._report.show_own_engine(profile_model(model, (), DEFAULT_RUNS, sweep, None, progress))
            finally:
                self._tell_run_button(running=False)

        self._tasks.start("profile", work)

    def convert(self, dtype: str) -> None:
        self._tasks.start("Converting", partial(self._convert, dtype))

    def dimensions(self) -> list[str]:
        model = self._examiner.session.model
        return list(dimensions(specs_of(model.graph(model.interpreted_stages[0]).infos)))
