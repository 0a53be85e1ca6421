"""A TensorRT network, made from the graph of the last MLIR module."""

import re
from typing import Any, NamedTuple

from tripscope_core.engine.bindings import data_type, logged_errors, logger, tensorrt
from tripscope_core.engine.layers import LAYERS
from tripscope_core.engine.writer import Writer
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op
from tripscope_core.trace.inputs import DimensionInputInfo


class Options(NamedTuple):
    optimization_level: int
    allow_tf32: bool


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


class Network:
    """`definition` is TensorRT's own object, and `sources[i]` says where its layer `i` came from."""

    def __init__(self, graph: Graph) -> None:
        trt = tensorrt()
        self.graph = graph
        self.input_names, self.output_names = io_names(graph)
        self._dimensions: dict[str, str] = {}
        with logged_errors() as errors:
            self.builder = trt.Builder(logger())
            self.definition = self.builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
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
        shape = [-1 if size is None else size for size in op.result.dims]
        tensor = self.definition.add_input(name, data_type(op.result.dtype), shape)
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
            if self.definition.get_input(index).is_shape_tensor and not isinstance(
                op.attrs["info"], DimensionInputInfo
            ):
                users = [each for each in self.graph.ops if op in each.operands and each.prim is not p.SHAPE]
                raise [*users, op][0].error(
                    f"The values of the input {op.attrs['name']!r} decide a shape, so TensorRT needs their bounds. "
                    "Make it a tp.DimensionInputInfo."
                )

    def compile(self, options: Options, for_this_gpu: bool = False) -> Any:
        """The plan, or None. This can kill the process, so it is for the worker to call."""
        trt, config = tensorrt(), self.builder.create_builder_config()
        config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED  # or the layers are not listed
        config.max_aux_streams = 0  # or the list is strewn with signals and waits
        config.builder_optimization_level = options.optimization_level
        if not options.allow_tf32:
            config.clear_flag(trt.BuilderFlag.TF32)
        if for_this_gpu:  # the default targets leave out Turing, and do not name Hopper
            config.num_compute_capabilities = 1
            config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
        config.add_optimization_profile(self._profile())
        return self.builder.build_serialized_network(self.definition, config)

    def _profile(self) -> Any:
        profile = self.builder.create_optimization_profile()
        for index, (op, name) in enumerate(zip(self.graph.inputs, self.input_names, strict=True)):
            info = op.attrs["info"]
            if not isinstance(info, DimensionInputInfo):
                profile.set_shape(name, *vars(info.shape_bounds).values())
            elif self.definition.get_input(index).is_shape_tensor:
                profile.set_shape_input(name, *vars(info.value_bounds).values())
        return profile
