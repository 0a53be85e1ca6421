"""The network that NVIDIA's parser makes of an ONNX model."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tripscope.sources.onnx.parser import NODE_KEY, parse
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import NO_STACK
from tripscope_core.cuda.bindings import listening, tensorrt
from tripscope_core.network.definition import Network, StandIn
from tripscope_core.network.ordering import in_running_order, inputs_of, kind_of, outputs_of, typed_layers
from tripscope_core.network.writer import NAME, Source
from tripscope_core.trace.graph import Op
from tripscope_core.trace.inputs import DimensionInputInfo

_SAFE_NAME = re.compile(r"[A-Za-z0-9/][A-Za-z0-9_.:/-]{0,200}")  # in the builder's log, which escapes nothing


def settled_layers(definition: Any) -> list[Any]:
    """In running order. TensorRT works shapes out when they are read, and may crash then, so this reads them all."""
    layers = in_running_order(typed_layers(definition))
    with listening(lambda severity, message: None):
        for tensor in (tensor for layer in layers for tensor in outputs_of(layer)):
            tensor.shape  # noqa: B018
    return layers


def stand_in_name(node: int, operand: int | None = None) -> str:
    """Of the input that takes the place of a node's result, or of the copy of one of its operands."""
    return f"stand-in#{node}#{'' if operand is None else operand}"


class Owners(NamedTuple):
    """Ops that stand for the parts of the model, and carry their origins."""

    nodes: list[Op]  # by the number in a node's key
    values: Mapping[str, Op]  # the maker of each value whose name is unique
    #: Gets a node's number and the position of one of its inputs, or None for its output. Gives that, if it is stored.
    stored: Callable[[int, int | None], Array | None]


@dataclass
class OnnxBlueprint:
    name: str
    model: bytes
    lent: dict[str, Array]  # the bytes of the initializers that `model` has no data for
    inputs: list[Op]
    #: Of the short integer inputs that have examples. TensorRT must be told the values that decide a shape.
    values: dict[str, list[int]]
    owners: Owners | None = field(default=None, repr=False)  # a child process does without
    stand_ins: dict[int, StandIn] = field(default_factory=dict, repr=False)  # by node. Their inputs come last.

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self, owners=None, stand_ins={}))

    def network(self) -> "OnnxNetwork":
        return OnnxNetwork(self)

    def contents(self) -> Iterator[bytes | memoryview]:
        yield repr(([op.attrs["info"] for op in self.inputs], self.values)).encode()
        yield self.model
        yield from (data.data for data in self.lent.values())


