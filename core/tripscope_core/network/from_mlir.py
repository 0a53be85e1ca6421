"""The network for the last MLIR module."""

import re
from typing import Any

from tripscope_core.cuda.bindings import data_type, logged_errors
from tripscope_core.mlir.passes.fold import divides_by_zero
from tripscope_core.network.definition import Network
from tripscope_core.network.layers import LAYERS
from tripscope_core.network.writer import Writer
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op
from tripscope_core.trace.inputs import DimensionInputInfo


def io_names(graph: Graph) -> tuple[list[str], list[str]]:
    """What the engine calls the inputs and the outputs: names that are safe in TensorRT's log, and like no layer's."""
    outputs = [f"output{index}" for index in range(len(graph.outputs))]
    taken = dict.fromkeys(outputs)
    for op in graph.inputs:
        name = re.sub(r"[^A-Za-z0-9_.\[\]]|(?<=op)(?=\d+[_\]])", "_", op.attrs["name"])[:200]
        name = name if name[:1].isalpha() else f"input{name}"  # the compiler keeps names like "_" for itself
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)[len(outputs) :], outputs


class GraphNetwork(Network):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._dimensions: dict[str, str] = {}
        with logged_errors() as errors:
            super().__init__(graph.name)
            self.inputs = graph.inputs
            self.input_names, self.output_names = io_names(graph)
            self._writer = writer = Writer(self.definition, errors)
            for op, name in zip(graph.inputs, self.input_names, strict=True):
                writer.tensors[op.result] = self._add_input(op, name)
            for op in graph.ops:
                if op.prim is not p.CONSTANT:
                    made = LAYERS[op.prim](writer, op, *op.operands)
                    writer.tensors.update(zip(op.results, made if isinstance(made, list) else [made], strict=True))
            self._mark_outputs()
            self._refuse_unbounded_sizes()
        self.sources, self.arrays = writer.sources, writer.arrays

    def _add_input(self, op: Op, name: str) -> Any:
        shape = [-1 if size is None else size for size in op.dims]
        tensor = self.definition.add_input(name, data_type(op.dtype), shape)
        for axis, label in getattr(op.attrs["info"], "dimension_names", {}).items():
            if shape[axis] == -1:
                safe = label if label.isidentifier() and label.isascii() else f"dim.{len(self._dimensions)}"
                tensor.set_dimension_name(axis, self._dimensions.setdefault(label, safe))
        return tensor

    def _mark_outputs(self) -> None:
        for value, name in zip(self.graph.outputs, self.output_names, strict=True):
            tensor = self._writer[value]
            if tensor.is_network_input or tensor.is_network_output:
                note = "copy the tensor, because TensorRT's inputs and outputs must all be distinct"
                tensor = self._writer.add(value.op, self.definition.add_identity(tensor), note)
            tensor.name = name
            self.definition.mark_output(tensor)

    def _refuse_unbounded_sizes(self) -> None:
        for index, op in enumerate(self.graph.inputs):
            has_bounds = isinstance(op.attrs["info"], DimensionInputInfo)
            if self.definition.get_input(index).is_shape_tensor and not has_bounds:
                users = (each for each in self.graph.ops if op in each.operands and each.prim is not p.SHAPE)
                raise next(users, op).error(
                    f"The values of the input {op.attrs['name']!r} decide a shape, so TensorRT needs their bounds. "
                    "Make it a tp.DimensionInputInfo."
                )

    def suspect_division(self) -> Op | None:
        divisions = [op for op in self.graph.ops if op.prim in (p.DIV, p.FLOOR_DIV)]
        suspects = [op for op in divisions if divides_by_zero(op)] or [op for op in divisions if not op.from_input]
        return suspects[0] if suspects else None
