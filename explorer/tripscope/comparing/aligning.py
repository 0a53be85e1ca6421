"""Sorts the layers of two builds into groups that do the same work. It goes by origins, and else by shapes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from tripscope.comparing.builds import ComparedBuild
from tripscope.report.operations import IDLE_KINDS

Member = tuple[int, int]  # the side, and the layer
Key = tuple[int, int]  # a side, and a call of it
_ENOUGH = 0.6  # the share of a build's calls that must be found in the other, for origins to be trusted


class Alignment(NamedTuple):
    by_origin: bool  # if not, by the layers' shapes and settings
    groups: list[tuple[list[int], list[int]]]  # every layer of both builds, once
    keys: tuple[dict[int, Key], dict[int, Key]]  # for each build's calls, and equal for those that are the same call


def _pair(sides: Sequence[Sequence[int]], keys: Sequence[Callable[[int], list[Hashable]]], sure: int) -> dict[int, int]:
    """Items with equal keys pair off in order, and those left over try their next key.

    After the first `sure` keys, they pair off only where both sides have as many, which leaves no doubt.
    """
    known = [{item: key(item) for item in items} for items, key in zip(sides, keys, strict=True)]
    pairs: dict[int, int] = {}
    for level in range(max((len(each) for each in known[0].values()), default=0)):
        by_key: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, items in enumerate(known):
            for item, each in items.items():
                by_key[each[level]][side].append(item)
        for left, right in by_key.values():
            for first, second in zip(left, right, strict=False) if level < sure or len(left) == len(right) else ():
                pairs[first] = second
                del known[0][first], known[1][second]
    return pairs


class _Groups:
    """Disjoint sets."""

    def __init__(self) -> None:
        self._parents: dict[Member, Member] = {}

    def find(self, member: Member) -> Member:
        while (parent := self._parents.get(member, member)) != member:
            self._parents[member] = grandparent = self._parents.get(parent, parent)
            member = grandparent
        return member

    def join(self, members: Iterable[Member]) -> None:
        roots = [self.find(member) for member in members]
        for root in roots[1:]:
            self._parents[root] = roots[0]


def _call_keys(a: ComparedBuild, b: ComparedBuild) -> tuple[dict[int, Key], dict[int, Key]]:
    """One build may be of the ONNX file that the other's model was saved as. Several nodes then stand for one call."""
    keys = {call: (0, call) for call in a.traced}, {call: (1, call) for call in b.traced}
    partners = _pair([a.traced, b.traced], [a.call_keys, b.call_keys], sure=1)
    if len(partners) <= _ENOUGH * min(len(a.traced), len(b.traced)):
        for side, (own, other) in enumerate([(a, b), (b, a)]):
            named = other.calls_named(own.onnx_names())
            if sum(call in named for call in own.linked) > _ENOUGH * len(own.linked):
                keys[side].update({call: (1 - side, theirs) for call, theirs in named.items()})
                return keys
    keys[1].update({second: (0, first) for first, second in partners.items()})
    return keys


def _join_by_origin(builds: Sequence[ComparedBuild], keys_of_calls: Sequence[dict[int, Key]], groups: _Groups) -> None:
    """A layer goes with every layer that holds its main call.

    Joining by all calls would chain a whole model together, wherever one build fuses an op forwards and the other
    backwards.
    """
    holders: dict[Key, list[Member]] = defaultdict(list)
    layers = [(side, index) for side, build in enumerate(builds) for index in build.without_copies(build.indices)]
    for side, index in layers:
        for call in builds[side].calls[index]:
            holders[keys_of_calls[side][call]].append((side, index))
    mains = set()
    for side, index in layers:
        keys = [keys_of_calls[side][call] for call in builds[side].calls[index]]
        shared = (each for each in keys if holders[each][0][0] != holders[each][-1][0])
        if keys:
            mains.add(next(shared, keys[0]))
    for main in mains:
        groups.join(holders[main])


def _join_copies(side: int, build: ComparedBuild, groups: _Groups) -> list[int]:
    """A copy goes with the layer that it was made for, or else with a neighbour. Returns those that have neither."""
    holders = {call: index for index in build.without_copies(reversed(build.indices)) for call in build.calls[index]}
    readers = {source: index for index in reversed(build.indices) for source, _ in build.nodes[index].operands}
    alone = []
    for index in filter(build.is_copy, build.indices):
        owners = [holders[call] for call in build.calls[index] if call in holders]
        sources = [source for source, _ in build.nodes[index].operands if source in build.calls]
        served = owners or ([readers[index]] if index in readers else sources)
        if not _is_plumbing(build, index):
            groups.join([(side, each) for each in [*served[:1], index]])
            if not owners:
                alone.append(index)
    return alone


def _is_plumbing(build: ComparedBuild, index: int) -> bool:
    """Work on shapes and the events of streams serve no layer in particular."""
    return build.nodes[index].kind in IDLE_KINDS and not build.nodes[index].tensors


def align(a: ComparedBuild, b: ComparedBuild) -> Alignment:
    builds, groups, keys = (a, b), _Groups(), _call_keys(a, b)
    shared = set(keys[0].values()) & set(keys[1].values())
    found = [sum(keys[side][call] in shared for call in build.linked) for side, build in enumerate(builds)]
    by_origin = any(count > _ENOUGH * len(build.linked) for count, build in zip(found, builds, strict=True))
    if by_origin:
        _join_by_origin(builds, keys, groups)
    alone = [[i for i in build.without_copies(build.indices) if not (by_origin and build.calls[i])] for build in builds]
    for first, second in _pair(alone, [a.shape_keys, b.shape_keys], sure=2).items():
        groups.join([(0, first), (1, second)])
    copies = [_join_copies(side, build, groups) for side, build in enumerate(builds)]
    paired = [{groups.find((side, index)) for index in build.indices} for side, build in enumerate(builds)]
    copies = [[i for i in copies[side] if groups.find((side, i)) not in paired[1 - side]] for side in (0, 1)]
    for first, second in _pair(copies, [lambda i: a.shape_keys(i)[:1], lambda i: b.shape_keys(i)[:1]], sure=1).items():
        groups.join([(0, first), (1, second)])
    members: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, build in enumerate(builds):
        for index in build.indices:
            key = build.nodes[index].kind if _is_plumbing(build, index) else groups.find((side, index))
            members[key][side].append(index)
    return Alignment(by_origin, list(members.values()), keys if by_origin else ({}, {}))
