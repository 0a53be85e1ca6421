"""Counts each engine layer's FLOPs and bytes, from the shapes in the network that it was built from."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tripscope.report.layers import Work, item_bytes
from tripscope_core.engine.links import Link
from tripscope_core.engine.log import EngineLayer, EngineTensor
from tripscope_core.engine.readback import Readback
from tripscope_core.errors import TripyException
from tripscope_core.trace import prims as p
from tripscope_core.trace.graph import Graph, Op, Value
from tripscope_core.trace.shape_rules import Facts
from tripscope_core.trace.shapes import Shapes

_PER_ELEMENT = {p.SOFTMAX: 5, p.LAYER_NORM: 8, p.INSTANCE_NORM: 8, p.RESIZE_LINEAR: 8, p.RESIZE_CUBIC: 32}
_PER_ELEMENT |= dict.fromkeys(p.BINARY | p.UNARY | p.ACTIVATIONS | {p.WHERE, p.QUANTIZE, p.DEQUANTIZE}, 1)
_SCANS = p.REDUCTIONS | {p.CUMULATIVE, p.TOP_K_MAX, p.TOP_K_MIN}
_CONTRACTIONS = (p.MATRIX_MULTIPLY, p.CONVOLUTION, p.DECONVOLUTION)
_PICKS = p.GATHERS | p.SLICES | {p.STATIC_SLICE}


class _AtInputs(Shapes):
    def __init__(self, inputs: Mapping[Op, Facts]) -> None:
        super().__init__(at_opt=True)
        self._given = inputs

    def _input(self, op: Op) -> Facts:
        return self._given[op] if op in self._given else super()._input(op)


def _shapes(graph: Graph, analysis: Shapes) -> dict[Op, tuple[Any, ...]]:
    """Without the ops that the analysis cannot follow."""
    found: dict[Op, tuple[Any, ...]] = {}
    for op in (*graph.inputs, *graph.ops):
        if all(operand.op in found for operand in op.operands):
            try:
                found[op] = analysis.add(op).shape
            except TripyException:
                continue
    return found


def _fixed(shape: Iterable[Any]) -> int:
    """The product of the sizes that are static."""
    return math.prod(size for size in shape if isinstance(size, int) and size >= 0)


class NetworkWork:
    """`flops[i]` is for layer `i` of the network, with the inputs at their `opt` shapes unless others are given."""

    def __init__(self, readback: Readback, inputs: Sequence[Facts] = ()) -> None:
        graph, layers = readback
        concrete = _shapes(graph, _AtInputs(dict(zip(graph.inputs, inputs, strict=False))))
        self._shapes = {op: shape for op, shape in concrete.items() if all(isinstance(size, int) for size in shape)}
        self._graph = graph
        self._symbolic: dict[Op, tuple[Any, ...]] = {}
        positions, start = {op: index for index, op in enumerate(graph.ops)}, 0
        self._ops: list[list[Op]] = []  # of each layer
        for layer in layers:
            end = max([start, *(positions.get(value.op, -1) + 1 for value in layer.outputs.values())])
            self._ops.append(graph.ops[start:end])
            start = end
        self.flops = [_total(map(self._op_flops, ops)) for ops in self._ops]

    def _elements(self, value: Value) -> int | None:
        return math.prod(self._shapes[value.op]) if value.op in self._shapes else None

    def _op_flops(self, op: Op) -> int | None:
        """A multiply and an add count as two. Moving data counts as none, and so does what the builder folds."""
        if not op.from_input:
            return 0
        if any(each.op not in self._shapes for each in (op, *op.operands)):
            return None
        size, shapes = math.prod(self._shapes[op]), [self._shapes[each.op] for each in op.operands]
        if op.prim is p.MATRIX_MULTIPLY:
            return int(2 * size * shapes[0][-1])
        if op.prim in (p.CONVOLUTION, p.DECONVOLUTION):
            return int(2 * (size if op.prim is p.CONVOLUTION else math.prod(shapes[0])) * math.prod(shapes[1][1:]))
        if op.prim in (p.MAX_POOLING, p.AVG_POOLING):
            return int(size * math.prod(op.attrs["kernel_dims"]))
        if isinstance(op.prim, p.NetworkPrim):
            return None if op.prim.name in ("einsum", "attention") else int(size)
        return int(math.prod(shapes[0]) if op.prim in _SCANS else size * _PER_ELEMENT.get(op.prim, 0))

    def of_engine(self, layers: Sequence[EngineLayer], links: Sequence[Link]) -> list[Work]:
        counts = self._dynamic_counts(layers, links)
        flops = self._engine_flops(layers, links)
        return list(map(Work, flops, (self._bytes(*pair, counts) for pair in zip(layers, links, strict=True))))

    def _engine_flops(self, layers: Sequence[EngineLayer], links: Sequence[Link]) -> list[int | None]:
        """A network layer that several engine layers report is counted once, between them."""
        reporters: dict[int, list[int]] = defaultdict(list)
        for position, link in enumerate(links):
            for index in [] if link.inferred else link.layers:
                reporters[index].append(position)
        parts: list[list[int | None]] = [[] for _ in layers]
        for index, positions in reporters.items():
            if any(op.prim in _CONTRACTIONS for op in self._ops[index]):  # not the copies around the product
                positions = [each for each in positions if layers[each].kind != "kgen"] or positions
            flops = self.flops[index]
            for position in positions:
                parts[position].append(flops and flops // len(positions))
        return list(map(_total, parts))

    def _dynamic_counts(self, layers: Sequence[EngineLayer], links: Sequence[Link]) -> dict[str, int]:
        """The elements of each engine tensor with dynamic sizes, for which TensorRT gives only -1.

        They are those of the network's tensors around the layer whose static sizes have the same product, if they
        agree.
        """
        counts: dict[str, int] = {}
        for layer, link in zip(layers, links, strict=True):
            tensors = [each for each in (*layer.inputs, *layer.outputs) if -1 in each.shape and each.name not in counts]
            if not tensors:
                continue
            self._symbolic = self._symbolic or _shapes(self._graph, Shapes())
            candidates: dict[int, set[int | None]] = defaultdict(set)
            for value in (each for index in link.layers for op in self._ops[index] for each in (op, *op.operands)):
                shape = self._symbolic.get(value.op, ())
                if not all(isinstance(size, int) for size in shape):
                    candidates[_fixed(shape)].add(self._elements(value))
            for tensor in tensors:
                found = list(candidates[_fixed(tensor.shape)])
                if len(found) == 1 and found[0] is not None:
                    counts[tensor.name] = found[0]
        return counts

    def _bytes(self, layer: EngineLayer, link: Link, counts: Mapping[str, int]) -> int | None:
        """Each tensor once. Of a table that is only gathered from or sliced, the part that is taken."""
        picked: dict[int | None, int] = defaultdict(int)
        for op in (op for index in link.layers for op in self._ops[index] if op.prim in _PICKS):
            picked[self._elements(op.operands[0])] += self._elements(op) or 0

        def size(tensor: EngineTensor, is_read: bool) -> int | None:
            count, width = (
                counts.get(tensor.name) if -1 in tensor.shape else math.prod(tensor.shape),
                item_bytes(tensor.dtype),
            )
            if count is None or width is None:
                return None
            return math.ceil(width * (min(count, picked.get(count, count)) if is_read and not link.inferred else count))

        read = {tensor.name: size(tensor, True) for tensor in (*layer.inputs, *layer.constants)}
        return _total([*read.values(), *(size(tensor, False) for tensor in layer.outputs)])


def _total(parts: Iterable[int | None]) -> int | None:
    listed = list(parts)
    return None if None in listed else sum(filter(None, listed))
