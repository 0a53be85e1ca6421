"""The explorer and the comparison in Jupyter."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import anywidget
import traitlets

from tripscope_widgets.payload import BUNDLES, Json, encode


class _Widget(anywidget.AnyWidget):
    # Given the path, anywidget would keep every widget, to reload it.
    _esm = (BUNDLES / "widget.js").read_text("utf-8")
    height = traitlets.Int(720, min=360, help="In pixels").tag(sync=True)
    fallback_class = traitlets.Unicode(help="The CSS class of the text that stands in for the widget").tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.fallback_class = f"tripscope-fallback-{self.model_id}"


class SideBySide(_Widget):
    """Two builds, compared. Each report is given as its parts, by name."""

    _compared: Any = traitlets.List().tag(sync=True)

    def __init__(self, reports: Sequence[Mapping[str, Json]]) -> None:
        super().__init__(_compared=[{name: encode(part) for name, part in report.items()} for report in reports])


class Explorer(_Widget):
    """`selection` can be read, set and observed. docs/explorer.md gives its forms."""

    selection: Any = traitlets.Dict(None, allow_none=True).tag(sync=True)
    # Each part of the report is a trait too, so that only a changed one is sent. This gives their revisions.
    _parts: Any = traitlets.Dict().tag(sync=True)
    _tasks: Any = traitlets.List().tag(sync=True)

    def __init__(
        self,
        parts: Callable[[], dict[str, Json]],
        tasks: Callable[[], list[Json]],
        requests: Mapping[str, Callable[..., Any]],
        checked: Callable[[Json | None], Json | None],
    ) -> None:
        """`parts` and `tasks` give the present state, and `requests` is what the views may call.

        `checked` completes a selection, or raises ValueError.
        """
        self._get_parts, self._get_tasks, self._requests, self._checked = parts, tasks, requests, checked
        self._sent: dict[str, Json] = {}
        self._refreshing = threading.RLock()
        super().__init__()
        self.on_msg(Explorer._answer)

    @traitlets.validate("selection")
    def _check_selection(self, proposal: Any) -> Json | None:
        try:
            return self._checked(proposal["value"])
        except ValueError as error:
            raise traitlets.TraitError(str(error)) from None

    def refresh(self) -> None:
        """Sends what has changed. It reads the state under a lock, so an older state never replaces a newer one."""
        with self._refreshing:
            if self.comm is None:
                return
            revisions = dict(self._parts)
            emptied: dict[str, Json] = {name: {} for name in self._sent}  # a section may have been taken away
            for name, part in (emptied | self._get_parts()).items():
                if part != self._sent.get(name):
                    if not self.has_trait(f"_{name}"):
                        self.add_traits(**{f"_{name}": traitlets.Bytes().tag(sync=True)})
                    setattr(self, f"_{name}", encode(part))
                    self._sent[name], revisions[name] = part, revisions.get(name, 0) + 1
            self._parts, self._tasks = revisions, self._get_tasks()

    def _answer(self, message: Json, buffers: object) -> None:
        try:
            reply = {"result": self._requests[message["method"]](**message["parameters"])}
        except Exception as error:  # the view that asked shows it
            reply = {"error": getattr(error, "message", repr(error))}
        self.send({"id": message["id"], **reply})
