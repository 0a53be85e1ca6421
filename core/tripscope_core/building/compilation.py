"""What TensorRT makes of one blueprint: the network, the engine and its runner, each when first needed."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import Once
from tripscope_core.base.origins import Stack
from tripscope_core.building.build import Build
from tripscope_core.building.engine import Engine
from tripscope_core.cuda import gpu
from tripscope_core.cuda.gpu import AnyArray
from tripscope_core.cuda.targets import GpuTarget
from tripscope_core.network.definition import Blueprint, Network, Options
from tripscope_core.network.readback import Readback, read_back
from tripscope_core.runtime.loaded import LoadedEngine
from tripscope_core.runtime.runner import Runner
from tripscope_core.runtime.tap import Tapped, as_tensors_of, tap


class Compilation:
    """Its methods may be called from any thread."""

    def __init__(self, blueprint: Blueprint, options: Options, entry: Stack) -> None:
        self.blueprint, self.options, self.entry = blueprint, options, entry
        self.build: Build | None = None  # the latest attempt
        self.listeners: list[Callable[[], None]] = []  # called, from any thread, when a build starts or ends
        self._network, self._readback = Once[Network](), Once[Readback]()
        self._loaded, self._runner = Once[LoadedEngine](keeps_error=False), Once[Runner](keeps_error=False)
        self._tapped = Once[Compilation]()
        self._starting, self._running = threading.Lock(), threading.Lock()

    def network(self) -> Network:
        return self._network.get(self._make_network)

    def _make_network(self) -> Network:
        return self.blueprint.network()

    def readback(self) -> Readback:
        return self._readback.get(lambda: read_back(self.network()))

    def check_buildable(self) -> None:
        """Raises if the network is only for looking at, and an engine of it would be wrong."""

    def start_build(self) -> Build:
        """Starts building, unless that is under way or over. An interrupted build is tried again."""
        self.check_buildable()
        with self._starting:
            if self.build and (self.build.engine or not self.build.cancelled):
                return self.build
            self.build = build = Build(self.blueprint, self.options, self.entry, self.network)
            build.start(self._notify)
        self._notify()
        return build

    def _notify(self) -> None:
        for listener in list(self.listeners):
            listener()

    def engine(self) -> Engine:
        return self.start_build().wait()

    def engine_for(self, target: GpuTarget) -> Engine:
        """Builds for exactly that target, with no fallback, and keeps nothing. Raises BuildError if that fails."""
        self.check_buildable()
        if self.build and self.build.engine and self.build.engine.target == target:
            return self.build.engine
        build = Build(self.blueprint, self.options._replace(target=target), self.entry, self.network, to_run=False)
        build.start(lambda: None)
        return build.wait()

    def options_as_built(self) -> Options:
        """With the target that the latest build ended on, whether it gave an engine or an error."""
        outcome = (self.build.engine or self.build.error) if self.build else None
        return self.options._replace(target=outcome.target) if outcome else self.options

    def loaded(self) -> LoadedEngine:
        engine = self.engine()
        if engine.cannot_run:
            raise TripyException(f"The engine cannot run here, because {engine.cannot_run}.")
        gpu.cupy().cuda.Device(0).use()  # gives this thread a CUDA context
        return self._loaded.get(lambda: LoadedEngine(engine.plan))

    def runner(self) -> Runner:
        if runner := self._runner.result:  # this is on the path of every run
            return runner
        engine, network = self.loaded(), self.network()
        return self._runner.get(lambda: Runner(engine, network.input_names, network.output_names))

    def run(self, inputs: Sequence[AnyArray], stream: Any = None) -> list[AnyArray]:
        with self._running:  # an execution context serves one thread at a time
            return self.runner()(inputs, stream)

    def tap(self, inputs: Sequence[AnyArray]) -> dict[str, Array]:
        """The engine's tensors on one run, by the names that its layers give them. TensorRT may leave some out.

        The first call builds the engine a second time, so that the one that `run` uses pays nothing for this.
        """
        engine, network = self.engine(), self.network()
        blueprint, options = Tapped(self.blueprint, engine.timing_cache), self.options_as_built()
        tapped = self._tapped.get(lambda: Compilation(blueprint, options, self.entry))
        values = tap(tapped.loaded(), network.input_names, network.output_names, inputs)
        ports = {name: values[name] for name in (*network.input_names, *network.output_names)}
        return as_tensors_of(engine.layers, tapped.engine().layers, values) | ports
