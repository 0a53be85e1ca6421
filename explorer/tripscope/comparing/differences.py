"""What differs between two builds."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from tripscope.comparing.aligning import Key, align
from tripscope.comparing.builds import ComparedBuild, Layer
from tripscope.report.schema.tensors import short_name
from tripscope_core.base.dtypes import ANY_BY_NUMPY

_ITEM_SIZES = {dtype.name: dtype.itemsize for dtype in ANY_BY_NUMPY.values()}
_NO_OWNER = "no known owner"
_BLOCK_NUMBER = re.compile(r"(?<=\.)\d+(?=\.|$)")


def _time(layers: Sequence[Layer]) -> float | None:
    times = [layer.time_ms for layer in layers if layer.time_ms is not None]
    return math.fsum(times) if times else None


def _widest(precisions: Sequence[str]) -> float:
    """In bytes. Only the 32-bit formats, such as TF32, have no dtype of their own."""
    return max(_ITEM_SIZES.get(name, 4) for name in precisions)


class Group(NamedTuple):
    """Layers that do the same work in the two builds. One side is empty if the other has no counterpart."""

    where: str  # a module and a line, as far as they are known
    pattern: str  # the same, with `*` for the number of each block in the module's path
    lines: list[tuple[str, int]]
    a: list[Layer]
    b: list[Layer]
    fused_differently: bool
    precisions: tuple[str, str]  # of the layers that compute, in each build
    #: Not if one profile lacks a layer that the other has timed, since a missing time is not a saving.
    is_comparable: bool = True
    added_bytes: float = 0  # to an element, from the widest precision in `a` to the widest in `b`

    @property
    def changed_precision(self) -> bool:
        return all(self.precisions) and self.precisions[0] != self.precisions[1]

    @property
    def a_ms(self) -> float | None:
        return _time(self.a)

    @property
    def b_ms(self) -> float | None:
        return _time(self.b)

    @property
    def delta_ms(self) -> float:
        """What `b` takes more than `a`. It means something only if both builds were timed."""
        return (self.b_ms or 0) - (self.a_ms or 0)


class Summary(NamedTuple):
    """Of one build."""

    name: str
    layers: int
    total_ms: float | None  # the sum of the layers
    latency_ms: float | None  # the median of whole runs
    source: str | None
    conditions: Any  # the GPU and the inputs' shapes, if they are known


def _summary(build: ComparedBuild) -> Summary:
    timing = build.timing
    measured = timing.layers or timing.latency
    return Summary(
        build.name,
        len(build.indices),
        timing.layers.total_ms if timing.layers else None,
        timing.latency.median if timing.latency else None,
        measured.source if measured else None,
        (timing.machine.gpu, [each.shape for each in timing.inputs]) if timing.machine else None,
    )


class Differences:
    def __init__(self, a: ComparedBuild, b: ComparedBuild) -> None:
        self._builds, alignment = (a, b), align(a, b)
        self.a, self.b = _summary(a), _summary(b)
        #: "origin", or "shape" if the builds have too few origins in common. Shapes give only a likely match.
        self.aligned_by = "origin" if alignment.by_origin else "shape"
        # TensorRT loses some links, so a call that only one side reports proves nothing.
        linked = [{keys.get(call) for call in build.linked} for keys, build in zip(alignment.keys, (a, b), strict=True)]
        both = linked[0] & linked[1]
        self._common = [{call: key for call, key in keys.items() if key in both} for keys in alignment.keys]
        #: In the order in which `a` runs. Each layer of both builds is in one.
        self.groups = [self._group(*sides) for sides in alignment.groups]
        #: For each of `groups`, the indices of its layers in the two engine stages.
        self.nodes_of_groups = list(alignment.groups)
        strays = [
            [Layer(row.name, row.name, "unmatched", None, row.ms) for row in times.unmatched] if times else []
            for times in (a.timing.layers, b.timing.layers)
        ]
        if any(strays):
            self.groups.append(Group(_NO_OWNER, _NO_OWNER, [], strays[0], strays[1], False, ("", "")))
            self.nodes_of_groups.append(([], []))

    def _fusion(self, side: int, indices: list[int]) -> tuple[Counter[frozenset[Key]], int]:
        """Which calls share a kernel, and how many layers there are with the copies."""
        build, common = self._builds[side], self._common[side]
        kernels = Counter(
            frozenset(common[call] for call in build.calls[index] if call in common)
            for index in build.without_copies(indices)
        )
        return kernels, sum(build.nodes[index].kind != "NoOp" for index in indices)

    def _group(self, in_a: list[int], in_b: list[int]) -> Group:
        a, b = self._builds
        placed = [(build, i) for build, own in [(a, in_a), (b, in_b)] for i in build.without_copies(own) or own]
        module = next(filter(None, (build.module(index) for build, index in placed)), "")
        lines = [line for build, index in placed for line in build.lines(index)]
        first_line = next((f"{source.label}:{line}" for source, line in lines), "")
        before, after = a.precisions(in_a), b.precisions(in_b)
        return Group(
            where=f"{module} {first_line}".strip(),
            pattern=f"{_BLOCK_NUMBER.sub('*', module)} {first_line}".strip(),
            lines=list(dict.fromkeys((source.path, line) for source, line in lines)),
            a=list(map(a.layer, in_a)),
            b=list(map(b.layer, in_b)),
            fused_differently=self._fusion(0, in_a) != self._fusion(1, in_b),
            precisions=("+".join(map(short_name, before)), "+".join(map(short_name, after))),
            is_comparable=sum(map(a.is_untimed, in_a)) == sum(map(b.is_untimed, in_b)),
            added_bytes=_widest(after) - _widest(before) if before and after else 0,
        )

    @property
    def fused_differently(self) -> list[Group]:
        """The groups whose ops are cut into kernels differently, or that have another number of copies."""
        return [group for group in self.groups if group.fused_differently]

    @property
    def changed_precision(self) -> list[Group]:
        return [group for group in self.groups if group.changed_precision]

    @property
    def has_layer_times(self) -> bool:
        """Whether the layers of both builds were timed."""
        return self.a.total_ms is not None and self.b.total_ms is not None

    @property
    def moved(self) -> list[Group]:
        """The groups whose time changed, the largest change first. There are none unless both builds were timed."""
        if not self.has_layer_times:
            return []
        moved = (group for group in self.groups if group.delta_ms and group.is_comparable)
        return sorted(moved, key=lambda group: -abs(group.delta_ms))

    @property
    def incomparable(self) -> list[Group]:
        """The groups that `moved` and `slowdown` leave out, because one of the two profiles lacks a layer of them."""
        return [group for group in self.groups if self.has_layer_times and not group.is_comparable]

    def _sums(self) -> tuple[float | None, float | None]:
        if not self.incomparable:
            return self.a.total_ms, self.b.total_ms
        groups = [group for group in self.groups if group.is_comparable]
        return math.fsum(group.a_ms or 0 for group in groups), math.fsum(group.b_ms or 0 for group in groups)

    def _measures(self) -> dict[str, tuple[float, float]]:
        pairs = {"latency": (self.a.latency_ms, self.b.latency_ms), "layers": self._sums()}
        return {name: (a, b) for name, (a, b) in pairs.items() if a and b is not None}

    @property
    def timed_by(self) -> str | None:
        """What `slowdown` compares: "latency" if both builds have one, else the sum of their "layers", else None."""
        return next(iter(self._measures()), None)

    @property
    def slowdown(self) -> float | None:
        """How much longer `b` takes than `a`: 0.1 is 10% longer, -0.5 half as long. None unless both were timed alike.

        A latency is never set against a sum of layers, which is larger for the same engine.
        """
        return next((b / a - 1 for a, b in self._measures().values()), None)
