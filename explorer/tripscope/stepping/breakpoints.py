"""The nodes at which a run stops. The views have the same rules in debugging/stops.ts."""

import itertools
import re
from collections.abc import Sequence

from tripscope.report import origins as query
from tripscope.report.schema.tables import CallRecord
from tripscope.report.tables import Tables
from tripscope.values.node_finder import Line, NodeFinder, file_and_number

ModulePath = tuple[str, ...]


def module_path(module: str) -> ModulePath:
    """`blocks.3.attn` is two modules deep."""
    return tuple(re.split(r"\.(?!\d+(?:\.|$))", module)) if module else ()


def _called_module(tables: Tables, call: CallRecord, depth: int) -> str:
    """The module that the frame at this depth of the stack called, going by how many `forward`s it is within."""
    frames = [tables.frames[frame] for frame in call.stack[depth:]]
    path = module_path(call.module)[: sum(frame.function == "forward" for frame in frames)]
    container = re.sub(r"(\.\d+)+$", "", path[-1]) if path else ""
    is_called_whole = f".{container}(" in tables.sources[frames[0].source].line(frames[0].line)  # as a Sequential is
    return ".".join([*path[:-1], container] if is_called_whole else path)


def passes_of_line(tables: Tables, frames: set[int]) -> dict[int, int]:
    """For each origin that these expressions of one line recorded, a number for the time that the line ran.

    A trace records that. An exporter does not, so there a pass ends when the line is reached from elsewhere, or when
    one of its expressions comes again or calls another module.
    """
    passes, number = {}, 0
    callers: Sequence[int] = ()
    called: dict[int, str] = {}  # by each expression, in this pass
    last_frame = -1
    for origin in sorted(query.origins_of_frames(tables, frames)):
        call = query.call_of(tables, origin)
        depth = next(depth for depth, frame in enumerate(call.stack) if frame in frames)
        if call.visits:
            passes[origin] = call.visits[depth]
            continue
        frame, module = call.stack[depth], _called_module(tables, call, depth)
        is_repeat = frame in called and (frame != last_frame or called[frame] != module)
        if is_repeat or call.stack[depth + 1 :] != callers:
            number, called = number + 1, {}
        passes[origin], called[frame], callers, last_frame = number, module, call.stack[depth + 1 :], frame
    return passes


def ends_of_line(finder: NodeFinder, stops: Sequence[int], line: Line) -> set[int]:
    """The last op of each time that a line ran. `stops` are the nodes that a step can stand on."""
    nodes, tables = set(finder.matching(line)), finder.tables
    file, number = file_and_number(line)
    source = query.source_of_line(tables, number, file)
    assert source is not None
    passes = passes_of_line(tables, query.frames_on_line(tables, source, number))
    last_of_pass = {
        passes[origin]: node for node in sorted(nodes) for origin in finder.records[node].origins if origin in passes
    }
    unfinished = {first for first, second in itertools.pairwise(stops) if second in nodes}
    return (nodes - unfinished) | set(last_of_pass.values())


def layers_at_fault(first: NodeFinder, faults: Sequence[int], engine: NodeFinder) -> set[int]:
    """For each faulty node of the first stage, the first layer that runs it, or else the first that reads its result.

    The engine has no values of its own, and no layer for what TensorRT folded into a constant.
    """
    layers = set()
    for fault in faults:
        reached = {fault}
        for index in range(fault, len(first.records)):
            node = first.records[index]
            if index != fault and reached.isdisjoint(port.node for port in node.operands):
                continue
            reached.add(index)
            if linked := engine.ops_among(engine.linked(node.origins)):
                layers.add(next((each for each in linked if not engine.records[each].inferred), linked[0]))
                break
    return layers
