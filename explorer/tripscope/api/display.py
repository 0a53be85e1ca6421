"""Shows a report in a notebook: as the widget, and as text that remains when the kernel is gone."""

import html
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tripscope.api.requests import Requests
from tripscope.base.background import Tasks
from tripscope.base.notebook import current_shell
from tripscope.model.model import Model
from tripscope.report import parts
from tripscope.report.live import LiveReport
from tripscope.report.selection import Selection, checked
from tripscope.report.summary import headline, summary
from tripscope_core.base.errors import TripyException

if TYPE_CHECKING:
    from tripscope_widgets.widget import Explorer

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def view_of(widget: Any) -> dict[str, Any]:
    return {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}


class Display:
    def __init__(self, report: LiveReport, tasks: Tasks, requests: Requests) -> None:
        self._report, self._tasks, self._requests = report, tasks, requests
        self._widget: Explorer | None = None
        self._fallback_text = ""  # stands in for the widget in a notebook with no kernel
        self._listeners: list[Callable[[], None]] = []

    def _listen(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)
        self._report.listeners.append(listener)

    def widget(self) -> "Explorer":
        """It has the first stage at once, unless that takes an export, and gets the others as they are made."""
        if self._widget is None or self._widget.comm is None:
            from tripscope_widgets.widget import Explorer  # this loads Jupyter

            report = self._report
            if not (isinstance(report.maker, Model) and report.maker.awaits_export()):
                report.stage(report.maker.stage_names[0])
            self._widget = Explorer(
                parts=lambda: parts.split(report.snapshot(), report.kernel),
                tasks=self._tasks.states,
                requests=self._requests.table(),
                checked=lambda selection: checked(report.snapshot(), selection),
            )
            self._listen(self._widget.refresh)
            self._widget.refresh()
            self._requests.resume()
        return self._widget

    def close(self) -> None:
        while self._listeners:
            self._report.listeners.remove(self._listeners.pop())
        if self._widget:
            self._widget.layout.close()
            self._widget.close()
            self._widget = None

    @property
    def selection(self) -> Selection | None:
        return self._widget.selection if self._widget else None

    def select(self, selection: Selection | None) -> None:
        widget = self.widget()
        if isinstance(selection, dict) and isinstance(selection.get("stage"), str):
            self._report.stage(selection["stage"])
        try:
            widget.selection = checked(self._report.snapshot(), selection)
        except ValueError as error:
            raise TripyException(str(error)) from None

    def select_if_shown(self, selection: Selection) -> None:
        if self._widget:
            self._widget.selection = selection

    def _fallback_bundle(self) -> dict[str, str]:
        """A live widget hides it, by its class."""
        self._fallback_text = text = summary(self._report.snapshot())
        markup = f'<pre class="{self.widget().fallback_class}">{html.escape(text)}</pre>'
        return {"text/plain": text, "text/html": markup}

    def mime_bundle(self) -> dict[str, Any]:
        view = view_of(self.widget())
        self._requests.resume()  # again, if it was cancelled
        return {**self._fallback_bundle(), WIDGET_VIEW: view}

    def publish(self) -> None:
        """Makes two outputs, because JupyterLab shows no other form of a widget whose kernel is gone."""
        shell = current_shell()
        is_first, bundle, name = not self._fallback_text, self.mime_bundle(), f"tripscope-{id(self)}"

        def update_fallback() -> None:
            report = self._report.snapshot()
            is_same = not report.stages[-1].is_ready and self._fallback_text.startswith(f"{headline(report)}\n")
            if self._widget and not is_same and self._fallback_text != summary(report):
                shell.display_pub.publish(self._fallback_bundle(), transient={"display_id": name}, update=True)

        shell.display_pub.publish(
            {WIDGET_VIEW: bundle.pop(WIDGET_VIEW), "text/plain": f"The explorer of {self._report.name!r}"}
        )
        shell.display_pub.publish(bundle, transient={"display_id": name})
        if is_first:
            self._listen(update_fallback)
            update_fallback()
