"""What `torch.export` made of a module, and a way to run it op by op."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.export.graph_signature import InputKind

from tripscope.sources.torch.call import as_tensors
from tripscope.sources.torch.dims import Sizes
from tripscope.sources.torch.stacks import Place
from tripscope.sources.torch.tensors import to_array, to_tensor
from tripscope_core.base.dtypes import Array
from tripscope_core.base.origins import Stack
from tripscope_core.building.shared import shared_copies, writable_views

#: In a node's `meta`: its index in `Notes.places`.
PLACE_KEY = "tripscope_place"
#: These only run their subgraph under some setting, such as `torch.no_grad()`.
WRAPPERS = ("wrap_with_set_grad_enabled", "wrap_with_autocast")

#: Is given each node of the graph with its result, before a later op can write to that.
Watcher = Callable[[torch.fx.Node, Any], None]


def op_name(node: torch.fx.Node) -> str:
    """Such as "aten.linear", "cond" or "add"."""
    if isinstance(node.target, torch._ops.OpOverload):
        return str(node.target.overloadpacket)
    return str(getattr(node.target, "__name__", node.target))


def is_assertion(node: torch.fx.Node) -> bool:
    """The exporter drops these."""
    return node.op == "call_function" and op_name(node).startswith(("aten._assert", "aten.sym_constrain_range"))


class _Runner(torch.fx.Interpreter):
    def __init__(self, module: torch.fx.GraphModule, watch: Watcher) -> None:
        super().__init__(module)
        self._watch, self.extra_traceback = watch, False

    def run_node(self, node: torch.fx.Node) -> Any:
        if is_assertion(node):
            return None
        result = super().run_node(node)
        if node.op == "get_attr" and all(op_name(user) in WRAPPERS for user in node.users):
            return _Runner(result, self._watch).run
        self._watch(node, result)
        return result


class Condition(NamedTuple):
    """Something that PyTorch found true of the sizes that it exported at, and went on to rely on."""

    expression: Any
    stack: Stack
    node_trace: str  # the stack trace of the node that PyTorch was rewriting, if it was


@dataclass
class Notes:
    """What an export tells beside the graph."""

    sample: Sizes
    output_names: list[str] = field(default_factory=list)
    #: The label of each of PyTorch's symbols for a dynamic dim.
    symbols: dict[Any, str] = field(default_factory=dict)
    #: It grows further when the graph is translated.
    conditions: list[Condition] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    #: For each tensor that the module read and then assigned anew, the index of the place that made its new value.
    replaced: dict[str, int] = field(default_factory=dict)


class Program:
    def __init__(self, exported: torch.export.ExportedProgram, notes: Notes, kept: Mapping[int, Array]) -> None:
        """`kept` has the frozen weights, by their addresses in the copy that was exported."""
        self.exported, self.notes, self._kept = exported, notes, kept
        specs = exported.graph_signature.input_specs
        self._targets = [None if each.kind == InputKind.USER_INPUT else each.target for each in specs]
        tensors = {**exported.state_dict, **exported.constants}
        arrays = [_kept_array(tensors[name], name, kept) for name in self._targets if name]
        #: By PyTorch's name for each. A tensor from outside the module is copied now.
        self.weights = dict(zip(filter(None, self._targets), shared_copies(arrays), strict=True))

    def rewritten(self, exported: torch.export.ExportedProgram) -> "Program":
        return Program(exported, self.notes, self._kept)

    def placeholders(self) -> list[tuple[torch.fx.Node, str | None]]:
        """Each with the name of its weight, or None if it is an input."""
        return list(zip(self.exported.graph.find_nodes(op="placeholder"), self._targets, strict=True))

    def run(self, inputs: Sequence[Array], watch: Watcher = lambda node, result: None) -> list[Array]:
        """Runs the graph in PyTorch, without the assertions that the engine will not have either."""
        weights = dict(zip(self.weights, writable_views(list(self.weights.values())), strict=True))
        given = iter(as_tensors(inputs))
        arguments = [next(given) if name is None else to_tensor(weights[name]) for name in self._targets]
        with torch.no_grad():
            results = _Runner(self.exported.graph_module, watch).run(*arguments, enable_io_processing=False)
        return [to_array(each) for each in results[-len(self.notes.output_names) :]]


def _kept_array(tensor: torch.Tensor, name: str, kept: Mapping[int, Array]) -> Array:
    array = to_array(tensor, f"The tensor {name!r}")
    frozen = kept.get(array.ctypes.data)
    if frozen is None or not array.flags.c_contiguous:
        return array
    return frozen if (frozen.dtype, frozen.shape) == (array.dtype, array.shape) else array
