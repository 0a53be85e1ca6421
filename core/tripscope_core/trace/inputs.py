"""What a compiled function accepts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tripscope_core.base import dtypes
from tripscope_core.base.arguments import type_checked
from tripscope_core.base.errors import TripyException
from tripscope_core.trace.graph import Dims

_LARGEST = 2**31 - 1  # sizes are int32


@dataclass
class Bounds:
    min: tuple[int, ...]
    opt: tuple[int, ...]
    max: tuple[int, ...]

    def is_static(self) -> bool:
        return self.min == self.opt == self.max


def _triple(bounds: Sequence[int], what: str, least: int = 0) -> tuple[int, int, int]:
    if len(bounds) != 3:
        raise TripyException(f"{what} must be three ints (min, opt, max), not {bounds!r}.")
    low, opt, high = map(int, bounds)
    if not least <= low <= opt <= high <= _LARGEST:
        raise TripyException(f"{what} must satisfy {least} <= min <= opt <= max <= {_LARGEST}, not {tuple(bounds)}.")
    return low, opt, high


class NamedDimension:
    """A dynamic dim. Dims that share a name promise to have equal sizes, which lets TensorRT fuse more."""

    @type_checked
    def __init__(self, name: str, min: int, opt: int, max: int) -> None:
        if not name:
            raise TripyException("A dimension's name cannot be empty.")
        self.name = name
        self.bounds = _triple((min, opt, max), f"The bounds of {name!r}")

    def __repr__(self) -> str:
        return f"NamedDimension{(self.name, *self.bounds)}"


class InputInfo:
    """A tensor input. Each dim is an int, a `(min, opt, max)` tuple or a `NamedDimension`."""

    @type_checked
    def __init__(self, shape: Sequence[int | Sequence[int] | NamedDimension], dtype: dtypes.dtype) -> None:
        if dtype not in dtypes.ORDINARY:
            raise TripyException(f"An input's dtype must be one of tp's {list(dtypes.ORDINARY)}, not {dtype!r}.")
        triples = [
            dim.bounds
            if isinstance(dim, NamedDimension)
            else _triple((dim,) * 3 if isinstance(dim, int) else dim, f"The bounds of dim {axis}")
            for axis, dim in enumerate(shape)
        ]
        self.shape_bounds = Bounds(*(tuple(triple[which] for triple in triples) for which in range(3)))
        self.dimension_names = {axis: dim.name for axis, dim in enumerate(shape) if isinstance(dim, NamedDimension)}
        self.dtype = dtype

    @property
    def dims(self) -> Dims:
        bounds = self.shape_bounds
        return tuple(low if low == high else None for low, high in zip(bounds.min, bounds.max, strict=True))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputInfo) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"InputInfo<{self.shape_bounds}, dimension names: {self.dimension_names}, dtype: {self.dtype}>"


class DimensionInputInfo:
    """An input that is a size, within `(min, opt, max)`. The function gets a `DimensionSize`."""

    dtype = dtypes.int32
    dims: Dims = ()

    @type_checked
    def __init__(self, value_bounds: Sequence[int]) -> None:
        self.value_bounds = Bounds(*((each,) for each in _triple(value_bounds, "value_bounds", -_LARGEST - 1)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DimensionInputInfo) and self.value_bounds == other.value_bounds

    def __repr__(self) -> str:
        return f"DimensionInputInfo<{self.value_bounds}>"


Info = InputInfo | DimensionInputInfo


def check_inputs(infos: dict[str, Info], arrays: Sequence[Any]) -> None:
    """Refuses host or device arrays that the infos do not admit. Every stage relies on the bounds."""
    if len(arrays) != len(infos):
        raise TripyException(f"Expected {len(infos)} input(s) ({', '.join(infos)}), but got {len(arrays)}.")
    named: dict[str, tuple[str, int]] = {}
    for (name, info), array in zip(infos.items(), arrays, strict=True):
        if array.dtype != info.dtype.numpy:
            raise TripyException(f"Input {name!r} must be {info.dtype}, but it is {array.dtype}.")
        if len(array.shape) != len(info.dims):
            raise TripyException(f"Input {name!r} must have rank {len(info.dims)}, but its shape is {array.shape}.")
        if isinstance(info, DimensionInputInfo):
            (low,), (high,) = info.value_bounds.min, info.value_bounds.max
            if not low <= int(array) <= high:
                raise TripyException(f"Input {name!r} must be from {low} to {high}, but it is {int(array)}.")
            continue
        for axis, size in enumerate(array.shape):
            low, high = info.shape_bounds.min[axis], info.shape_bounds.max[axis]
            if not low <= size <= high:
                wanted = low if low == high else f"from {low} to {high}"
                raise TripyException(f"Dim {axis} of input {name!r} must be {wanted}, but its shape is {array.shape}.")
            if label := info.dimension_names.get(axis):
                other, expected = named.setdefault(label, (name, size))
                if size != expected:
                    raise TripyException(f"The dim named {label!r} is {expected} in {other!r}, but {size} in {name!r}.")
