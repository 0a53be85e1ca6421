"""Writes the converted model: narrow dtypes for the chosen nodes and their weights, and a cast wherever dtypes meet."""

from collections.abc import Collection, Mapping

import numpy as np
import onnx_ir as ir

from tripscope.converting.formats import Format
from tripscope.converting.graphs import QUANTIZING, ends_of, is_float32, is_stored, stored_array, subgraphs
from tripscope.converting.masks import Masks, clipped
from tripscope.converting.ports import DTYPE_ATTRIBUTES, Ports, is_indifferent
from tripscope.converting.preparing import Names
from tripscope.model.exported import Exported
from tripscope_core.base.dtypes import Array


def fitted(array: Array, limit: float | None, user: ir.Node, to: Format) -> Array:
    """A float32 constant, ready to be rounded.

    An epsilon stays above zero, or it would guard no division. So does the scale of a Q/DQ node, as TensorRT requires.
    """
    if array.size == 1 or user.op_type in QUANTIZING:
        vanishes = (array != 0) & (np.abs(array) < to.smallest)
        array = np.where(vanishes, np.copysign(np.float32(to.smallest), array), array)
    return array if limit is None else clipped(array, limit)


class _Rewriter:
    """Changes a copy of the model. The arguments speak of the original's nodes and values, which have unique names."""

    def __init__(self, source: Exported, narrow: Mapping[ir.Node, Ports], masks: Masks, to: Format) -> None:
        self.model, self.origins, self._to = source.model.clone(), dict(source.origins), to
        self._ports = {node.name: ports for node, ports in narrow.items()}
        self._limits = {node.name: masks.limit(node, to) for node in narrow}
        self._masked, self._mask_level = {value.name for value in masks.values}, masks.level
        self._names = Names(self.model)
        self._output_names = [str(value.name) for value in self.model.graph.outputs]
        self._end_casts: dict[tuple[ir.Value, ir.DataType], ir.Value] = {}
        self._narrowed: set[ir.Value] = set()
        #: Each value in its other dtype. A constant has one for each limit that it is clipped to.
        self._others: dict[tuple[ir.Value, float | None], ir.Value] = {}

    def _narrow(self, value: ir.Value) -> None:
        value.type = ir.TensorType(self._to.onnx)  # the old type is shared with the original
        self._narrowed.add(value)

    def _narrow_tensor(self, array: Array, user: ir.Node) -> "ir.Tensor[Array]":
        ready = fitted(array, self._limits.get(user.name), user, self._to)
        with np.errstate(all="ignore"):
            return ir.Tensor(np.asarray(ready).astype(self._to.dtype.numpy))

    def _add_node(
        self,
        op_type: str,
        operands: list[ir.Value],
        dtype: ir.DataType,
        beside: ir.Value,
        cause: ir.Node,
        **attrs: object,
    ) -> ir.Value:
        """Adds a node right after the maker of `beside`, with the origins and the recorded stack of `cause`."""
        name = self._names.fresh(f"{beside.name}_{op_type.lower()}_{dtype.short_name()}")
        result = ir.Value(name=name, type=ir.TensorType(dtype), shape=beside.shape if operands else None)
        node = ir.node(op_type, operands, attrs, outputs=[result], name=name, metadata_props=dict(cause.metadata_props))  # type: ignore[arg-type]
        self.origins[name] = self.origins.get(str(cause.name), ())
        graph, producer = beside.graph, beside.producer()
        assert graph is not None
        if producer:
            graph.insert_after(producer, node)
        elif len(graph):
            graph.insert_before(graph[0], node)
        else:
            graph.append(node)
        return result

    def _add_initializer(self, graph: ir.Graph, name: str, tensor: "ir.Tensor[Array]", like: str) -> ir.Value:
        tensor.name = name = self._names.fresh(name)
        value = ir.Value(name=name, type=ir.TensorType(tensor.dtype), shape=tensor.shape, const_value=tensor)
        graph.register_initializer(value)
        self.origins[name] = self.origins.get(like, ())
        return value

    def _narrow_constant(self, value: ir.Value, user: ir.Node) -> ir.Value:
        array, producer, graph = stored_array(value), value.producer(), value.graph
        assert array is not None and graph is not None
        tensor = self._narrow_tensor(array, user)
        if producer:
            return self._add_node("Constant", [], self._to.onnx, value, producer, value=tensor)
        return self._add_initializer(graph, f"{value.name}_{self._to.onnx.short_name()}", tensor, str(value.name))

    def _clipped_mask(self, value: ir.Value, user: ir.Node) -> ir.Value:
        level, name = self._mask_level, str(user.name)
        if self.model.opset_imports[""] < 11:
            return self._add_node("Clip", [value], ir.DataType.FLOAT, value, user, min=-level, max=level)
        tensors = [ir.Tensor(np.array(bound, np.float32)) for bound in (-level, level)]
        bounds = [self._add_initializer(self.model.graph, "mask_bound", tensor, name) for tensor in tensors]
        return self._add_node("Clip", [value, *bounds], ir.DataType.FLOAT, value, user)

    def _as(self, value: ir.Value, narrow: bool, user: ir.Node) -> ir.Value:
        """A value that was float32, in the dtype that `user` needs."""
        if narrow == (value in self._narrowed):
            return value
        limit = self._limits.get(user.name) if is_stored(value) else None
        if (value, limit) not in self._others:
            if is_stored(value):
                other = self._narrow_constant(value, user)
            else:
                source = self._clipped_mask(value, user) if narrow and value.name in self._masked else value
                dtype = self._to.onnx if narrow else ir.DataType.FLOAT
                other = self._add_node("Cast", [source], dtype, source, value.producer() or user, to=int(dtype))
            self._others[value, limit] = other
        return self._others[value, limit]

    def _set_dtype_attribute(self, node: ir.Node) -> None:
        name = DTYPE_ATTRIBUTES[node.op_type]
        if name == "value":
            old = node.attributes[name].as_tensor().numpy() if name in node.attributes else np.zeros(1, np.float32)
            node.attributes[name] = ir.AttrTensor(name, self._narrow_tensor(old, node))
        elif name != "output_dtype" or name in node.attributes:
            node.attributes[name] = ir.AttrInt64(name, int(self._to.onnx))

    def _rewrite_node(self, node: ir.Node) -> None:
        ports = self._ports.get(node.name)
        for position, value in enumerate(node.inputs):
            if value and (is_float32(value) or value in self._narrowed) and not is_indifferent(node, position):
                node.replace_input_with(position, self._as(value, bool(ports and position in ports.inputs), node))
        for body in subgraphs(node):
            self.rewrite_graph(body, set(ends_of(body)) if ports else set(), node)
        if ports:
            for position in ports.outputs:
                self._narrow(node.outputs[position])
            if node.op_type in DTYPE_ATTRIBUTES and 0 in ports.outputs:
                self._set_dtype_attribute(node)

    def rewrite_graph(self, graph: ir.Graph, narrow_ends: Collection[ir.Value], owner: ir.Node | None = None) -> None:
        """`owner` is the node that has the graph as its body."""
        for value in graph.inputs:
            if value in narrow_ends and is_float32(value):
                self._narrow(value)
        for node in list(graph):
            self._rewrite_node(node)
        for position, value in enumerate(graph.outputs):
            cause = value.producer() or owner or next(iter(graph), None)
            if cause and (is_float32(value) or value in self._narrowed):
                graph.outputs[position] = self._as(value, value in narrow_ends, cause)

    def cast_ends(self, dtypes: Mapping[str, ir.DataType]) -> None:
        """Gives these float32 inputs and outputs another dtype, with a cast between each and the rest of the model."""
        graph = self.model.graph
        for value in graph.inputs:
            if dtype := dtypes.get(str(value.name)):
                uses, value.type = list(value.uses()), ir.TensorType(dtype)
                for user, position in uses:
                    user.replace_input_with(position, self._cast_once(value, ir.DataType.FLOAT, user))
        for position, value in enumerate(graph.outputs):
            if (dtype := dtypes.get(self._output_names[position])) and value.dtype != dtype:
                graph.outputs[position] = self._cast_once(value, dtype, value.producer() or graph[0])

    def _cast_once(self, value: ir.Value, dtype: ir.DataType, cause: ir.Node) -> ir.Value:
        if (value, dtype) not in self._end_casts:
            self._end_casts[value, dtype] = self._add_node("Cast", [value], dtype, value, cause, to=int(dtype))
        return self._end_casts[value, dtype]

    def restore_output_names(self) -> None:
        """An output that is now a cast takes the name from the value that it casts."""
        by_name = ir.convenience.create_value_mapping(self.model.graph)
        for value, name in zip(self.model.graph.outputs, self._output_names, strict=True):
            if value.name != name:
                by_name[name].name = self._names.fresh(f"{name}_before_cast")
                value.name = name

    def drop_replaced_constants(self) -> None:
        """A constant that nothing needs in float32 any more hands its name to its narrow copy."""
        for (old, _), new in self._others.items():
            if is_stored(old) and old.graph is not None and not old.uses() and not old.is_graph_output():
                graph, producer, maker, name = old.graph, old.producer(), new.producer(), str(old.name)
                if producer and maker:
                    graph.remove(producer, safe=True)
                    maker.name = producer.name
                else:
                    del graph.initializers[name]
                if not new.is_graph_output():
                    new.name = name


def rewritten(
    source: Exported, narrow: Mapping[ir.Node, Ports], masks: Masks, to: Format, ends: Mapping[str, ir.DataType]
) -> Exported:
    """`ends` has the new dtype of each of the model's own inputs and outputs that is not to stay float32."""
    rewriter = _Rewriter(source, narrow, masks, to)
    graph = rewriter.model.graph
    narrow_ends = {value for value in ends_of(graph) if ends.get(str(value.name)) == to.onnx}
    rewriter.rewrite_graph(graph, narrow_ends)
    rewriter.cast_ends({name: dtype for name, dtype in ends.items() if dtype != to.onnx})
    rewriter.restore_output_names()
    rewriter.drop_replaced_constants()
    return Exported(rewriter.model, rewriter.origins)
