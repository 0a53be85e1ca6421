"""Where an op came from. Recording keeps code objects and offsets; lines and text are looked up when shown."""

import itertools
import sys
import sysconfig
import threading
import weakref
from collections.abc import Iterable, Sequence
from types import CodeType, FrameType
from typing import NamedTuple

from tripscope_core.base.source_text import GONE, lines_that_ran
from tripscope_core.base.visits import Visits

_OUR_PACKAGES = ("tripscope", "tripscope_core", "tripscope_widgets")
_STDLIB = sysconfig.get_path("stdlib")
_CACHED_FUNCTIONS = 1024
_EXCERPT_FRAMES = 8

Position = tuple[int | None, int | None, int | None, int | None]


class Frame(NamedTuple):
    """An expression in the user's code. Columns count UTF-8 bytes from 0, as Python's do."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    function: str

    def span(self, first: str, last: str) -> tuple[int, int]:
        """The columns in characters, given the text of the first and the last line."""
        return (
            len(first.encode(errors="replace")[: self.column].decode(errors="ignore")),
            len(last.encode(errors="replace")[: self.end_column].decode(errors="ignore")),
        )

    def excerpt(self, text: str) -> str:
        """Shows the frame as Python's tracebacks do, with `text` as its line."""
        heading = f'  File "{self.file}", line {self.line}, in {self.function}'
        text = text.rstrip()
        if not text:
            return heading
        if text == GONE:
            return f"{heading}\n    {GONE}"
        start, end = self.span(text, text)
        end = end if self.end_line == self.line else len(text)
        indent = len(text) - len(text.lstrip())
        return f"{heading}\n    {text[indent:]}\n    {' ' * (start - indent)}{'^' * (end - start)}".rstrip()


# Keyed by id, because hashing a code object reads all of it. Holding the object keeps its id unique.
_positions: dict[int, tuple[CodeType, list[Position]]] = {}


def _frame(code: CodeType, offset: int) -> Frame:
    entry = _positions.get(id(code))
    if entry is None:
        if len(_positions) >= _CACHED_FUNCTIONS:
            _positions.clear()
        entry = _positions[id(code)] = (code, list(code.co_positions()))
    line, end_line, column, end_column = entry[1][offset // 2]
    line = line or code.co_firstlineno
    return Frame(code.co_filename, line, column or 0, end_line or line, end_column or 0, code.co_name)


class Stack:
    """The user's frames at one moment, innermost first."""

    __slots__ = ("_frames", "_raw", "_texts", "visits")

    def __init__(self, raw: list[tuple[CodeType, int]], visits: list[int] | None = None) -> None:
        self._raw = raw
        self.visits = visits  # of each frame, if it was taken while tracing
        self._frames: tuple[Frame, ...] | None = None
        self._texts: Sequence[str] | None = None

    @classmethod
    def of(cls, frames: Iterable[Frame], texts: Sequence[str] | None = None) -> "Stack":
        """A stack that was read from a file. Given the text of each frame's line, it never opens the files it names."""
        stack = cls([])
        stack._frames, stack._texts = tuple(frames), texts
        return stack

    @property
    def frames(self) -> tuple[Frame, ...]:
        if self._frames is None:
            self._frames = tuple([_frame(code, offset) for code, offset in self._raw])
        return self._frames

    @property
    def lines(self) -> list[tuple[str, int]]:
        return list(dict.fromkeys((frame.file, frame.line) for frame in self.frames))

    @property
    def codes(self) -> list[CodeType]:
        """The code that each frame was running. A stack that was read from a file has none."""
        return [code for code, _ in self._raw]

    def excerpt(self) -> str:
        frames = self.frames[:_EXCERPT_FRAMES]
        texts = self._texts
        if texts is None:
            files = {file: lines_that_ran(file, self.codes) for file in {frame.file for frame in frames}}
            texts = ["".join(files[frame.file][frame.line - 1 : frame.line]) for frame in frames]
        return "\n".join(map(Frame.excerpt, frames, texts))

    def __reduce__(self) -> tuple[type["Stack"], tuple[list[tuple[CodeType, int]]]]:
        return Stack, ([],)  # code objects cannot be pickled


NO_STACK = Stack([])


class Call(NamedTuple):
    """One call of a public op."""

    name: str
    stack: Stack
    module: str  # such as "blocks.3.attn"


class Submodule(NamedTuple):
    """Tells which of the user's module objects has a path, without keeping that object and its weights alive."""

    path: str  # as in `Call.module`
    kind: type
    reference: "weakref.ref[object]"

    @classmethod
    def of(cls, path: str, module: object) -> "Submodule":
        return cls(path, type(module), weakref.ref(module))


class Origin(NamedTuple):
    """What made one trace op. Later stages carry these along, which is what links them to the trace."""

    call: Call
    reason: str | None  # why the op exists, unless the user wrote it
    serial: int  # unique, in order of recording


class _Here(threading.local):
    call: Call | None = None  # the outermost public op in progress
    reason: str | None = None
    module: str = ""
    boundary: FrameType | None = None  # the frame that called the function being traced
    visits: Visits | None = None  # of that trace
    entry: Stack = NO_STACK  # the user's line that started the trace


here = _Here()
_serials = itertools.count()
_is_user_file: dict[str, bool] = {}


def _classify(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    ours = str(frame.f_globals.get("__name__")).partition(".")[0] in _OUR_PACKAGES
    stdlib = file.startswith("<frozen ") or (file.startswith(_STDLIB) and "-packages" not in file)
    if not file.startswith("<"):  # generated code shares such names as "<string>"
        _is_user_file[file] = not (ours or stdlib)
    return not (ours or stdlib)


def capture_stack() -> Stack:
    """While tracing, the user's frames up to the traced function. Otherwise the innermost one alone."""
    boundary = here.boundary
    raw, calls = [], []
    callee = sys._getframe(1)  # which is one of ours
    frame = callee.f_back
    while frame is not None and frame is not boundary:
        code = frame.f_code
        users = _is_user_file.get(code.co_filename)
        if users or (users is None and _classify(frame)):
            raw.append((code, frame.f_lasti))
            calls.append((frame, callee))
            if boundary is None:
                break
        callee, frame = frame, frame.f_back
    if not raw:
        return here.entry
    return Stack(raw, here.visits.of(calls) if here.visits else None)


def frames_of(error: BaseException) -> list[tuple[FrameType, int]]:
    """Each frame that an exception has passed through, innermost first, with the offset at which it did."""
    frames, step = [], error.__traceback__
    while step:
        frames.append((step.tb_frame, step.tb_lasti))
        step = step.tb_next
    return frames[::-1]


def stack_of(error: BaseException) -> Stack:
    """The user's frames that an exception has passed through."""
    return Stack([(frame.f_code, offset) for frame, offset in frames_of(error) if _classify(frame)])


def new_visits() -> Visits:
    return Visits(_frame)


def current_stack() -> Stack:
    return here.call.stack if here.call else capture_stack()


def new_serial() -> int:
    """For an origin that is made by hand."""
    return next(_serials)


def new_origin(name: str) -> Origin:
    """The origin of an op recorded now. `name` stands for the call if no public op is in progress."""
    return Origin(here.call or Call(name, capture_stack(), here.module), here.reason, next(_serials))


class because:
    """Gives the ops recorded in a `with` block their reason. The outermost reason wins."""

    __slots__ = ("_before", "_reason")

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __enter__(self) -> None:
        self._before = here.reason
        here.reason = self._before or self._reason

    def __exit__(self, *exception: object) -> None:
        here.reason = self._before
