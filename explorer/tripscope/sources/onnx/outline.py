"""The model as one flat list of nodes, with no weights. Inputs, initializers and subgraphs are all in it."""

import graphlib
import heapq
import math
from collections import ChainMap, Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
from onnx import AttributeProto, TensorProto

from tripscope.report.schema.stages import Role
from tripscope.report.schema.tensors import UNKNOWN_TYPE, TensorType
from tripscope.sources.onnx.graphs import (
    Attributes,
    Malformed,
    all_nodes,
    constant_tensors,
    element_name,
    subgraphs,
    text,
    true_inputs,
)
from tripscope.sources.onnx.parser import Refusal, key_number, node_key
from tripscope.sources.onnx.recorded import module_of
from tripscope_core.base.dtypes import Array
from tripscope_core.base.origins import NO_STACK, Origin, Stack

Port = tuple[int, int]  # a node, and one of its results
Scope = ChainMap[str, Port]

_MOST_SHOWN = 16
_REARRANGES = {"Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze", "Transpose"}
_ON_SIZES = _REARRANGES | {"Gather", "Concat", "Slice", "Split", "ReduceProd", "Where", "Equal", "Less", "Greater"}
_ON_SIZES |= {"Add", "Sub", "Mul", "Div", "Mod", "Neg", "Min", "Max", "Floor", "Ceil", "Not", "And", "Or"}


@dataclass
class OnnxNode:
    name: str  # unique among all of the outline's nodes
    kind: str
    role: Role
    outputs: list[str]
    types: list[TensorType]  # as far as the file states them
    module: str = ""
    operands: list[Port] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    stack: Stack = NO_STACK
    stated_name: str = ""  # as the model has it, which may be empty or shared
    origins: tuple[Origin, ...] = ()
    domain: str = ""  # unless it is ONNX's own
    inner_nodes: int = 0  # how many of the nodes right before it are in its subgraphs
    refusal: Refusal | None = None  # that can be told without the parser
    dims: tuple[int, ...] | None = None  # of a tensor that the file stores
    is_weight: bool = False  # a constant whose values are not shown
    inputs: list[Port | None] = field(default_factory=list)  # by the op's own positions, of which some may be empty
    settings: Attributes | None = None  # of an op of ONNX's own domain

    def maker(self, position: int) -> int | None:
        """The node that makes one of the op's inputs."""
        port = self.inputs[position] if position < len(self.inputs) else None
        return port[0] if port else None


def stated_type(of: onnx.TypeProto) -> TensorType:
    if not of.HasField("tensor_type"):
        return TensorType((of.WhichOneof("value") or "?").removesuffix("_type"), None)
    name, dims = element_name(of.tensor_type.elem_type), of.tensor_type.shape.dim
    sizes = [dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None for dim in dims]
    return TensorType.of(name, sizes) if of.tensor_type.HasField("shape") else TensorType(name, None)


def _tensor_type(tensor: TensorProto) -> TensorType:
    return TensorType.of(element_name(tensor.data_type), tensor.dims)


def _without_values(sparse: onnx.SparseTensorProto) -> TensorProto:
    """It has the shape of the whole tensor, which `values` does not."""
    return TensorProto(name=text(sparse.values.name), data_type=sparse.values.data_type, dims=sparse.dims)


def _short_values(tensor: TensorProto) -> Array | None:
    is_short = len(tensor.dims) <= 1 and 0 <= math.prod(tensor.dims) <= _MOST_SHOWN
    if not is_short or tensor.data_location == TensorProto.EXTERNAL:
        return None
    try:
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):  # the parser will say what is wrong with it
        return None


def _literal(tensor: TensorProto) -> str:
    """The values of a short tensor, and nothing for any other."""
    values = _short_values(tensor)
    return "" if values is None else str(values[()]).replace("\n", "")[:200]


