"""The explorer in Jupyter."""

import threading
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from tripscope_widgets.payload import BUNDLE, encode


class Explorer(anywidget.AnyWidget):
    _esm = BUNDLE
    _report = traitlets.Bytes().tag(sync=True)

    def __init__(self) -> None:
        super().__init__()
        self._refreshing = threading.Lock()

    def refresh(self, report: Callable[[], dict[str, Any]]) -> None:
        """Shows what `report` returns. It is called under a lock, so an older report never replaces a newer one."""
        with self._refreshing:
            self._report = encode(report())
