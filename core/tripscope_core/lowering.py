"""Takes a trace through every stage that needs no build, and keeps each one."""

import time
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from tripscope_core import config
from tripscope_core.collector import no_full_collections
from tripscope_core.engine.network import Network, Options
from tripscope_core.engine.readback import Readback, read_back
from tripscope_core.engine.target import Target
from tripscope_core.errors import TripyException
from tripscope_core.frontend.tracing import Traced
from tripscope_core.logs import logger
from tripscope_core.mlir.from_trace import from_trace
from tripscope_core.mlir.module import Module
from tripscope_core.mlir.passes import PIPELINE


class MlirStage(NamedTuple):
    module: Module
    summary: str
    applied: Counter[str]  # the rules that made it from the stage before


def stage_names() -> list[str]:
    return ["trace", "mlir", *(f"mlir:{each.name}" for each in PIPELINE), "network", "engine"]


class Lowering:
    """Stops at the first error, and keeps the stages before it."""

    def __init__(self, traced: Traced, optimization_level: int = 3) -> None:
        if not (isinstance(optimization_level, int) and 0 <= optimization_level <= 5):
            raise TripyException(f"optimization_level must be an int from 0 to 5, not {optimization_level!r}.")
        self.traced = traced
        self.mlir: dict[str, MlirStage] = {}
        self.target: Target | None = None  # once the passes are through
        self.network: Network | None = None
        self.stopped = traced.error
        if self.stopped is None:
            start = time.perf_counter()
            try:
                self._lower(Options(optimization_level, config.allow_tf32))
            except TripyException as error:
                self.stopped = error
            logger.timing(f"Lowering {traced.trace.graph.name} took {time.perf_counter() - start:.3f} s.")

    @no_full_collections()
    def _lower(self, options: Options) -> None:
        logger.trace(self.traced.trace.__str__)
        module = from_trace(self.traced.trace)
        self.mlir["mlir"] = MlirStage(module, "The trace in the `tensorrt` dialect, op for op.", Counter())
        for name, summary, run in PIPELINE:
            graph, applied = run(module.graph)
            module = Module.write(graph, module.codec) if applied else module
            self.mlir[f"mlir:{name}"] = MlirStage(module, summary, applied)
        logger.mlir(lambda: module.text)
        self.target = Target(module, options, self.traced.entry)
        self.network = self.target.network

    @cached_property
    def readback(self) -> Readback:
        assert self.network
        return read_back(self.network)

    @property
    def made(self) -> list[str]:
        """The stages that are there. The engine counts as soon as it can be built."""
        return ["trace", *self.mlir, *(["network", "engine"] if self.network else [])]

    @property
    def error(self) -> TripyException | None:
        build = self.target.build if self.target else None
        return self.stopped or (build.error if build else None)
