"""The torch stage: the exported graph as one flat list of nodes, each with the origin that later stages carry."""

import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from tripscope.report.schema.stages import Port, Role, StageNode, StageRecord
from tripscope.report.schema.tensors import TensorType
from tripscope.report.tables import Tables
from tripscope.sources.torch.call import ROOT
from tripscope.sources.torch.program import PLACE_KEY, WRAPPERS, Program, is_assertion, op_name
from tripscope.sources.torch.stacks import Place
from tripscope.sources.torch.tensors import dtype_name
from tripscope_core.base.origins import NO_STACK, Call, Origin, Stack, new_serial

_UNSHOWN_ARGUMENTS = ("device", "layout", "pin_memory", "memory_format")
_LONGEST_ARGUMENT = 80
_END = 2**63 - 1  # of a slice
_NUMBER_TYPES = (((bool, torch.SymBool), "bool"), ((int, torch.SymInt), "int64"), ((float, torch.SymFloat), "float64"))


@dataclass
class Node:
    fx: torch.fx.Node
    name: str
    kind: str
    role: Role
    types: list[TensorType]
    operands: list[Port] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    stack: Stack = NO_STACK
    module: str = ""
    is_conditional: bool = False  # in a branch or a loop


def without_root(path: str) -> str:
    return "" if path == ROOT else path.removeprefix(f"{ROOT}.")


def _module_of(node: torch.fx.Node) -> str:
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return next((without_root(path) for path in reversed(paths) if path.startswith(ROOT)), "")


