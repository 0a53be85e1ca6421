"""One model's lowering, to look at, debug and run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tripscope.api import saving
from tripscope.api.display import Display
from tripscope.api.requests import Requests
from tripscope.api.watching import watched
from tripscope.base.background import Progress, Tasks, unwatched
from tripscope.converting import DEFAULT_TOLERANCE
from tripscope.converting.kept import KeptList
from tripscope.findings.bisecting import Reproduction
from tripscope.findings.blaming import Divergence
from tripscope.findings.examiner import Examiner
from tripscope.model.model import Model, require_model
from tripscope.model.verdicts import Verdicts, judge
from tripscope.report.findings import Finding
from tripscope.report.live import FixedStages, LiveReport
from tripscope.report.schema.stages import StageRecord
from tripscope.report.schema.timing import NO_TIMING
from tripscope.report.selection import Selection, selected
from tripscope.report.stages import Node, node_at, record_of
from tripscope.report.summary import headline, summary
from tripscope.report.tables import Tables
from tripscope.sources.trtexec.reading.records import Export
from tripscope.stepping.stepper import Stepper
from tripscope.timing.attaching import Attacher, Paths
from tripscope.timing.inputs import DEFAULT_RUNS
from tripscope.timing.profiling import profile_model
from tripscope.timing.timings import Timings
from tripscope.values.node_finder import Line, Locator
from tripscope.values.precision import Precision
from tripscope.values.statistics import Statistics
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath
from tripscope_core.base.once import Once
from tripscope_core.cuda import gpu
from tripscope_core.listing.memory import Memory
from tripscope_core.reference.prepared import Prepared

if TYPE_CHECKING:
    from tripscope.converting.result import Conversion
    from tripscope_widgets.widget import Explorer


class Exploration:
    """What `explore` and `open` return. In a notebook it displays as the explorer."""

    def __init__(self, source: Model | LiveReport) -> None:
        """A report that was read from a file has no model behind it."""
        self._report = report = LiveReport(source) if isinstance(source, Model) else source
        self._model = report.maker if isinstance(report.maker, Model) else None
        tasks = Tasks(report.changed)
        self._examiner = Examiner(report, self._model, tasks)
        self._requests = Requests(report, self._model, self._examiner, tasks, self._convert_for_the_explorer)
        self._display = Display(report, tasks, self._requests)
        self._last_interpreted: Prepared | None = None
        self._attacher = Attacher(report, self._model)
        self._local = Once[Exploration]()
        self._sharing_examples = [self._examiner]
        self.name = report.name
        #: In order, such as "trace", "mlir", "mlir:<pass>"..., "network", "engine". The last waits for the build.
        self.stages = self._examiner.stages
        self.checks = report.maker.checks
        #: What the explorer's Convert button last made of this model, or None.
        self.converted: Exploration | None = None

    @property
    def error(self) -> TripyException | None:
        """What stopped the lowering, or None. It does not wait for the build.

        If the build has failed and TensorRT named no layer, this bisects to find it.
        """
        self._report.reached()
        if self._report.error_so_far():
            self._examiner.failure.locate(unwatched)
        return self._report.error_so_far()

    @property
    def findings(self) -> list[Finding]:
        """The gravest first. It runs the examples, if there are any, and waits for the build."""
        return self._examiner.findings()

    def report(self) -> dict[str, Any]:
        """The Report as plain data, as `save` writes it. It waits for the build, and a failed build is part of it."""
        return saving.plain_data(contents_of(self).saved_report() if self._model else self._report.snapshot())

    def summary(self) -> str:
        """For a terminal: the stages' sizes, the findings, and what each line became. It waits for the engine."""
        return summary(self._examiner.complete())

    @property
    def memory(self) -> Memory | None:
        """The bytes of GPU memory for the engine's `weights` and `activations`, if known. It waits for the build."""
        stated = record_of(self.stages["engine"]).memory
        return Memory(stated.weights, stated.activations) if stated else None

    def targets(self, names: str | Sequence[str] | None = None) -> Verdicts:
        """Builds the model for every kind of GPU, or for those named, and gives a verdict for each."""
        with watched() as progress:
            return judge(model_behind(self), names, progress)

    def save(self, path: StrPath, *, source: bool = True, stage: str | None = None) -> None:
        """Writes the explorer (.html), the Report (.json), MLIR (.mlir), a graph (.dot) or the plan (.engine).

        A page or a report holds no weights. It holds the code that the model ran through, unless `source` is False.
        `stage` chooses what a .mlir or .dot file shows, which by default is the last stage that it can. A page or
        a report waits for no stage after it.
        """
        saving.save(path, contents_of(self, source, stage))

    # Showing

    @property
    def widget(self) -> "Explorer":
        """The ipywidget. It has the first stage at once, and gets the others as they are made."""
        return self._display.widget()

    def close(self) -> None:
        """Ends the work in the background, and removes the widget, which Jupyter would otherwise keep for good."""
        self._display.close()
        self._examiner.stop()
        self._requests.cancel()

    @property
    def selection(self) -> Selection | None:
        """What is selected, such as `{"file": path, "line": 12}` or `{"stage": "engine", "node": name}`.

        To follow it, observe the trait of the same name on `widget`.
        """
        return self._display.selection

    @selection.setter
    def selection(self, value: Selection | None) -> None:
        self._display.select(value)

    def selected(self, stage: str) -> list[Node]:
        """The nodes of a stage that the selection stands for."""
        made = self.stages[stage]
        indices = sorted(selected(self._report.snapshot(), self.selection, stage))
        return [node_at(made, index) for index in indices if record_of(made).nodes[index].role != "input"]

    def __repr__(self) -> str:
        last_of_each_kind = {name.partition(":")[0]: name for name in self.stages if name != "engine"}
        for name in last_of_each_kind.values():
            self._report.stage(name)
        return headline(self._report.snapshot())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self._display.mime_bundle()

    def _ipython_display_(self) -> None:
        self._display.publish()

    # Running and timing

    def run(self, *inputs: Any, stage: str = "engine") -> tuple[Array, ...]:
        """The outputs as NumPy arrays, by default for the example inputs.

        The engine runs on the GPU. Any other stage runs on the interpreter.
        """
        model = model_behind(self)
        model.require(stage)
        if stage != "engine":
            graph, last = model.graph(stage), self._last_interpreted
            self._last_interpreted = prepared = last if last and last.graph is graph else Prepared(graph)
            return tuple(prepared.run(list(map(gpu.to_host, model.examples.inputs(inputs)))))
        if reason := model.why_it_cannot_run():
            raise TripyException(
                f'The engine cannot run here, because {reason}. Use run(stage="network") to run the same TensorRT '
                "network on the interpreter."
            )
        return tuple(map(gpu.to_host, model.compilation().run(model.examples.inputs(inputs))))

    def profile(
        self,
        *inputs: Any,
        runs: int = DEFAULT_RUNS,
        sweep: str | Sequence[str] | None = None,
        sizes: Sequence[int] | None = None,
    ) -> Timings:
        """Times whole runs and each layer on the GPU, and fills in `timings` and the engine's `time_ms`.

        The inputs default to the examples, and where there is none, to made-up values of the `opt` shape. `sweep`
        names a dynamic dim, or several to move together, and whole runs are then also timed at each of `sizes`.
        """
        model = model_behind(self)
        self._report.show_own_engine(profile_model(model, inputs, runs, sweep, sizes, unwatched))
        return self._timings()

    def attach(self, profile: Paths) -> Timings:
        """Takes a file, or a list of files, that was measured elsewhere.

        They are from `tripscope profile`, or they are trtexec's console log or what its --exportLayerInfo,
        --exportProfile and --exportTimes wrote. If they describe another build of this model, that build becomes the
        engine stage, and `local` has the one made here. Files of another model are refused.
        """
        self._attacher.attach(profile)
        return self._timings()

    @property
    def local(self) -> "Exploration":
        """The same model with the engine that is built here, whatever build is attached."""
        if not self._report.has_attached_engine or not self._report.has_model:
            return self
        return self._local.get(self._with_own_engine)

    def _with_own_engine(self) -> "Exploration":
        local = Exploration(self._report.with_own_engine())
        self._sharing_examples += local._sharing_examples
        local._sharing_examples = self._sharing_examples
        return local

    @property
    def timings(self) -> Timings | None:
        """None until something has been measured or attached."""
        return self._timings() if self._report.sections.timing else None

    def _timings(self) -> Timings:
        report = self._report
        timing = report.sections.timing or NO_TIMING
        return Timings(timing, report.stage("engine").nodes, report.tables, report.has_model)

    # Debugging

    @property
    def examples(self) -> dict[str, Array | None]:
        """The values that the debugger runs, by input. Set them with a list in that order, or with a dict."""
        examples = model_behind(self).examples
        pairs = zip(examples.infos, examples.arrays, strict=True)
        return {name: None if array is None else gpu.to_host(array) for name, array in pairs}

    @examples.setter
    def examples(self, given: Any) -> None:
        model_behind(self).examples.replace(given)
        for examiner in self._sharing_examples:  # `local` has the same model
            examiner.take_new_examples()

    @property
    def value_budget(self) -> int:
        """How many bytes of computed values are kept. Others are recomputed when they are asked for."""
        return self._examiner.value_budget

    @value_budget.setter
    def value_budget(self, budget: int) -> None:
        if not isinstance(budget, (int, float)) or not budget >= 0:
            raise TripyException(f"value_budget must be a number of bytes, not {budget!r}.")
        self._examiner.value_budget = budget

    def debug(self, stage: str | None = None, *, everything: bool = False) -> Stepper:
        """A cursor before the stage's first op. With `everything`, it also stops at constants and sizes."""

        def show(stage: str, node: Node) -> None:
            self._display.select_if_shown({"stage": stage, "node": node.name})

        first = self._examiner.session.first_stage if stage is None else stage
        return Stepper(lambda: self._examiner.session, first, everything, show)

    def follow(self, line: Line) -> dict[str, list[Node]]:
        """What a line is in each stage, down to the engine's layers. It waits for the build."""
        session = self._examiner.session
        first = session.finder(session.first_stage)
        origins, finders = first.origins_on(line), [first, *session.finders_beyond(first.stage, 1)]
        return {each.stage: [each.node(index) for index in each.linked(origins)] for each in finders}

    def value(self, target: Locator, stage: str | None = None, result: int = 0) -> Array:
        """The read-only array of a node, for the examples. For a line, that of the last op that it records."""
        session = self._examiner.session
        return session.value(*session.find(target, stage), result)

    def statistics(self, target: Locator, stage: str | None = None, result: int = 0) -> Statistics:
        """The range, counts and histogram of what `value` would give. A saved report has these too."""
        session = self._examiner.session
        return session.statistics(*session.find(target, stage), result)

    def precision(self, stage: str | None = None) -> Precision:
        """Runs the examples beside the model's float32 twin, and gives each op's error."""
        session = self._examiner.session
        precision = session.precision(session.first_stage if stage is None else stage)
        self._examiner.publish()
        return precision

    def divergence(self, *inputs: Any, tolerance: float | None = None) -> Divergence:
        """Runs every stage, on a GPU the engine too, and names the first stage and op that differ.

        The inputs are by default the examples. `tolerance` is relative, and by default follows the dtype.
        """
        return self._examiner.divergence(inputs, tolerance)

    def bisect(self) -> Reproduction:
        """After a failed build: the smallest part found that fails alike, with a script for a bug report."""
        found, network = self._examiner.failure.reproduce(unwatched), self.stages["network"]
        files = [*self._report.read_from, *(Path(source.path) for source in self._report.snapshot().sources)]
        return Reproduction([node_at(network, index) for index in found.nodes], found.message, found.script, files)

    # Converting

    def convert(
        self,
        dtype: Any = "float16",
        tolerance: float = DEFAULT_TOLERANCE,
        keep: Any = (),
        *,
        examples: Any = None,
        convert_io: bool = False,
    ) -> "Exploration":
        """A new exploration, of this model in "float16" or "bfloat16", with the same source lines.

        Each output's relative L2 error is within `tolerance`, with as little as possible left in float32. `keep` names
        lines, modules, op types or nodes that stay in float32 anyway. `examples` is a list of sets of inputs, to use in
        place of this exploration's. Inputs and outputs keep their dtypes, unless `convert_io` is true.
        """
        with watched() as progress:
            return convert(self, progress, dtype, tolerance, keep, examples, convert_io)

    def _convert_for_the_explorer(self, dtype: str, progress: Progress) -> None:
        """It marks the kept lines in this exploration too."""
        conversion = _conversion_of(self, progress, dtype, DEFAULT_TOLERANCE, (), None, False)
        self.converted = _exploration_of(conversion)
        self._report.update(conversion=conversion.record(self._report.tables, is_result=False))

    @property
    def kept(self) -> KeptList | None:
        """What stayed in float32, each with `.node`, `.lines` and `.reason`. None unless `convert` made this."""
        record = self._report.sections.conversion
        return KeptList(record, self.stages["onnx"], self._report.tables) if record and record.is_result else None


