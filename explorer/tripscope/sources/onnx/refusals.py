"""Finds all the nodes that NVIDIA's parser refuses.

The parser checks each node's op and attributes, and only then translates them, up to the first that fails. So the
refused nodes are cut out, their results become inputs, and it is asked again. ONNX's shape inference can crash, so this
is for the child process.
"""

import time
from collections.abc import Callable, Iterator

import onnx
from onnx import TensorProto

from tripscope.sources.onnx.graphs import ELEMENTS, all_graphs, all_nodes, subgraphs, tensor_fault, true_inputs
from tripscope.sources.onnx.inference import infer
from tripscope.sources.onnx.parser import Refusal, key_number

MOST_SECONDS = 30
_GUESS = onnx.helper.make_tensor_type_proto(TensorProto.FLOAT, [])
#: What decides a refusal that does not depend on the node's inputs.
_TRAITS: dict[str, Callable[[onnx.NodeProto], object]] = {
    "missing op": lambda node: (node.domain, node.op_type),
    "missing plugin": lambda node: (node.domain, node.op_type, *(each.SerializeToString() for each in node.attribute)),
}


def _number(of: onnx.NodeProto | TensorProto) -> int:
    return key_number(of.doc_string if isinstance(of, TensorProto) else of.name)


def _fault(tensor: TensorProto) -> Refusal | None:
    return tensor_fault(tensor, len(tensor.raw_data) or None)


def _named(refusal: Refusal) -> Refusal:
    """An initializer within a function has no node to stand for it."""
    name = refusal.initializer
    return refusal._replace(detail=f"The initializer {name!r:.200}: {refusal.detail}") if name else refusal


def _is_usable(of: onnx.TypeProto) -> bool:
    return of.tensor_type.elem_type in ELEMENTS and of.tensor_type.HasField("shape")


class _Remainder:
    """What is left of a model. An input is `doubtful` if a node may refuse it, and yet take what it stands for."""

    def __init__(self, data: bytes) -> None:
        self.model = model = onnx.ModelProto.FromString(data)
        for graph in all_graphs(model.graph):
            graph.node.sort(key=_number)  # makers first
        self._types = infer(model)
        self._inputs = {each.name for each in model.graph.input}
        self._varying = {each.name for graph in all_graphs(model.graph) for each in true_inputs(graph)}
        for node in all_nodes(model.graph.node):
            if subgraphs(node) or not self._varying.isdisjoint(node.input):
                self._varying.update(node.output)
        self.doubtful: set[str] = set()
        self._replace_unusable_inputs()
        self.has_new_inputs = bool(self.doubtful)  # since the last attempt

    def _replace_unusable_inputs(self) -> None:
        for each in true_inputs(self.model.graph):
            if not _is_usable(each.type):
                each.type.CopyFrom(_GUESS)
                self.doubtful.add(each.name)

    def alike(self, refusals: list[Refusal]) -> list[Refusal]:
        """The further nodes that would get one of these refusals whatever their inputs. Each saves an attempt."""
        nodes = {_number(node): node for node in all_nodes(self.model.graph.node)}
        found = []
        for fault, trait in _TRAITS.items():
            refused = {trait(nodes[each.node]): each for each in refusals if each.fault == fault and each.node in nodes}
            for number, node in nodes.items() if refused else ():
                if like := refused.get(trait(node)):
                    found.append(like._replace(node=number))
        return found

    def explained(self, refusals: list[Refusal]) -> list[Refusal]:
        """If the parser could not read a stored tensor, adds all that it cannot read, each with the cause.

        The initializers among them become inputs.
        """
        if not (unread := [each for each in refusals if each.fault == "unreadable"]):
            return refusals
        found, unread_names = [], {each.initializer for each in unread}
        for node in all_nodes(self.model.graph.node):
            faults = [_fault(each.t) for each in node.attribute if node.op_type == "Constant" and each.HasField("t")]
            found += [fault._replace(node=_number(node)) for fault in faults if fault]
        for graph in all_graphs(self.model.graph):
            for position, tensor in reversed(list(enumerate(graph.initializer))):
                if fault := _fault(tensor) or (unread[0] if tensor.name in unread_names else None):
                    found.append(fault._replace(node=_number(tensor), initializer=tensor.name))
                    self._stand_in(tensor.name)
                    self.has_new_inputs = True
                    del graph.initializer[position]
        self._replace_unusable_inputs()  # older files list their initializers there too
        placed = {each.initializer for each in found} - {None}
        return found + [_named(each) for each in refusals if each.initializer not in placed]

    def cut(self, graph: onnx.GraphProto, numbers: set[int], with_doubtful: bool) -> bool:
        """Removes those nodes, and optionally all that take a doubtful input. Tells whether any went."""
        gone, changed = [], False
        for position, node in enumerate(graph.node):
            taken = [*node.input]
            for _, inner in subgraphs(node):
                changed |= self.cut(inner, numbers, with_doubtful)
                taken += [each.name for each in inner.output]
            if _number(node) in numbers or (with_doubtful and not self.doubtful.isdisjoint(taken)):
                gone.append(position)
                for name in filter(None, node.output):
                    self._stand_in(name)
        for position in reversed(gone):
            del graph.node[position]
        return changed or bool(gone)

    def _stand_in(self, name: str) -> None:
        of = self._types.get(name, onnx.TypeProto())
        may_be_sizes = of.tensor_type.elem_type in (TensorProto.INT32, TensorProto.INT64)
        if not _is_usable(of) or name not in self._varying or (may_be_sizes and len(of.tensor_type.shape.dim) <= 1):
            self.doubtful.add(name)
        if name not in self._inputs:
            self._inputs.add(name)
            self.model.graph.input.add(name=name, type=of if _is_usable(of) else _GUESS)


def all_refusals(data: bytes, first: list[Refusal], attempt: Callable[[bytes], list[Refusal]]) -> Iterator[Refusal]:
    """`first` is what `attempt` gave for the whole model."""
    rest, deadline = _Remainder(data), time.monotonic() + MOST_SECONDS
    first = rest.explained(first)
    if rest.doubtful:  # the caller knows of the inputs that TensorRT cannot take
        first = [each for each in first if each.node is not None]
    yield from first
    refusals = first
    while True:
        yield from (alike := rest.alike(refusals))
        numbers = {each.node for each in refusals + alike if each.node is not None}
        if not (rest.cut(rest.model.graph, numbers, with_doubtful=False) or rest.has_new_inputs):
            return
        if time.monotonic() > deadline:
            yield Refusal(None, "out of time", f"There may be more: the search stopped after {MOST_SECONDS} seconds.")
            return
        refusals, rest.has_new_inputs = attempt(rest.model.SerializeToString()), False
        if not any(each.by_check for each in refusals) and rest.cut(rest.model.graph, set(), with_doubtful=True):
            refusals = attempt(rest.model.SerializeToString())
        refusals = rest.explained(refusals)
        yield from (each for each in refusals if each.node is not None)
