"""Compares the builds of two explorations."""

from functools import cached_property
from typing import TYPE_CHECKING

from tripscope.api.display import WIDGET_VIEW, view_of
from tripscope.api.exploration import Exploration, contents_of
from tripscope.api.saving import without_unmade_stages, write_file
from tripscope.base.notebook import current_shell
from tripscope.comparing.builds import ComparedBuild
from tripscope.comparing.changes import comparison_record
from tripscope.comparing.differences import Differences
from tripscope.comparing.outputs import output_error
from tripscope.comparing.tables import as_html, as_text
from tripscope.report import parts
from tripscope.report.live import LiveReport
from tripscope.report.schema.report import Report
from tripscope_core.base.arguments import describe
from tripscope_core.base.errors import TripyException
from tripscope_core.base.files import StrPath, as_path
from tripscope_widgets.page import render_page

if TYPE_CHECKING:
    from tripscope_widgets.widget import SideBySide


def _with_every_stage(report: LiveReport) -> Report:
    for name in report.reached():
        report.stage(name)
    return without_unmade_stages(report.snapshot())


class Comparison(Differences):
    """Two builds as they were when they were compared. It prints as a table, and displays as both engines."""

    def __init__(self, a: Exploration, b: Exploration) -> None:
        self._sides = contents_of(a), contents_of(b)
        super().__init__(*(ComparedBuild(side.report) for side in self._sides))
        self._reports = [_with_every_stage(side.report) for side in self._sides]

    @cached_property
    def error(self) -> float | None:
        """The largest relative L2 error of `b`'s outputs against `a`'s, on the interpreter and `a`'s examples.

        None if that cannot be told. Of two saved reports it is known only if `b` is the conversion of `a`.
        """
        first, second = (side.model for side in self._sides)
        if first and second:
            return None if first is second else output_error(first, second)
        before, after = (report.conversion for report in self._reports)
        is_conversion = before and after and after.is_result and not before.is_result and before.errors == after.errors
        return after.error if after and is_conversion else None

    def _parts(self, reports: list[Report]) -> list[dict[str, parts.Part]]:
        first, second = map(parts.split, reports)
        return [first | {"comparison": {"comparison": comparison_record(self, self.error)}}, second]

    def save(self, path: StrPath, *, source: bool = True) -> None:
        """Writes the view as one page (.html). `tripscope.open` reads either of its two reports, by `which`."""
        file, shared = as_path(path), []
        if file.suffix.lower() != ".html":
            raise TripyException(f"A comparison is saved as a page, so {path} must end in .html.")
        for side, report in zip(self._sides, self._reports, strict=True):
            chosen = side._replace(source=source)
            chosen.check(file)
            shared.append(chosen.shared(report))
        write_file(file, render_page(f"{self.a.name} and {self.b.name}", self._parts(shared)))

    @cached_property
    def widget(self) -> "SideBySide":
        from tripscope_widgets.widget import SideBySide  # this loads Jupyter

        return SideBySide(self._parts(self._reports))

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)

    def _ipython_display_(self) -> None:
        """The table remains when the kernel is gone. A live widget hides it, by its class."""
        publish = current_shell().display_pub.publish
        publish(
            {WIDGET_VIEW: view_of(self.widget), "text/plain": f"A comparison of {self.a.name!r} and {self.b.name!r}"}
        )
        markup = f'<div class="{self.widget.fallback_class}">{as_html(self)}</div>'
        publish({"text/plain": as_text(self), "text/html": markup})


def compare(a: Exploration, b: Exploration) -> Comparison:
    """Aligns the engines of two explorations. It waits for their builds."""
    for each in (a, b):
        if not isinstance(each, Exploration):
            raise TripyException(f"compare takes what explore or open returns, not {describe(each)}.")
    return Comparison(a, b)
