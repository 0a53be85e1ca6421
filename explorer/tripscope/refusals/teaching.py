"""Makes findings of refusals: one for each lesson and line, with TensorRT's own text beneath."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from tripscope.refusals.case import Case, Lesson, Whose
from tripscope.refusals.lessons import LESSONS, lesson_for
from tripscope.report.findings import Finding, Place
from tripscope_core.base.origins import NO_STACK, Stack
from tripscope_core.building.errors import bare_cause

_MOST_NAMED = 6
_WIDEST_NAMES = 80  # past this many characters, further nodes of an op are only counted
_MOST_QUOTED = 3
_MOST_IN_AN_ERROR = 20
_LONGEST_QUOTE = 1000
_SIZES = re.compile(r"\[.*?\]")  # causes that differ only in these are merged
_WHOSE: dict[Whose, str] = {
    "TensorRT": "This is a limit of TensorRT itself, on every GPU.",
    "RTX": "This is a gap of TensorRT-RTX alone, and no fault of the model. Standard TensorRT has it.",
    "RTX, perhaps more": "This is a limit of TensorRT-RTX. Whether standard TensorRT shares it is not known.",
    "target": "This is a limit of this target, and no fault of the model.",
    "model": "This is a fault of the model or of its inputs, and no limit of TensorRT.",
    "unknown": "It is not known whether other builds of TensorRT, or other targets, fare better.",
}


class Taught(NamedTuple):
    findings: list[Finding]
    problems: dict[Place, str]  # the cause at each refused node, merged or not

    @property
    def stack(self) -> Stack:
        return next((finding.stack for finding in self.findings if finding.stack.frames), NO_STACK)

    @property
    def text(self) -> str:
        """What an error says beneath its first line."""
        messages = [finding.message for finding in self.findings[:_MOST_IN_AN_ERROR]]
        if len(self.findings) > _MOST_IN_AN_ERROR:
            messages.append(f"The findings have {len(self.findings) - _MOST_IN_AN_ERROR} more.")
        return "\n\n".join(messages)


def _filled(template: str, case: Case) -> str:
    facts = {
        "op": case.op or "op",
        "operands": ", ".join(map(str, case.operands[:_MOST_NAMED])),
        "detail": case.detail,
        "said": bare_cause(case.said.partition("\n")[0])[:_LONGEST_QUOTE] or "nothing",
        "target": f"the {case.target}" if case.target.gpu and not case.target.is_local else str(case.target),
    }
    return re.sub(r"\{(op|operands|detail|said|target)\}", lambda found: facts[found[1]], template)


def _line(case: Case) -> str:
    frames = case.stack.frames
    return f"{PureWindowsPath(frames[0].file).name}:{frames[0].line}" if frames else ""


def _listed(words: Sequence[str], most: int = _MOST_NAMED) -> str:
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _heading(cases: Sequence[Case]) -> str:
    """Names the nodes, the first of each op before any others, and their lines."""
    titles = {(case.name, case.op): f"{case.name} ({case.op})" if case.op else case.name for case in cases if case.name}
    firsts: dict[str, str] = {}
    for (_, op), title in titles.items():
        firsts.setdefault(op, title)
    ordered = list(dict.fromkeys([*firsts.values(), *titles.values()]))
    fitting = sum(width <= _WIDEST_NAMES for width in itertools.accumulate(map(len, ordered)))
    heading = _listed(ordered, min(max(len(firsts), fitting), _MOST_NAMED))
    if lines := list(dict.fromkeys(filter(None, map(_line, cases)))):
        heading += f" at {_listed(lines)}"
    return f"{heading}: " if heading else ""


def _quotes(cases: Sequence[Case]) -> list[str]:
    """Texts that differ only in their numbers are given once."""
    lines = [bare_cause(line) for said in dict.fromkeys(case.said for case in cases) for line in said.splitlines()]
    distinct = {re.sub(r"\d+", "", line): line for line in reversed(lines) if line}
    return [line[:_LONGEST_QUOTE] for line in reversed(distinct.values())][:_MOST_QUOTED]


def _finding(lesson: Lesson, cases: Sequence[Case], note: str) -> Finding:
    first = next((case for case in cases if case.stack.frames), cases[0])
    lines = [
        _heading(cases) + _filled(lesson.cause, first),
        _WHOSE[lesson.whose],
        f"Mend: {_filled(lesson.mend, first)}",
    ]
    quotes = [each for each in _quotes(cases) if each not in lines[0]]
    lines += [note, *(f"  TensorRT: {each}" for each in quotes)]
    kind = "build-failed" if first.by == "builder" else "unsupported"
    return Finding.of_kind(kind, "\n".join(filter(None, lines)), first.stack, first.place)


def teach(cases: Iterable[Case], note: str = "") -> Taught:
    """`note` goes after each mend."""
    groups: dict[object, tuple[Lesson, list[Case]]] = {}
    problems = {}
    taught = [(case, lesson_for(case)) for case in cases]
    covering = {(lesson.covers, _line(case)): lesson for case, lesson in taught if lesson.covers and _line(case)}
    for case, own_lesson in taught:
        if case.place:
            problems[case.place] = _filled(own_lesson.cause, case)
        lesson = covering.get((own_lesson.name, _line(case)), own_lesson)
        cause = _filled(lesson.cause, case)
        key = lesson.name if lesson.is_global else (lesson.name, _line(case), _SIZES.sub("", cause))
        groups.setdefault(key, (lesson, []))[1].append(case)
    return Taught([_finding(lesson, group, note) for lesson, group in groups.values()], problems)


def suspects(failure: Case, every_layer: Callable[[], Sequence[Case]]) -> list[Case]:
    """The layers that a failure's text must be about, going by the first lesson that singles some out."""
    for lesson in LESSONS[: LESSONS.index(lesson_for(failure))]:
        if (
            lesson.singles_out_layers
            and lesson.fits_the_text(failure)
            and (found := [case for case in every_layer() if lesson.applies_to(case)])
        ):
            return found
    return []
