"""The two ways to measure the error of a choice of narrow nodes: a fast estimate, and the real thing."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from tripscope.converting.errors import output_errors
from tripscope.converting.searching import FAILED
from tripscope.converting.simulating import Simulation
from tripscope.converting.surveying import Reference
from tripscope.sources.onnx.model import OnnxModel
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.reference.layers.declaring import UNKNOWN
from tripscope_core.reference.prepared import Prepared
from tripscope_core.trace.graph import Graph


class BySimulation:
    """`announce` is called before each run."""

    def __init__(self, simulation: Simulation, reference: Reference, announce: Callable[[], None]) -> None:
        self._simulation, self._reference, self._announce = simulation, reference, announce
        self._worst = 0
        self._errors: dict[tuple[frozenset[ir.Node], int], float] = {}

    def _error(self, nodes: set[ir.Node], example: int) -> float:
        key = frozenset(nodes), example
        if key not in self._errors:
            self._announce()
            self._errors[key] = max(self._simulation.errors(nodes, example))
        return self._errors[key]

    def on_all_examples(self, nodes: set[ir.Node]) -> float:
        self._worst = max(range(len(self._reference.examples)), key=lambda example: self._error(nodes, example))
        return self._error(nodes, self._worst)

    def on_one_example(self, nodes: set[ir.Node]) -> float:
        self._reference.focus_on(self._worst)
        return self._error(nodes, self._worst)

    def without_underflow(self, nodes: set[ir.Node]) -> float:
        return max(self._simulation.errors(nodes, self._worst, underflows=False))


class Trial(NamedTuple):
    model: OnnxModel
    errors: list[float]  # of each output, on the set of examples where it is largest


def in_dtypes_of(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    with np.errstate(over="ignore"):  # it shows in the error
        return [array.astype(op.dtype.numpy, copy=False) for op, array in zip(graph.inputs, inputs, strict=True)]


class ByConverting:
    """Converts the model, has NVIDIA's parser read it, and interprets the network that comes of that."""

    def __init__(self, convert: Callable[[set[ir.Node]], OnnxModel], reference: Reference) -> None:
        self._convert, self._reference = convert, reference
        self._nodes: set[ir.Node] | None = None
        self._model: OnnxModel | None = None
        self._errors: list[float] | None = None

    def _converted(self, nodes: set[ir.Node]) -> OnnxModel:
        """Only the last is kept, since each holds all the weights."""
        if self._model is None or self._nodes != nodes:
            self._model = self._errors = None
            self._model, self._nodes = self._convert(nodes), nodes
        return self._model

    def unmeasurable(self, nodes: set[ir.Node]) -> set[ir.Node]:
        """Those that the parser refuses when they are narrow, or makes into layers that the interpreter lacks."""
        model = self._converted(nodes)
        if "network" in model.reached():
            names = {name for op, name in model.node_names().items() if op.prim is UNKNOWN}
        else:
            names = {node.name for node in model.stage("onnx").nodes if node.problem}
        return {node for node in nodes if node.name in names}

    def trial(self, nodes: set[ir.Node]) -> Trial:
        """Raises if the converted model cannot be parsed or interpreted."""
        model, reference = self._converted(nodes), self._reference
        if self._errors is None:
            graph = model.graph("network")
            prepared, by_example = Prepared(graph), []
            for inputs, outputs in zip(reference.examples, reference.outputs, strict=True):
                reference.keep_alive()
                by_example.append(output_errors(prepared.run(in_dtypes_of(graph, inputs)), outputs))
            self._errors = [max(each) for each in zip(*by_example, strict=True)]
        return Trial(model, self._errors)

    def on_all_examples(self, nodes: set[ir.Node]) -> float:
        try:
            return max(self.trial(nodes).errors)
        except TripyException:
            return FAILED

    on_one_example = on_all_examples
