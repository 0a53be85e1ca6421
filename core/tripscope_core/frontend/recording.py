"""What is noted while a function is traced, besides its ops."""

import threading
from typing import NamedTuple, Protocol

from tripscope_core.base.dtypes import Array
from tripscope_core.base.origins import Call, Stack, current_stack
from tripscope_core.frontend.constraints import Verdict
from tripscope_core.trace.graph import Op, Value
from tripscope_core.trace.shapes import Shapes


class DtypeGrid(NamedTuple):
    """A slice of an op's table of dtypes."""

    axes: dict[str, list[str]]  # one or two arguments, and the values that each could have
    cells: list[str | None]  # row by row: the dtypes of the results, or None where the op refuses
    actual: dict[str, str]  # what each argument was in the call


class HasGrid(Protocol):
    @property
    def grid(self) -> DtypeGrid | None: ...


class Check(NamedTuple):
    """One call's constraints. There are no `guarantees` unless the call returned."""

    call: Call
    requirements: Verdict
    guarantees: Verdict | None = None
    mend: str = ""  # for a failure, the casts that would make the call pass
    case: HasGrid | None = None

    @property
    def passed(self) -> bool:
        return self.requirements.passed and (self.guarantees is None or self.guarantees.passed)

    @property
    def name(self) -> str:
        return self.call.name

    @property
    def message(self) -> str:
        return self.requirements.why or (self.guarantees.why if self.guarantees else "")

    @property
    def lines(self) -> list[tuple[str, int]]:
        return self.call.stack.lines

    def __repr__(self) -> str:
        return f"<Check {self.name}: {self.message or 'passed'}>"


class Note(NamedTuple):
    """Something that works, but that the user should know of. The explorer makes a finding of it."""

    kind: str
    message: str
    stack: Stack


class Recording:
    def __init__(self) -> None:
        self.checks: list[Check] = []
        self.notes: dict[object, Note] = {}
        self.results: list[Value] = []  # of every public call, to show how far a failed trace got
        self.module_paths: dict[int, tuple[str, object]] = {}  # by id; holding the module keeps that unique
        self.module_names: dict[str, int] = {}
        self.shapes = Shapes()
        self.shapes_at_opt = Shapes(at_opt=True)
        self.printed: dict[Op, Array] = {}  # the oldest first
        self.printed_bytes = 0


class _Active(threading.local):
    recording: Recording | None = None


active = _Active()


def note(kind: str, message: str) -> None:
    """Adds a note at the current line, once however often the line runs."""
    if active.recording:
        stack = current_stack()
        active.recording.notes.setdefault((kind, stack.frames[:1]), Note(kind, message, stack))
