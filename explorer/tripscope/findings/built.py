"""The network's ops beside the engine's layers that they became, whether it was built here or attached."""

from tripscope.report.origins import fused_nodes
from tripscope.report.schema.stages import StageNode
from tripscope.values.session import Session
from tripscope_core.cuda.bindings import is_rtx
from tripscope_core.cuda.targets import Capability
from tripscope_core.trace.graph import Op

#: TensorRT reports a product on these kinds of layer too, when they only prepare its operands or add its bias.
_POINTWISE_KINDS = ("kgen", "PointWise", "PointWiseV2", "ElementWise", "Scale", "Reformat", "NoOp")


class Built:
    def __init__(self, session: Session) -> None:
        self.graph, self.engine = session.model.graph("network"), session.report.stage("engine")
        self._is_attached, self._model = session.report.has_attached_engine, session.model
        self.node_of = session.nodes_of_ops("network")
        self.users: dict[Op, list[Op]] = {op: [] for op in (*self.graph.inputs, *self.graph.ops)}
        for op in self.graph.ops:
            for operand in dict.fromkeys(each.op for each in op.operands):
                self.users[operand].append(op)
        self._layers_of_node: dict[int, list[int]] = {}
        for layer, fused in enumerate(fused_nodes(self.engine, session.report.stage("network"))):
            record = self.engine.nodes[layer]
            is_a_guess = record.added or (record.inferred and not self._is_attached)
            if not is_a_guess:
                for node in fused:
                    self._layers_of_node.setdefault(node, []).append(layer)

    @property
    def is_rtx(self) -> bool:
        """Whether TensorRT-RTX is known to have built it. Its kernels are not those of standard TensorRT."""
        return not self._is_attached and is_rtx()

    @property
    def capability(self) -> Capability | None:
        """Of the GPU that it was built for here. It is None for the default targets, and for a build from elsewhere."""
        return None if self._is_attached else self._model.compilation().engine().target.capability

    def layers_of(self, op: Op) -> list[int]:
        """The layers that run some of the op."""
        return self._layers_of_node.get(self.node_of[op], [])

    def main_layer(self, op: Op) -> StageNode | None:
        """The layer that does most of a product's or a pooling's work."""
        layers = [self.engine.nodes[index] for index in self.layers_of(op)]
        return max(layers, key=lambda layer: (layer.kind not in _POINTWISE_KINDS, layer.flops or 0), default=None)
