"""What the function that reads a layer works with."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tripscope_core.base.dtypes import Array, dtype
from tripscope_core.base.tables import Table
from tripscope_core.cuda.bindings import DTYPES, name_of
from tripscope_core.network.definition import Network
from tripscope_core.network.ordering import inputs_of, kind_of, outputs_of
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Dims, Op, Value, constant

#: The settings that standard TensorRT 10.15 lacks, and what a layer means without each.
LATER_SETTINGS: dict[str, Callable[[Any], Any]] = {
    "query_form": lambda attention: "PADDED_BHND",
    "key_value_form": lambda attention: "PADDED_BHND",
    "key_value_lengths": lambda attention: None,
    "causal_kind": lambda attention: "UPPER_LEFT" if attention.causal else "NONE",
    "update_form": lambda layer: "PADDED_BHND",
}

#: By the type of a layer. Each gives the op whose results are the layer's outputs.
READERS = Table[str, Callable[["Reader"], Op]]()


class NotModelled(Exception):
    """Holds what the interpreter does not know."""


class _Borrowed:
    """An array of memory that a network owns. NumPy keeps this, and so the network, for as long as any view lives."""

    def __init__(self, array: Array, network: Network) -> None:
        self.__array_interface__, self._owners = array.__array_interface__, (array, network)


def plain(setting: Any) -> Any:
    if setting is None or isinstance(setting, (bool, int, float, str)):
        return setting
    return name_of(setting) if hasattr(type(setting), "__members__") else tuple(setting)


def type_of(tensor: Any) -> tuple[dtype, Dims]:
    return DTYPES[name_of(tensor.dtype)], tuple(None if size < 0 else size for size in tensor.shape)


class Reader:
    """Turns one layer into ops, and remembers the settings that it read."""

    def __init__(self, network: Network, index: int, layer: Any, values: Mapping[str, Value]) -> None:
        self.network, self.index, self.layer, self.source = network, index, layer, network.sources[index]
        self.kind = kind_of(layer)
        self.input_names = {position: tensor.name for position, tensor in inputs_of(layer).items()}
        if stand_in := network.stand_ins.get(index):
            self.kind, self.input_names = stand_in.kind, dict(enumerate(stand_in.operands))
        #: What a recurrence gets for the next iteration is made later, and so is not here.
        self.inputs = {position: values[name] for position, name in self.input_names.items() if name in values}
        self.outputs = outputs_of(layer)
        self.types = [type_of(tensor) for tensor in self.outputs]
        self.settings: dict[str, Any] = {}
        self.ops: list[Op] = []

    def setting(self, name: str) -> Any:
        """Reads it without remembering it."""
        if name in LATER_SETTINGS and not hasattr(self.layer, name):
            return LATER_SETTINGS[name](self.layer)
        return getattr(self.layer, name)

    def __getitem__(self, name: str) -> Any:
        self.settings[name] = plain(self.setting(name))
        return self.settings[name]

    def each(self, *names: str) -> dict[str, Any]:
        return {name: self[name] for name in names}

    def require(self, condition: bool, what: str) -> None:
        if not condition:
            raise NotModelled(what)

    def has(self, **settings: Any) -> bool:
        return all(plain(self.setting(name)) == wanted for name, wanted in settings.items())

    def expect(self, **settings: Any) -> None:
        for name, wanted in settings.items():
            self.require(self.has(**{name: wanted}), f"{name}={plain(self.setting(name))}")

    def prim(self, name: str, family: Mapping[p.Prim, str], others: Mapping[str, p.Prim] = {}) -> p.Prim:
        """The primitive for a setting: one that our own lowering writes, or else one of the `others`."""
        by_case = {**others, **{case: prim for prim, case in family.items()}}
        self.require(self[name] in by_case, f"{name}={self[name]}")
        return by_case[self[name]]

    def axes(self) -> tuple[int, ...]:
        mask = self["axes"]
        self.settings["axes"] = axes = tuple(axis for axis in range(mask.bit_length()) if mask >> axis & 1)
        return axes

    def weights(self, name: str, kept: Mapping[int, Array] = {}) -> Array | None:
        """None if there are none. The bindings hide those of a dtype that NumPy lacks, so they must be in `kept`."""
        weights = getattr(self.layer, name)
        if not weights.size:
            return None
        if isinstance(weights, np.ndarray):
            return np.asarray(_Borrowed(weights, self.network))
        self.require(self.index in kept, f"the values of {weights.dtype.name} weights that the parser computed")
        return kept[self.index]

    def constant(self, data: Array, weight: str | None = None) -> Op:
        self.ops.append(constant(data, self.source.op.origins, weight))
        return self.ops[-1]

    def integers(self, values: Any) -> Op:
        return self.constant(np.array(values, np.int64))

    def vector(self, position: int, name: str) -> Value:
        """A parameter that is an input if there is one at `position`, and else a setting."""
        return self.inputs.get(position) or self.integers(self[name])

    def step(self, prim: p.Prim, operands: Sequence[Value], of: dtype, rank: int, **attrs: Any) -> Op:
        """Adds an op on the way to the layer's result."""
        self.ops.append(Op(prim, operands, attrs, [(of, (None,) * rank)], self.source.op.origins))
        return self.ops[-1]

    def emit(self, prim: p.Prim, *operands: Value, **attrs: Any) -> Op:
        """Adds an op whose results are typed like the layer's. By default its operands are the layer's inputs."""
        self.ops.append(Op(prim, operands or list(self.inputs.values()), attrs, self.types, self.source.op.origins))
        return self.ops[-1]