class TorchGraph:
    """The inputs come first. An op with several results is one node, and a subgraph's nodes come before its op."""

    def __init__(self, program: Program, input_names: Sequence[str], entry: Stack) -> None:
        self._program = program
        self._labels = {str(symbol): label for symbol, label in program.notes.symbols.items()}
        self.nodes: list[Node] = []
        #: The results that each of PyTorch's nodes stands for.
        self.ports: dict[torch.fx.Node, list[Port]] = {}
        self._names: set[str] = set()
        placeholders = program.placeholders()
        for fx, name in zip((fx for fx, weight in placeholders if weight is None), input_names, strict=True):
            self._add(Node(fx, name, "input", "input", self._types(fx)))
        self._unused_weights = {fx: without_root(weight) for fx, weight in placeholders if weight is not None}
        self.outputs = self._add_graph(program.exported.graph_module, None)[-len(program.notes.output_names) :]
        self._place_helpers()
        if any(node.stack is entry for node in self.nodes):  # that line then counts as outside the model, as in `tp`
            for node in self.nodes[: len(input_names)]:
                node.stack = entry
        self.origins = [
            Origin(Call(node.kind if node.role == "op" else node.name, node.stack, node.module), None, new_serial())
            for node in self.nodes
        ]

    def with_labels(self, size: object) -> str:
        """A size's text, with the user's names for the dynamic dims."""
        return re.sub(r"\bs\d+\b", lambda symbol: self._labels.get(symbol[0], symbol[0]), str(size))

    def type_of(self, value: Any) -> TensorType:
        if isinstance(value, torch.Tensor):
            return TensorType.of(dtype_name(value.dtype), map(self._size, value.shape))
        for kinds, name in _NUMBER_TYPES:
            if isinstance(value, kinds):
                return TensorType(name, [])
        return TensorType("none", None)

    def _size(self, size: Any) -> int | str | None:
        if isinstance(size, int) or size.node.expr.is_number:
            return int(size if isinstance(size, int) else size.node.expr)
        is_known = size.node.expr.free_symbols <= self._program.notes.symbols.keys()  # or it depends on values
        return self.with_labels(size) if is_known else None

    def _types(self, fx: torch.fx.Node) -> list[TensorType]:
        value = fx.meta.get("val")
        return list(map(self.type_of, value if isinstance(value, (list, tuple)) else [value]))

    def _add(self, node: Node) -> None:
        while node.name in self._names:
            node.name += "_"
        self._names.add(node.name)
        self.ports[node.fx] = [Port(len(self.nodes), result) for result in range(len(node.types))]
        self.nodes.append(node)

    def _ports_of(self, argument: Any) -> list[Port]:
        """A weight is added when it is first used."""
        used: list[torch.fx.Node] = []
        torch.fx.node.map_arg(argument, used.append)
        for fx in used:
            if fx in self._unused_weights:
                self._add(Node(fx, self._unused_weights.pop(fx), "weight", "constant", self._types(fx)))
        return [port for fx in used for port in self.ports.get(fx, [])]

    def _add_graph(self, module: torch.fx.GraphModule, outer: Place | None) -> list[Port]:
        """`outer` is the place of the branch or the loop that the graph is in."""
        for fx in module.graph.nodes:
            if fx.op == "output":
                return self._ports_of(fx.args)
            if fx.op != "call_function" or is_assertion(fx):
                continue
            if fx.target is operator.getitem:
                self.ports[fx] = self._ports_of(fx.args[0])[fx.args[1] :][:1]
            else:
                self._add_op(module, fx, outer)
        return []

    def _add_op(self, module: torch.fx.GraphModule, fx: torch.fx.Node, outer: Place | None) -> None:
        operands, kind, place = self._ports_of((fx.args, fx.kwargs)), op_name(fx), self._place_of(fx, outer)
        results = []
        for subgraph in (getattr(module, each.target) for each in fx.all_input_nodes if each.op == "get_attr"):
            inner = subgraph.graph.find_nodes(op="placeholder")
            for placeholder, port in zip(reversed(inner), reversed(operands), strict=False):
                self.ports[placeholder] = [port]
            results += self._add_graph(subgraph, outer if kind in WRAPPERS else place)
        if kind in WRAPPERS:
            self.ports[fx] = results
            return
        is_size = isinstance(fx.meta.get("val"), (torch.SymInt, torch.SymFloat, torch.SymBool))
        node = Node(fx, fx.name, kind, "shape" if is_size else "op", self._types(fx), operands + results)
        node.attributes, node.is_conditional = dict(_attributes(fx)), outer is not None
        node.stack, node.module = place.stack, place.module or ""
        self._add(node)

    def _place_of(self, fx: torch.fx.Node, outer: Place | None) -> Place:
        if outer:  # PyTorch traces a branch apart, from code of its own that has none of the user's lines
            return outer
        if PLACE_KEY not in fx.meta:
            return Place(NO_STACK, "")
        stack, module = self._program.notes.places[fx.meta[PLACE_KEY]]
        return Place(stack, _module_of(fx) if module is None else module)

    def _place_helpers(self) -> None:
        """A weight, or a size that PyTorch computed of its own accord, goes with its first user."""
        helpers = {index for index, node in enumerate(self.nodes) if node.role != "input" and not node.stack.frames}
        for node in reversed(self.nodes):
            for operand in (self.nodes[port.node] for port in node.operands if port.node in helpers):
                if node.stack.frames:
                    operand.stack, operand.module = node.stack, node.module

    def describe(self, tables: Tables) -> StageRecord:
        tables.expect_code_of(node.stack for node in self.nodes)
        records, lines, roles = [], [], _shown_roles(self.nodes)
        for index, (node, origin) in enumerate(zip(self.nodes, self.origins, strict=True)):
            is_value = node.kind in ("input", "weight")
            records.append(
                StageNode(
                    name=node.name,
                    kind=node.kind,
                    label=node.name if is_value else node.kind.removeprefix("aten."),
                    role=roles[index],
                    module=node.module,
                    operands=node.operands,
                    tensors=node.types,
                    attributes=node.attributes,
                    origins=[tables.origin(origin)],
                    text_line=index,
                )
            )
            attributes = [f"{key}={each}" for key, each in node.attributes.items()]
            arguments = [*map(self._written, node.operands), *attributes]
            line = f"{node.kind} {node.name}" if is_value else f"{node.name} = {node.kind}({', '.join(arguments)})"
            lines.append(" ".join(f"{line} : {', '.join(map(str, node.types))}".splitlines()))
        named = zip(self._program.notes.output_names, self.outputs, strict=True)
        lines.append(f"output {', '.join(f'{name}={self._written(port)}' for name, port in named)}")
        summary = f"The graph from torch.export, in PyTorch {torch.__version__}, without its assertions."
        return StageRecord("torch", "ready", summary, "\n".join(lines), records, self.outputs)

    def _written(self, port: Port) -> str:
        node = self.nodes[port.node]
        return f"{node.name}[{port.result}]" if len(node.types) > 1 else node.name


def _shown_roles(nodes: Sequence[Node]) -> list[Role]:
    """Positions and masks that are made from sizes alone count as sizes, so that the graph opens on the data."""
    roles: list[Role] = []
    for node in nodes:
        sources = {roles[port.node] for port in node.operands}
        is_of_sizes = sources == {"shape"} if sources else node.kind == "aten.arange"
        is_index = all(each.dtype in ("int64", "int32", "bool") for each in node.types)
        roles.append("shape" if is_of_sizes and is_index and "rand" not in node.kind else node.role)
    return roles


def _attributes(fx: torch.fx.Node) -> Iterator[tuple[str, str]]:
    """The arguments that are not only other nodes."""
    schema = getattr(fx.target, "_schema", None)
    names = [each.name for each in schema.arguments] if schema else [f"arg{index}" for index in range(len(fx.args))]
    for name, value in (*zip(names, fx.args, strict=False), *fx.kwargs.items()):
        parts = value if isinstance(value, (list, tuple)) else [value]
        is_operands = parts and all(each is None or isinstance(each, torch.fx.Node) for each in parts)
        if not is_operands and name not in _UNSHOWN_ARGUMENTS:
            yield name, str(value).replace(str(_END), "end").removeprefix("torch.")[:_LONGEST_ARGUMENT]
