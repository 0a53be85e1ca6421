"""The steps of a conversion, from a model and its examples to a converted model whose error has been measured."""

import math
import os
from collections.abc import Sequence

import onnx_ir as ir

from tripscope.base.background import Progress
from tripscope.converting.deciding import Decision
from tripscope.converting.ends import as_taken_by, new_end_dtypes
from tripscope.converting.errors import can_show_error, output_errors
from tripscope.converting.example_sets import covering, example_sets
from tripscope.converting.formats import percent
from tripscope.converting.judges import ByConverting, BySimulation, Trial, in_dtypes_of
from tripscope.converting.keeping import asked_for
from tripscope.converting.masks import find_masks
from tripscope.converting.preparing import prepared
from tripscope.converting.request import Request
from tripscope.converting.result import Conversion, KeptNode
from tripscope.converting.rewriting import rewritten
from tripscope.converting.simulating import Simulation
from tripscope.converting.surveying import Reference
from tripscope.model.exported import Exported
from tripscope.model.model import Model
from tripscope.sources.onnx.in_memory import derived_model
from tripscope.sources.onnx.model import OnnxModel
from tripscope.sources.onnx.trial import TRIAL_WORKER
from tripscope_core.base.collector import no_full_collections
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import NO_STACK, Origin
from tripscope_core.building.child import started_early
from tripscope_core.cuda import gpu
from tripscope_core.trace.inputs import Info

__all__ = ["Request", "convert"]

#: The search aims this far below the tolerance, since other inputs and other hardware round differently.
_AIM = 0.8
#: The search's number of runs follows from a model's size, and not from a clock, so that its result repeats.
_SEARCH_MULTIPLY_ADDS, _FEWEST_RUNS, _MOST_RUNS = 8e10, 16, 400
_MOST_OBSTACLES = 5


