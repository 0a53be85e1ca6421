"""A saved graph as a module. It looks each op up in a table or among PyTorch's own, and evaluates none of the file."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
import torch
from torch._export.serde import serialize

from tripscope.sources.torch.archive import Archive, Argument, Graph, Node
from tripscope.sources.torch.nesting import unique
from tripscope.sources.torch.stacks import Place, stating
from tripscope_core.base.origins import Stack

_OP = re.compile(r"torch\.ops\.(aten|prims)\.(\w+)\.(\w+)")
_REACH_OUTSIDE = ("from_file", "_print")
_ON_SIZES = "add and_ eq floordiv ge getitem gt le lt mod mul ne neg or_ pos sub truediv".split()
_OF_TORCH = "sym_float sym_int sym_ite sym_max sym_min sym_not sym_sqrt".split()


def _with_grad_setting(enabled: bool, body: Callable[..., Any], *operands: Any) -> Any:
    return body(*operands)


def _with_autocast(device: str, dtype: Any, enabled: bool, cache: Any, body: Callable[..., Any], *operands: Any) -> Any:
    with torch.autocast("cpu", dtype, enabled):
        return body(*operands)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"_operator.{name}": getattr(operator, name) for name in _ON_SIZES},
    **{f"torch.{name}": getattr(torch, name) for name in _OF_TORCH},
    "_operator.pow": lambda base, exponent: base ** min(exponent, 64),
    "math.trunc": math.trunc,
    "torch.ops.aten._assert_scalar.default": lambda condition, message: torch._check(condition),
    "torch.ops.aten._assert_tensor_metadata.default": lambda *tensor_and_facts: None,
    "torch.ops.higher_order.cond": lambda *arguments: torch.ops.higher_order.cond(*arguments[:3], tuple(arguments[3])),
    "torch.ops.higher_order.wrap_with_set_grad_enabled": _with_grad_setting,
    "torch.ops.higher_order.wrap_with_autocast": _with_autocast,
}
_CONSTANTS: dict[str, Callable[[Any], Any]] = {
    "as_none": lambda _: None,
    "as_float": float,  # which may be written as "Infinity"
    "as_floats": lambda values: list(map(float, values)),
    "as_complex": lambda value: complex(value["real"], value["imag"]),
    "as_device": lambda _: torch.device("cpu"),
    "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE.__getitem__,
    "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT.__getitem__,
    "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT.__getitem__,
    **dict.fromkeys(("as_int", "as_ints", "as_bool", "as_bools", "as_string", "as_strings"), lambda value: value),
}
_ONE_OF_SEVERAL = ("as_sym_int", "as_sym_bool", "as_sym_float", "as_optional_tensor")


def _caller(target: str) -> Callable[[dict[str, Any]], Any]:
    """Takes the arguments by name, in order."""
    if target in _FUNCTIONS:
        return lambda arguments: _FUNCTIONS[target](*arguments.values())
    if (found := _OP.fullmatch(target)) and found[2] not in _REACH_OUTSIDE:
        op = getattr(getattr(getattr(torch.ops, found[1]), found[2], None), found[3], None)
        is_on_sizes = found[2].startswith("sym_")
        if isinstance(op, torch._ops.OpOverload) and (is_on_sizes or torch._C._dispatch_has_kernel(op.name())):
            return partial(_call_op, op)
    raise ValueError(f"it uses {target!r:.80}, and only PyTorch's own ops on tensors are taken from a file")


def _call_op(op: Any, arguments: dict[str, Any]) -> Any:
    positional = []
    for parameter in op._schema.arguments:
        if parameter.kwarg_only or parameter.name not in arguments:
            break
        positional.append(arguments.pop(parameter.name))
    return op(*positional, **arguments)


def _value(argument: Argument, values: dict[str, Any]) -> Any:
    [(kind, content)] = argument.items()
    if kind in _CONSTANTS:
        return _CONSTANTS[kind](content)
    if kind in ("as_tensor", "as_name"):
        return values[content if kind == "as_name" else content["name"]]
    if kind == "as_tensors":
        return [values[each["name"]] for each in content]
    if kind in _ONE_OF_SEVERAL:
        return _value(content, values)
    if kind.removesuffix("s") in _ONE_OF_SEVERAL:
        return [_value(each, values) for each in content]
    raise ValueError(f"The saved program has an argument of the kind {kind!r:.60}, which tripscope does not read.")


def _assign(argument: Argument, value: Any, values: dict[str, Any]) -> None:
    [(kind, content)] = argument.items()
    if kind in ("as_tensor", "as_name"):
        values[content if kind == "as_name" else content["name"]] = value
    elif kind == "as_tensors":
        values.update(zip((each["name"] for each in content), value, strict=True))
    elif kind in _ONE_OF_SEVERAL:
        _assign(content, value, values)


class _Replay:
    __slots__ = ("_graph", "_steps")

    def __init__(self, graph: Graph, read_stack: Callable[[str], Stack]) -> None:
        """Raises ValueError for an op that may not be run."""
        self._graph = graph
        self._steps = [
            (node, _caller(node.target), _place(node, read_stack), _subgraphs(node, read_stack)) for node in graph.nodes
        ]

    def run(self, *inputs: Any) -> tuple[Any, ...]:
        values: dict[str, Any] = {}
        for argument, value in zip(self._graph.inputs, inputs, strict=True):
            _assign(argument, value, values)
        for node, call, place, subgraphs in self._steps:
            with stating(place):
                arguments = {
                    each.name or str(position): subgraphs.get(position) or _value(each.arg, values)
                    for position, each in enumerate(node.inputs)
                }
                result = call(arguments)
            is_one_list = any("as_tensors" in each for each in node.outputs[:1])
            is_several = isinstance(result, (list, tuple)) and not is_one_list
            for argument, value in zip(node.outputs, result if is_several else [result], strict=False):
                _assign(argument, value, values)
        return tuple(_value(each, values) for each in self._graph.outputs)


def _subgraphs(node: Node, read_stack: Callable[[str], Stack]) -> dict[int, Callable[..., Any]]:
    found = {position: each.arg["as_graph"] for position, each in enumerate(node.inputs) if "as_graph" in each.arg}
    return {
        position: _Replay(msgspec.convert(each["graph"], Graph), read_stack).run for position, each in found.items()
    }


def _place(node: Node, read_stack: Callable[[str], Stack]) -> Place:
    """Each entry of the module stack is a key, a path and a class."""
    *_, innermost = node.metadata.get("nn_module_stack", "").split(";")
    path = "".join(innermost.split(",")[1:2])
    return Place(read_stack(node.metadata.get("stack_trace", "")), "" if path.startswith("_empty_nn_module") else path)


class SavedProgram(torch.nn.Module):
    """It takes its inputs by name, and returns its outputs so."""

    def __init__(self, archive: Archive, input_names: Sequence[str], read_stack: Callable[[str], Stack]) -> None:
        super().__init__()
        self._replay = _Replay(archive.graph, read_stack).run
        self._input_count, self._output_paths = len(archive.signature.input_specs), archive.output_paths
        self._output_specs = archive.signature.output_specs
        #: By their positions among the graph's inputs. The others there are constants, which it does not read.
        self._inputs: dict[int, str] = {}
        self._weights: dict[int, str] = {}
        self._paths: dict[str, str] = {}  # of each weight in this module, by its saved name
        names = iter(input_names)
        for position, spec in enumerate(archive.signature.input_specs):
            [(kind, fields)] = spec.items()
            if kind in ("parameter", "buffer", "tensor_constant"):
                name = fields[f"{kind}_name"]
                self._weights[position] = self._paths[name] = self._add_weight(name, archive.weights[name])
            elif is_tensor_input(spec):
                self._inputs[position] = next(names)
        self.eval()

    def _add_weight(self, name: str, weight: torch.Tensor) -> str:
        *parents, last = [re.sub(r"\W", "_", part, flags=re.ASCII) for part in name.split(".")]
        owner: torch.nn.Module = self
        for part in parents:
            if part not in owner._modules:
                owner.add_module(part, torch.nn.Module())
            owner = owner._modules[part]
        while hasattr(owner, last):  # two names may differ only in the characters that were replaced
            last += "_"
        owner.register_buffer(last, weight)
        return ".".join([*parents, last])

    def forward(self, /, **inputs: torch.Tensor) -> dict[str, Any]:
        operands = {position: inputs[name] for position, name in self._inputs.items()}
        operands |= {position: self.get_buffer(path) for position, path in self._weights.items()}
        results, returned = self._replay(*map(operands.get, range(self._input_count))), []
        for spec, result in zip(self._output_specs, results, strict=True):
            if "user_output" in spec:
                returned.append(result)
            elif "buffer_mutation" in spec:  # a decomposed graph returns what the module wrote in place
                parent, _, name = self._paths[spec["buffer_mutation"]["buffer_name"]].rpartition(".")
                setattr(self.get_submodule(parent), name, result)
        outputs: dict[str, Any] = {}
        for path, result in zip(self._output_paths, returned, strict=True):
            outputs[unique(path, outputs)] = result
        return outputs


def is_tensor_input(spec: dict[str, dict[str, Any]]) -> bool:
    return "as_tensor" in spec.get("user_input", {}).get("arg", {})