def _conversion_of(x: Exploration, progress: Progress, *request: Any) -> "Conversion":
    from tripscope.converting import converter  # this loads ONNX

    model = model_behind(x)
    return converter.convert(model, converter.Request.checked(model, *request), progress)


def _exploration_of(conversion: "Conversion") -> Exploration:
    y = Exploration(conversion.model)
    y._report.update(conversion=conversion.record(conversion.model.tables, is_result=True))
    return y


# These are for the rest of tripscope, and are kept off the class so that users do not meet them.


def report_behind(x: Exploration) -> LiveReport:
    return x._report


def open_exports(name: str, exports: Sequence[Export]) -> Exploration:
    """An exploration of trtexec's files alone."""
    x = Exploration(LiveReport(FixedStages(name, [StageRecord.absent("engine", "skipped")], Tables(), [])))
    x._attacher.attach_exports(exports)
    return x


def model_behind(x: Exploration) -> Model:
    return require_model(x._model, x.name)


def convert(
    x: Exploration, progress: Progress, dtype: Any, tolerance: float, keep: Any, examples: Any, convert_io: bool
) -> Exploration:
    """`x.convert`, for a caller that shows the progress itself."""
    return _exploration_of(_conversion_of(x, progress, dtype, tolerance, keep, examples, convert_io))


def contents_of(x: Exploration, source: bool = True, stage: str | None = None) -> saving.Contents:
    return saving.Contents(x._report, x._model, x._examiner, source, stage)


def save_page(explorations: Sequence[Exploration], path: StrPath, source: bool) -> None:
    """Writes one page that holds them all."""
    saving.save_page(path, [contents_of(x, source) for x in explorations])
