"""Finds the layers that a failed build is about, by bisecting if need be, and explains the failure at their lines."""

import functools
import re
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tripscope.base.background import Progress
from tripscope.findings.bisecting import Bisector, NotReproduced
from tripscope.model.model import Model, require_model
from tripscope.refusals.case import Case
from tripscope.refusals.teaching import suspects, teach
from tripscope.report.findings import Finding
from tripscope.report.live import LiveReport
from tripscope.report.schema.report import ReproductionRecord
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import Once
from tripscope_core.building.errors import BuildError
from tripscope_core.cuda.bindings import is_rtx

_UNFINISHED = ("killed", "not run")
_NAMED_TENSOR = re.compile(r"(?:Tensor|[Ii]nput|[Oo]utput) '?([^\s']+)")


class BuildFailure:
    def __init__(self, report: LiveReport, model: Model | None) -> None:
        self._report, self._model = report, model
        self._cases, self._bisected = Once[list[Case]](), Once[ReproductionRecord]()

    @property
    def error(self) -> BuildError | None:
        """It does not wait, and an interrupted build has not failed."""
        error = self._model.error_so_far() if self._model else None
        return error if isinstance(error, BuildError) and error.ending != "cancelled" else None

    def findings(self) -> list[Finding]:
        """For a build that TensorRT did not get to finish. The model has the findings of any other failure."""
        error = self.error
        return [Finding.of_kind("build-failed", error.message)] if error and error.ending in _UNFINISHED else []

    def locate(self, progress: Progress, crashes: bool = False) -> None:
        """Explains the failure. It bisects if no layer is surely to blame and, with `crashes`, after any crash."""
        model, error = self._model, self.error
        if not model or not error or error.ending in _UNFINISHED:  # the trials would fare no better
            return
        first = self._first_cases(model, error)[0]
        is_a_guess = first.place is None or first.fault == "crash"
        if is_a_guess or (crashes and error.ending == "crashed"):
            with suppress(TripyException):  # the error then says why no part was found
                self._bisect(model, error, progress)

    def reproduce(self, progress: Progress) -> ReproductionRecord:
        """Waits for the build, and raises unless there is a failing part to offer."""
        if saved := self._report.sections.reproduction:
            return saved
        model = require_model(self._model, self._report.name)
        model.start_build().join()
        if not self.error:
            raise TripyException("There is nothing to bisect, because the engine was built.")
        return self._bisect(model, self.error, progress)

    def _bisect(self, model: Model, error: BuildError, progress: Progress) -> ReproductionRecord:
        return self._bisected.get(lambda: self._bisect_and_explain(model, error, progress))

    def _bisect_and_explain(self, model: Model, error: BuildError, progress: Progress) -> ReproductionRecord:
        cases = self._first_cases(model, error)
        try:
            found = Bisector(model, progress).run()
        except NotReproduced as outcome:
            if not cases[0].place:
                _explain(model, error, cases_of(model, error, outcome.layers), outcome.message)
            raise
        if error.ending == "crashed" or not cases[0].place:
            cases = cases_of(model, error, [found.nodes[-1] - len(model.compilation().network().inputs)])
        note = f"A part of {len(found.nodes)} layer(s) fails in the same way: see `x.bisect().script`."
        _explain(model, error, cases, note)
        self._report.update(reproduction=found)
        return found

    def _first_cases(self, model: Model, error: BuildError) -> list[Case]:
        """Explains the failure as far as that can be done without bisecting."""

        def explain() -> list[Case]:
            cases = cases_of(model, error)
            _explain(model, error, cases)
            return cases

        return self._cases.get(explain)


def _explain(model: Model, error: BuildError, cases: Sequence[Case], note: str = "") -> None:
    """Rewords the build's error, and gives the model its findings."""
    taught, compilation = teach(cases, note), model.compilation()
    assert compilation.build
    stack = taught.stack if taught.stack.frames else compilation.entry
    compilation.build.error = replace(error, stack=stack, explanation=taught.text)
    model.adopt(taught)


def _layers_at_tensors(model: Model, names: set[str]) -> list[int]:
    """The first user of each of these that is an input of the network, and the maker of each output."""
    layers = model.compilation().readback().layers
    found = [
        next((i for i, layer in enumerate(layers) if name in (*layer.inputs, *layer.outputs)), None) for name in names
    ]
    return sorted(index for index in found if index is not None)


def cases_of(model: Model, error: BuildError, blamed: Sequence[int] = ()) -> list[Case]:
    """The layers that are to blame, or one case with no place. `blamed` has those that bisecting has found."""
    network, said = model.compilation().network(), "\n".join(" ".join(each.split()) for each in error.messages)
    fault = "crash" if error.ending == "crashed" else ""
    named = error.layers or _layers_at_tensors(model, set(_NAMED_TENSOR.findall(said)))
    if error.signal == signal.SIGFPE:
        fault, division = "division by zero", network.suspect_division()
        named = [index for index, source in enumerate(network.sources) if source.op is division][-1:]
    elif error.ending == "refused" and (lacking := network.input_lacking_values()) is not None:
        fault, named = "size from input", _layers_at_tensors(model, {network.input_names[lacking]})
    failure = Case("builder", fault=fault, said=model.in_users_terms(said), target=error.target, is_rtx=is_rtx())

    def at(indices: Sequence[int]) -> list[Case]:
        cases = model.cases_at(indices) if indices else []
        return [replace(each, fault=fault, said=failure.said, target=error.target, is_rtx=is_rtx()) for each in cases]

    every_layer = functools.cache(lambda: at(range(len(network.sources))))
    return at(blamed) or at(named[:1]) or suspects(failure, every_layer) or [failure]
