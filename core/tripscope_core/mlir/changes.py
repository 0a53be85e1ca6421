"""What a pass did to a graph."""

from typing import NamedTuple

from tripscope_core.mlir.rewriter import Rewritten
from tripscope_core.trace.graph import Graph, Op


class Changes(NamedTuple):
    """Each maps a position among a graph's inputs and ops to a rule. The other ops keep their order."""

    removed: dict[int, str]  # in the graph before
    added: dict[int, str]  # in the graph after
    retyped: dict[int, str]  # in the graph after


def changes(before: Graph, rewritten: Rewritten, pass_name: str) -> Changes:
    """A change that no rule is blamed for is put down to the only rule that applied, or else to the pass."""
    default = next(iter(rewritten.applied)) if len(rewritten.applied) == 1 else pass_name
    positions = {op: index for index, op in enumerate([*before.inputs, *before.ops])}
    found, latest = Changes({}, {}, {}), -1
    kept: set[Op] = set()
    for index, op in enumerate([*rewritten.graph.inputs, *rewritten.graph.ops]):
        original = rewritten.originals.get(op, op)
        if positions.get(original, -1) > latest:
            latest = positions[original]
            kept.add(original)
            if (original.dtype, original.dims) != (op.dtype, op.dims):
                found.retyped[index] = "refine-type"
        else:
            found.added[index] = rewritten.blamed.get(op, default)
    found.removed.update(
        {index: rewritten.blamed.get(op, default) for op, index in positions.items() if op not in kept}
    )
    return found
