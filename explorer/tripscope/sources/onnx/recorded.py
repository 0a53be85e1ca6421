"""What an exporter recorded of a node's origin: its module, and its Python stack."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath

import onnx

from tripscope.report.node_names import dotted, module_in
from tripscope.report.schema.tables import SourceRecord
from tripscope.report.tables import Tables
from tripscope_core.base.origins import NO_STACK, Frame, Stack
from tripscope_core.base.paths import short_paths

STACK_KEY, MODULE_KEY = "pkg.torch.onnx.stack_trace", "pkg.torch.onnx.name_scopes"
_MOST_FRAMES = 32
_LONGEST_RECORD = 1 << 16
_MOST_LINES = 500_000  # in all the sources, counting the missing ones between those that were recorded
#: As Python prints a frame, outermost first. `torch.export` does so.
_PYTHON_FRAME = re.compile(
    r'^ *File "([^"\n]+)", line ([1-9]\d{0,5}), in (.*)(?:\n +(?! |File ")(.*)(?:\n( +)([~^]+)$)?)?', re.MULTILINE
)
#: As TorchScript's exporter prints one, innermost first.
_TORCHSCRIPT_FRAME = re.compile(r"^([^\n]{1,1000})\(([1-9]\d{0,5})\): (\S+)$", re.MULTILINE)
_TORCH_ITSELF = re.compile(r"[/\\]torch[/\\](nn|jit|onnx|fx|export|_\w+)[/\\]")


def _properties(node: onnx.NodeProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in node.metadata_props if isinstance(entry.value, str)}


def module_of(node: onnx.NodeProto) -> str:
    """A dotted path, from PyTorch's record of it or else from a name such as `/encoder/layer.3/attention/MatMul`."""
    if scopes := _properties(node).get(MODULE_KEY):
        paths = re.findall(r"'([^']*)'", scopes[:_LONGEST_RECORD])  # each is a whole path, and the last is the op
        return dotted("".join(paths[-2:-1]))
    return module_in(node.name[:_LONGEST_RECORD])


def _users_frames(record: str | bytes) -> list[tuple[str, ...]]:
    """Innermost first. Each has a file, a line's number, a function, the line's text, its indent and its marks."""
    if not isinstance(record, str):
        return []
    record = record[:_LONGEST_RECORD].replace("\r\n", "\n")
    found = _PYTHON_FRAME.findall(record)[::-1] or [(*each, "", "", "") for each in _TORCHSCRIPT_FRAME.findall(record)]
    return [each for each in found if not _TORCH_ITSELF.search(each[0])] or found[:1]


def drop_source_text(nodes: Sequence[onnx.NodeProto]) -> None:
    """Leaves only the files, line numbers and functions of their recorded stacks, with the files' shortest paths."""
    entries = [entry for node in nodes for entry in node.metadata_props if entry.key == STACK_KEY]
    records = {entry.value for entry in entries} | {node.doc_string for node in nodes}
    stacks = {record: frames for record in records if (frames := _users_frames(record))}
    short = short_paths(frame[0] for frames in stacks.values() for frame in frames)
    bare = {
        record: "\n".join(f'File "{short[file]}", line {line}, in {name}' for file, line, name, *_ in reversed(frames))
        for record, frames in stacks.items()
    }
    for entry in entries:
        entry.value = bare.get(entry.value, "")
    for node in nodes:
        if node.doc_string in bare:
            node.doc_string = bare[node.doc_string]


class RecordedTables(Tables):
    """The sources that a model names hold only the lines that it recorded. Those files are never opened."""

    def __init__(self) -> None:
        super().__init__()
        self._stacks: dict[str, Stack] = {}
        self._lines_left = _MOST_LINES

    def stack_of(self, node: onnx.NodeProto) -> Stack:
        return self.stack_from(_properties(node).get(STACK_KEY) or node.doc_string)

    def stack_from(self, record: str | bytes) -> Stack:
        if not record or not isinstance(record, str):
            return NO_STACK
        if record not in self._stacks:
            self._stacks[record] = self._read(record)
        return self._stacks[record]

    def _read(self, record: str) -> Stack:
        frames: list[Frame] = []
        texts = []
        for file, number, function, code, indent, marks in _users_frames(record):
            if len(frames) < _MOST_FRAMES and self._keep(file, int(number), code):
                start = max(len(indent) - 4, 0)  # Python indents the line by four
                ends = (start, start + len(marks)) if marks else (0, len(code))
                first, last = (len(code[:end].encode()) for end in ends)
                frames.append(Frame(file, int(number), first, int(number), last, function))
                texts.append(code)
        return Stack.of(frames, texts)

    def _keep(self, file: str, number: int, code: str) -> bool:
        known = self.sources[self._sources[file]].lines if file in self._sources else []
        lacking = max(number - len(known), 0)
        if lacking > self._lines_left:
            return False
        if file not in self._sources:
            self._sources[file] = len(self.sources)
            self.sources.append(SourceRecord(file, PureWindowsPath(file).name, known))
        self._lines_left -= lacking
        known += [None] * lacking
        known[number - 1] = code or known[number - 1]
        return True
