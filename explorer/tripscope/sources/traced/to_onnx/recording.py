"""Records each node's module and Python stack, under the keys that PyTorch's exporter uses, which other tools read too.

A record has the lines that made the node and nothing else of the source. Its paths are shortened.
"""

from collections.abc import Iterable, Mapping, Sequence

import onnx_ir as ir

from tripscope.report.schema.tables import SourceRecord
from tripscope.sources.onnx.recorded import MODULE_KEY, STACK_KEY
from tripscope_core.base.origins import Frame, Origin
from tripscope_core.base.paths import short_paths


def _one_line(text: str) -> str:
    """A record is read line by line, its names stand between quotes, and protobuf takes only valid Unicode."""
    return "".join(character if character.isprintable() and character not in "'\"" else "_" for character in text)


def record_origins(
    nodes: Iterable[ir.Node], origins: Mapping[str, tuple[Origin, ...]], sources: Sequence[SourceRecord]
) -> None:
    """A node that stands for several ops gets the stack of the first. A file not in `sources` has no text."""
    calls = {node: origins[str(node.name)][0].call for node in nodes}
    stacks = {call.stack for call in calls.values()}
    frames = {frame for stack in stacks for frame in stack.frames}
    short = short_paths(frame.file for frame in frames)
    by_path = {source.path: source for source in sources}

    def printed(frame: Frame) -> str:
        text = by_path[frame.file].line(frame.line) if frame.file in by_path else ""
        text = text.encode(errors="replace").decode()
        return frame._replace(file=_one_line(short[frame.file])).excerpt(text)

    excerpts = {frame: printed(frame) for frame in frames}
    for node, call in calls.items():
        node.metadata_props[STACK_KEY] = "\n".join(excerpts[frame] for frame in reversed(call.stack.frames))
        node.metadata_props[MODULE_KEY] = repr(["", _one_line(call.module), call.name])
