"""The sizes that a model's inputs can have together, within their bounds and the relations between them."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from tripscope.model.relations import Relation, Triple, dim_name, relations_in_names
from tripscope_core.base.errors import TripyException
from tripscope_core.trace.graph import Graph, Op, Value
from tripscope_core.trace.inputs import DimensionInputInfo
from tripscope_core.trace.shape_rules import Facts
from tripscope_core.trace.shapes import Shapes

_MOST_RANGES_TO_RELATE = 12
#: An input, and one of its axes, or None for the value of a size.
Slot = tuple[Op, int | None]


class ShapesAt(Shapes):
    """The shapes when the given dims have the given sizes, and all others are at `opt`."""

    def __init__(self, sizes: Mapping[Slot, int]) -> None:
        super().__init__(at_opt=True)
        self._sizes = sizes

    def _input(self, op: Op) -> Facts:
        shape, contents = super()._input(op)
        if (op, None) in self._sizes:
            return Facts((), (self._sizes[op, None],))
        return Facts(tuple(self._sizes.get((op, axis), size) for axis, size in enumerate(shape)), contents)


class Range(NamedTuple):
    """Dynamic dims that are varied together."""

    names: tuple[str, ...]
    slots: tuple[Slot, ...]
    bounds: Triple

    @property
    def is_dynamic(self) -> bool:
        return self.bounds[0] < self.bounds[2]


def _named_dims(graph: Graph) -> dict[str, tuple[list[Slot], Triple]]:
    """Dims with one name are equal."""
    named: dict[str, tuple[list[Slot], Triple]] = {}
    for op in graph.inputs:
        name, info = op.attrs["name"], op.attrs["info"]
        is_size = isinstance(info, DimensionInputInfo)
        bounds = info.value_bounds if is_size else info.shape_bounds
        for axis, (least, opt, most) in enumerate(zip(bounds.min, bounds.opt, bounds.max, strict=True)):
            label = name if is_size else info.dimension_names.get(axis, dim_name(name, axis))
            slots, before = named.get(label, ([], (least, opt, most)))
            named[label] = (
                [*slots, (op, None if is_size else axis)],
                (max(least, before[0]), opt, min(most, before[2])),
            )
    return named


def _alike(named: Mapping[str, tuple[list[Slot], Triple]], apart: Collection[str] = ()) -> list[Range]:
    """As far as anyone can tell, dims with the same bounds are equal too. Those that are `apart` are not."""
    alike: dict[object, Range] = {}
    for label, (slots, triple) in named.items():
        known = alike.get(key := label if label in apart else triple, Range((), (), triple))
        alike[key] = Range((*known.names, label), (*known.slots, *slots), triple)
    return list(alike.values())


def ranges(graph: Graph) -> list[Range]:
    return [each for each in _alike(_named_dims(graph)) if each.is_dynamic]


def shapes_at(sizes: Mapping[Range, int]) -> ShapesAt:
    return ShapesAt({slot: size for each, size in sizes.items() for slot in each.slots})


def static_shape(shapes: Shapes, value: Value) -> tuple[int, ...] | None:
    """None if a size depends on values, or if the sizes do not fit."""
    try:
        shape = shapes[value].shape
    except TripyException:
        return None
    sizes = tuple(size for size in shape if isinstance(size, int))
    return sizes if len(sizes) == len(shape) else None


class SizeSpace:
    """The free dims can be varied. The others follow from them by a relation."""

    def __init__(self, graph: Graph, relations: Sequence[Relation]) -> None:
        """`relations` name each dim by its label or by `dim_name`."""
        named = _named_dims(graph)
        labels = {label: label for label in named}
        for label, (slots, _) in named.items():
            labels |= {dim_name(op.attrs["name"], axis): label for op, axis in slots if axis is not None}
        self.relations = [each.renamed(labels) for each in relations if {each.dim, *each.terms} <= labels.keys()]
        derived = {each.dim for each in self.relations}
        self.relations += [each for each in relations_in_names(named) if each.dim not in derived]
        derived = {each.dim for each in self.relations}
        every = _alike(named, derived)
        self._range_of = {name: each for each in every for name in each.names}
        self.free = [each for each in every if each.is_dynamic and each.names[0] not in derived]

    def completed(self, sizes: Mapping[Range, int]) -> dict[Range, int] | None:
        """With the sizes that follow from them, where those differ from `opt`. None if one is out of its bounds."""
        by_name = {name: sizes.get(each, each.bounds[1]) for name, each in self._range_of.items()}
        for _ in self.relations:  # one may build on another
            by_name |= {relation.dim: relation.size(by_name) for relation in self.relations}
        found = dict(sizes)
        for relation in self.relations:
            derived, size = self._range_of[relation.dim], by_name[relation.dim]
            if not derived.bounds[0] <= size <= derived.bounds[2] or size != relation.size(by_name):
                return None
            if size != derived.bounds[1]:
                found[derived] = size
        return found

    def likely_relations(self) -> Iterator[list[Relation]]:
        """Each dim that is the sum of two others at `opt`, or whose whole range is another's plus a number."""
        free = self.free if len(self.free) <= _MOST_RANGES_TO_RELATE else []
        for total, first in itertools.permutations(free, 2):
            rest = total.bounds[1] - first.bounds[1]
            others: list[str | int] = [each.names[-1] for each in free if each.bounds[1] == rest and each != total]
            if rest > 0 and total.bounds[2] == first.bounds[2] + rest:
                others.append(rest)
            for other in others:
                if other != first.names[0]:
                    yield [Relation(name, ("+", first.names[0], other)) for name in total.names]
