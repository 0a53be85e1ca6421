"""An ONNX model as something to explore."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import onnx

from tripscope.onnx_import.files import Malformed, external_files, read_model, refusal
from tripscope.onnx_import.inputs import Input, received, settle_inputs, unusable
from tripscope.onnx_import.outline import Node, Outline, true_inputs
from tripscope.onnx_import.recorded import RecordedTables
from tripscope.onnx_import.stage import onnx_nodes
from tripscope.onnx_import.stored import StoredWeights
from tripscope.onnx_import.trial import try_parser
from tripscope.report.tables import Json
from tripscope.subjects.model import Model
from tripscope_core import config, dtypes
from tripscope_core.collector import no_full_collections
from tripscope_core.engine.bindings import is_installed, tensorrt
from tripscope_core.engine.from_onnx import OnnxBlueprint, OnnxNetwork, Owners, Refusal, stamp
from tripscope_core.engine.gpu import AnyArray, to_host
from tripscope_core.engine.network import Network, Options
from tripscope_core.engine.readback import Readback, read_back
from tripscope_core.engine.target import Target
from tripscope_core.errors import TripyException
from tripscope_core.files import StrPath
from tripscope_core.frontend.recording import Finding
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op, Value
from tripscope_core.trace.inputs import check_inputs
from tripscope_core.trace.origins import NO_STACK, Call, Origin

_NODE = p.Prim("onnx_node", "onnx_node", ())
_MOST_LISTED = 50
_LONGEST_SHAPE_INPUT = 64


def open_onnx(
    path: StrPath,
    shapes: Mapping[str, Any] | Sequence[Any] | None = None,
    examples: Mapping[str, Any] | Sequence[Any] | None = None,
    optimization_level: int = 3,
) -> "OnnxModel":
    """Raises for a file that is no ONNX model, and for shapes or examples that do not fit it.

    A model that NVIDIA's parser refuses still opens, with the refused nodes marked.
    """
    if not (isinstance(optimization_level, int) and 0 <= optimization_level <= 5):
        raise TripyException(f"optimization_level must be an int from 0 to 5, not {optimization_level!r}.")
    file, options = Path(path), Options(optimization_level, config.allow_tf32)
    try:
        with no_full_collections():
            return OnnxModel(read_model(file), file.absolute(), shapes, examples, options)
    except (Malformed, OSError) as error:
        raise refusal(file, error) from None


class _Parsing:
    """Parses the model once, whichever thread asks first. It has its `network` or its `error` afterwards."""

    def __init__(self, blueprint: OnnxBlueprint, nodes: list[Node], weights: StoredWeights) -> None:
        self.network: OnnxNetwork | None = None
        self.error: TripyException | None = None
        self.trial: Callable[[OnnxBlueprint], list[Refusal]] = try_parser
        self._blueprint, self._nodes, self._weights = blueprint, nodes, weights
        self._lock = threading.Lock()

    def run(self) -> bool:
        """Whether it was still to do."""
        with self._lock:
            if self.network or self.error:
                return False
            try:
                tensorrt()
                self._blueprint.check_external()
                self._refuse(self.trial(self._blueprint))
                self.network = self._blueprint.network()
            except TripyException as error:
                self.error = error
            except OSError as error:
                self.error = TripyException(f"NVIDIA's parser could not be run: {error.strerror}.", NO_STACK)
            self._weights.release()
            return True

    def _refuse(self, refusals: list[Refusal]) -> None:
        general = []
        for index, message in refusals:
            if index is None or index >= len(self._nodes):
                general.append(message)
            else:
                self._nodes[index].problem = self._nodes[index].problem or message
        refused = [node for node in self._nodes if node.problem]
        if refused:
            lines = [f"{node.name} ({node.kind}): {node.problem}" for node in refused[:_MOST_LISTED]]
            lines += [f"... and {len(refused) - _MOST_LISTED} more, in the findings"] * (len(refused) > _MOST_LISTED)
            heading = f"TensorRT does not support {len(refused)} node(s) of this model:"
            raise TripyException("\n  ".join([heading, *lines, *general]), refused[0].stack)
        if general:
            raise TripyException("\n  ".join(["NVIDIA's parser refused this model:", *general]), NO_STACK)


class _OnnxTarget(Target):
    """Its build may start at once. Its own network waits until the model has proved safe to parse."""

    def __init__(self, blueprint: OnnxBlueprint, options: Options, parsing: _Parsing) -> None:
        super().__init__(blueprint, options, NO_STACK)
        self._parsing = parsing

    @cached_property
    def network(self) -> Network:
        self._parsing.run()
        if self._parsing.error:
            raise self._parsing.error.with_traceback(None)
        assert self._parsing.network
        return self._parsing.network


class OnnxModel(Model):
    def __init__(self, model: onnx.ModelProto, path: Path, shapes: Any, examples: Any, options: Options) -> None:
        """Changes `model`, and does not keep it."""
        super().__init__(path.stem.encode(errors="replace").decode(), ["onnx", "network", "engine"])
        self.tables = tables = RecordedTables()
        external = {file: stamp(file) for file in external_files(model, path)}
        self._outline = outline = Outline(model, tables)
        self._summary = _summary(model)
        declared = true_inputs(model.graph)
        self._inputs = settle_inputs(declared, shapes, examples)
        self.examples = [each.example for each in self._inputs]
        check_inputs(
            {each.name: each.info for each in self._inputs if each.example is not None},
            [example for example in self.examples if example is not None],
        )
        for node, each in zip(outline.nodes, declared, strict=False):
            node.problem = unusable(each)
        self._state_defaults()

        ops = [self._owner(index, node) for index, node in enumerate(outline.nodes)]
        makers = {name: ops[index] for name, (index, _) in outline.makers().items()}
        by_name = dict(zip((each.name for each in declared), ops, strict=False))
        inputs = [_input_op(each, by_name[each.name]) for each in self._inputs]
        data, folder = model.SerializeToString(), path.parent.resolve()
        weights = StoredWeights(data, outline, folder)
        owners, values = Owners(ops, makers, weights), _shape_values(self._inputs)
        blueprint = OnnxBlueprint(self.name, data, str(folder / path.name), external, inputs, values, owners)
        self.parsing = _Parsing(blueprint, outline.nodes, weights)
        self._onnx_target = _OnnxTarget(blueprint, options, self.parsing)
        self._reading = threading.Lock()
        self._read: Readback | None = None
        self._concluded = False

    def _owner(self, index: int, node: Node) -> Op:
        name = node.name if node.kind in node.name.rpartition("/")[2] else f"{node.kind} {node.name}"
        origin = Origin(Call(name, node.stack, node.module), None, index)
        self.tables.origin(origin)
        attrs: dict[str, Any] = {"node": index}
        if node.kind in ("initializer", "Constant"):
            attrs["weight"] = "".join(node.outputs) if node.is_weight else None
        return Op(_NODE, (), attrs, [(dtypes.float32, ())], (origin,))

    def _state_defaults(self) -> None:
        defaults = {dim: triple for each in self._inputs for dim, triple in each.defaults.items()}
        if defaults:
            sizes = [
                f"{dim} = {opt}" + f" (from {low} to {high})" * (low != high)
                for dim, (low, opt, high) in defaults.items()
            ]
            stated = f"Dynamic dims got default sizes: {', '.join(sizes)}."
            self._summary += f" {stated}"
            advice = "To choose them, give shapes or examples, or --shape on the command line."
            self.findings.append(Finding("default-shape", f"{stated} {advice}", NO_STACK))

    def _advance(self) -> bool:
        tried = self.parsing.run()
        with self._reading:
            if self.parsing.error and not self._concluded:
                self._concluded = True
                self.findings += [
                    Finding("unsupported", f"{node.name} ({node.kind}): {node.problem}", node.stack)
                    for node in self._outline.nodes
                    if node.problem
                ]
        return tried

    def _made(self) -> list[str]:
        return self.stage_names if self.parsing.network else self.stage_names[:1]

    def _stopped(self) -> TripyException | None:
        return self.parsing.error

    def _target(self) -> Target:
        return self._onnx_target

    def _readback(self) -> Readback:
        with self._reading:
            self._read = self._read or read_back(self._onnx_target.network)
            return self._read

    def _parse_beside_build(self) -> None:
        """The builder parses for itself, so it need not wait for this process to do so."""
        if self.parsing.network or self.parsing.error or not is_installed():
            return
        build = self._onnx_target.start_build()
        try:
            self.reached()
        finally:
            if not self.parsing.network:
                build.cancel()
                self._onnx_target.build = None

    def start(self) -> None:
        self._parse_beside_build()
        super().start()

    def finish(self) -> None:
        self._parse_beside_build()
        super().finish()

    def _describe_early(self, name: str) -> Json:
        self.reached()  # which marks the refused nodes, or else tells the types
        known = {}
        if network := self.parsing.network:
            made = [[each] for each in network.input_names] + [layer.outputs for layer in self._readback().layers]
            nodes = self.stage("network")["nodes"]
            types = {
                n: of
                for names, node in zip(made, nodes, strict=True)
                for n, of in zip(names, node["types"], strict=True)
            }
            known = {
                name: types[network.by_onnx_name[name]] for name in network.by_onnx_name.keys() & self._outline.makers()
            }
        return {"summary": self._summary, **onnx_nodes(self._outline, known)}

    def node_values(self, stage: str) -> list[Sequence[Value]]:
        """A layer inside a loop or a branch has no one value, so it gets none."""
        graph = self.graph(stage)
        outermost = {*graph.inputs, *graph.ops}
        return [[value for value in values if value.op in outermost] for values in super().node_values(stage)]

    def inputs(self, given: Sequence[Any] = ()) -> list[AnyArray]:
        if not given:
            return super().inputs()
        self.require("network")
        arrays = [received(value, each.name, each.info.dtype) for value, each in zip(given, self._inputs, strict=False)]
        check_inputs({each.name: each.admitted for each in self._inputs}, [*arrays, *given[len(arrays) :]])
        return arrays


def _summary(model: onnx.ModelProto) -> str:
    opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), None)
    producer = f"{model.producer_name[:80]} {model.producer_version[:40]}".strip()
    return "The model's nodes" + f", in opset {opset}" * bool(opset) + f", from {producer}" * bool(producer) + "."


def _input_op(each: Input, owner: Op) -> Op:
    return Op(p.INPUT, (), {"name": each.name, "info": each.info}, [(each.info.dtype, each.info.dims)], owner.origins)


def _shape_values(inputs: Sequence[Input]) -> dict[str, list[int]]:
    short = {each.name: each.example for each in inputs if each.example is not None and len(each.example.shape) <= 1}
    arrays = {name: to_host(array) for name, array in short.items() if array.dtype.kind in "ib"}
    return {name: list(map(int, array.flat)) for name, array in arrays.items() if array.size <= _LONGEST_SHAPE_INPUT}
