"""Finds the huge constants that only have to stay huge: attention masks, and the bounds of a clip.

A mask such as -3.4e38 would round to -inf, which gives NaN when it is multiplied by 0 or fills a whole row. So it
becomes a large finite number of the new format, with room left to add scores to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from tripscope.converting.formats import HEADROOM, Format
from tripscope.converting.graphs import (
    MOVING,
    finite_peak,
    floats_taken,
    inputs_of,
    is_float32,
    is_stored,
    stored_array,
)
from tripscope_core.base.dtypes import Array

_CARRYING = (MOVING - {"If"}) | {"Add", "Sub", "Mul", "Div", "Neg", "Min", "Max", "Clip", "ReduceMax"}
#: The input at which each op treats any very negative number alike.
_ENDS = {"Softmax": 0, "Exp": 0, "Sigmoid": 0, "ArgMax": 0, "Attention": 3}
_BOUNDING = frozenset({"Clip", "Min", "Max", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"})
_SHARE_OF_RANGE = 0.75
_LARGE_ENOUGH = 2.0**100  # for bfloat16, where a mask need not come near the end of the range


@dataclass
class Masks:
    #: The masks, and the scores that they have been put on.
    values: set[ir.Value] = field(default_factory=set)
    #: The nodes that take or make those, and pass them to nothing but a softmax or its like.
    carriers: set[ir.Node] = field(default_factory=set)
    #: The nodes that pass one elsewhere too, where its exact value may matter, each with that value.
    exposed: dict[ir.Node, float] = field(default_factory=dict)
    #: The nodes whose constants are only bounds.
    bounded: set[ir.Node] = field(default_factory=set)
    level: float = 0.0  # how far from zero a mask is in the new format

    def limit(self, node: ir.Node, to: Format) -> float | None:
        """What the node's constants are clipped to, if they are."""
        if node in self.carriers:
            return self.level
        return to.largest if node in self.bounded else None


def clipped(array: Array, limit: float) -> Array:
    """Infinities stay, since a model that uses them expects what they do."""
    return np.where(np.isinf(array), array, np.clip(array, -limit, limit))


def _leads_to_an_end(nodes: Sequence[ir.Node]) -> tuple[set[ir.Value], set[ir.Node]]:
    """The values that lead to a softmax or its like, and the nodes whose results lead nowhere else."""
    leading: set[ir.Value] = set()
    closed: set[ir.Node] = set()

    def is_harmless(user: ir.Node, position: int) -> bool:
        if user.op_type in _ENDS:
            return position == _ENDS[user.op_type]
        return user in closed or user.op_type in ("Shape", "Size")

    for node in reversed(nodes):
        if node.op_type in _ENDS:
            leading.update(filter(None, node.inputs[_ENDS[node.op_type] :][:1]))
            closed.add(node)
        elif node.op_type in _CARRYING and not leading.isdisjoint(node.outputs):
            leading.update(floats_taken(node))
            uses = [use for value in node.outputs for use in value.uses()]
            if all(is_harmless(*use) for use in uses) and not any(value.is_graph_output() for value in node.outputs):
                closed.add(node)
    return leading, closed


def _mask_in(value: ir.Value, arrays: Sequence[Array], to: Format) -> float | None:
    """A mask has one huge number. If that is positive, it is a factor, as in `scores - (1 - mask) * 1e9`."""
    is_factor = all(user.op_type == "Mul" for user in value.consumers()) and is_stored(value)
    for array in arrays:
        peak = finite_peak(array)
        if abs(peak) > to.largest / HEADROOM and (peak < 0 or is_factor):
            huge = array[np.isfinite(array) & (np.abs(array) > to.largest / HEADROOM)]
            return peak if np.allclose(huge, peak, rtol=0.01) else None
    return None


def _given_arrays(value: ir.Value, examples: Mapping[str, Sequence[Array]]) -> Sequence[Array]:
    """What a value is known to hold without running anything."""
    producer = value.producer()
    if producer and producer.op_type == "ConstantOfShape" and "value" in producer.attributes:
        return [producer.attributes["value"].as_tensor().numpy()]
    stored = stored_array(value)
    return examples.get(str(value.name), []) if stored is None else [stored]


def find_masks(nodes: Sequence[ir.Node], examples: Mapping[str, Sequence[Array]], to: Format) -> Masks:
    """`examples` has each input's arrays, since a mask may be an input."""
    leading, closed = _leads_to_an_end(nodes)
    found = {value: _mask_in(value, _given_arrays(value, examples), to) for value in leading if is_float32(value)}
    huge = {value: mask for value, mask in found.items() if mask is not None}
    summed = dict.fromkeys(huge, 1)  # how many masks may have been added up in one element
    masks = Masks()
    for node in nodes:
        masked = [value for value in (*inputs_of(node), *node.outputs) if value in huge]
        if masked and node in closed:
            masks.carriers.add(node)
        elif masked:
            masks.exposed[node] = huge[masked[0]]
        elif node.op_type in _BOUNDING and not all(map(is_stored, inputs_of(node))):
            masks.bounded.add(node)
        if masked and node.op_type in _CARRYING:
            counts = [summed[value] for value in masked]
            for value in leading.intersection(node.outputs):
                huge[value], summed[value] = huge[masked[0]], sum(counts) if node.op_type == "Add" else max(counts)
    masks.values = set(huge)
    level = _SHARE_OF_RANGE * to.largest / min(max(summed.values(), default=1), 4)
    masks.level = float(to.dtype.numpy.type(min(level, _LARGE_ENOUGH)))
    return masks
