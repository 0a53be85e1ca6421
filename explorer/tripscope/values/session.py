"""All that is known of one set of examples. Other examples get another session."""

import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral

from tripscope.base.background import Progress, unwatched
from tripscope.model.model import Model, require_model
from tripscope.report.findings import Finding, Place
from tripscope.report.live import LiveReport
from tripscope.report.schema.stages import Port
from tripscope.report.schema.values import PrecisionRecord, SavedAs, StatisticsRecord
from tripscope.report.stages import Node, Stage, Stages, stage_of
from tripscope.values.bodies import has_body, with_inner_ops
from tripscope.values.consequences import judged
from tripscope.values.node_finder import Locator, NodeFinder
from tripscope.values.precision import Precision, precision_record
from tripscope.values.remarks import Remark
from tripscope.values.statistics import Statistics, summarize
from tripscope.values.store import Values
from tripscope.values.survey import Survey, Surveyor
from tripscope_core.base.arguments import describe
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import Once, OnceEach
from tripscope_core.cuda import gpu
from tripscope_core.trace.graph import Op, Value

_numbers = itertools.count(1)


def _is_index(result: int, results: Sequence[object]) -> bool:
    return isinstance(result, Integral) and not isinstance(result, bool) and 0 <= result < len(results)


class Session:
    """With no model it knows only what the report has saved."""

    def __init__(
        self, report: LiveReport, model: Model | None, stages: Stages, surveyor: Surveyor, budget: Callable[[], int]
    ) -> None:
        self.report, self._model, self._stages, self.budget = report, model, stages, budget
        self._surveyor, self.number = surveyor, next(_numbers)
        #: The stage that findings are about, and that is meant wherever none is named.
        self.first_stage = model.interpreted_stages[0] if model else report.maker.stage_names[0]
        self._finders: dict[Stage, NodeFinder] = {}
        self._inputs, self._values = Once[list[Array]](), Once[Values]()
        self._node_values = OnceEach[str, list[Sequence[Value]]]()
        self._surveys_by_graph, self._surveys = OnceEach[int, Survey](), dict[str, Survey]()
        self._precisions = OnceEach[str, PrecisionRecord]()
        self._statistics, self._saved_tensors = StatisticsRecord([], {}, {}), dict[tuple[Statistics, SavedAs], int]()
        self._saving = threading.Lock()

    @property
    def model(self) -> Model:
        return require_model(self._model, self.report.name)

    def has_examples(self) -> bool:
        """Whether there is a model to interpret, with an example for every input."""
        return self._model is not None and self._model.can_be_interpreted() and not self._model.examples.lacking

    def inputs(self) -> list[Array]:
        return self._inputs.get(lambda: list(map(gpu.to_host, self.model.examples.inputs())))

    # Nodes

    def finder(self, stage: str) -> NodeFinder:
        made = self._stages[stage]
        return self._finders.setdefault(made, NodeFinder(made, self.report))

    def finders_beyond(self, stage: str, direction: int) -> Iterator[NodeFinder]:
        """An engine that fails to build is left out."""
        names = self.report.reached()[::direction]
        for name in names[names.index(stage) + 1 :]:
            try:
                yield self.finder(name)
            except TripyException:
                return

    def find(self, wanted: Locator, stage: str | None) -> Place:
        """With no stage, a node is looked for in its own, and a name or a line in the first."""
        if stage is None and isinstance(wanted, Node):
            stage = stage_of(wanted, self.report)
        finder = self.finder(self.first_stage if stage is None else stage)
        return Place(finder.stage, finder.matching(wanted)[-1])

    def node_values(self, stage: str) -> list[Sequence[Value]]:
        return self._node_values[stage].get(lambda: self.model.node_values(stage))

    def nodes_of_ops(self, stage: str) -> dict[Op, int]:
        """A layer may be read as several ops, of which the last gives its results."""
        graph, listed = self.model.graph(stage), list(enumerate(self.node_values(stage)))
        own = {value.op: index for index, values in reversed(listed) for value in values}
        nodes, index = {}, 0
        for op in reversed([*graph.inputs, *graph.ops]):
            nodes[op] = index = own.get(op, index)
        return nodes

    def _nodes_with_values(self, stage: str) -> dict[Op, int]:
        """An op inside a loop or a conditional has no one value, so it counts for the outermost of those."""
        nodes = self.nodes_of_ops(stage)
        return nodes | {inner: node for op, node in nodes.items() if has_body(op) for inner in with_inner_ops([op])}

    def placed(self, stage: str, remarks: Sequence[Remark]) -> list[Finding]:
        nodes = self._nodes_with_values(stage) if remarks else {}
        return [
            Finding(each.kind, each.severity, each.message, each.op.stack, Place(stage, nodes[each.op]), each.figures)
            for each in remarks
        ]

    # Values

    def values(self) -> Values:
        return self._values.get(lambda: Values(self.inputs(), self.budget))

    def value(self, stage: str, node: int, result: int, progress: Progress = unwatched) -> Array:
        values, graph, results = self.values(), self.model.graph(stage), self.node_values(stage)[node]
        if not _is_index(result, results):
            if (own := self._value_in_library(stage, node, result, progress)) is not None:
                return own
            name = self.finder(stage).records[node].name
            if results:
                raise TripyException(f"{name} has {len(results)} result(s), and no result {describe(result)}.")
            raise TripyException(
                f"{name} has no one value: it is in a loop or a branch, or TensorRT keeps no tensor for it."
            )
        return values.get(graph, results[result], progress)

    def _value_in_library(self, stage: str, node: int, result: int, progress: Progress) -> Array | None:
        """For an op of a module that the exporter merged into another, so that the network lacks its value."""
        library = self.model.eager() if stage == self.first_stage else None
        found: list[Array] = []

        def keep(port: Port, array: Array) -> None:
            if port == Port(node, result):
                found.append(array.copy())
                found[-1].flags.writeable = False

        if library and _is_index(result, self.finder(stage).records[node].tensors):
            library.graph_outputs(self.inputs(), progress, keep)
        return found[0] if found else None

    # Statistics

    def survey(self, stage: str, progress: Progress = unwatched) -> Survey:
        if stage not in self._surveys:
            graph, inputs, offer = self.model.graph(stage), self.inputs(), self.values().offer
            once = self._surveys_by_graph[id(graph)]  # a pass that changes nothing hands on the same graph
            self._surveys[stage] = once.get(
                lambda: self._surveyor.survey(graph, inputs, offer, progress, f"Running {stage}")
            )
        return self._surveys[stage]

    def findings(self, progress: Progress) -> list[Finding]:
        """What running the examples through the first stage shows."""
        stage = self.first_stage
        survey = self.survey(stage, progress)
        remarks = judged(self.model.graph(stage), self.inputs(), survey.faults, self.report.tables, progress)
        remarks += survey.remarks
        shown = [each._replace(figures=()) if survey.privacy.may_quote(each.op) else each for each in remarks]
        return self.placed(stage, shown)

    def _saved_statistics(self, stage: str) -> StatisticsRecord | None:
        saved = None if self._model else self.report.sections.statistics
        return saved if saved and stage in saved.stages else None

    def _known(self, stage: str, values: Sequence[Value]) -> dict[Value, Statistics]:
        """There are none past an op that failed."""
        known = self.survey(stage).statistics
        for value in values:
            if value not in known and value.data is not None:  # NVIDIA's parser makes some constants into settings
                known[value] = summarize(value.data)
        return {value: known[value] for value in values if value in known}

    def statistics(self, stage: str, node: int, result: int) -> Statistics:
        if saved := self._saved_statistics(stage):
            tensors = saved.stages[stage][node]
            if not _is_index(result, tensors):
                name = self.finder(stage).records[node].name
                raise TripyException(f"The report has no statistics for result {describe(result)} of {name}.")
            return Statistics.from_record(saved.tensors[tensors[result]])
        known = list(self._known(stage, self.node_values(stage)[node]).values())
        return known[result] if _is_index(result, known) else summarize(self.value(stage, node, result))

    def faults(self, stage: str) -> list[int]:
        """The nodes that make inf or NaN, and are at fault for it."""
        if saved := self._saved_statistics(stage):
            return saved.faults[stage]
        ops = [fault.op for fault in self.survey(stage).faults if fault.kind in ("non-finite", "nan-input")]
        nodes = self._nodes_with_values(stage) if ops else {}
        return sorted({nodes[op] for op in ops})

    def statistics_so_far(self) -> StatisticsRecord | None:
        """The report's section, for the stages that have been run."""
        with self._saving:
            for stage in [name for name in list(self._surveys) if name not in self._statistics.stages]:
                self._statistics = self._with_stage(self._statistics, stage)
            return self._statistics if self._statistics.stages else None

    def _with_stage(self, section: StatisticsRecord, stage: str) -> StatisticsRecord:
        tensors, nodes, privacy = list(section.tensors), [], self.survey(stage).privacy
        for values in self.node_values(stage):
            indices = []
            for value, statistics in self._known(stage, values).items():
                saved_as = privacy.saved_as(value)
                indices.append(self._saved_tensors.setdefault((statistics, saved_as), len(tensors)))
                if indices[-1] == len(tensors):
                    tensors.append(statistics.to_record(saved_as))
            nodes.append(indices)
        lacking = [index for index, values in enumerate(self.node_values(stage)) if values and not nodes[index]]
        unreached = (section.unreached or {}) | {stage: lacking} if lacking else section.unreached
        faults = section.faults | {stage: self.faults(stage)}
        return StatisticsRecord(tensors, section.stages | {stage: nodes}, faults, unreached)

    # Precision

    def precision(self, stage: str, progress: Progress = unwatched) -> Precision:
        finder, record = self.finder(stage), self.report.sections.precision
        if self._model or not record or record.stage != stage:
            record = self._precisions[stage].get(lambda: self._compare_with_twin(stage, progress))
        return Precision.from_record(record, finder)

    def _compare_with_twin(self, stage: str, progress: Progress) -> PrecisionRecord:
        graph, inputs = self.model.graph(stage), self.inputs()
        return precision_record(stage, graph, self.node_values(stage), self.nodes_of_ops(stage), inputs, progress)

    def precision_so_far(self) -> PrecisionRecord | None:
        """The report's section, which is about the first stage."""
        return self._precisions[self.first_stage].result
