"""The tables that a report's stages, checks and findings point into."""

import linecache
import os
import sys
from typing import Any

from tripscope_core.frontend.constraints import Verdict
from tripscope_core.trace.origins import Call, Frame, Origin, Stack

Json = dict[str, Any]


def _label(path: str) -> str:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell.compile.format_code_name(path) if shell else None
    return " ".join(cell) if cell else os.path.basename(path)


class Tables:
    """Each method adds an entry unless it is there already, and gives its index."""

    def __init__(self) -> None:
        self.sources: list[Json] = []
        self.frames: list[Json] = []
        self.calls: list[Json] = []
        self.origins: list[int] = []  # the call behind each node of the trace
        self.verdicts: list[Json] = []
        self._sources: dict[str, int] = {}
        self._frames: dict[Frame, int] = {}
        self._calls: dict[Call, int] = {}
        self._origins: dict[int, int] = {}
        self._verdicts: dict[int, int] = {}  # by id: a contract keeps its verdicts for good

    def _source(self, path: str) -> int:
        if path not in self._sources:
            linecache.checkcache(path)
            self._sources[path] = len(self.sources)
            lines = [line.rstrip("\r\n") for line in linecache.getlines(path)]
            self.sources.append({"path": path, "label": _label(path), "lines": lines})
        return self._sources[path]

    def _frame(self, frame: Frame) -> int:
        if frame not in self._frames:
            source = self._source(frame.file)
            lines = self.sources[source]["lines"]
            start, end = frame.span(*(lines[n - 1] if n <= len(lines) else "" for n in (frame.line, frame.end_line)))
            self._frames[frame] = len(self.frames)
            span = {"line": frame.line, "column": start, "end_line": frame.end_line, "end_column": end}
            self.frames.append({"source": source, **span, "function": frame.function})
        return self._frames[frame]

    def stack(self, stack: Stack) -> list[int]:
        return [self._frame(frame) for frame in stack.frames]

    def call(self, call: Call) -> int:
        if call not in self._calls:
            self._calls[call] = len(self.calls)
            self.calls.append({"name": call.name, "module": call.module, "stack": self.stack(call.stack)})
        return self._calls[call]

    def origin(self, origin: Origin) -> int:
        if origin.serial not in self._origins:
            self._origins[origin.serial] = len(self.origins)
            self.origins.append(self.call(origin.call))
        return self._origins[origin.serial]

    def verdict(self, verdict: Verdict) -> int:
        if id(verdict) not in self._verdicts:
            entry = verdict._asdict() | {"clauses": [self.verdict(clause) for clause in verdict.clauses]}
            self._verdicts[id(verdict)] = len(self.verdicts)
            self.verdicts.append(entry)
        return self._verdicts[id(verdict)]