class OnnxNetwork(Network):
    """Its layers are numbered in the order in which they run. `by_onnx_name` gives the present name of a value."""

    def __init__(self, blueprint: OnnxBlueprint) -> None:
        super().__init__(blueprint.name)
        self._blueprint, definition = blueprint, self.definition
        self._parser, refusals = parse(definition, blueprint.model, blueprint.lent)
        if refusals:
            raise TripyException(
                f"NVIDIA's parser refused the model: {refusals[0].said or refusals[0].fault}", NO_STACK
            )
        self.inputs = blueprint.inputs
        inputs = [definition.get_input(index) for index in range(definition.num_inputs - len(blueprint.stand_ins))]
        outputs = [definition.get_output(index) for index in range(definition.num_outputs)]
        if len(inputs) != len(self.inputs):
            raise TripyException(f"NVIDIA's parser found {len(inputs)} inputs, and not {len(self.inputs)}.", NO_STACK)
        layers = settled_layers(definition)
        if blueprint.owners:
            self._attribute(layers, blueprint.owners)
        keys = (NODE_KEY.search(f"{layer.metadata} {layer.name}") for layer in layers)
        self.layer_keys = [(kind_of(layer), key[0] if key else "") for layer, key in zip(layers, keys, strict=True)]
        self.by_onnx_name = self._rename(layers, inputs, outputs)
        if blueprint.stand_ins:
            self._place_stand_ins(layers, blueprint.stand_ins)
        self.input_names, self.output_names = [each.name for each in inputs], [each.name for each in outputs]

    def _place_stand_ins(self, layers: list[Any], stand_ins: Mapping[int, StandIn]) -> None:
        by_input = {stand_in_name(node): each for node, each in stand_ins.items()}
        for index, layer in enumerate(layers):
            if kind_of(layer) == "IDENTITY" and (each := by_input.get(layer.get_input(0).name)):
                self.stand_ins[index] = each._replace(operands=[self.by_onnx_name[name] for name in each.operands])
                note = "TensorRT-RTX lacks this op, so tripscope has put its own in the place of a layer"
                self.sources[index] = self.sources[index]._replace(note=note)

    def _attribute(self, layers: list[Any], owners: Owners) -> None:
        """The parser names the node behind most layers. Any other layer is put with the first that uses it."""
        users: dict[str, Op] = {}
        for index, layer in reversed(list(enumerate(layers))):
            kind, made = kind_of(layer), [tensor.name for tensor in outputs_of(layer)]
            key, note = NODE_KEY.search(layer.metadata) or NODE_KEY.search(layer.name), None
            names = [layer.name, *made] if kind == "CONSTANT" else made
            named = [owners.values[name] for name in names if name in owners.values]
            if key and not (named and kind == "CONSTANT"):
                owner = owners.nodes[int(key[1])]
            elif named:
                owner = named[0]
            else:
                neighbours = [users[name] for name in made if name in users]
                neighbours += [source.op for source in self.sources[-1:]] + owners.nodes[-1:]
                owner, note = neighbours[0], "NVIDIA's parser added it; it is linked to the node that needs it first"
            users |= {tensor.name: owner for tensor in inputs_of(layer).values()}
            self.sources.append(Source(owner, note))
            if kind == "CONSTANT" and named:
                self._keep_opaque(layer.weights, index, owners, owner, None)
            elif kind in ("CONVOLUTION", "DECONVOLUTION") and not note:
                self._keep_opaque(layer.kernel, index, owners, owner, 1)
                self._keep_opaque(layer.bias, index, owners, owner, 2)
        self.sources.reverse()

    def _keep_opaque(self, weights: Any, index: int, owners: Owners, owner: Op, position: int | None) -> None:
        """The bindings do not show weights of a dtype that NumPy lacks, so those are taken from the model."""
        if isinstance(weights, tensorrt().Weights) and weights.size:
            array = owners.stored(owner.attrs["node"], position)
            if array is not None and array.size == weights.size:
                (self.arrays if position is None else self.parameters[position])[index] = array

    def _rename(self, layers: list[Any], inputs: list[Any], outputs: list[Any]) -> dict[str, str]:
        """Inputs and outputs keep their names where those are safe, because an engine's users know them by those."""
        tensors = {tensor.name: tensor for tensor in inputs}
        wanted = {}
        for index, layer in enumerate(layers):
            layer.name, layer.metadata = f"op{index}_{kind_of(layer).lower()}", f"[op{index}]"
            for position, tensor in enumerate(outputs_of(layer)):
                tensors[tensor.name], wanted[tensor.name] = tensor, f"op{index}_{position}"
        for side, ends in (("output", outputs), ("input", inputs)):
            for index, old in enumerate(tensor.name for tensor in ends):
                new = old if _SAFE_NAME.fullmatch(old) and not NAME.search(old) else f"{side}{index}"
                while new != old and new in tensors:
                    new += "_"
                wanted[old] = new
        for index, (old, tensor) in enumerate(tensors.items()):
            if NAME.search(old):  # or it may be in the way
                tensor.name = f"moved#{index}#"
        for old, tensor in tensors.items():
            if tensor.name != wanted[old]:
                tensor.name = wanted[old]
        return wanted

    def input_lacking_values(self) -> int | None:
        for index, op in enumerate(self.inputs):
            has_values = isinstance(op.attrs["info"], DimensionInputInfo) or op.attrs["name"] in self._blueprint.values
            if not has_values and self.definition.get_input(index).is_shape_tensor:
                return index
        return None

    def profile(self) -> Any:
        if (lacking := self.input_lacking_values()) is not None:
            own = self.inputs[lacking].attrs["name"]
            raise TripyException(
                f"The values of the input {own!r} decide a shape, so TensorRT needs them when it builds."
            )
        profile = self.builder.create_optimization_profile()
        for index, (op, name) in enumerate(zip(self.inputs, self.input_names, strict=True)):
            info, is_shape = op.attrs["info"], self.definition.get_input(index).is_shape_tensor
            if isinstance(info, DimensionInputInfo):
                if is_shape:
                    profile.set_shape_input(name, *vars(info.value_bounds).values())
            elif is_shape:
                profile.set_shape_input(name, *[self._blueprint.values[op.attrs["name"]]] * 3)
            else:
                profile.set_shape(name, *vars(info.shape_bounds).values())
        return profile
