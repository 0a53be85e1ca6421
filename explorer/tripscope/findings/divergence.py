"""Finds the first stage whose results differ from the stage before, and the first op at which they do."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from tripscope.base.background import Progress
from tripscope.findings import eager
from tripscope.findings.blaming import Divergence, first_wrong
from tripscope.model.eager import Eager
from tripscope.report.findings import Finding
from tripscope.values.evaluating import evaluate, outputs_of
from tripscope.values.node_finder import NodeFinder
from tripscope.values.session import Session
from tripscope.values.statistics import is_float
from tripscope.values.store import Values
from tripscope_core.base.arguments import describe
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda import gpu

#: Of an element plus the mean magnitude. The passes keep every bit, but a sum's order follows the layout in memory.
_TOLERANCES = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
#: The engine rounds in other places than the interpreter does.
_ENGINE_TOLERANCES = {"float32": 1e-3, "float16": 5e-2, "bfloat16": 2e-1}


def difference(got: Array, want: Array, tolerances: Mapping[str, float], tolerance: float | None) -> str:
    """How they differ, or nothing."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"it is {got.dtype}{list(got.shape)}, and should be {want.dtype}{list(want.shape)}."
    if got is want or not (unequal := np.asarray(got != want)).any():
        return ""
    a, b = (each[unequal].astype(np.float64 if is_float(want) else np.int64) for each in (got, want))
    wrong = np.ones(a.shape, bool)
    if is_float(want):
        allowed = tolerances.get(want.dtype.name, 0) if tolerance is None else tolerance
        typical = np.abs(b[np.isfinite(b)]).sum() / max(np.isfinite(b).sum(), 1)
        wrong = ~np.isclose(a, b, allowed, allowed * typical, equal_nan=True)
    if not wrong.any():
        return ""
    worst = np.where(wrong, np.abs(a - b), -1).argmax()
    found, wanted = (f"{each[worst]:.7g}" if is_float(want) else str(each[worst]) for each in (a, b))
    return f"{wrong.sum():,} of {want.size:,} elements differ, as by {found} in place of {wanted}."


def _counterparts(before: NodeFinder, after: NodeFinder) -> dict[int, list[int]]:
    """For nodes of `after`, those of `before` that it stands for, of which it should equal the last.

    Helpers share the origin of the op that they serve, and come before it. So only an origin's last node counts.
    """
    last = {origin: index for index, node in enumerate(after.records) for origin in node.origins}
    own = {origin: index for index, node in enumerate(before.records) for origin in node.origins}
    pairs: dict[int, set[int]] = {}
    for origin in own.keys() & last.keys():
        pairs.setdefault(last[origin], set()).add(own[origin])
    return {index: sorted(pairs[index]) for index in sorted(pairs)}


