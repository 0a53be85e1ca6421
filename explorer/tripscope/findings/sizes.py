"""The findings that need only shapes: sizes within the bounds that do not work, and long cumulative sums."""

import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tripscope.base.background import Progress
from tripscope.findings.size_ranges import Range, SizeSpace, shapes_at, static_shape
from tripscope.model.relations import Relation
from tripscope.report.findings import Private
from tripscope.values.evaluating import Stray, evaluate, stray_indices
from tripscope.values.numerical import describe_stray, stray_figures
from tripscope.values.remarks import Remark, title
from tripscope_core.base import dtypes
from tripscope_core.base.dtypes import Array
from tripscope_core.base.errors import TripyException
from tripscope_core.reference.interpreter import walk
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value, ancestors
from tripscope_core.trace.inputs import DimensionInputInfo
from tripscope_core.trace.shapes import Shapes
from tripscope_core.trace.symbolic import high

LONG_CUMSUM = 1024
#: Sizes beyond the ends of each range and the neighbours of `opt` are tried while this many ops are not exceeded.
_SPARE_WORK = 20_000
_MOST_INDICES = 1 << 20
_MOST_RELATIONS_TRIED = 12
_SIZES = (p.SHAPE, p.INPUT)  # the ops whose values come from the sizes that are tried


def _private_figures(op: Op, stray: Stray) -> Private:
    """An index that follows from sizes and literals alone is no secret."""
    sources = ancestors([op.operands[1]], known=lambda each: each.prim is p.SHAPE)
    return stray_figures(stray) if any(each.attrs.get("weight") for each in sources) else ()


class _Checker:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        of_data: set[Op] = set()
        for op in (*graph.inputs, *graph.ops):
            is_data = op.prim is p.INPUT and not isinstance(op.attrs["info"], DimensionInputInfo)
            if is_data or (op.prim is not p.SHAPE and any(operand.op in of_data for operand in op.operands)):
                of_data.add(op)
        #: Their indices depend on nothing but constants and sizes, as those of a table of positions do.
        self._gathers = [op for op in graph.ops if op.prim in p.GATHERS and op.operands[1].op not in of_data]
        self._index_ops = ancestors([op.operands[1] for op in self._gathers], known=lambda op: op.prim in _SIZES)
        read = {operand.op for op in (*self._index_ops, *self._gathers) for operand in op.operands}
        self._sizes = [op for op in read if op.prim in _SIZES]

    def faults(self, sizes: Mapping[Range, int]) -> dict[Op, Remark]:
        """The first op whose sizes do not fit, or else the gathers whose indices do not."""
        shapes, when = shapes_at(sizes), " and ".join(f"{' = '.join(key.names)} = {n}" for key, n in sizes.items())
        for op in (*self._graph.inputs, *self._graph.ops):
            try:
                shapes.add(op)
            except TripyException as error:
                message = (
                    f"The inputs' bounds allow {when}, and then this fails: {error.message} TensorRT checks only "
                    "`opt`, so the engine would fail when it is run. Narrow the bounds, or pad the input."
                )
                return {op: Remark("warning", "invalid-shape", op, message)}
        found = {}
        for op, index in self._indices(shapes):
            if (shape := static_shape(shapes, op.operands[0])) and (stray := stray_indices(op, shape, index)):
                message = describe_stray(op, stray, f", when {when}" if sizes else "")
                found[op] = Remark(
                    "warning" if sizes else "error", "index-out-of-range", op, message, _private_figures(op, stray)
                )
        return found

    def _indices(self, shapes: Shapes) -> Iterator[tuple[Op, Array]]:
        """The gathers with their indices, where those can be computed and are not too many."""
        known: dict[Value, Array] = {}
        for op in self._sizes:
            contents = shapes[op].contents
            if contents is not None and all(isinstance(each, int) for each in contents):
                known[op] = np.array(contents if op.prim is p.SHAPE else contents[0], op.dtype.numpy)
        computable, ops = set(known), []
        for op in self._index_ops:
            shape = static_shape(shapes, op)
            if shape is not None and math.prod(shape) <= _MOST_INDICES and computable.issuperset(op.operands):
                computable.update(op.results)
                ops.append(op)
        try:
            with np.errstate(all="ignore"):
                deque(walk(ops, known, evaluate, [op.operands[1] for op in self._gathers]), maxlen=0)
        except TripyException:  # a run of the examples reports it
            return
        yield from ((op, known[op.operands[1]]) for op in self._gathers if op.operands[1] in known)


