"""Takes out of a report what should not leave the user's machine. Pages go into bug reports."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from tripscope.report.private_values import without_private_values
from tripscope.report.schema.report import Report
from tripscope.report.schema.stages import StageRecord
from tripscope.report.trimming import trimmed_sources
from tripscope_core.base.paths import short_paths
from tripscope_core.mlir.locations import with_short_paths

_QUOTED_EXPRESSION = re.compile(r"`(?:([\w.]+)|[^`]*)`")


def shortener(short: Mapping[str, str]) -> Callable[[str], str]:
    """In a message, each known file gets its short path, one beside it its name alone, and the home folder `~`."""
    absolute = [path for path in short if os.path.isabs(path)]
    folders = {os.path.join(os.path.dirname(path), ""): "" for path in absolute}
    replacements = {os.path.join(Path.home(), ""): f"~{os.sep}", **folders, **{path: short[path] for path in absolute}}
    wanted = sorted((path for path in replacements if path.strip(os.sep)), key=len, reverse=True)
    pattern = re.compile(rf"(?<![\w./])(?:{'|'.join(map(re.escape, wanted)) or '(?!)'})")
    return lambda text: pattern.sub(lambda found: replacements[found[0]], text)


def _with_short_paths(report: Report, files: Iterable[Path]) -> Report:
    of_sources = short_paths(source.path for source in report.sources)
    shorten = shortener({str(file): file.name for file in files} | of_sources)
    shorten_mlir = functools.cache(lambda text: with_short_paths(text, of_sources))  # passes often share their text

    def stage(each: StageRecord) -> StageRecord:
        text = shorten_mlir(each.text) if each.name.startswith("mlir") else each.text
        warnings = each.warnings and list(map(shorten, each.warnings))
        return replace(each, text=text, summary=shorten(each.summary), warnings=warnings)

    error, reproduction = report.error, report.reproduction
    return replace(
        report,
        sources=[replace(source, path=of_sources[source.path]) for source in report.sources],
        stages=list(map(stage, report.stages)),
        findings=[replace(finding, message=shorten(finding.message)) for finding in report.findings],
        error=replace(error, message=shorten(error.message)) if error else None,
        reproduction=replace(reproduction, message=shorten(reproduction.message)) if reproduction else None,
    )


def _without_quotes(message: str) -> str:
    return _QUOTED_EXPRESSION.sub(lambda found: found[0] if found[1] else "`...`", message)


def _without_source(report: Report) -> Report:
    """A failed dtype check quotes the user's expressions. Those go too, and plain names stay."""
    report = replace(report, sources=[replace(each, lines=[]) for each in report.sources])
    if not report.error or all(check.passed for check in report.checks):
        return report
    checks = [replace(check, mend=_without_quotes(check.mend)) for check in report.checks]
    return replace(report, checks=checks, error=replace(report.error, message=_without_quotes(report.error.message)))


def for_sharing(report: Report, files: Iterable[Path], *, source: bool, is_first_save: bool) -> Report:
    """`files` are those that it was read from. Without `source`, the names of files and functions and the numbers of
    lines remain. The source that a report was once saved with is not cut again.
    """
    if not source:
        report = _without_source(report)
    elif is_first_save:
        report = replace(report, sources=trimmed_sources(report))
    return _with_short_paths(without_private_values(report), files)
