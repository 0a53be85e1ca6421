"""What to time an engine on: inputs that are made up within its bounds, and resized for a sweep."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.cuda import gpu
from tripscope_core.cuda.gpu import AnyArray
from tripscope_core.trace.inputs import Bounds

DEFAULT_RUNS = 100
_MOST_RUNS = 1_000_000
_MOST_SIZES = 8
_MOST_RANDOM = 1 << 20  # elements, which then repeat


def check_runs(runs: object) -> None:
    if not isinstance(runs, int) or isinstance(runs, bool) or not 1 <= runs <= _MOST_RUNS:
        raise TripyException(f"runs must be an int from 1 to {_MOST_RUNS:,}, not {runs!r}.")


class Spec(NamedTuple):
    """What an engine accepts for one input."""

    name: str
    dtype: np.dtype[Any]
    shapes: Bounds
    values: Bounds | None  # if they decide a shape
    labels: Mapping[int, str] = {}  # the names of its dims


def specs_of(infos: Mapping[str, Any]) -> list[Spec]:
    return [
        Spec(
            name,
            info.dtype.numpy,
            getattr(info, "shape_bounds", Bounds((), (), ())),
            getattr(info, "value_bounds", None),
            getattr(info, "dimension_names", {}),
        )
        for name, info in infos.items()
    ]


def made_up(spec: Spec) -> Array:
    """At the `opt` shape. Floats are random, as constant ones draw less power. Integers are 0, a safe index."""
    shape = spec.shapes.opt
    if spec.values:
        return np.array(spec.values.opt, spec.dtype).reshape(shape)
    if "float" not in spec.dtype.name:
        return np.zeros(shape, spec.dtype)
    count = int(min(np.prod(shape, dtype=float), _MOST_RANDOM))
    return np.resize(np.random.default_rng(0).standard_normal(count, np.float32).astype(spec.dtype), shape)


class Dimension(NamedTuple):
    """A size that can vary."""

    places: list[tuple[int, int | None]]  # an input and its axis, or None if the input is the size
    low: int
    high: int

    def joined(self, other: "Dimension") -> "Dimension":
        return Dimension(self.places + other.places, max(self.low, other.low), min(self.high, other.high))

    def sizes(self) -> list[int]:
        """Both bounds, and powers of two between them."""
        low = max(self.low, min(1, self.high))
        powers = [1 << bits for bits in range(63) if low < 1 << bits < self.high]
        step = max(math.ceil(len(powers) / (_MOST_SIZES - 2)), 1)
        return sorted({low, *powers[::-step], self.high})

    def resized(self, inputs: Sequence[AnyArray], size: int) -> list[AnyArray]:
        """Values repeat along a longer axis, so that indices and masks stay valid."""
        changed = list(inputs)
        for index, axis in self.places:
            array = gpu.to_host(changed[index])
            if axis is None:
                changed[index] = np.full_like(array, size)
            elif array.shape[axis]:
                changed[index] = array.take(np.arange(size), axis, mode="wrap")
            else:
                changed[index] = np.zeros((*array.shape[:axis], size, *array.shape[axis + 1 :]), array.dtype)
        return changed


def dimensions(specs: Sequence[Spec]) -> dict[str, Dimension]:
    """By the dim's own name, or else as in `x.shape[0]`."""
    found: dict[str, Dimension] = {}
    for index, spec in enumerate(specs):
        sizes = [
            (spec.labels.get(axis) or f"{spec.name}.shape[{axis}]", Dimension([(index, axis)], low, high))
            for axis, (low, high) in enumerate(zip(spec.shapes.min, spec.shapes.max, strict=True))
        ]
        if spec.values and len(spec.values.opt) == 1:
            sizes.append((spec.name, Dimension([(index, None)], spec.values.min[0], spec.values.max[0])))
        for name, each in sizes:
            if each.low < each.high:
                found[name] = found[name].joined(each) if name in found else each
    return found


class Sweep(NamedTuple):
    name: str
    dimension: Dimension
    sizes: list[int]


def plan_sweep(specs: Sequence[Spec], names: str | Sequence[str] | None, sizes: Sequence[int] | None) -> Sweep | None:
    """Several dims take each size together."""
    if names is None or (isinstance(names, Sequence) and not names):
        if sizes is not None:
            raise TripyException("Sizes are for a sweep. Name the dim to sweep too.")
        return None
    known = dimensions(specs)
    chosen: list[Any] = list(names) if isinstance(names, (list, tuple)) else [names]
    for name in chosen:
        if not isinstance(name, str) or name not in known:
            choices = f"The dynamic dims are {', '.join(known)}." if known else "The engine's shapes are static."
            raise TripyException(f"There is no dim {name!r} to sweep. {choices}")
    dimension, name = known[chosen[0]], " = ".join(chosen)
    for other in chosen[1:]:
        dimension = dimension.joined(known[other])
    if dimension.low > dimension.high:
        raise TripyException(f"The dims {name} have no size in common.")
    given = np.asarray(dimension.sizes() if sizes is None else sizes, object)
    if given.ndim != 1 or not given.size or not all(isinstance(size, (int, np.integer)) for size in given):
        raise TripyException(f"The sizes to sweep must be a list of ints, not {sizes!r}.")
    if outside := [size for size in given if not dimension.low <= size <= dimension.high]:
        raise TripyException(f"{name} must be from {dimension.low} to {dimension.high}, so it cannot be {outside[0]}.")
    return Sweep(name, dimension, sorted(set(map(int, given))))