def _faults(checker: _Checker, space: SizeSpace, sizes: Mapping[Range, int]) -> dict[Op, Remark]:
    """There are none at sizes that the relations rule out."""
    whole = space.completed(sizes)
    return {} if whole is None else checker.faults(whole)


def _nearest(checker: _Checker, space: SizeSpace, varied: Range, failing: int, op: Op) -> Remark:
    """The fault of `op` at a size beside one, towards `opt`, that it does not fail for."""
    passing = varied.bounds[1]
    while abs(failing - passing) > 1:
        middle = (failing + passing) // 2
        failing, passing = (middle, passing) if op in _faults(checker, space, {varied: middle}) else (failing, middle)
    return _faults(checker, space, {varied: failing})[op]


def _with_implied_relations(checker: _Checker, graph: Graph, stated: Sequence[Relation]) -> SizeSpace:
    """The model implies a relation if one step away from `opt` fails without it, and works with it."""
    space = SizeSpace(graph, stated)
    for relations in itertools.islice(space.likely_relations(), _MOST_RELATIONS_TRIED):
        derived = {relation.dim for relation in space.relations}
        if derived.isdisjoint(name for each in relations for name in (each.dim, *each.terms)):
            related = SizeSpace(graph, [*space.relations, *relations])
            terms = [each for each in related.free if not set(relations[0].terms).isdisjoint(each.names)]
            steps = [{each: each.bounds[1] + (1 if each.bounds[1] < each.bounds[2] else -1)} for each in terms]
            wholes = [related.completed(step) for step in steps]
            if all(whole and not checker.faults(whole) for whole in wholes) and any(map(checker.faults, steps)):
                space = related
    return space


def _samples(dynamic: Sequence[Range], spare: int) -> list[dict[Range, int]]:
    samples = []
    for each in dynamic:
        least, opt, most = each.bounds
        needed = [most, least, opt + 1, opt - 1]
        others = itertools.chain([least + 1, most - 1], range(least, most))
        sizes = dict.fromkeys([*needed, *itertools.islice(others, spare // len(dynamic))])
        samples += [{each: size} for size in sizes if least <= size <= most and size != opt]
    return samples + [{each: each.bounds[end] for each in dynamic} for end in (2, 0) if len(dynamic) > 1]


def _invalid_sizes(graph: Graph, relations: Sequence[Relation], progress: Progress) -> list[Remark]:
    checker = _Checker(graph)
    found = checker.faults({})
    if any(remark.kind == "invalid-shape" for remark in found.values()):
        return []  # the lowering has refused it
    space = _with_implied_relations(checker, graph, relations)
    samples = _samples(space.free, min(64, _SPARE_WORK // max(len(graph.ops), 1)))
    for done, sizes in enumerate(samples):
        progress(done / len(samples), "Trying other sizes")
        for op, remark in _faults(checker, space, sizes).items():
            if op not in found:
                found[op] = _nearest(checker, space, *next(iter(sizes.items())), op) if len(sizes) == 1 else remark
    return list(found.values())


def _long_cumsums(graph: Graph) -> Iterator[Remark]:
    shapes = Shapes()
    for op in graph.ops:
        if op.prim is p.MATRIX_MULTIPLY and op.attrs.get("cumsum") and op.dtype in dtypes.FLOATS:
            try:
                length = high(shapes[op].shape[-1])
            except TripyException:  # the lowering has refused it
                return
            if LONG_CUMSUM <= length < 2**31:
                message = (
                    f"{title(op)} of up to {length:,} elements multiplies by a {length:,} × {length:,} triangle of "
                    f"ones ({length * length * op.dtype.itemsize / 2**20:,.0f} MiB), so its cost is quadratic. "
                    "Sum within short blocks and then across them, or sum in int32, which needs no triangle."
                )
                yield Remark("note", "quadratic-cumsum", op, message)


def size_remarks(graph: Graph, relations: Sequence[Relation], progress: Progress) -> list[Remark]:
    return [*_invalid_sizes(graph, relations, progress), *_long_cumsums(graph)]
