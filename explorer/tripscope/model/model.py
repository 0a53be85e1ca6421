"""A model that is at hand, and ends in a TensorRT network and an engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tripscope.base.background import Progress, unwatched
from tripscope.model.eager import Eager
from tripscope.model.engine import describe_engine
from tripscope.model.examples import Examples
from tripscope.model.exported import Exported
from tripscope.model.network import describe_network
from tripscope.model.relations import Relation
from tripscope.model.suspicions import Suspicion
from tripscope.model.trtexec_command import trtexec_command
from tripscope.model.work import NetworkWork
from tripscope.refusals.case import Case
from tripscope.refusals.marking import case_of_layer, with_problems
from tripscope.refusals.teaching import Taught
from tripscope.report.findings import Finding
from tripscope.report.live import check_stage_name
from tripscope.report.schema.stages import StageRecord, Status
from tripscope.report.schema.timing import TrtexecCommand
from tripscope.report.slice_ends import with_named_ends
from tripscope.report.tables import Tables
from tripscope_core.base.collector import no_full_collections
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import Once, OnceEach
from tripscope_core.base.origins import Submodule
from tripscope_core.building.build import Build
from tripscope_core.building.compilation import Compilation
from tripscope_core.cuda import gpu
from tripscope_core.frontend.recording import Check
from tripscope_core.trace.graph import Graph, Value


class Step(NamedTuple):
    """One stage before the engine. Each function is called once, on whichever thread needs its result first."""

    stage: str
    #: Does the work of the stage, or raises a TripyException. The earlier steps have been made.
    make: Callable[[], object]
    #: Gives the stage's part of the report. This step has been made.
    describe: Callable[[], StageRecord]


class Model(ABC):
    """A source gives the steps that come before the network. Every method may be called from any thread."""

    #: Stages that are interpreted, but have no graph of their own. They show the values of the network.
    stages_without_graph: tuple[str, ...] = ()

    def __init__(self, name: str, steps: Sequence[Step], tables: Tables, examples: Examples) -> None:
        self.name, self.tables, self._examples = name, tables, examples
        self.checks: list[Check] = []
        self.submodules: list[Submodule] = []  # of the `tp` or PyTorch module that it is
        self.files: list[Path] = []  # that it was read from
        self.onnx_file: Path | None = None  # that it was last saved as, or else opened from
        self.listeners: list[Callable[[], None]] = []
        self._steps = {step.stage: step for step in (*steps, Step("network", self._make_network, self._network_stage))}
        self.stage_names = [*self._steps, "engine"]
        #: The stages that the interpreter can run, whether or not they have been reached.
        self.interpreted_stages = list(self._steps)
        self._made, self._described = OnceEach[str, object](), OnceEach[str, StageRecord]()
        self._refusal, self._marked = Taught([], {}), dict[str, StageRecord]()
        self._compilation, self._network_work = Once[Compilation](), Once[NetworkWork]()

    @abstractmethod
    def _new_compilation(self) -> Compilation:
        """What TensorRT is given. It is called once, after the source's own steps."""

    def own_findings(self) -> list[Finding]:
        """The findings that came with the source so far, and that need no analysis. Here, those of a refusal."""
        return self._refusal.findings

    @property
    def examples(self) -> Examples:
        return self._examples

    def relations(self) -> list[Relation]:
        """Those between the inputs' dims, apart from any that a dim's own name states."""
        return []

    def suspicions(self) -> list[Suspicion]:
        """The nodes that TensorRT mistranslates for some shapes or values."""
        return []

    def eager(self) -> Eager | None:
        """The library that the model was written in, if that can run it."""
        return None

    def awaits_export(self) -> bool:
        """Whether even the first stages take long, and are not there yet. Only `finish` reports on making them."""
        return False

    def _changed(self) -> None:
        for listener in list(self.listeners):
            listener()

    # Making the stages

    def _make_network(self) -> None:
        self._compilation_before_network().network()

    def _compilation_before_network(self) -> Compilation:
        def make() -> Compilation:
            compilation = self._new_compilation()
            compilation.listeners.append(self._changed)
            return compilation

        return self._compilation.get(make)

    def require(self, stage: str) -> None:
        """Makes the steps up to a stage, or raises what stops them. The engine needs only the network."""
        check_stage_name(stage, self.stage_names)
        if self._made["network" if stage == "engine" else stage].is_made:
            return
        with no_full_collections():
            for step in self._steps.values():
                self._made[step.stage].get(step.make)
                if step.stage == stage:
                    break

    def reached(self) -> list[str]:
        """The stages that there are. It waits for all but the engine, which counts as soon as it can be built."""
        with suppress(TripyException):
            self.require("network")
            with suppress(TripyException):
                self._made["engine"].get(self._check_buildable)
            return self.stage_names
        return [name for name in self._steps if self._made[name].is_made]

    def compilation(self) -> Compilation:
        """Waits for the network, and raises if that cannot be made."""
        self.require("network")
        return self._compilation_before_network()

    def start_build(self) -> Build:
        """Raises if there is no network to build. A build that is under way or over is not started again."""
        compilation = self.compilation()
        self._made["engine"].get(self._check_buildable)
        return compilation.start_build()

    def _check_buildable(self) -> None:
        """Its error is that of the engine stage."""
        self.compilation().check_buildable()

    def finish(self, progress: Progress = unwatched, build: bool = True) -> None:
        """Waits until every stage is made and described, or has failed. An interruption cancels the build.

        Without `build`, it stops at the network.
        """
        with self._cancelling_if_interrupted(), suppress(TripyException):  # the report shows the error
            self._finish(progress, build)
        self._changed()

    def _finish(self, progress: Progress, build: bool) -> None:
        # The build takes longest, so it starts before anything is described.
        count = len(self._steps)
        with suppress(TripyException):  # the stages before the one that fails are still described
            for index, name in enumerate(self.stage_names[: count - 1]):
                progress(index / count / 3, f"Making {name}")
                self.require(name)
            progress(1 / 3, "Making network")
            if build:
                self.start_build()
        for index, name in enumerate(self._steps):
            progress((1 + index / count) / 3, f"Describing {name}")
            self.stage(name)
        if build:
            progress(2 / 3, "Building the engine")
            if started := self.build_so_far():
                self._await(started)  # it raises if cancelled meanwhile, where asking for the stage would build anew
            self.stage("engine")

    def _await(self, build: Build) -> None:
        """While the builder is busy, this works out what the engine's stage will need."""
        with self._cancelling_if_interrupted(), suppress(TripyException):  # the build's own error comes first
            self.stage("network")
            self.network_work()
        build.wait()

    @contextmanager
    def _cancelling_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.cancel_build()
            raise

    def cancel_build(self) -> None:
        if build := self.build_so_far():
            build.cancel()

    # Describing them

    def stage(self, name: str) -> StageRecord:
        """Waits for a stage's part of the report, and raises if that cannot be made."""
        check_stage_name(name, self.stage_names)
        if record := self._described[name].result:
            return self._with_problems(record)
        if name == "engine":
            self._await(self.start_build())
        self.require(name)
        describe = self._engine_stage if name == "engine" else self._steps[name].describe
        with no_full_collections():
            record = self._described[name].get(lambda: with_named_ends(describe()))
        self._changed()
        return self._with_problems(record)

    def _with_problems(self, record: StageRecord) -> StageRecord:
        marked, problems = self._marked, self._refusal.problems
        if problems and record.name not in marked:
            marked.setdefault(record.name, with_problems(record, problems))
        return marked.get(record.name, record)

    def _network_stage(self) -> StageRecord:
        compilation = self.compilation()
        return describe_network(compilation.network(), compilation.readback(), self.tables)

    def _engine_stage(self) -> StageRecord:
        return describe_engine(self.compilation(), self.network_work(), self.stage("network"), self.tables)

    def network_work(self) -> NetworkWork:
        readback = self.compilation().readback()
        with no_full_collections():
            return self._network_work.get(lambda: NetworkWork(readback))

    # Explaining a refusal

    def adopt(self, refusal: Taught) -> None:
        """Its findings become the model's own, and its nodes are marked."""
        self._refusal = refusal
        self._marked = {}
        self._changed()

    def cases_at(self, layers: Sequence[int]) -> list[Case]:
        """What the lessons need to know of some of the network's layers, if the build has failed."""
        stage, sources = self.stage("network"), self.compilation().network().sources
        return [case_of_layer(stage, len(stage.nodes) - len(sources) + index, sources[index].op) for index in layers]

    def in_users_terms(self, said: str) -> str:
        """TensorRT's text, with the user's names for layers and tensors where there are any."""
        return said

    # What is there so far. These never wait.

    def build_so_far(self) -> Build | None:
        compilation = self._compilation.result
        return compilation.build if compilation else None

    def _failed_step(self) -> str | None:
        return next((name for name in self.stage_names if self._error_of(name)), None)

    def _error_of(self, name: str) -> TripyException | None:
        return self._made[name].error or self._described[name].error

    def error_so_far(self) -> TripyException | None:
        if failed := self._failed_step():
            return self._error_of(failed)
        build = self.build_so_far()
        return build.error if build else None

    def status(self, name: str) -> Status:
        if self._described[name].is_made:
            return "ready"
        failed, build = self._failed_step(), self.build_so_far()
        if failed and self.stage_names.index(name) >= self.stage_names.index(failed):
            return "failed" if name == failed and all(check.passed for check in self.checks) else "skipped"
        if name != "engine" or not build:
            return "waiting"
        if not build.error:
            return "building"
        return "cancelled" if build.cancelled else "failed"

    def stages_so_far(self) -> list[StageRecord]:
        statuses = {name: self.status(name) for name in self.stage_names}
        return [
            self.stage(name) if status == "ready" else StageRecord.absent(name, status)
            for name, status in statuses.items()
        ]

    # As ONNX

    def exported_stage(self) -> StageRecord:
        """The stage whose nodes the ONNX model has. It needs no network."""
        return self.stage(self.stage_names[self.stage_names.index("network") - 1])

    @abstractmethod
    def to_onnx(self) -> Exported:
        """Each call gives a new one. It waits for the stages that it needs."""

    @abstractmethod
    def save_onnx(self, path: Path, source: bool) -> None:
        """Without `source`, the nodes' stacks have no text."""

    def trtexec_command(self) -> TrtexecCommand | None:
        """None if the model has no network, and so no settled shapes."""
        if "network" not in self.reached():
            return None
        network = self.compilation().network()
        infos = {name: op.attrs["info"] for name, op in zip(network.input_names, network.inputs, strict=True)}
        return trtexec_command(self.name, self.onnx_file, infos)

    # Interpreting and running

    def can_be_interpreted(self) -> bool:
        """Whether the interpreter can run the first stage, given inputs. It may wait for the network."""
        try:
            self.graph(self.interpreted_stages[0])
        except TripyException:
            return False
        return True

    def why_it_cannot_run(self, wait: bool = True) -> str | None:
        """What keeps the engine from running on this machine, as words that can follow "because".

        With a GPU, only the build can tell. Without `wait`, the answer is what is known so far.
        """
        if lack := gpu.missing():
            return lack
        try:
            build = self.start_build() if wait else self.build_so_far()
            engine = build.wait() if build and (wait or build.engine) else None
        except TripyException as error:
            return f"it could not be built: {error.message.splitlines()[0].removesuffix('.')}"
        return engine.cannot_run if engine else None

    def graph(self, stage: str) -> Graph:
        """What the interpreter runs for a stage."""
        self.require(stage)
        if stage != "network" and stage not in self.stages_without_graph:
            raise TripyException(f"The interpreter runs {', '.join(self.interpreted_stages)}, and not {stage!r}.")
        return self.compilation().readback().graph

    def node_values(self, stage: str) -> list[Sequence[Value]]:
        """For each of the stage's nodes in the report, inputs included, its results in `graph(stage)`."""
        graph = self.graph(stage)
        inputs: list[Sequence[Value]] = [op.results for op in graph.inputs]
        if stage == "network":
            return inputs + [list(layer.outputs.values()) for layer in self.compilation().readback().layers]
        return inputs + [op.results for op in graph.ops]


def require_model(model: Model | None, name: str) -> Model:
    """`name` is that of the exploration."""
    if model is None:
        raise TripyException(f"This needs the model itself, and {name} was read from a file that has no weights.")
    return model
