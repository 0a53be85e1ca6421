"""One model's lowering, to look at, debug and run."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tripscope.debugging.methods import Debugging
from tripscope.timing.methods import Running
from tripscope_core.errors import TripyException
from tripscope_core.files import StrPath, replacing

if TYPE_CHECKING:  # this loads Jupyter, so it is imported when first used
    from tripscope_widgets.widget import Explorer


class Exploration(Debugging, Running):
    """What `explore` and `open` return. In a notebook it displays as the explorer."""

    def save(self, path: StrPath) -> None:
        """Writes the explorer (.html), the Report (.json), the last MLIR (.mlir) or the plan (.engine)."""
        suffix = Path(path).suffix.lower()
        content: Any
        if suffix == ".html":
            from tripscope_widgets.page import render_page

            content = render_page([self.report()]).encode()
        elif suffix == ".json":
            content = json.dumps(self.report(), separators=(",", ":")).encode()
        elif suffix == ".mlir":
            self._subject.require("mlir")
            content = self.stages[[name for name in self.stages if name.startswith("mlir")][-1]].text.encode()
        elif suffix == ".engine":
            content = self._subject.target().engine().plan
        else:
            raise TripyException(
                f"Cannot save as {suffix or 'a file with no suffix'}: use .html, .json, .mlir or .engine."
            )
        with replacing(path) as file:
            file.write(content)

    @cached_property
    def widget(self) -> "Explorer":
        """The ipywidget. It follows the build."""
        from tripscope_widgets.widget import Explorer

        widget = Explorer()
        self._subject.listeners.append(lambda: widget.refresh(self._subject.report))
        self._start()
        widget.refresh(self._subject.report)
        return widget

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        self._start()  # again, if it was interrupted
        return {"text/plain": repr(self), "application/vnd.jupyter.widget-view+json": view}

    def __repr__(self) -> str:
        stages = [self.stages[stage["name"]] for stage in self._subject.report()["stages"] if stage["nodes"]]
        counts = {stage.name.partition(":")[0]: len(stage.nodes) for stage in stages}
        lines = [f"{self.name}: " + " -> ".join(f"{name} {count}" for name, count in counts.items())]
        for finding in self._subject.findings:
            place = "".join(f"{file}:{line}: " for file, line in finding.lines[:1])
            lines.append(f"{place}{finding.kind}: {finding.message}")
        return "\n".join(lines + [f"error: {self.error}"] * bool(self.error))