class _Converter:
    def __init__(self, model: Model, request: Request, progress: Progress) -> None:
        self._model, self._request, self._progress = model, request, progress
        self._state: tuple[float, str] = 0.0, ""
        self._tell(0.0, "Reading the model")
        original = model.to_onnx()
        source, self._widened_from, end_dtypes = prepared(original, request.to)
        self._source, self._ends = source, new_end_dtypes(source.model.graph, end_dtypes, request)
        model.stage(model.stage_names[0])  # which puts its lines in the tables
        self._asked = asked_for(request.keep, source, model)
        given = example_sets(model.examples, source.model.graph.inputs, request.examples)
        self._examples = [as_taken_by(source.model.graph, inputs) for inputs in given]
        self._nodes = list(source.model.graph.all_nodes())
        self._tell(0.1, "Running the examples in float32")
        self._reference = self._survey(original)
        if not any(can_show_error(output) for outputs in self._reference.outputs for output in outputs):
            raise TripyException(
                "On these examples the model's outputs are empty, or all zeros or NaN, so no error can be measured. "
                "Give real inputs."
            )
        names = [str(value.name) for value in source.model.graph.inputs]
        by_input = dict(zip(names, zip(*self._examples, strict=True), strict=True))
        self._masks = find_masks(self._nodes, by_input, request.to)
        self._decision = self._by_rules()
        self._real = ByConverting(self._converted, self._reference)
        self._quantized_error: float | None = None

    def _tell(self, done: float, label: str) -> None:
        self._state = done, f"Converting to {self._request.to.name}: {label[0].lower()}{label[1:]}"
        self._progress(*self._state)

    def _keep_alive(self) -> None:
        self._progress(*self._state)

    def _tick(self) -> None:
        """How many runs the search will need is not known, so each takes the bar a part of the way that is left."""
        done, label = self._state
        self._state = done + (0.8 - done) / 12, label

    def _widen(self, infos: list[Info]) -> list[Info]:
        return covering(infos, self._source.model.graph.inputs, self._examples)

    def _survey(self, original: Exported) -> Reference:
        by_name = {node.name: node for node in self._nodes}
        original_names = {node.name for node in original.model.graph.all_nodes()}
        has_same_nodes = not original.model.functions and by_name.keys() == original_names
        parsed = self._model
        infos = list(parsed.examples.infos.values())
        is_same = has_same_nodes and not self._widened_from and self._widen(infos) == infos
        if not (isinstance(parsed, OnnxModel) and is_same):
            parsed = derived_model(self._source, self._model, self._examples[0], self._widen)
        graph, names = parsed.graph("network"), parsed.node_names()
        return Reference(graph, lambda op: by_name.get(names.get(op)), self._examples, self._keep_alive)

    def _by_rules(self) -> Decision:
        return Decision(self._source.model, self._reference, self._masks, self._request.to, self._asked)

    def _converted(self, nodes: set[ir.Node]) -> OnnxModel:
        self._keep_alive()
        result = rewritten(self._source, self._decision.with_ports(nodes), self._masks, self._request.to, self._ends)
        return derived_model(result, self._model, as_taken_by(result.model.graph, self._examples[0]), self._widen)

    def _runs(self) -> int:
        reference = self._reference
        products = sum(seen.multiply_adds for seen in reference.observed.values()) / len(reference.examples)
        one_run = products + 40 * reference.elements + 5e5 * len(reference.float_ops)
        return int(min(max(_SEARCH_MULTIPLY_ADDS / max(one_run, 1), _FEWEST_RUNS), _MOST_RUNS))

    def _obstacles(self, nodes: Sequence[ir.Node]) -> list[str]:
        lines = []
        for node in nodes[:_MOST_OBSTACLES]:
            places = [line for origin in self._origins(node)[:1] for line in origin.call.stack.lines[:1]]
            where = "".join(f", {os.path.basename(file)}:{line}" for file, line in places)
            lines.append(f"  {node.name} ({node.op_type}{where}) {self._decision.reasons[node].text}")
        return lines

    def _origins(self, node: ir.Node) -> tuple[Origin, ...]:
        return self._source.origins.get(str(node.name), ())

    def _unmet(self, reached: float) -> TripyException:
        request, worst = self._request, [each.parts[0].nodes[0] for each in self._decision.searched]
        least = min((each.measured for each in self._decision.searched if each.measured), default=reached)
        lines = [
            f"The tolerance of {request.tolerance:g} cannot be met: every op would have to stay in float32. "
            f"In {request.to.name} the error reached is {reached:.2g}, and the least harmful part gives "
            f"{min(least, reached):.2g} by itself. These stand in the way:",
            *self._obstacles(worst),
        ]
        origins = self._origins(worst[0])
        return TripyException("\n".join(lines), origins[0].call.stack if origins else NO_STACK)

    def _check_any_is_left(self, reached: float) -> None:
        """`reached` is the error before the search. A quantized model has few bits already, and may stay as it is."""
        decision = self._decision
        if decision.has_kept_any_quantized():
            self._quantized_error = self._quantized_error or reached
        elif reached <= 1 and decision.has_rounding_kept_all():
            raise self._unmet(reached)

    def _check_ends(self) -> None:
        """Narrow inputs and outputs have an error that no choice of nodes takes away."""
        request = self._request
        errors = self._real.trial(set()).errors
        name, error = max(zip(self._output_names(), errors, strict=True), key=lambda pair: pair[1])
        if error > request.tolerance:
            ends = self._widened_from if self._widened_from and not request.converts_ends else request.to
            mend = "Leave convert_io off, so that they keep their dtypes."
            raise TripyException(
                f"The tolerance of {request.tolerance:g} cannot be met with {ends.name} inputs and outputs. "
                f"Even with every op in float32, the error of the output {name!r} is {percent(error)}. "
                f"{'Start from the model in float32.' if ends is self._widened_from else mend}"
            )

    def _output_names(self) -> list[str]:
        """An output that the file lists twice is one output of the network."""
        return list(dict.fromkeys(str(value.name) for value in self._source.model.graph.outputs))

    def _decide(self) -> None:
        """The simulation holds rounded copies of the weights, so it ends with this step."""
        request = self._request
        simulated = BySimulation(Simulation(self._reference, self._masks, request.to), self._reference, self._tick)
        self._tell(0.25, "Finding what must stay in float32")
        first_error = simulated.on_all_examples(self._decision.rounding())
        self._decision.search(simulated, _AIM * request.tolerance, self._runs(), simulated.without_underflow)
        has_narrow_ends = request.to.onnx in self._ends.values()
        self._decision.save_casts(has_narrow_ends)
        if self._decision.has_rounding_kept_all() and first_error <= request.tolerance:
            self._decision = self._by_rules()  # it meets the tolerance, though without the usual margin
            self._decision.save_casts(has_narrow_ends)
        self._check_any_is_left(first_error)

    def _confirm(self) -> Trial:
        """The simulation misses what the parser computes from weights, and the nodes that it refuses to narrow."""
        request, real = self._request, self._real
        self._tell(0.8, "Checking the converted model")
        while refused := real.unmeasurable(self._decision.narrow()):
            self._decision.keep_unmeasurable(refused)
        if (error := real.on_all_examples(self._decision.narrow())) > request.tolerance:
            if self._ends:
                self._check_ends()
            self._decision.search(real, request.tolerance, _FEWEST_RUNS, lambda nodes: math.inf)
            self._check_any_is_left(error)
        return real.trial(self._decision.narrow())

    def _engine_error(self, model: OnnxModel) -> tuple[float | None, str | None]:
        if lack := model.why_it_cannot_run():
            return None, lack
        self._tell(0.9, "Checking the engine on the GPU")
        errors: list[float] = []
        try:
            for inputs, outputs in zip(self._reference.examples, self._reference.outputs, strict=True):
                got = model.compilation().run(in_dtypes_of(model.graph("network"), inputs))
                errors += output_errors(list(map(gpu.to_host, got)), outputs)
        except TripyException as error:
            return None, f"it failed: {error.message}"
        return max(errors), None

    def run(self) -> Conversion:
        self._decide()
        model, errors = self._confirm()
        decision = self._decision
        kept = [KeptNode(str(node.name), node.op_type, why, self._origins(node)) for node, why in decision.kept()]
        by_output = dict(zip(self._output_names(), errors, strict=True))
        return Conversion(
            self._request,
            len(self._examples),
            model,
            kept,
            by_output,
            decision.share_of_products(),
            *self._engine_error(model),
            is_unchanged=not decision.narrow(),
            widened_from=self._widened_from,
            quantized_error=self._quantized_error,
        )


def convert(model: Model, request: Request, progress: Progress) -> Conversion:
    """Changes nothing of `model`. Raises if the tolerance cannot be met."""
    with no_full_collections(), started_early(TRIAL_WORKER, 2):  # for the original, and for the converted model
        return _Converter(model, request, progress).run()
