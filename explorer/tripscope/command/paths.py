"""Paths as the JSON summary gives them. It ends up in logs, and a full path holds the user's name."""

import os
from collections.abc import Sequence
from pathlib import Path

from tripscope.report.live import LiveReport
from tripscope.report.sharing import shortener
from tripscope_core.base.paths import short_paths


class ShownPaths:
    def __init__(self, reports: Sequence[LiveReport]) -> None:
        self._short = short_paths(source.path for report in reports for source in report.tables.sources)
        read_from = {str(file): file.name for report in reports for file in report.read_from}
        #: Shortens the paths in a message, as saving a report does.
        self.in_message = shortener(read_from | self._short)

    def of_file(self, file: str) -> str:
        """A file that is on this machine can be opened by this path, from the working directory."""
        if not os.path.isfile(file):
            return self._short.get(file, file)
        path, home = Path(file), Path.home()
        if path.is_relative_to(home) and not Path.cwd().is_relative_to(home.resolve()):
            return str("~" / path.relative_to(home))
        return os.path.relpath(path)