class Comparer:
    def __init__(
        self, session: Session, inputs: Sequence[Array], values: Values, tolerance: float | None, progress: Progress
    ) -> None:
        self._model, self._finder, self._inputs, self._values = session.model, session.finder, inputs, values
        self._tolerance, self._progress = tolerance, progress

    @np.errstate(all="ignore")
    def run(self) -> Divergence:
        library = self._model.eager()
        return self._from_eager(library) if library else self._from_first_graph()

    def _from_first_graph(self) -> Divergence:
        model = self._model
        model.graph(model.interpreted_stages[0])  # raises what keeps the model from being interpreted
        reached = [name for name in model.interpreted_stages if name in model.reached()]
        names = [name for name in reached if name not in model.stages_without_graph]
        want = self._run(names[0])
        for before, after in itertools.pairwise(names):
            if model.graph(after) is model.graph(before):
                continue
            compared = names[: names.index(after) + 1]
            try:
                got = self._run(after)
            except TripyException:
                return self._between(compared, None)
            if (output := self._first_unlike(got, want, _TOLERANCES)) is not None:
                return self._between(compared, output)
            want = got
        return self._with_engine(names, want)

    def _from_eager(self, library: Eager) -> Divergence:
        differ = partial(difference, tolerances=eager.tolerances(self._finder("torch")), tolerance=self._tolerance)
        check = eager.ExportCheck(library, self._finder, self._inputs, differ, self._progress)
        want = library.graph_outputs(self._inputs, self._progress)
        if fault := check.of_graph(want):
            return fault
        if not self._model.can_be_interpreted():
            return Divergence(eager.COMPARED[:2])
        try:
            got = self._run("network")
        except TripyException:
            if fault := check.of_translation(None, want, self._reader("torch")):
                return fault
            raise
        if fault := check.of_translation(got, want, self._reader("torch")):
            return fault
        return self._with_engine([*eager.COMPARED, "network"], got)

    def _with_engine(self, agreeing: list[str], want: list[Array]) -> Divergence:
        """`want` has the outputs of the last of the stages that agree."""
        model, compared = self._model, [*agreeing, "engine"]
        if model.why_it_cannot_run() or "engine" not in model.reached():
            return Divergence(agreeing)
        got = list(map(gpu.to_host, model.compilation().run(self._inputs)))
        if (output := self._first_unlike(got, want, _ENGINE_TOLERANCES)) is None:
            return Divergence(compared)
        return self.in_engine(compared, output, model.compilation().tap(self._inputs), got[output])

    def _run(self, stage: str) -> list[Array]:
        return outputs_of(self._model.graph(stage), self._inputs, evaluate, self._progress, f"Running {stage}")

    def _first_unlike(self, got: list[Array], want: list[Array], tolerances: Mapping[str, float]) -> int | None:
        pairs = enumerate(zip(got, want, strict=True))
        return next((index for index, pair in pairs if difference(*pair, tolerances, self._tolerance)), None)

    def _reader(self, stage: str) -> Callable[[int], list[Array]]:
        graph, results = self._model.graph(stage), self._model.node_values(stage)

        def read(node: int) -> list[Array]:
            self._progress(None, "Looking for the first op that differs")
            return [self._values.get(graph, value) for value in results[node]]

        return read

    def _between(self, compared: list[str], output: int | None) -> Divergence:
        """With no `output` that differs, the last stage could not be run."""
        before, after = map(self._finder, compared[-2:])
        old, new = self._reader(before.stage), self._reader(after.stage)

        def unlike(index: int, source: int) -> str:
            try:
                pairs = list(zip(new(index), old(source), strict=False))
            except TripyException as error:
                return f"it cannot be run. {error.message}"
            return next(filter(None, (difference(*pair, _TOLERANCES, self._tolerance) for pair in pairs)), "")

        counterparts, verdicts = _counterparts(before, after), {}
        for index, sources in counterparts.items():
            verdicts[index] = unlike(index, sources[-1])
            if verdicts[index].startswith("it cannot"):
                break
        if output is None:
            start = max(verdicts)
        else:
            start, source = after.outputs[output].node, before.outputs[output].node
            if not verdicts.get(start):
                counterparts[start], verdicts[start] = [source], unlike(start, source)
        wrong = first_wrong(after, start, verdicts)
        # If it still equals one of the ops that it stands for, it lacks the work of the next.
        sources = before.ops_among(counterparts[wrong])
        lacking = list(itertools.takewhile(lambda each: unlike(wrong, each), reversed(sources)))
        source = lacking[-1] if 0 < len(lacking) < len(sources) else sources[-1]
        return Divergence(compared, after.stage, after.node(wrong), before.node(source), verdicts[wrong])

    def in_engine(self, compared: list[str], output: int, tapped: Mapping[str, Array], got: Array) -> Divergence:
        """`tapped` has the tensors between the engine's layers, and `got` is the output that differs."""
        network, engine = self._finder("network"), self._finder("engine")
        layers, read = self._model.compilation().engine().layers, self._reader("network")
        verdicts: dict[int, str] = {}
        expected: dict[int, int] = {}
        for index, layer in enumerate(layers, len(engine.records) - len(layers)):
            node = engine.records[index]
            for tensor in (tapped[each.name] for each in layer.outputs if each.name in tapped and not node.inferred):
                # A layer may write any of its ops' results, in a layout of its own: so sorted elements are compared.
                alike = {
                    source: difference(_sorted(tensor), _sorted(array), _ENGINE_TOLERANCES, self._tolerance)
                    for source in network.ops_among(node.fused or [])
                    for array in read(source)
                    if (array.size, array.dtype) == (tensor.size, tensor.dtype)
                }
                if alike and not verdicts.get(index):
                    expected[index] = max(alike)
                    verdicts[index] = alike[max(alike)] if all(alike.values()) else ""
        start, (source, port) = engine.outputs[output].node, network.outputs[output]
        expected[start] = source
        verdicts[start] = difference(got, read(source)[port], _ENGINE_TOLERANCES, self._tolerance)
        wrong = first_wrong(engine, start, verdicts)
        return Divergence(compared, "engine", engine.node(wrong), network.node(expected[wrong]), verdicts[wrong])


def find_divergence(session: Session, given: Sequence[Any], tolerance: float | None, progress: Progress) -> Divergence:
    """With no inputs `given`, it runs the examples."""
    if tolerance is not None and not (isinstance(tolerance, Real) and tolerance >= 0):
        raise TripyException(f"tolerance must be a number from 0 up, not {describe(tolerance)}.")
    inputs = list(map(gpu.to_host, session.model.examples.inputs(given)))
    values = Values(inputs, session.budget) if given else session.values()
    return Comparer(session, inputs, values, tolerance, progress).run()


def divergence_findings(session: Session, result: Divergence) -> list[Finding]:
    if not result.stage or not result.node:
        return []
    if result.stack is None:
        stage, node = session.find(result.expected or result.node, None)
        stack = session.node_values(stage)[node][0].op.stack
        advice = "The fault is the lowering's or TensorRT's, and not this line's. Please report it."
    else:
        stack, advice = result.stack, eager.ADVICE[result.stage]
    message = f"{result.message} {advice}"
    finding = Finding.of_kind("divergence", message, stack, session.find(result.node, result.stage))
    return [replace(finding, private=((result.difference, "their values differ."),))]


def _sorted(array: Array) -> Array:
    return np.sort(array.astype(np.float32 if is_float(array) else np.int64), None).astype(array.dtype)