def _attribute(attribute: AttributeProto) -> str:
    if attribute.HasField("t"):
        return _literal(attribute.t) or str(_tensor_type(attribute.t))
    if attribute.HasField("s"):
        return repr(attribute.s[:200].decode(errors="replace"))
    if attribute.HasField("f") or attribute.HasField("i"):
        return f"{attribute.f:g}" if attribute.HasField("f") else str(attribute.i)
    if count := len(attribute.ints) + len(attribute.floats) + len(attribute.strings):
        if count > _MOST_SHOWN:
            return f"{count} values"
        words = [each[:200].decode(errors="replace") for each in attribute.strings]
        return str([*attribute.ints, *(float(f"{each:g}") for each in attribute.floats), *words])
    return "subgraph" if attribute.HasField("g") else "..."


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """The names that a node takes from around it, through its subgraphs too."""
    yield from filter(None, node.input)
    for _, graph in subgraphs(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own.update(name for each in graph.node for name in each.output)
        inner = [*(name for each in graph.node for name in _reads(each)), *(each.name for each in graph.output)]
        yield from (name for name in inner if name not in own)


def _sorted(nodes: Sequence[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """ONNX asks for makers before users, but tools that edit graphs often break that, and the parser accepts it."""
    makers = {name: index for index, node in enumerate(nodes) for name in node.output}
    needs = {index: {makers[name] for name in _reads(node) if name in makers} for index, node in enumerate(nodes)}
    if all(maker < index for index, own in needs.items() for maker in own):
        return list(nodes)
    sorter, ready, order = graphlib.TopologicalSorter(needs), list[int](), []
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        node = nodes[error.args[1][0]]
        raise Malformed(f"its nodes form a cycle, through the {node.op_type} {node.name!r}") from None
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        order.append(heapq.heappop(ready))  # the earliest, so that nodes which are in order stay so
        sorter.done(order[-1])
    return [nodes[index] for index in order]


class Outline:
    """It is made from the parser's copy of the model, in which it renames each node to its key.

    By that key, the parser's layers and errors lead back here. An initializer gets its key as its doc string.
    """

    def __init__(
        self,
        model: onnx.ModelProto,
        stack_of: Callable[[onnx.NodeProto], Stack],
        origins: Mapping[str, tuple[Origin, ...]],
    ) -> None:
        """A node, an initializer or an input whose name is in `origins` takes its stack and its module from there."""
        self.nodes: list[OnnxNode] = []
        self._stack_of, self._origins = stack_of, origins
        self._names: Counter[str] = Counter()
        self.opset = next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 0)
        for function in model.functions:
            for inner in all_nodes(function.node):
                inner.name = inner.op_type  # the key of the call is the one that counts
        self.outputs = self._add_graph(model.graph, ChainMap(), None)
        #: The index here of each of the model's own nodes, in the order of `all_nodes`.
        self.in_model_order = [key_number(node.name) for node in all_nodes(model.graph.node)]
        for node in reversed(self.nodes):  # a constant goes with its first user
            for index, _ in node.operands:
                if self.nodes[index].role == "constant":
                    self.nodes[index].module = node.module

    def exported_names(self) -> list[str]:
        """Each node's name in an exported model. An op keeps its own, unless it has none or an earlier op has it."""
        names = [node.stated_name for node in self.nodes]
        stated, used = set(names), {""}
        for index in self.in_model_order:
            if names[index] in used:
                names[index] = self.nodes[index].name
                while names[index] in stated or names[index] in used:
                    names[index] += "_"
            used.add(names[index])
        return names

    def makers(self) -> dict[str, Port]:
        """Of the values whose names are unique. Two subgraphs may use the same."""
        counts = Counter(name for node in self.nodes for name in node.outputs)
        ports = {name: (index, port) for index, node in enumerate(self.nodes) for port, name in enumerate(node.outputs)}
        return {name: port for name, port in ports.items() if counts[name] == 1}

    def _add(self, node: OnnxNode, scope: Scope, stated_name: str) -> None:
        node.stated_name, node.origins = stated_name, self._origins.get(stated_name, ())
        if node.origins:
            node.stack, node.module = node.origins[0].call.stack, node.origins[0].call.module
        base = node.name
        while node.name in self._names:
            self._names[base] += 1
            node.name = f"{base}#{self._names[base]}"
        self._names[node.name] = 1
        for port, name in enumerate(node.outputs):
            if name in scope.maps[0]:
                raise Malformed(f"it defines the value {name!r} twice")
            scope[name] = (len(self.nodes), port)
        self.nodes.append(node)

    def _add_graph(self, graph: onnx.GraphProto, outer: Scope, within: str | None) -> list[Port]:
        scope, module = outer.new_child(), within or ""
        for each in true_inputs(graph):
            node = OnnxNode(text(each.name), "input", "input", [each.name], [stated_type(each.type)], module)
            if within is not None:
                node.kind, node.role = "argument", "op"
            self._add(node, scope, each.name)
        for tensor in (*graph.initializer, *map(_without_values, graph.sparse_initializer)):
            node = OnnxNode(text(tensor.name), "initializer", "constant", [tensor.name], [_tensor_type(tensor)], module)
            # An initializer shows its values only if they are the kind that gives shapes and axes.
            if tensor.data_type in (TensorProto.INT64, TensorProto.INT32) and (value := _literal(tensor)):
                node.attributes["value"] = value
            node.is_weight, node.dims = not node.attributes, tuple(tensor.dims)
            tensor.doc_string = node_key(len(self.nodes))
            self._add(node, scope, tensor.name)
        declared = {each.name: each.type for each in (*graph.value_info, *graph.output)}
        for proto in _sorted(graph.node):
            self._add_node(proto, scope, module, declared)
        if lacking := [each.name for each in graph.output if each.name not in scope]:
            raise Malformed(f"nothing makes its output {lacking[0]!r}")
        return [scope[each.name] for each in graph.output]

    def _add_node(self, proto: onnx.NodeProto, scope: Scope, within: str, declared: dict[str, Any]) -> None:
        outputs, kind = [text(name) for name in proto.output if name], text(proto.op_type)
        types = [stated_type(declared[name]) if name in declared else UNKNOWN_TYPE for name in outputs]
        node = OnnxNode(text(proto.name) or f"{kind}_{len(self.nodes)}", kind, "op", outputs, types)
        node.module, node.stack = ".".join(filter(None, [within, module_of(proto)])), self._stack_of(proto)
        node.attributes = {text(each.name): _attribute(each) for each in proto.attribute}
        if text(proto.domain) not in ("", "ai.onnx"):
            node.attributes["domain"] = node.domain = proto.domain
        else:
            node.settings = Attributes(proto, self.opset)
        node.inputs = [scope.get(name) for name in proto.input]
        node.operands = list(filter(None, node.inputs))
        if lacking := [name for name, port in zip(proto.input, node.inputs, strict=True) if name and not port]:
            node.refusal = Refusal(None, "invalid", f"Nothing makes its input {lacking[0]!r}.")
        node.role = self._role(node)
        if kind == "Constant":
            tensors = constant_tensors(proto)[:1]
            node.types = [_tensor_type(each) for each in tensors] * len(types) or types
            node.dims = tuple(tensors[0].dims) if tensors else None
            node.is_weight = any(_short_values(each) is None for each in tensors)
        before = len(self.nodes)
        for name, graph in subgraphs(proto):
            path = [node.module, node.name.rpartition("/")[2].replace(".", "_"), text(name).removesuffix("_branch")]
            node.operands += self._add_graph(graph, scope, ".".join(filter(None, path)))
        node.inner_nodes = len(self.nodes) - before
        self._add(node, scope, proto.name)
        proto.name = node_key(len(self.nodes) - 1)
        proto.ClearField("doc_string")  # the parser needs neither, and they may be most of the model
        proto.ClearField("metadata_props")

    def _holds_a_table(self, index: int) -> bool:
        """Whether a node is a constant, perhaps rearranged, that is too large to be sizes."""
        node = self.nodes[index]
        while node.role == "constant" and node.operands:
            node = self.nodes[node.operands[0][0]]
        return node.dims is not None and (len(node.dims) > 1 or math.prod(node.dims) > _MOST_SHOWN)

    def _role(self, node: OnnxNode) -> Role:
        sources = [self.nodes[index].role for index, _ in node.operands]
        if node.kind == "Constant" or (node.kind in _REARRANGES and set(sources) == {"constant"}):
            return "constant"
        on_sizes = node.kind in _ON_SIZES and "shape" in sources and set(sources) <= {"shape", "constant"}
        on_sizes = on_sizes and not any(self._holds_a_table(index) for index, _ in node.operands)
        return "shape" if on_sizes or node.kind in ("Shape", "Size") else "op"
