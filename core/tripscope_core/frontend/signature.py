"""Finds the inputs among a function's arguments, and again among an executable's."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base import dtypes
from tripscope_core.base.errors import TripyException
from tripscope_core.base.origins import new_origin
from tripscope_core.cuda.gpu import AnyArray, to_host
from tripscope_core.frontend import dlpack
from tripscope_core.frontend.evaluation import compute
from tripscope_core.frontend.tensor import DimensionSize, Tensor, wrap
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Op
from tripscope_core.trace.inputs import DimensionInputInfo, Info, InputInfo

_DEEPEST = 32


class Place(NamedTuple):
    """Where an input is: the argument, then the keys that lead to it through lists, tuples and dicts."""

    argument: str
    keys: tuple[Any, ...]


class Arguments:
    """The arguments for tracing `function`, in which each input has become a tensor."""

    def __init__(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], examples: bool
    ) -> None:
        """With `examples`, tensors and arrays are inputs too, with static shapes. Else they are constants."""
        self.inputs: list[Op] = []
        self.places: list[Place] = []
        self.examples: list[AnyArray | None] = []
        self._takes_examples = examples
        try:
            self.bound = inspect.signature(function).bind(*args, **kwargs)
        except (TypeError, ValueError) as error:
            raise TripyException(f"The arguments do not fit the function: {error}.") from None
        for name, value in self.bound.arguments.items():
            kind = self.bound.signature.parameters[name].kind
            if kind is inspect.Parameter.VAR_POSITIONAL:
                value = tuple(self._argument(f"{name}{index}", each) for index, each in enumerate(value))
            elif kind is inspect.Parameter.VAR_KEYWORD:
                value = {key: self._argument(key, each) for key, each in value.items()}
            else:
                value = self._argument(name, value)
            self.bound.arguments[name] = value
        self._check_named_dims()

    def _check_named_dims(self) -> None:
        opts: dict[str, int] = {}
        for info in (op.attrs["info"] for op in self.inputs if isinstance(op.attrs["info"], InputInfo)):
            for axis, label in info.dimension_names.items():
                opt = info.shape_bounds.opt[axis]
                if opts.setdefault(label, opt) != opt:
                    raise TripyException(f"The dims named {label!r} must have one `opt`, not {opts[label]} and {opt}.")

    def _argument(self, name: str, value: Any) -> Any:
        return self._replace(value, name, Place(name, ()))

    def _replace(self, value: Any, name: str, place: Place) -> Any:
        if isinstance(value, (InputInfo, DimensionInputInfo)):
            return self._input(name, place, value, None)
        if self._takes_examples and dlpack.is_array(value) and not isinstance(value, np.generic):
            is_ours = isinstance(value, Tensor)
            array = compute(value._value) if is_ours else dlpack.receive(value, may_copy=True, what=f"Input {name!r}")
            if isinstance(value, DimensionSize):
                size = int(to_host(array))
                return self._input(name, place, DimensionInputInfo((size, size, size)), array)
            return self._input(name, place, InputInfo(array.shape, dtypes.BY_NUMPY[array.dtype]), array)
        if not isinstance(value, (list, tuple, dict)):
            return value
        if len(place.keys) >= _DEEPEST:
            raise TripyException(f"The argument {place.argument!r} nests more than {_DEEPEST} deep.")
        before, is_dict = len(self.inputs), isinstance(value, dict)
        items = {
            key: self._replace(
                each, f"{name}.{key}" if is_dict else f"{name}[{key}]", Place(place.argument, (*place.keys, key))
            )
            for key, each in (value.items() if isinstance(value, dict) else enumerate(value))
        }
        if len(self.inputs) == before:
            return value
        return items if is_dict else getattr(value, "_make", type(value))(items.values())

    def _input(self, name: str, place: Place, info: Info, example: AnyArray | None) -> Tensor:
        op = Op(p.INPUT, (), {"name": name, "info": info}, [(info.dtype, info.dims)], (new_origin("input"),))
        op.name = name
        self.inputs.append(op)
        self.places.append(place)
        self.examples.append(example)
        return wrap(op.result, DimensionSize if isinstance(info, DimensionInputInfo) else Tensor)


def _has_key(container: Any, key: Any) -> bool:
    if isinstance(container, (list, tuple)):
        return key in range(len(container))
    return isinstance(container, Mapping) and key in container


def find_inputs(places: Sequence[Place], args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """What a call gives for each input. Its parameters are the arguments that held inputs when tracing."""
    names = list(dict.fromkeys(place.argument for place in places))
    given = dict(zip(names, args, strict=False))
    if len(args) > len(names) or given.keys() & kwargs.keys() or given.keys() | kwargs.keys() != set(names):
        by_name = f" and {list(kwargs)} by name" if kwargs else ""
        raise TripyException(f"Expected the arguments ({', '.join(names)}), but got {len(args)} by position{by_name}.")
    given |= kwargs
    found = []
    for argument, keys in places:
        value = given[argument]
        for key in keys:
            if not _has_key(value, key):
                raise TripyException(f"The argument {argument!r} must hold a tensor at {list(keys)}.")
            value = value[key]
        found.append(value)
    return found
