"""Holds a module's export against eager PyTorch, so that a fault of the exporter is named at its line."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tripscope.base.background import Progress
from tripscope.findings.blaming import Divergence, first_wrong
from tripscope.model.eager import Departure, Differ, Eager
from tripscope.report.schema.stages import Port
from tripscope.values.node_finder import NodeFinder
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException

#: What is compared before the network. The ONNX graph is run as NVIDIA's parser reads it.
COMPARED = ["eager PyTorch", "torch", "onnx"]
#: By the stage that differs.
ADVICE = {
    "torch": "Either this line does something else during an export, or it does not do the same at each call.",
    "onnx": "PyTorch's exporter or NVIDIA's parser changes what this line does. Write the step with other ops.",
}
#: Of an element plus the mean magnitude. PyTorch sums in another order, and in 16 bits it rounds in other places.
_TOLERANCES = {"float32": 2e-4, "float64": 2e-4, "float16": 5e-2, "bfloat16": 2e-1}


def tolerances(graph: NodeFinder) -> dict[str, float]:
    """By dtype. A float32 output is no more exact than the narrowest float that the graph computes in."""
    computed = {tensor.dtype for node in graph.records if node.role == "op" for tensor in node.tensors}
    least = max(_TOLERANCES.get(dtype, 0) for dtype in {"float32", *computed})
    return {dtype: max(own, least) for dtype, own in _TOLERANCES.items()}


@dataclass
class ExportCheck:
    eager: Eager
    finder: Callable[[str], NodeFinder]
    inputs: Sequence[Array]
    differ: Differ
    progress: Progress

    def _first_unlike(self, got: Sequence[Array], want: Sequence[Array]) -> tuple[int, str] | None:
        """The node of the torch stage behind the first output that differs, and how that differs."""
        outputs = self.finder("torch").outputs
        if len(got) != len(want):
            return outputs[0].node, f"it has {len(got)} output(s), and should have {len(want)}."
        differences = zip(outputs, map(self.differ, got, want), strict=True)
        return next(((port.node, difference) for port, difference in differences if difference), None)

    def of_graph(self, got: Sequence[Array]) -> Divergence | None:
        """`got` has the outputs of the torch stage."""
        if not (unlike := self._first_unlike(got, self.eager.outputs(self.inputs, self.progress))):
            return None
        at_output = Departure(unlike[0], self.eager.stack_of(unlike[0]), unlike[1])
        node, stack, difference = self.eager.first_departure(self.inputs, self.differ, self.progress) or at_output
        return Divergence(COMPARED[:2], "torch", self.finder("torch").node(node), None, difference, stack)

    def of_translation(
        self, got: Sequence[Array] | None, want: Sequence[Array], read: Callable[[int], list[Array]]
    ) -> Divergence | None:
        """`got` has the network's outputs, unless it cannot be run. `read` gives its values for the torch stage."""
        unlike = None if got is None else self._first_unlike(got, want)
        if got is not None and unlike is None:
            return None
        verdicts = self._verdicts(read) | dict([unlike] if unlike else [])
        differing = [node for node, verdict in verdicts.items() if verdict]
        if not differing:
            return None
        first, onnx = self.finder("torch"), self.finder("onnx")
        wrong = first_wrong(first, unlike[0] if unlike else min(differing), verdicts)
        made = onnx.ops_among(onnx.linked(first.records[wrong].origins)) or [onnx.outputs[0].node]
        blamed, difference = wrong, verdicts[wrong]
        if (dropped := _dropped_before(first, onnx, wrong, verdicts)) is not None:
            blamed, difference = dropped, f"the exporter left that op out, and after the next one {difference}"
        stack = self.eager.stack_of(blamed)
        return Divergence(COMPARED, "onnx", onnx.node(made[-1]), first.node(blamed), difference, stack)

    def _verdicts(self, read: Callable[[int], list[Array]]) -> dict[int, str]:
        """How each node of the torch stage differs in the network, where that has its value."""
        verdicts: dict[int, str] = {}

        def compare(port: Port, want: Array) -> None:
            try:
                for got in read(port.node)[port.result :][:1]:
                    verdicts[port.node] = verdicts.get(port.node) or self.differ(got, want)
            except TripyException as error:
                verdicts[port.node] = f"it cannot be run. {error.message}"

        self.eager.graph_outputs(self.inputs, self.progress, compare)
        return verdicts


def _dropped_before(first: NodeFinder, onnx: NodeFinder, wrong: int, verdicts: Mapping[int, str]) -> int | None:
    """An operand that the exporter took to change nothing, as it takes `x + 1e-9`, is to blame in place of its user."""
    kept = {origin for node in onnx.records if node.role == "op" for origin in node.origins[:1]}
    for index, _ in first.records[wrong].operands:
        node = first.records[index]
        if node.role == "op" and kept.isdisjoint(node.origins) and index not in verdicts:
            if any(first.records[each].tensors == node.tensors for each, _ in node.operands):
                return index
    return None
