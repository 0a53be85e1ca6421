"""Finds float arithmetic on positions and sizes, which short examples make look harmless.

The angle of a rotary embedding is a position times a frequency. It is nearly exact for the first 50 positions, and
wrong by a whole radian at position 4,000.
"""

from collections.abc import Sequence

import onnx_ir as ir

from tripscope.converting.graphs import floats_taken, inputs_of, is_float32, is_stored

#: A small relative error in these inputs changes the result entirely, or changes a shape.
_EXACTING = {"Mod": [0, 1], "Range": [0, 1, 2], "Resize": [2], "Upsample": [1]}
_EXACTING |= {op_type: [0] for op_type in ("Sin", "Cos", "Tan", "Floor", "Ceil", "Round")}
_TAKING_SETTINGS = ("Resize", "Upsample")  # these may themselves be converted


def _is_integer(value: ir.Value) -> bool:
    return value.dtype is not None and value.dtype.is_integer()


def _counts(nodes: Sequence[ir.Node]) -> set[ir.Value]:
    """The float32 values that are computed from whole numbers and constants alone."""
    counts: set[ir.Value] = set()
    without_data: set[ir.Value] = set()  # the counts, and what is computed from constants
    for node in nodes:
        floats = floats_taken(node)
        is_lookup = node.op_type == "Gather" and not is_stored(inputs_of(node)[1])  # such as of a token's embedding
        if not is_lookup and all(value in without_data or is_stored(value) for value in floats):
            without_data.update(node.outputs)
            is_cast = node.op_type in ("Cast", "CastLike") and _is_integer(inputs_of(node)[0])
            if is_cast or node.op_type == "Range" or not counts.isdisjoint(floats):
                counts.update(filter(is_float32, node.outputs))
    return counts


def counting_nodes(nodes: Sequence[ir.Node]) -> set[ir.Node]:
    counts, found = _counts(nodes), set[ir.Node]()
    pending: list[ir.Value] = []
    for node in nodes:
        makes_integers = node.op_type == "Cast" and _is_integer(node.outputs[0])
        positions = [0] if makes_integers else _EXACTING.get(node.op_type, [])
        taken = [value for position, value in enumerate(node.inputs) if position in positions and value in counts]
        if taken:
            pending += filter(None, taken)
            if node.op_type not in _TAKING_SETTINGS:
                found.add(node)
    while pending:
        producer = pending.pop().producer()
        if producer and producer not in found:
            found.add(producer)
            pending += floats_taken(producer)
    return found
