"""The tables that a report's stages, checks and findings point into."""

import os
import threading
from collections.abc import Iterable, Sequence
from types import CodeType

import msgspec

from tripscope.base.notebook import current_shell
from tripscope.report.schema.report import Report
from tripscope.report.schema.tables import CallRecord, CheckRecord, DtypeTable, FrameRecord, SourceRecord, VerdictRecord
from tripscope_core.base.origins import Call, Frame, Origin, Stack
from tripscope_core.base.source_text import lines_that_ran
from tripscope_core.frontend.constraints import Verdict
from tripscope_core.frontend.recording import Check, DtypeGrid


def _label(path: str) -> str:
    shell = current_shell()
    cell = shell.compile.format_code_name(path) if shell else None
    return " ".join(cell) if cell else os.path.basename(path)


def _in_bytes(line: str, column: int) -> int:
    return column if line.isascii() else len(line[:column].encode(errors="replace"))


class Tables:
    """Each method adds an entry unless it is there already, and gives its index."""

    def __init__(self) -> None:
        self.sources: list[SourceRecord] = []
        self.frames: list[FrameRecord] = []
        self.calls: list[CallRecord] = []
        self.origins: list[int] = []  # the call behind each node of the trace
        self.verdicts: list[VerdictRecord] = []
        self.dtype_tables: list[DtypeTable] = []
        self.checks: list[CheckRecord] = []
        self._lock = threading.Lock()
        self._read_frames: list[Frame] = []  # of a report that was read
        self._codes: set[CodeType] = set()
        self._sources: dict[str, int] = {}
        self._frames: dict[Frame, int] = {}
        self._calls: dict[Call, int] = {}
        self._origins: dict[int, int] = {}
        self._verdicts: dict[int, int] = {}  # by id: a contract keeps its verdicts for good
        self._grids: dict[int, int] = {}  # likewise

    @classmethod
    def of(cls, report: Report) -> "Tables":
        tables = cls()
        tables.sources, tables.frames, tables.calls = report.sources, report.frames, report.calls
        tables.origins, tables.checks = report.origins, report.checks
        tables.verdicts, tables.dtype_tables = report.verdicts, report.dtype_tables
        tables._sources = {source.path: index for index, source in enumerate(report.sources)}
        for index, frame in enumerate(report.frames):
            source = report.sources[frame.source]
            start = _in_bytes(source.line(frame.line), frame.column)
            end = _in_bytes(source.line(frame.end_line), frame.end_column)
            tables._read_frames.append(Frame(source.path, frame.line, start, frame.end_line, end, frame.function))
            tables._frames[tables._read_frames[-1]] = index
        return tables

    def copy_of_origins(self) -> "Tables":
        """For a model that is made from this one. It has the same sources and origins, and no checks."""
        tables = Tables()
        with self._lock:
            for name in ("sources", "frames", "calls", "origins", "_sources", "_frames", "_calls", "_origins"):
                setattr(tables, name, getattr(self, name).copy())
        return tables

    def read_stack(self, stack: Sequence[int]) -> Stack:
        """Its excerpts are of the saved text. The files that a report names may have changed, and are never opened."""
        texts = [self.sources[self.frames[frame].source].line(self.frames[frame].line) for frame in stack]
        return Stack.of((self._read_frames[frame] for frame in stack), texts)

    def read_checks(self) -> list[Check]:
        verdicts: list[Verdict] = []
        for each in self.verdicts:  # a clause comes before the verdict that holds it
            clauses = tuple(verdicts[clause] for clause in each.clauses)
            verdicts.append(Verdict(each.kind, each.text, each.passed, each.values, clauses, each.why))
        calls = [Call(call.name, self.read_stack(call.stack), call.module) for call in self.calls]
        return [
            Check(
                calls[check.call],
                verdicts[check.requirements],
                None if check.guarantees is None else verdicts[check.guarantees],
                check.mend,
            )
            for check in self.checks
        ]

    def expect_code_of(self, stacks: Iterable[Stack]) -> None:
        """A file that was edited after these ran is then quoted as it was, or is said to be gone."""
        self._codes.update({id(code): code for stack in set(stacks) for code in stack.codes}.values())

    def _source(self, path: str) -> int:
        if path not in self._sources:
            self._sources[path] = len(self.sources)
            lines: list[str | None] = list(lines_that_ran(path, self._codes))
            self.sources.append(SourceRecord(path, _label(path), lines))
        return self._sources[path]

    def _frame(self, frame: Frame) -> int:
        if frame not in self._frames:
            index = self._source(frame.file)
            start, end = frame.span(self.sources[index].line(frame.line), self.sources[index].line(frame.end_line))
            self._frames[frame] = len(self.frames)
            self.frames.append(FrameRecord(index, frame.line, start, frame.end_line, end, frame.function))
        return self._frames[frame]

    def stack(self, stack: Stack) -> list[int]:
        with self._lock:  # errors and findings come from any thread
            return [self._frame(frame) for frame in stack.frames]

    def call(self, call: Call) -> int:
        if call not in self._calls:
            self._calls[call] = len(self.calls)
            self.calls.append(CallRecord(call.name, call.module, self.stack(call.stack), call.stack.visits))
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
            self.verdicts.append(msgspec.convert(entry, VerdictRecord))
        return self._verdicts[id(verdict)]

    def _grid(self, grid: DtypeGrid) -> int:
        if id(grid) not in self._grids:
            self._grids[id(grid)] = len(self.dtype_tables)
            self.dtype_tables.append(DtypeTable(*grid))
        return self._grids[id(grid)]

    def check(self, check: Check) -> None:
        grid = check.case.grid if check.case else None
        call, requirements = self.call(check.call), self.verdict(check.requirements)
        guarantees = self.verdict(check.guarantees) if check.guarantees else None
        table = self._grid(grid) if grid else None
        self.checks.append(CheckRecord(call, check.passed, requirements, guarantees, table, check.mend))
